"""Which tasks have waited too long for a person."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import Refused
from foundation.prepared import prepared, totals
from foundation.versions import VersionCheck, any_version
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
        return cls(dict(_own_limits(actor=actor)), timezone.now())

    def minutes_of(self, workspace_id: str | None) -> int:
        return self.minutes.get(workspace_id or "", DEFAULT_MINUTES)

    def is_overdue(self, need: Need) -> bool:
        limit = timedelta(minutes=self.minutes_of(need.workspace_id))
        return need.kind in TIMED and need.created_at <= self.now - limit

    def overdue(self, needs: Needs) -> Needs:
        is_late = Q()
        for limit, is_under_it in _groups(self.minutes):
            is_late |= is_under_it & Q(created_at__lte=self.now - limit)
        return needs.filter(is_late, kind__in=TIMED)

    def next_change(self, actor: Actor) -> datetime | None:
        """When the next reservation that they see ends, or the next need becomes overdue."""
        limits = [limit for limit, _ in _groups(self.minutes)]
        cutoffs = [self.now - limit for limit in limits]
        ends, *oldest = _soonest(
            self.now, *cutoffs, actor=actor, minutes=frozenset(self.minutes.items())
        ).get()
        due = [since + limit for since, limit in zip(oldest, limits, strict=True) if since]
        return min(filter(None, [ends, *due]), default=None)


@transaction.atomic
def set_wait_limit(
    workspace: Workspace, minutes: int | None, *, by: Actor, check: VersionCheck = any_version
) -> None:
    """None brings back the default."""
    by.require(Role.ADMIN, workspace.id)
    if minutes is not None and not 1 <= minutes <= MOST_MINUTES:
        raise Refused("The limit must be between one minute and 365 days.")
    lock_workspace(workspace.id)
    check()
    if minutes is None:
        WaitLimit.objects.filter(workspace=workspace).delete()
    else:
        WaitLimit(workspace=workspace, minutes=minutes).save()
    audit(by, "set_wait_limit", workspace.id, minutes=minutes)


def _groups(minutes: dict[str, int]) -> list[tuple[timedelta, Q]]:
    """Each limit, and the needs that are under it."""
    sharing = defaultdict(list)
    for workspace_id, limit in minutes.items():
        sharing[limit].append(workspace_id)
    own = [(timedelta(minutes=limit), Q(workspace__in=ids)) for limit, ids in sorted(sharing.items())]
    return [*own, (timedelta(minutes=DEFAULT_MINUTES), ~Q(workspace__in=list(minutes)))]


@prepared
def _own_limits(*, actor: Actor) -> QuerySet[WaitLimit, tuple[str, int]]:
    return WaitLimit.objects.filter(actor.scope()).values_list("workspace_id", "minutes")


@prepared
def _soonest(
    now: datetime, *cutoffs: datetime, actor: Actor, minutes: frozenset[tuple[str, int]]
) -> QuerySet[Any, tuple[Any, ...]]:
    oldest_in_time = [
        Min("created_at", filter=is_under_it & Q(created_at__gt=cutoff))
        for (_, is_under_it), cutoff in zip(_groups(dict(minutes)), cutoffs, strict=True)
    ]
    needs = Need.objects.visible_to(actor).filter(kind__in=TIMED)
    return totals(needs, Min("reserved_until", filter=Q(reserved_until__gt=now)), *oldest_in_time)
