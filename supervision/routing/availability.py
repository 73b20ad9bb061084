"""Whether each worker could start now, and how good and how busy it is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, QuerySet

from foundation.llm.models import ChatModel
from foundation.prepared import prepared
from reviews.models import Verdict
from reviews.scorecards import WINDOW, Record, records_of
from tasks.models import Task
from tasks.queue import COUNTED_FOR_REVIEW_LIMIT, why_held
from tasks.states import State
from workspaces.models import AgentSession, Workspace

_AHEAD = (State.QUEUED, State.RUNNING)
# Each task ahead in the queue costs as much as this share of outputs needing correction.
_COST_OF_A_TASK = 0.03


@dataclass(frozen=True)
class Standing:
    held: str
    queue: int
    approved: int
    reviewed: int

    @property
    def record(self) -> float:
        """The share approved as it was, drawn towards three in four so that a few verdicts say little."""
        return (self.approved + 6) / (self.reviewed + 8)

    @property
    def merit(self) -> float:
        return self.record - _COST_OF_A_TASK * self.queue


def standings_of(workspaces: Sequence[Workspace]) -> dict[str, Standing]:
    ids = [workspace.id for workspace in workspaces]
    rows = _counts(workspace_ids=frozenset(ids))
    counts = Counter({(workspace_id, state): count for workspace_id, state, count in rows})
    records, default = records_of(ids), ChatModel.objects.default()
    is_any_outside = any(workspace.is_external for workspace in workspaces)
    connected = AgentSession.objects.connected().workspace_ids() if is_any_outside else set()

    def standing(workspace: Workspace) -> Standing:
        unreviewed = sum(counts[workspace.id, state] for state in COUNTED_FOR_REVIEW_LIMIT)
        kinds = records.get(workspace.id, Record()).kinds[:WINDOW]
        return Standing(
            held=why_held(workspace, workspace.model or default, unreviewed, workspace.id in connected),
            queue=sum(counts[workspace.id, state] for state in _AHEAD),
            approved=kinds.count(Verdict.Kind.APPROVE),
            reviewed=len(kinds),
        )

    return {workspace.id: standing(workspace) for workspace in workspaces}


def preferred(alike: Sequence[Workspace], standings: dict[str, Standing]) -> tuple[Workspace, str]:
    """The one to use among workspaces that would all do, and why, if that needs saying."""
    ranked = sorted(alike, key=lambda workspace: -standings[workspace.id].merit)
    free = [workspace for workspace in ranked if not standings[workspace.id].held]
    chosen = (free or ranked)[0]
    if not free:
        return (
            chosen,
            f"No available worker fits as well, so it waits for {chosen}. {standings[chosen.id].held}",
        )
    if held := next((workspace for workspace in ranked if workspace not in free), None):
        return chosen, f"{held} fits alike, but was routed around. {standings[held.id].held}"
    if len(free) == 1:
        return chosen, ""
    return chosen, f"{free[1]} fits alike{_advantage(chosen, standings[chosen.id], standings[free[1].id])}."


def _advantage(chosen: Workspace, ours: Standing, theirs: Standing) -> str:
    reasons = []
    if ours.record > theirs.record:
        approved = (
            f"{ours.approved} of {ours.reviewed} approved against {theirs.approved} of {theirs.reviewed}"
        )
        reasons.append(f"the better record ({approved})")
    if ours.queue < theirs.queue:
        reasons.append(f"the shorter queue ({ours.queue} against {theirs.queue})")
    return f", but {chosen} has {' and '.join(reasons)}" if reasons else ""


@prepared
def _counts(*, workspace_ids: frozenset[str]) -> QuerySet[Task, Any]:
    tasks = Task.objects.filter(workspace__in=workspace_ids, state__in={*_AHEAD, *COUNTED_FOR_REVIEW_LIMIT})
    return tasks.values_list("workspace_id", "state").annotate(count=Count("*"))
