"""The log of who was given what, and why. Quick database work only, for the caller's transaction."""

from foundation.accounts.actors import Actor
from foundation.llm.types import Json
from supervision.models import Decision, Guess, Request, Step
from supervision.routing.learning import learn_from_task
from supervision.routing.results import Candidate, Routed
from tasks.models import Task
from workspaces.models import Workspace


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
        Guess.objects.create(decision=decision, task=task, **vars(guess))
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
    """A person's or an outside supervisor's choice, which the very next request profits from.
    With a `rationale`, it was a change to the team that chose, and nobody has looked at this request."""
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
