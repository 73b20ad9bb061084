"""Puts new steps in place of a plan's remainder. A plan under way loses nothing until they are approved."""

from collections.abc import Sequence

from django.db.models import Prefetch
from django.utils import timezone

from foundation.accounts.actors import Actor
from foundation.errors import Refused
from foundation.llm.types import Json
from supervision.models import Piece, Request, Step
from supervision.plans.advancing import acting_on, after_redirects, replace_pieces, retire
from supervision.plans.briefs import title_of
from supervision.plans.progress import STUCK, Plan, Stage, StepProgress, stage_of
from supervision.plans.recovering import open_plan, skip
from supervision.requests.lifecycle import involve, set_state, tell

_DROPPED = "This task is no longer part of the plan."
_LAYOUT = ("position", "after", "items_from")


def remainder_of(plan: Plan) -> list[StepProgress]:
    return [each for each in plan if each.has_nothing_to_lose and each.stage != Stage.SKIPPED]


def remember_plan(plan: Plan) -> None:
    """Before a new one is asked for. Asking again keeps the one that was last under way."""
    if plan.request.is_under_way:
        layout = {step.id: {name: getattr(step, name) for name in _LAYOUT} for step in plan.steps}
        plan.request.earlier_plan = {"steps": layout, "to_skip": []}


def replace_remainder(plan: Plan, replaced_ids: Sequence[str], steps: Sequence[Step]) -> None:
    """Of those steps, it replaces the ones that still have nothing to lose."""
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
    """What approving the new plan would end."""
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
    """Ends what the new plan has replaced. The caller has opened the plan."""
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
    """Turns the new plan down, also while it is being made."""
    with acting_on(request, by, "keep_earlier_plan"):
        plan = open_plan(request)
        if not request.earlier_plan:
            raise Refused("There is no earlier plan to go back to.")
        restore_earlier_plan(plan)
        set_state(request, Request.State.RUNNING)
        tell(request, "kept the earlier plan.", by=by)


def restore_earlier_plan(plan: Plan) -> None:
    """If there is one. `plan` is out of date afterwards."""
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
