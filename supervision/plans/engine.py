"""Brings a request to where its tasks say that it should be. Doing so twice changes nothing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import SUPERVISOR, Actor
from foundation.accounts.models import audit
from foundation.database.leases import from_now
from foundation.errors import Refused
from foundation.observability.spans import Span
from reviews.models import Verdict
from supervision.merges import after_merges
from supervision.models import Redirect
from supervision.plans.briefs import items_of, new_tasks
from supervision.plans.models import Piece, Step
from supervision.plans.progress import SETTLED, STUCK, Plan, Stage, StepProgress, approved_output_id, stage_of
from supervision.plans.specialists import spawn_specialist
from supervision.plans.stops import review_of
from supervision.requests import queries
from supervision.requests.lifecycle import (
    add_entry,
    changing,
    involve,
    lock_workspaces,
    require_reviewer,
    set_state,
)
from supervision.requests.models import Request
from supervision.routing.services import log_choice
from supervision.services import pass_on_messages
from supervision.threads.briefs import with_thread
from supervision.threads.context import thread_context
from tasks import states
from tasks.models import Output, Task
from tasks.services import create_task, withdraw_task
from workspaces.memory.models import MemoryItem
from workspaces.memory.services import set_active
from workspaces.models import Workspace

State = Request.State
STUCK_STEPS_NAMED = 3


@contextmanager
def acting_on(request: Request, by: Actor, action: str) -> Iterator[None]:
    """Frame what somebody does to a request: check the right, lock it, then audit and advance it."""
    require_reviewer(request, by)
    with changing(request):
        yield
        audit(by, action, request.id)
        advance(request)


def advance(request: Request, *, is_locked: bool = False) -> None:
    """Start what is due. The caller is `changing` the request, and may have locked its workspaces."""
    if request.is_final:
        if request.state == State.ACCEPTED:
            _follow_overrulings(request, Plan(request))
        return
    if not is_locked:
        lock_workspaces(request)
    keep_resumed_steps(request)
    plan = Plan(request)
    is_under_way = request.is_under_way
    for each in plan.in_working_order():
        each.pieces = [_unskipped_if_reopened(after_redirects(piece)) for piece in each.pieces]
        input_ids = plan.input_ids_of(each.step)
        if any(piece.built_on != input_ids for piece in each.pieces):
            replace_pieces(each, "What this was built on has changed.")
            text = f"will do “{each.step.title}” again: what it was built on has changed."
            add_entry(request, text, by=SUPERVISOR)
        is_due = is_under_way and input_ids is not None and not (each.pieces or each.step.is_skipped)
        _note_problem(each.step, _try_to_start(each, plan) if is_due else "")
    if is_under_way:
        _tighten_reviews(plan)
        _settle(request, plan)


def replace_pieces(progress: StepProgress, reason: str) -> None:
    for piece in progress.pieces:
        retire(piece, reason)
    progress.pieces = []


def retire(piece: Piece, reason: str) -> None:
    withdraw_task(piece.task, reason, by=SUPERVISOR)
    call_off([piece])
    Piece.objects.filter(pk=piece.pk).update(replaced_at=timezone.now())
    retire_examples(piece.task)


def retire_examples(task: Task) -> None:
    """Take a replaced piece's output out of memory, where it would be the model for its own replacement."""
    homes = {task.workspace_id, after_merges(task.workspace).id}
    for item in MemoryItem.objects.examples().active().filter(workspace__in=homes, source_task_id=task.id):
        # Refused where a person has pinned or rewritten it.
        with suppress(Refused):
            set_active(item, False, by=SUPERVISOR, reason="Its output was withdrawn from its request")


def keep_resumed_steps(request: Request) -> None:
    """Put a step back that a new plan was to replace, if somebody has since retried, moved or approved it."""
    if not request.earlier_plan:
        return
    replaced = request.steps.filter(pk__in=request.earlier_plan["steps"]).exclude(dropped_at=None)
    current = Piece.objects.filter(step__in=replaced, replaced_at=None)
    pieces = current.select_related("step", "task__workspace")
    for step in {piece.step for piece in pieces if stage_of(piece) not in (*STUCK, Stage.SKIPPED)}:
        Step.objects.filter(pk=step.pk).update(dropped_at=None)
        request.plan_version += 1
        add_entry(
            request, f"keeps “{step.title}” in the new plan, since work on it has resumed.", by=SUPERVISOR
        )


