"""Edits, replaces and approves a plan. One under way loses nothing until its successor is approved."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db.models import Prefetch
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused
from foundation.llm.types import Json
from supervision.plans.briefs import title_of
from supervision.plans.engine import acting_on, after_redirects, replace_pieces, retire
from supervision.plans.models import Piece, Step
from supervision.plans.progress import STUCK, Plan, Stage, StepProgress, check_plan, check_step, stage_of
from supervision.plans.recovery import current_step, open_plan, skip
from supervision.plans.specialists import check_specialist
from supervision.requests.lifecycle import add_entry, check_state, involve, set_state
from supervision.requests.models import Request
from supervision.routing.models import Decision
from supervision.routing.services import Routed, log_decision
from supervision.threads.context import filenames_of

State = Request.State
_BRIEF = ("goal", "context", "inputs", "constraints", "expected_output", "criteria")
_DROPPED = "This task is no longer part of the plan."
_LAYOUT = ("position", "after", "items_from", "in_answer")


def add_step(request: Request, fields: Json, *, by: Actor) -> Step:
    with _editing(request, by, "add_step", fields) as plan:
        step = Step(request=request, position=max((step.position + 1 for step in plan.steps), default=0))
        _apply(step, fields, [*plan.steps, step], by)
        add_entry(request, f"added the step “{step.title}”.", by=by)
    return step


def change_step(step: Step, fields: Json, *, by: Actor, check: VersionCheck = any_version) -> None:
    """Change a step that has nothing to lose. One that came to nothing starts again as it now reads."""
    with _editing(step.request, by, "change_step", fields) as plan:
        progress = _unstarted(plan, step)
        check()
        replace_pieces(progress, "This task was reworded, and starts again as a new one.")
        _apply(progress.step, fields, plan.steps, by)
        add_entry(plan.request, f"changed the step “{progress.step.title}”.", by=by)


def mark_step(step: Step, in_answer: Step.InAnswer, *, by: Actor) -> None:
    """Say whether a step's output is part of the answer. Nothing is done again for that."""
    with _editing(step.request, by, "mark_step") as plan:
        step = current_step(plan, step).step
        step.in_answer = in_answer
        step.save(update_fields=["in_answer"])
        for other in plan.steps:
            if in_answer == Step.InAnswer.YES and step.id in other.replaces:
                other.replaces.remove(step.id)
                other.save(update_fields=["replaces"])
        is_in = any(each.step == step for each in plan.deliverable)
        if is_in and in_answer == Step.InAnswer.NO:
            raise Refused("That would leave the answer empty. Put another step in it first.")
        text = f"put “{step.title}” in the answer." if is_in else f"left “{step.title}” out of the answer."
        add_entry(plan.request, text, by=by)


def remove_step(step: Step, *, by: Actor) -> None:
    """Remove a step that has not started. Steps that depended on it inherit its dependencies."""
    with _editing(step.request, by, "remove_step") as plan:
        progress = _unstarted(plan, step)
        if len(plan) == 1 and plan.request.state != State.PROPOSED:
            raise Refused("This is the only step. Cancel the request instead.")
        for later in (each for each in plan if step.id in each.step.after):
            if later.step.items_from == step.id:
                raise Refused(f"“{later.step.title}” takes its items from this step. Change that first.")
            inherited = [] if later.pieces else progress.step.after
            later.step.after = [
                each for each in dict.fromkeys([*later.step.after, *inherited]) if each != step.id
            ]
            later.step.save(update_fields=["after"])
        drop(progress)
        add_entry(plan.request, f"removed the step “{progress.step.title}”.", by=by)


def reorder_step(step: Step, number: int, *, by: Actor) -> None:
    """Move a step to another place in the answer. What runs first does not change."""
    with _editing(step.request, by, "reorder_step") as plan:
        moved = current_step(plan, step).step
        steps = [each for each in plan.steps if each != moved]
        steps.insert(max(number - 1, 0), moved)
        for position, each in enumerate(steps):
            each.position = position
        Step.objects.bulk_update(steps, ["position"])


