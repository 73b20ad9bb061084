"""Logs who was given what and why, learns from what people then did, and sets how sure is sure enough."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q, QuerySet

from foundation.accounts.actors import SUPERVISOR, Actor
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused
from foundation.llm.types import Json
from reviews.models import Verdict
from supervision.merges import after_merges
from supervision.models import Redirect
from supervision.plans.models import Piece, Step
from supervision.requests.models import Request
from supervision.routing.models import Decision, Guess, RoutingRules, Sample
from supervision.routing.phrases import gist, routed_text
from supervision.services import moves_of
from tasks.models import Task
from workspaces.models import Workspace, lock_workspace
from workspaces.rollups.models import Recount
from workspaces.rollups.queries import recount

# A floor for each request. Most are far above it, so the share of routes that are right is much higher.
DEFAULT = 0.75
LOWEST = 0.3


@dataclass(frozen=True)
class Candidate:
    workspace: Workspace
    # The chance that it is a right worker. Those that fit alike each have their joint chance.
    confidence: float
    # Why it is unavailable now, or "".
    held: str = ""


@dataclass(frozen=True)
class Routed:
    """What the router answers."""

    workspace: Workspace | None
    candidates: list[Candidate]
    confidence: float | None
    rationale: str
    decider: Decision.Decider
    needs_plan: bool = False
    # It goes to the planner, who can ask what is wanted.
    is_vague: bool = False
    # Unsaved. They are kept with the decision, so that their outcomes can calibrate later ones.
    guesses: tuple[Guess, ...] = ()
    # The model found that it is about the team, and no work.
    is_talk: bool = False


def log_decision(
    request: Request, routed: Routed, *, by: Actor, step: Step | None = None, task: Task | None = None
) -> Decision:
    """Log who was given a request or a step. Quick database work only, for the caller's transaction."""
    decision = Decision.objects.create(
        request=request,
        step=step,
        task=task,
        workspace=routed.workspace,
        decider=routed.decider,
        confidence=routed.confidence,
        rationale=routed.rationale,
        candidates=[_as_json(candidate) for candidate in routed.candidates],
        **by.signature,
    )
    for guess in routed.guesses:
        guess.decision, guess.task = decision, task
        guess.save(force_insert=True)
    return decision


def log_choice(
    request: Request,
    workspace: Workspace,
    *,
    by: Actor,
    task: Task,
    step: Step | None = None,
    rationale: str = "",
) -> Decision:
    """Log a person's or an outside supervisor's choice, which the very next request profits from. With a
    `rationale`, it was a change to the team that chose, and nobody has looked at this request."""
    latest = request.decisions.last()
    is_whole = step is None or step.is_verbatim
    question = latest if latest and is_whole and latest.decider == Decision.Decider.NOBODY else None
    if question and not rationale:
        question.guesses.update(task=task)
    decision = Decision.objects.create(
        request=request,
        step=step,
        task=task,
        workspace=workspace,
        decider=Decision.Decider.PROPOSAL if rationale else Decision.Decider.PERSON,
        rationale=rationale or f"{by.name} chose {workspace.name}.",
        candidates=question.candidates if question and not rationale else [],
        **by.signature,
    )
    learn_from_task(task)
    return decision


def _as_json(candidate: Candidate) -> Json:
    return {
        "workspace_id": candidate.workspace.id,
        "name": candidate.workspace.name,
        "confidence": round(candidate.confidence, 4),
        "held": candidate.held,
    }


def threshold() -> float:
    rules = RoutingRules.objects.first()
    return rules.threshold if rules else DEFAULT


@transaction.atomic
def set_threshold(value: float, *, by: Actor, check: VersionCheck = any_version) -> None:
    """Set the confidence needed to route unasked. None reaches 1, so at 1 a person routes everything."""
    by.require_account_admin()
    if not LOWEST <= value <= 1:
        raise Refused(f"The threshold must be between {LOWEST} and 1.", field="threshold")
    RoutingRules.objects.select_for_update().get_or_create(pk=1, defaults={"threshold": DEFAULT})
    check()
    RoutingRules.objects.update(threshold=value)
    audit(by, "set_routing_threshold", "", threshold=value)


@dataclass(frozen=True)
class _Placement:
    """What people have shown about the workspace that a task is in."""

    workspace_id: str
    belongs: bool
    source: Sample.Source
    # A choice is a sample at once, but is not its own outcome.
    is_outcome: bool = True


