"""The log of who was given what, and why."""

from foundation.accounts.actors import Actor
from supervision.models import Decision, Request, Step
from supervision.routing.learning import learn_from_task
from supervision.routing.results import Routed
from tasks.models import Task
from workspaces.models import Workspace


def log_decision(
    request: Request, routed: Routed, *, by: Actor, step: Step | None = None, task: Task | None = None
) -> Decision:
    guess = routed.guess
    return Decision.objects.create(
        request=request,
        step=step,
        task=task,
        workspace=routed.workspace,
        decider=routed.decider,
        confidence=routed.confidence,
        rationale=routed.rationale,
        candidates=[
            {
                "workspace_id": c.workspace.id,
                "name": c.workspace.name,
                "confidence": c.confidence,
                "held": c.held,
            }
            for c in routed.candidates
        ],
        guess_id=guess.workspace_id if guess else "",
        guess_odds=guess.odds if guess else None,
        guessed_with=guess.made_with if guess else "",
        **by.signature,
    )


def log_choice(
    request: Request, workspace: Workspace, *, by: Actor, task: Task, step: Step | None = None
) -> Decision:
    """A person's or an outside supervisor's choice, which the very next request profits from."""
    offered = request.decisions.filter(decider=Decision.Decider.NOBODY).last()
    decision = Decision.objects.create(
        request=request,
        step=step,
        task=task,
        workspace=workspace,
        decider=Decision.Decider.PERSON,
        rationale=f"{by.name} chose {workspace.name}.",
        candidates=offered.candidates if offered and (step is None or step.is_verbatim) else [],
        **by.signature,
    )
    learn_from_task(task)
    return decision