def call_off(pieces: Iterable[Piece]) -> None:
    """Mark these pieces' tasks, judged ones too, so that no new verdict sets their workers going."""
    Task.objects.filter(pk__in=[piece.task_id for piece in pieces]).update(is_called_off=True)


def start_pieces(step: Step, plan: Plan, workspace: Workspace, items: dict[int, str]) -> list[Piece]:
    input_ids, is_as_planned = plan.input_ids_of(step) or [], workspace == step.workspace
    workspace = after_merges(workspace)
    involve(step.request, workspace.id)
    if input_ids:
        Output.objects.filter(pk__in=input_ids).update(is_used=True)
    tasks = new_tasks(step, plan, [*items.values()])
    if context := thread_context(step.request):
        tasks = with_thread(tasks, step, context, workspace.id)
    with Span("start_step", trace=step.request.trace, step_id=step.id):
        created = [create_task(workspace, new, by=SUPERVISOR) for new in tasks]
    replaced = list(queries.replaced_pieces(step.request_id))
    for item, task in zip(items.values(), created, strict=True):
        if earlier := _replaced_task_ids(step, item, replaced):
            pass_on_messages(Task.objects.filter(pk__in=earlier).order_by("created_at"), task)
    return [
        Piece.objects.create(
            step=step,
            position=position,
            item=item,
            task=task,
            built_on=input_ids,
            rationale=step.rationale if is_as_planned else "",
            confidence=step.confidence if is_as_planned else None,
        )
        for (position, item), task in zip(items.items(), created, strict=True)
    ]


def _replaced_task_ids(step: Step, item: str, replaced: list[Piece]) -> list[str]:
    """List the tasks whose place a piece takes: its own step's, or those of steps that a new plan dropped.

    Nobody knows which new step does an old one's work, so each hears what was said to all.
    """
    return [
        piece.task_id
        for piece in replaced
        if (piece.step_id == step.id or (piece.step.dropped_at and piece.created_at < step.created_at))
        and (piece.item == item or not (piece.item and item))
    ]


def reassign(step: Step, workspace: Workspace, rationale: str) -> None:
    """Give a step to a workspace, where it also goes should it be done again."""
    step.workspace, step.rationale, step.confidence, step.specialist_role = workspace, rationale, None, ""
    step.save(update_fields=["workspace", "rationale", "confidence", "specialist_role"])


def _try_to_start(progress: StepProgress, plan: Plan) -> str:
    """Start a step's pieces. Return what stands in the way, if anything does."""
    step, chosen = progress.step, progress.step.workspace
    try:
        with transaction.atomic():
            items = items_of(step, plan)
            if len(plan.pieces) + len(items) > limits.PIECES_A_PLAN:
                raise Refused(
                    f"With its {len(items)} items, the plan would exceed {limits.PIECES_A_PLAN} tasks."
                )
            if chosen is None and not step.specialist_role:
                raise Refused("No worker is chosen for it.")
            step.workspace = chosen or spawn_specialist(step)
            if chosen is None:
                step.save(update_fields=["workspace"])
            progress.pieces = start_pieces(step, plan, step.workspace, dict(enumerate(items)))
            queries.decisions_without_task(step.id, step.workspace.id).update(
                task_id=progress.pieces[0].task_id
            )
    except Refused as refusal:
        step.workspace = chosen
        return str(refusal)
    return ""


def _note_problem(step: Step, problem: str) -> None:
    if step.problem != problem:
        step.problem = problem
        step.save(update_fields=["problem"])


def after_redirects(piece: Piece) -> Piece:
    """Follow a piece to the task that its own was moved to, which anybody can do from any page."""
    while piece.task.state == states.State.REDIRECTED:
        redirect = Redirect.objects.select_related("target__workspace").get(source=piece.task)
        step, task = piece.step, redirect.target
        by_change = "Moved here by a change to the team." if redirect.by_id == SUPERVISOR.id else ""
        rationale = by_change or f"Moved here by {redirect.by_name}."
        Piece.objects.filter(pk=piece.pk).update(replaced_at=redirect.created_at)
        piece = step.pieces.create(
            position=piece.position,
            item=piece.item,
            task=task,
            built_on=piece.built_on,
            rationale=rationale,
            created_at=redirect.created_at,
        )
        step.request.involved.add(task.workspace)
        log_choice(
            step.request, task.workspace, by=redirect.signer, task=task, step=step, rationale=by_change
        )
        if not step.fans_out:
            reassign(step, task.workspace, rationale)
    return piece