def approve_plan(request: Request, *, by: Actor, version: int | None = None) -> None:
    """Start a proposed plan. `version` is the one that the approver saw."""
    with acting_on(request, by, "approve_plan"):
        check_state(request, State.PROPOSED)
        if version not in (None, request.plan_version):
            raise Refused("The plan has changed since you read it. Look at it again.")
        plan = open_plan(request)
        if not plan:
            raise Refused("The plan has no steps yet. Add one, or give the request to one worker.")
        for step in plan.steps:
            if not (step.workspace_id or step.specialist_role or step.is_skipped):
                raise Refused(f"Choose a worker for “{step.title}” first.")
        give_up_earlier_plan(request)
        request.plan_approved_at = timezone.now()
        set_state(request, State.RUNNING)
        add_entry(request, "approved the plan.", by=by)


@contextmanager
def _editing(request: Request, by: Actor, action: str, fields: Json | None = None) -> Iterator[Plan]:
    workspace = (fields or {}).get("workspace")
    with acting_on(request, by, action):
        plan = open_plan(request, *([workspace.id] if workspace else []))
        if request.is_thinking:
            raise Refused("The supervisor is still working on the plan. Wait for it.")
        yield plan
        request.plan_version += 1
        if request.state in (State.UNROUTED, State.ASKING, State.PROPOSED):
            set_state(request, State.PROPOSED)


def _unstarted(plan: Plan, step: Step) -> StepProgress:
    progress = current_step(plan, step)
    if not progress.has_nothing_to_lose:
        raise Refused(f"“{progress.step.title}” has already started. Revise, reassign or skip it instead.")
    return progress


def _apply(step: Step, fields: Json, steps: Sequence[Step], by: Actor) -> None:
    request, worker = step.request, (step.workspace_id, step.specialist_role)
    brief = [getattr(step, name) for name in _BRIEF]
    has_workspace = fields.get("workspace", step.workspace) is not None
    for name, value in fields.items():
        # Only a specialist that is yet to be spawned can be described.
        if not (has_workspace and name.startswith("specialist_")):
            setattr(step, name, value)
    check_step(step, filenames_of(request))
    check_plan(steps)
    step.is_as_planned &= brief == [getattr(step, name) for name in _BRIEF]
    if step.workspace and step.workspace_id != worker[0]:
        step.specialist_role = ""
    is_reassigned = (step.workspace_id, step.specialist_role) != worker
    if is_reassigned:
        step.rationale, step.confidence = f"Chosen by {by.name}.", None
    _check_worker(step, by)
    step.save()
    if step.workspace and is_reassigned:
        request.involved.add(step.workspace)
        routed = Routed(step.workspace, [], None, step.rationale, Decision.Decider.PERSON)
        log_decision(request, routed, by=by, step=step)


def _check_worker(step: Step, by: Actor) -> None:
    if step.workspace:
        by.require(Role.REVIEWER, step.workspace.id)
        if step.workspace.archived_at:
            raise Refused(f"{step.workspace} is archived. Choose another worker.", field="workspace")
    elif step.specialist_role:
        check_specialist(step)
    else:
        raise Refused("Choose a workspace, or give a specialist a role.", field="workspace")


def remainder_of(plan: Plan) -> list[StepProgress]:
    return [each for each in plan if each.has_nothing_to_lose and each.stage != Stage.SKIPPED]


def remember_plan(plan: Plan) -> None:
    """Keep a plan's layout before a new one is asked for, if it is the one that is under way."""
    if plan.request.is_under_way:
        layout = {step.id: {name: getattr(step, name) for name in _LAYOUT} for step in plan.steps}
        plan.request.earlier_plan = {"steps": layout, "to_skip": []}
        # A new step that waits for one of these may only add to it. The planner says if it replaces it.
        delivered = [each.step.id for each in plan.deliverable if not each.has_nothing_to_lose]
        unmarked = Step.objects.filter(pk__in=delivered, in_answer=Step.InAnswer.AUTO)
        unmarked.update(in_answer=Step.InAnswer.YES)


