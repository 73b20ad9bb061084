"""How sure is sure enough."""

from django.db import transaction

from foundation.accounts.actors import Actor
from foundation.accounts.audit import audit
from foundation.errors import Refused
from foundation.versions import VersionCheck, any_version
from supervision.models import RoutingRules

DEFAULT = 0.85
LOWEST = 0.3


def threshold() -> float:
    rules = RoutingRules.objects.first()
    return rules.threshold if rules else DEFAULT


@transaction.atomic
def set_threshold(value: float, *, by: Actor, check: VersionCheck = any_version) -> None:
    """No confidence reaches 1, so at 1 a person routes everything."""
    by.require_account_admin()
    if not LOWEST <= value <= 1:
        raise Refused(f"The threshold must be between {LOWEST} and 1.", field="threshold")
    RoutingRules.objects.select_for_update().get_or_create(pk=1, defaults={"threshold": DEFAULT})
    check()
    RoutingRules.objects.update(threshold=value)
    audit(by, "set_routing_threshold", "", threshold=value)
