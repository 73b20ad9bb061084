"""Logs who was given what and why, in the caller's transaction, and sets how sure is sure enough."""

from dataclasses import dataclass

from django.db import transaction

from foundation.accounts.actors import Actor
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused
from foundation.llm.types import Json
from supervision.plans.models import Step
from supervision.requests.models import Request
from supervision.routing.feedback import learn_from_task
from supervision.routing.models import Decision, Guess, RoutingRules
from tasks.models import Task
from workspaces.models import Workspace

DEFAULT = 0.85
LOWEST = 0.3


def percent(confidence: float) -> int:
    """Round a confidence down, so that it never looks certain, or as if it had reached the threshold."""
    return int(100 * confidence)


@dataclass(frozen=True)
class Candidate:
    workspace: Workspace
    # The chance that it is a right worker. Those that fit alike each have their joint chance.
    confidence: float
    # Why it is unavailable now, or "".
    held: str = ""

    @property
    def percent(self) -> int:
        return percent(self.confidence)


@dataclass(frozen=True)
class Routed:
    """What the router answers."""

    workspace: Workspace | None
    candidates: list[Candidate]
    confidence: float | None
    rationale: str
    decider: Decision.Decider
    needs_plan: bool = False
    # Unsaved. They are kept with the decision, so that their outcomes can calibrate later ones.
    guesses: tuple[Guess, ...] = ()


def log_decision(
    request: Request, routed: Routed, *, by: Actor, step: Step | None = None, task: Task | None = None
) -> Decision:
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