def replace_remainder(plan: Plan, replaced_ids: Sequence[str], steps: Sequence[Step]) -> None:
    """Put new steps in the place of those among `replaced_ids` that still have nothing to lose."""
    request = plan.request
    gone = [each for each in plan if each.step.id in replaced_ids and each.has_nothing_to_lose]
    kept = [each for each in plan if each not in gone]
    gone_ids = {each.step.id for each in gone}
    if request.earlier_plan:
        request.steps.filter(pk__in=gone_ids).update(dropped_at=timezone.now())
        stuck = [piece.id for each in kept for piece in each.pieces if stage_of(piece) in STUCK]
        request.earlier_plan["to_skip"] = stuck
    else:
        for each in gone:
            drop(each)
    for step in (each.step for each in kept if gone_ids.intersection(each.step.after)):
        step.after = [each for each in step.after if each not in gone_ids]
        step.items_from = "" if step.items_from in gone_ids else step.items_from
        step.save(update_fields=["after", "items_from"])
    first = max((each.step.position + 1 for each in kept), default=0)
    for position, step in enumerate(steps, first):
        step.request, step.position = request, position
    Step.objects.bulk_create(steps)
    involve(request, *(step.workspace.id for step in steps if step.workspace))
    request.plan_version += 1


def replaced_work(request: Request) -> list[tuple[str, Stage]]:
    """List the title and stage of all that approving the new plan would end."""
    if not (earlier := request.earlier_plan):
        return []
    current = Piece.objects.filter(replaced_at=None).select_related("task__workspace")
    pieces = Prefetch("pieces", current.defer("task__brief", "task__criteria"))
    found = []
    for step in request.steps.filter(pk__in=earlier["steps"]).prefetch_related(pieces):
        own = list(step.pieces.all())
        if step.dropped_at:
            found.append((step.title, StepProgress(step, 0, own).stage))
        else:
            found += [
                (title_of(step, each.item), stage_of(each)) for each in own if _is_to_skip(each, earlier)
            ]
    return found


def give_up_earlier_plan(request: Request) -> None:
    """End what the new plan has replaced. The caller has opened the plan."""
    if not (earlier := request.earlier_plan):
        return
    pieces = Piece.objects.filter(step__request=request, replaced_at=None)
    for piece in pieces.select_related("step", "task__workspace"):
        if piece.step.dropped_at:
            retire(after_redirects(piece), _DROPPED)
        elif _is_to_skip(piece, earlier):
            skip(piece)
    request.earlier_plan = None


def keep_earlier_plan(request: Request, *, by: Actor) -> None:
    """Turn the new plan down, also while it is being made."""
    with acting_on(request, by, "keep_earlier_plan"):
        plan = open_plan(request)
        if not request.earlier_plan:
            raise Refused("There is no earlier plan to go back to.")
        restore_earlier_plan(plan)
        set_state(request, Request.State.RUNNING)
        add_entry(request, "kept the earlier plan.", by=by)


def restore_earlier_plan(plan: Plan) -> None:
    """Go back to the earlier plan, if there is one. `plan` is out of date afterwards."""
    request = plan.request
    if not request.earlier_plan:
        return
    layout, request.earlier_plan = request.earlier_plan["steps"], None
    for each in plan:
        if each.step.id not in layout:
            drop(each)
    for step_id, fields in layout.items():
        request.steps.filter(pk=step_id).update(dropped_at=None, **fields)
    request.plan_version += 1


def drop(progress: StepProgress) -> None:
    replace_pieces(progress, _DROPPED)
    Step.objects.filter(pk=progress.step.pk).update(dropped_at=timezone.now())


def _is_to_skip(piece: Piece, earlier: Json) -> bool:
    return piece.id in earlier["to_skip"] and stage_of(piece) in STUCK