def _unskipped_if_reopened(piece: Piece) -> Piece:
    """Bring back a skipped piece whose task is open again, since somebody has undone its verdict."""
    if piece.is_skipped and (piece.task.is_unfinished or piece.task.awaits_verdict):
        piece.is_skipped = False
        piece.save(update_fields=["is_skipped"])
    return piece


def _tighten_reviews(plan: Plan) -> None:
    """Have a draft stop for a person after all, if the plan has changed around it before it has passed."""
    for each in plan:
        tasks = [piece.task for piece in each.pieces if piece.task.is_unfinished or piece.task.awaits_verdict]
        drafts = [task.id for task in tasks if task.review == Task.Review.IF_NEEDED]
        if drafts and review_of(each.step, plan) == Task.Review.PERSON:
            Task.objects.filter(pk__in=drafts).update(review=Task.Review.PERSON)


def _settle(request: Request, plan: Plan) -> None:
    was_accepted, request.is_accepted_by_verdict = request.is_accepted_by_verdict, False
    if any(each.stage not in SETTLED for each in plan):
        set_state(request, State.RUNNING, _what_is_stuck(plan))
    elif _requester_approved_all(request, plan):
        request.is_accepted_by_verdict = True
        set_state(request, State.ACCEPTED)
    else:
        if request.state != State.ANSWERED and not was_accepted:
            add_entry(request, "assembled the answer.", by=SUPERVISOR)
        set_state(request, State.ANSWERED)
    # An edit in the place of an approval changes the answer, and no state.
    has_changed = request.released_answer not in ("", plan.answer_version)
    if has_changed and request.state != State.RUNNING and request.release_at is None:
        request.release_at = from_now(settings.UNDO_SECONDS)


def _requester_approved_all(request: Request, plan: Plan) -> bool:
    """Say whether the requester approved all of a whole answer, and so need not be asked a second time."""
    if not plan or any(stage_of(piece) != Stage.APPROVED for piece in plan.pieces):
        return False
    if any(
        step.is_skipped or (step.predates_deliverables and not plan.is_single_task) for step in plan.steps
    ):
        return False
    # Only accepting archives specialists, since a verdict can be undone.
    if request.involved.filter(is_temporary=True, archived_at=None).exists():
        return False
    task_ids = {piece.task_id for piece in plan.answer_pieces}
    approvals = Verdict.objects.standing().approvals().filter(task__in=task_ids, by_id=request.by_id)
    return task_ids == set(approvals.values_list("task_id", flat=True))


def _follow_overrulings(request: Request, plan: Plan) -> None:
    """Say how an accepted answer has changed, and have it released again once no verdict in it is open."""
    earlier_note, request.state_note = request.state_note, _changes_since_acceptance(plan)
    if any(stage_of(piece) in (Stage.IN_REVIEW, Stage.ESCALATED) for piece in plan.pieces):
        if request.release_at:
            request.release_at, request.released_answer = None, ""
    elif plan.answer_version != request.released_answer and (
        request.state_note != earlier_note or (request.state_note and not request.release_at)
    ):
        request.release_at = from_now(settings.UNDO_SECONDS)


def _changes_since_acceptance(plan: Plan) -> str:
    changes = []
    for each in plan:
        changed = [
            piece for piece in each.pieces if piece.accepted_id not in (None, approved_output_id(piece))
        ]
        name = "the output" if plan.is_single_task else f"an output of step {each.number}"
        for stage in dict.fromkeys(map(stage_of, changed)):
            changes.append(f"{name} is now {'edited' if stage == Stage.APPROVED else stage.label.lower()}")
        if any(piece.built_on != plan.input_ids_of(each.step) for piece in each.pieces):
            changes.append(f"step {each.number} was built on an earlier version")
    return f"The answer has changed since it was accepted: {'; '.join(changes)}." if changes else ""


def _what_is_stuck(plan: Plan) -> str:
    stuck = [f"“{each.step.title}”: {each.stage.label.lower()}." for each in plan if each.is_stuck]
    more = len(stuck) - STUCK_STEPS_NAMED
    return " ".join(stuck[:STUCK_STEPS_NAMED]) + (f" And {more} more." if more > 0 else "")
