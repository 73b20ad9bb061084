"""What an admin has set for the second loop, and the lock under which it changes anything."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from foundation.accounts.actors import Actor
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused
from supervision.plans.models import Step
from supervision.proposals.models import GrowthRules, Proposal
from supervision.requests.models import Request
from tasks.models import Task
from workspaces.privacy import ERASED

EVERY_SECONDS = 3600
RANGES = {"expand_percent": range(50, 100), "most_a_week": range(1, 1001), "hours_between": range(721)}


def growth_rules() -> GrowthRules:
    return GrowthRules.objects.get_or_create(
        pk=1, defaults={"look_at": timezone.now() + timedelta(seconds=EVERY_SECONDS)}
    )[0]


@contextmanager
def changing_the_team() -> Iterator[None]:
    """Taken before any request's lock or workspace's."""
    growth_rules()
    with transaction.atomic():
        GrowthRules.objects.update(pulse=F("pulse") + 1)
        yield


def set_growth_rules(
    autopilot_kinds: Collection[str],
    *,
    expand_percent: int,
    most_a_week: int,
    hours_between: int,
    by: Actor,
    check: VersionCheck = any_version,
) -> None:
    by.require_account_admin()
    numbers = {"expand_percent": expand_percent, "most_a_week": most_a_week, "hours_between": hours_between}
    for name, allowed in RANGES.items():
        if numbers[name] not in allowed:
            raise Refused(f"Choose a number from {allowed[0]:,} to {allowed[-1]:,}.", field=name)
    kinds = [kind for kind in Proposal.Kind.values if kind in autopilot_kinds]
    with changing_the_team():
        check()
        GrowthRules.objects.update(autopilot_kinds=kinds, **numbers)
        audit(by, "set_growth_rules", "", autopilot_kinds=kinds, **numbers)


# The tasks and requests whose words a proposal may have taken.


def sources_of(proposal: Proposal) -> set[str]:
    return {*proposal.worded_from, *proposal.evidence_ids, *proposal.task_ids, *proposal.request_ids}


def erased_among(ids: Collection[str]) -> set[str]:
    """Pick the erased tasks, requests and steps. While `changing_the_team`, no more are erased."""
    return {
        *Task.objects.filter(pk__in=ids, erased_at__isnull=False).values_list("pk", flat=True),
        *Request.objects.filter(pk__in=ids, title=ERASED).values_list("pk", flat=True),
        *Step.objects.filter(pk__in=ids, title=ERASED).values_list("pk", flat=True),
    }
