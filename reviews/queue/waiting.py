"""Which tasks have waited too long for a person."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Min, Q
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import Refused
from workspaces.models import Need, Needs, Workspace, lock_workspace
from workspaces.models.needs import WaitLimit

DEFAULT_MINUTES = 24 * 60
MOST_MINUTES = 365 * 24 * 60
Kind = Need.Kind
TIMED = (Kind.REVIEW, Kind.ESCALATION, Kind.QUESTION, Kind.FAILURE, Kind.ASSIGNMENT)


@dataclass(frozen=True)
class WaitLimits:
    # Of the workspaces that have their own.
    minutes: dict[str, int]
    now: datetime

    @classmethod
    def seen_by(cls, actor: Actor) -> "WaitLimits":
        own = WaitLimit.objects.filter(actor.scope()).values_list("workspace_id", "minutes")
        return cls(dict(own), timezone.now())

    def minutes_of(self, workspace_id: str | None) -> int:
        return self.minutes.get(workspace_id or "", DEFAULT_MINUTES)

    def is_overdue(self, need: Need) -> bool:
        limit = timedelta(minutes=self.minutes_of(need.workspace_id))
        return need.kind in TIMED and need.created_at <= self.now - limit

    def overdue(self, needs: Needs) -> Needs:
        is_late = Q()
        for limit, is_under_it in self._groups():
            is_late |= is_under_it & Q(created_at__lte=self.now - limit)
        return needs.filter(is_late, kind__in=TIMED)

    def next_due(self, needs: Needs) -> datetime | None:
        """When the next of them becomes overdue."""
        soonest = {
            f"due_{number}": Min("created_at", filter=is_under_it & Q(created_at__gt=self.now - limit))
            for number, (limit, is_under_it) in enumerate(self._groups())
        }
        found = needs.filter(kind__in=TIMED).aggregate(**soonest).values()
        moments = [since + limit for since, (limit, _) in zip(found, self._groups(), strict=True) if since]
        return min(moments, default=None)

    def _groups(self) -> list[tuple[timedelta, Q]]:
        sharing = defaultdict(list)
        for workspace_id, minutes in self.minutes.items():
            sharing[minutes].append(workspace_id)
        own = [(timedelta(minutes=minutes), Q(workspace__in=ids)) for minutes, ids in sharing.items()]
        return [*own, (timedelta(minutes=DEFAULT_MINUTES), ~Q(workspace__in=list(self.minutes)))]


@transaction.atomic
def set_wait_limit(workspace: Workspace, minutes: int | None, *, by: Actor) -> None:
    """None brings back the default."""
    by.require(Role.ADMIN, workspace.id)
    if minutes is not None and not 1 <= minutes <= MOST_MINUTES:
        raise Refused("The limit must be between one minute and 365 days.")
    lock_workspace(workspace.id)
    if minutes is None:
        WaitLimit.objects.filter(workspace=workspace).delete()
    else:
        WaitLimit(workspace=workspace, minutes=minutes).save()
    audit(by, "set_wait_limit", workspace.id, minutes=minutes)