@transaction.atomic
def learn_from_task(task: Task) -> None:
    """Turn what people did with a task into samples, and into the outcomes of its decisions. Learning from
    routes that nobody reviewed would only confirm the router's own mistakes. It works from the rows alone, so
    it can be repeated, and takes back what an undone verdict taught."""
    # An erasure locks the workspace of every task in the chain, so it is either over or yet to begin.
    lock_workspace(task.workspace_id)
    if Task.objects.filter(pk=task.id, erased_at__isnull=False).exists():
        return
    chain, moves = moves_of(task)
    pieces = {piece.task_id: piece for piece in Piece.objects.filter(task__in=chain).select_related("step")}
    goal = next((piece.step.goal for piece in pieces.values()), "")
    placements = [_placement_of(each, pieces.get(each.id), moves) for each in chain]
    for each, placement in zip(chain, placements, strict=True):
        _keep_sample(each, goal, placement)
        _keep_outcome(each, pieces.get(each.id), placement)
    # The planner guessed before there was a task.
    for guess in Guess.objects.filter(Q(task__in=chain) | Q(task=None, decision__task__in=chain)):
        was_right = _was_right(guess, [placement for placement in placements if placement])
        if was_right != guess.was_right:
            Guess.objects.filter(pk=guess.pk).update(was_right=was_right)
            asked_at = Decision.objects.values_list("request__created_at", flat=True)
            recount(Recount.Subject.REQUESTS, asked_at.get(pk=guess.decision_id))


def _placement_of(task: Task, piece: Piece | None, moves: list[Redirect]) -> _Placement | None:
    by_people = [move for move in moves if move.by_id != SUPERVISOR.id]
    if any(move.source_id == task.id for move in by_people):
        return _Placement(task.workspace_id, False, Sample.Source.REDIRECT)
    verdicts = Verdict.objects.standing().filter(task=task).exclude(by_id=SUPERVISOR.id)
    for verdict in verdicts.only("kind", "cause").order_by("-seq"):
        if verdict.approves or verdict.cause == Verdict.Cause.WRONG_WORKER:
            belongs = verdict.cause != Verdict.Cause.WRONG_WORKER
            return _Placement(task.workspace_id, belongs, Sample.Source.VERDICT)
    if any(move.target_id == task.id for move in by_people):
        return _Placement(task.workspace_id, True, Sample.Source.REDIRECT, is_outcome=False)
    deciders = set(_decisions_for(task, piece).values_list("decider", flat=True))
    if Decision.Decider.PERSON in deciders:
        return _Placement(task.workspace_id, True, Sample.Source.CHOICE, is_outcome=False)
    # A new workspace would otherwise have only its mission to be found by.
    if Decision.Decider.PROPOSAL in deciders and not moves and not task.is_withdrawn:
        return _Placement(task.workspace_id, True, Sample.Source.HANDED, is_outcome=False)
    return None


def _decisions_for(task: Task, piece: Piece | None) -> QuerySet[Decision]:
    """Select a task's decisions. A step is decided before it has a task, and its first piece speaks for
    it."""
    ours = Q(task=task)
    if piece and piece.position == 0:
        ours |= Q(task=None, step=piece.step_id, workspace=task.workspace_id)
    return Decision.objects.filter(ours)


def _keep_sample(task: Task, goal: str, placement: _Placement | None) -> None:
    kept = Sample.objects.filter(task=task)
    if kept.filter(source=Sample.Source.REASSIGNED).exists():
        return
    if placement is None or task.workspace.is_temporary or task.needs_thread:
        kept.exclude(source=Sample.Source.IMPORT).delete()
    elif not kept.filter(belongs=placement.belongs).update(source=placement.source):
        kept.delete()
        home = after_merges(task.workspace) if placement.belongs else task.workspace
        new = Sample(workspace=home, task=task, text=gist(goal or routed_text(task)))
        new.belongs, new.source = placement.belongs, placement.source
        # Another process may be learning from the same task.
        Sample.objects.bulk_create([new], ignore_conflicts=True)


def _keep_outcome(task: Task, piece: Piece | None, placement: _Placement | None) -> None:
    outcome = ""
    if placement and placement.is_outcome:
        outcome = Decision.Outcome.RIGHT if placement.belongs else Decision.Outcome.WRONG
    _decisions_for(task, piece).exclude(outcome=outcome).update(outcome=outcome)


def _was_right(guess: Guess, placements: list[_Placement]) -> bool | None:
    """Judge a guess by the last word on a workspace that it named. Failing that, it was wrong if another was
    right."""
    for placement in reversed(placements):
        if placement.workspace_id in guess.workspace_ids:
            return placement.belongs
    return False if any(placement.belongs for placement in placements) else None
