"""Setting up a channel, and trying it."""

from collections.abc import Collection

from django.db import transaction
from django.db.models.functions import Now

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.accounts.audit import audit
from foundation.errors import Refused
from foundation.news import wake
from foundation.versions import VersionCheck, any_version
from integrations.models import Channel
from integrations.notices.services import service_at
from integrations.outlets import OutletSettings, store
from workspaces.models import Need

MOST_MINUTES_BETWEEN = 7 * 24 * 60


def save_channel(
    channel: Channel,
    settings: OutletSettings,
    *,
    kinds: Collection[str],
    minutes_between: int,
    shows_titles: bool,
    by: Actor,
    check: VersionCheck = any_version,
) -> None:
    by.require_owner()
    if not 1 <= minutes_between <= MOST_MINUTES_BETWEEN:
        raise Refused(f"Give 1 to {MOST_MINUTES_BETWEEN:,} minutes.", field="minutes_between")
    if len(settings.url) > limits.URL:
        raise Refused(f"The address is over {limits.URL:,} characters.", field="url")
    if settings.url.strip():
        channel.destination = service_at(settings.url)
    channel.kinds = [kind for kind in Need.Kind.values if kind in kinds]
    channel.minutes_between, channel.shows_titles = minutes_between, shows_titles
    with transaction.atomic():
        store(channel, settings, ["kinds", "minutes_between", "shows_titles"], by=by, check=check)
        Channel.objects.filter(pk=channel.pk).update(due_at=Now(), failures=0)


@transaction.atomic
def send_test(channel: Channel, *, by: Actor) -> None:
    by.require_owner()
    Channel.objects.filter(pk=channel.pk).update(wants_test=True)
    audit(by, "test_channel", channel.id)
    wake("send_notices")
