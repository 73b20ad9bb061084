"""Which tasks wait for a person, who has each, and which are overdue."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from foundation.accounts.actors import Actor
from foundation.database.prepared import prepared, totals
from tasks.models import Output, Task
from tasks.privacy.leak_check import Borrowed, borrowed_by
from workspaces.needs.models import Need, NeedQuerySet, Skip, WaitLimit

DEFAULT_MINUTES = 24 * 60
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

    def overdue(self, needs: NeedQuerySet) -> NeedQuerySet:
        is_late = Q()
        for limit, is_under_it in _groups(self.minutes):
            is_late |= is_under_it & Q(created_at__lte=self.now - limit)
        return needs.filter(is_late, kind__in=TIMED)

    def next_change(self, actor: Actor) -> datetime | None:
        """Return when the next reservation that they see ends, or the next need becomes overdue."""
        limits = [limit for limit, _ in _groups(self.minutes)]
        cutoffs = [self.now - limit for limit in limits]
        ends, *oldest = _soonest(
            self.now, *cutoffs, actor=actor, minutes=frozenset(self.minutes.items())
        ).get()
        due = [since + limit for since, limit in zip(oldest, limits, strict=True) if since]
        return min(filter(None, [ends, *due]), default=None)


def _groups(minutes: dict[str, int]) -> list[tuple[timedelta, Q]]:
    """Pair each limit with the condition for the needs that are under it."""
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


@dataclass(frozen=True)
class Marks:
    # The name of somebody else who has it open.
    """What a list says beside a waiting task."""

    taken_by: str
    is_mine: bool
    is_skipped: bool
    is_overdue: bool


def borrowed_in(output: Output, task: Task) -> list[Borrowed]:
    """Find other tasks' details in an output's text. A list cannot afford to open each output's files."""
    return borrowed_by(task, output.text) if output.run_id else []


def marks_of(needs: Sequence[Need], actor: Actor, limits: WaitLimits) -> dict[str, Marks]:
    """Return each need's marks, by the id of its subject."""
    skipped = set(Skip.objects.filter(person_id=actor.id).values_list("need", flat=True))
    return {
        need.subject_id: Marks(
            taken_by=need.reserved_by_name if need.holder_id not in ("", actor.id) else "",
            is_mine=need.holder_id == actor.id,
            is_skipped=need.id in skipped,
            is_overdue=limits.is_overdue(need),
        )
        for need in needs
    }
