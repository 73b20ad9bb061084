"""Turns what people did with a task into the router's samples, and into the outcomes of its decisions.

Learning from routes that nobody reviewed would only confirm the router's own mistakes.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from django.db import transaction
from django.db.models import Case, Count, Exists, Q, QuerySet, Sum, When

from foundation.accounts.actors import SUPERVISOR
from foundation.database.prepared import prepared
from foundation.statistics import Rate
from reviews.models import Verdict
from supervision.merges import after_merges
from supervision.models import Redirect
from supervision.plans.models import Piece
from supervision.routing.models import Decision, Guess, Sample
from supervision.routing.phrases import gist, routed_text
from supervision.services import moves_of
from tasks.models import Task
from workspaces.models import lock_workspace
from workspaces.rollups.models import Recount
from workspaces.rollups.queries import EVER, NEVER, Figures, Keys, Ledger, no_figures, recount

# Of confidence, in percent, by their lower ends.
BANDS = dict(pairwise((0, 50, 70, 85, 95, 100)))
_FEWEST_GUESSES = 5


@dataclass(frozen=True)
class _Finding:
    """What people have shown about the workspace that a task is in."""

    workspace_id: str
    belongs: bool
    source: Sample.Source
    # A choice is a sample at once, but is not its own outcome.
    is_outcome: bool = True


def may_teach(task: Task) -> bool:
    """False for a task that nobody has judged, moved or placed, which is most of them when they report."""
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


@transaction.atomic
def learn_from_task(task: Task) -> None:
    """Works from the rows alone, so it can be repeated, and takes back what an undone verdict taught."""
    # An erasure locks the workspace of every task in the chain, so it is either over or yet to begin.
    lock_workspace(task.workspace_id)
    if Task.objects.filter(pk=task.id, erased_at__isnull=False).exists():
        return
    chain, moves = moves_of(task)
    pieces = {piece.task_id: piece for piece in Piece.objects.filter(task__in=chain).select_related("step")}
    goal = next((piece.step.goal for piece in pieces.values()), "")
    findings = [_finding(each, pieces.get(each.id), moves) for each in chain]
    for each, finding in zip(chain, findings, strict=True):
        _keep_sample(each, goal, finding)
        _keep_outcome(each, pieces.get(each.id), finding)
    # The planner guessed before there was a task.
    for guess in Guess.objects.filter(Q(task__in=chain) | Q(task=None, decision__task__in=chain)):
        was_right = _was_right(guess, [finding for finding in findings if finding])
        if was_right != guess.was_right:
            Guess.objects.filter(pk=guess.pk).update(was_right=was_right)
            asked_at = Decision.objects.values_list("request__created_at", flat=True).get(
                pk=guess.decision_id
            )
            recount(Recount.Subject.REQUESTS, asked_at)


def _finding(task: Task, piece: Piece | None, moves: list[Redirect]) -> _Finding | None:
    by_people = [move for move in moves if move.by_id != SUPERVISOR.id]
    if any(move.source_id == task.id for move in by_people):
        return _Finding(task.workspace_id, False, Sample.Source.REDIRECT)
    verdicts = Verdict.objects.standing().filter(task=task).exclude(by_id=SUPERVISOR.id)
    for verdict in verdicts.only("kind", "cause").order_by("-seq"):
        if verdict.approves or verdict.cause == Verdict.Cause.WRONG_WORKER:
            belongs = verdict.cause != Verdict.Cause.WRONG_WORKER
            return _Finding(task.workspace_id, belongs, Sample.Source.VERDICT)
    if any(move.target_id == task.id for move in by_people):
        return _Finding(task.workspace_id, True, Sample.Source.REDIRECT, is_outcome=False)
    deciders = set(_decisions_for(task, piece).values_list("decider", flat=True))
    if Decision.Decider.PERSON in deciders:
        return _Finding(task.workspace_id, True, Sample.Source.CHOICE, is_outcome=False)
    # A new workspace would otherwise have only its mission to be found by.
    if Decision.Decider.PROPOSAL in deciders and not moves and not task.is_withdrawn:
        return _Finding(task.workspace_id, True, Sample.Source.HANDED, is_outcome=False)
    return None


def _decisions_for(task: Task, piece: Piece | None) -> QuerySet[Decision]:
    """A step is decided before it has a task, and its first piece speaks for it."""
    ours = Q(task=task)
    if piece and piece.position == 0:
        ours |= Q(task=None, step=piece.step_id, workspace=task.workspace_id)
    return Decision.objects.filter(ours)


def _keep_sample(task: Task, goal: str, finding: _Finding | None) -> None:
    kept = Sample.objects.filter(task=task)
    if kept.filter(source=Sample.Source.REASSIGNED).exists():
        return
    if finding is None or task.workspace.is_temporary:
        kept.exclude(source=Sample.Source.IMPORT).delete()
    elif not kept.filter(belongs=finding.belongs).update(source=finding.source):
        kept.delete()
        home = after_merges(task.workspace) if finding.belongs else task.workspace
        new = Sample(workspace=home, task=task, text=gist(goal or routed_text(task)))
        new.belongs, new.source = finding.belongs, finding.source
        # Another process may be learning from the same task.
        Sample.objects.bulk_create([new], ignore_conflicts=True)


def _keep_outcome(task: Task, piece: Piece | None, finding: _Finding | None) -> None:
    outcome = ""
    if finding and finding.is_outcome:
        outcome = Decision.Outcome.RIGHT if finding.belongs else Decision.Outcome.WRONG
    _decisions_for(task, piece).exclude(outcome=outcome).update(outcome=outcome)


def _was_right(guess: Guess, findings: list[_Finding]) -> bool | None:
    """By the last word on a workspace that it named. Failing that, it was wrong if another was right."""
    for finding in reversed(findings):
        if finding.workspace_id in guess.workspace_ids:
            return finding.belongs
    return False if any(finding.belongs for finding in findings) else None


# How many decisions and guesses there were, by the day of their request.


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


def decisions_by_decider() -> dict[str, int]:
    return {decider: sums["made"] for decider, sums in DECISIONS.total().items()}


def bands_by_model(start: datetime = EVER, end: datetime = NEVER) -> dict[str, list[Band]]:
    bands = defaultdict(list)
    for name, sums in sorted(GUESSES.total(start, end).items()):
        for lowest, highest in BANDS.items():
            if count := sums[f"{lowest} count"]:
                right = Rate(sums[f"{lowest} right"], count)
                bands[name].append(Band(lowest, highest, sums[f"{lowest} stated"] / count, right))
    return dict(bands)


def _count_decisions(start: datetime, end: datetime, _: Keys) -> Figures:
    decisions = Decision.objects.filter(request__created_at__gte=start, request__created_at__lt=end)
    figures = no_figures()
    for decider, count in decisions.order_by().values_list("decider").annotate(count=Count("*")):
        figures[decider]["made"] = count
    return figures


def _count_guesses(start: datetime, end: datetime, _: Keys) -> Figures:
    guesses = Guess.objects.filter(
        decision__request__created_at__gte=start,
        decision__request__created_at__lt=end,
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
