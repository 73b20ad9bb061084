"""Reads for the router: how its workers stand, and how its decisions and guesses have turned out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from django.db.models import Case, Count, Exists, Q, QuerySet, Sum, When

from foundation.database.prepared import prepared
from foundation.llm.models import ChatModel
from foundation.statistics import Rate
from reviews.models import Verdict
from reviews.scorecards.queries import WINDOW, FirstPassRecord, records_of
from supervision.models import Redirect
from supervision.plans.models import Piece
from supervision.routing.models import Decision, Guess, Sample
from tasks.models import Task
from tasks.queue import COUNTED_FOR_REVIEW_LIMIT, why_held
from tasks.states import State
from workspaces.models import Workspace
from workspaces.rollups.models import Recount
from workspaces.rollups.queries import EVER, NEVER, Figures, Keys, Ledger, no_figures
from workspaces.tokens.models import AgentSession

# Of confidence, in percent, by their lower ends.
BANDS = dict(pairwise((0, 50, 70, 85, 95, 100)))
OUTCOMES_USED = 500
_FEWEST_GUESSES = 5
_AHEAD = (State.QUEUED, State.RUNNING)
# Each task ahead in the queue costs as much as this share of outputs needing correction.
_COST_OF_A_TASK = 0.03


@dataclass(frozen=True)
class Standing:
    """Whether a worker could start now, and how busy and how good it is."""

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
        kinds = records.get(workspace.id, FirstPassRecord()).kinds[:WINDOW]
        return Standing(
            held=why_held(workspace, workspace.model or default, unreviewed, workspace.id in connected),
            queue=sum(counts[workspace.id, state] for state in _AHEAD),
            approved=kinds.count(Verdict.Kind.APPROVE),
            reviewed=len(kinds),
        )

    return {workspace.id: standing(workspace) for workspace in workspaces}


@prepared
def _counts(*, workspace_ids: frozenset[str]) -> QuerySet[Task, Any]:
    tasks = Task.objects.filter(workspace__in=workspace_ids, state__in={*_AHEAD, *COUNTED_FOR_REVIEW_LIMIT})
    return tasks.values_list("workspace_id", "state").annotate(count=Count("*"))


def may_teach(task: Task) -> bool:
    """Say whether anybody has judged, moved or placed the task. Nobody has, for most tasks that report."""
    return _if_handled(task.id).exists()


@prepared
def _if_handled(task_id: str) -> QuerySet[Task]:
    steps = Piece.objects.filter(task=task_id).values("step")
    choices = Decision.objects.filter(decider__in=(Decision.Decider.PERSON, Decision.Decider.PROPOSAL))
    signs = (
        Verdict.objects.filter(task=task_id),
        Redirect.objects.filter(Q(source=task_id) | Q(target=task_id)),
        Sample.objects.filter(task=task_id),
        choices.filter(task=task_id),
        choices.filter(step__in=steps),
    )
    return Task.objects.filter(Q(*map(Exists, signs), _connector=Q.OR), pk=task_id)


@prepared
def sample_totals(*, workspace_ids: frozenset[str]) -> QuerySet[Sample, Any]:
    samples = Sample.objects.filter(workspace__in=workspace_ids)
    return samples.values_list("workspace_id").annotate(Count("id"), Sum("id"))


@prepared
def latest_outcomes(made_with: str) -> QuerySet[Guess, tuple[float, bool | None]]:
    checked = Guess.objects.filter(made_with=made_with, was_right__isnull=False).order_by("-id")
    return checked.values_list("odds", "was_right")[:OUTCOMES_USED]


@dataclass(frozen=True)
class Band:
    """The guesses in one band whose outcome is known."""

    lowest: int
    highest: int
    # Their mean confidence.
    stated: float
    right: Rate

    @property
    def finding(self) -> str:
        if self.right.out_of < _FEWEST_GUESSES:
            return "too few to tell"
        if self.stated > self.right.high:
            return "too sure"
        return "too modest" if self.stated < self.right.low else "consistent"


def bands_by_model(start: datetime = EVER, end: datetime = NEVER) -> dict[str, list[Band]]:
    """Group each model's guesses by confidence, for the requests that were made in that time."""
    bands = defaultdict(list)
    for name, sums in sorted(GUESSES.total(start, end).items()):
        for lowest, highest in BANDS.items():
            if count := sums[f"{lowest} count"]:
                right = Rate(sums[f"{lowest} right"], count)
                bands[name].append(Band(lowest, highest, sums[f"{lowest} stated"] / count, right))
    return dict(bands)


def decisions_by_decider() -> dict[str, int]:
    return {decider: sums["made"] for decider, sums in DECISIONS.total().items()}


def _count_decisions(start: datetime, end: datetime, _: Keys) -> Figures:
    decisions = Decision.objects.filter(request__created_at__gte=start, request__created_at__lt=end)
    figures = no_figures()
    for decider, count in decisions.order_by().values_list("decider").annotate(count=Count("*")):
        figures[decider]["made"] = count
    return figures


def _count_guesses(start: datetime, end: datetime, _: Keys) -> Figures:
    guesses = Guess.objects.filter(
        decision__request__created_at__gte=start, decision__request__created_at__lt=end
    )
    band = Case(*(When(confidence__lt=highest / 100, then=lowest) for lowest, highest in BANDS.items()))
    figures = no_figures()
    for name, lowest, count, right, stated in guesses.values_list("made_with", band).annotate(
        # Not by filtering the rows, for which SQLite would read every guess that was ever checked.
        count=Count("was_right"),
        right=Count("id", filter=Q(was_right=True)),
        stated=Sum("confidence", filter=Q(was_right__isnull=False), default=0.0),
    ):
        figures[name].update({f"{lowest} count": count, f"{lowest} right": right, f"{lowest} stated": stated})
    return figures


DECISIONS = Ledger("decisions", Recount.Subject.REQUESTS, _count_decisions)
GUESSES = Ledger("guesses", Recount.Subject.REQUESTS, _count_guesses)
