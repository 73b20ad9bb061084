"""What a person can do about one piece, or one step, without disturbing the others."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from foundation.accounts.actors import SUPERVISOR, Actor, Role
from foundation.errors import NotAllowed, Refused
from reviews.services import Judgement, reconsider, record_verdict
from supervision.plans.briefs import title_of
from supervision.plans.engine import (
    acting_on,
    after_redirects,
    keep_resumed_steps,
    reassign,
    replace_pieces,
    retire,
    start_pieces,
)
from supervision.plans.models import Piece, Step
from supervision.plans.progress import STUCK, Plan, Stage, StepProgress, stage_of
from supervision.requests.lifecycle import add_entry, lock_workspaces
from supervision.requests.models import Request
from supervision.routing.services import log_choice
from supervision.services import move_task
from tasks.services import retry_task, withdraw_task
from tasks.states import State
from workspaces.models import Workspace


def retry_piece(piece: Piece, *, by: Actor) -> None:
    with _acting_on(piece, by, "retry_piece") as (plan, piece):
        if stage_of(piece) not in (*STUCK, Stage.SKIPPED):
            raise Refused(f"There is nothing to retry: this is {stage_of(piece).label.lower()}.")
        add_entry(plan.request, f"asked for another try at “{piece.task.title}”.", by=by)
        if piece.task.can_retry:
            retry_task(piece.task, by=by)
        else:
            _start_afresh(piece, plan, piece.task.workspace)


def reassign_piece(piece: Piece, workspace: Workspace, *, by: Actor) -> None:
    by.require(Role.REVIEWER, workspace.id)
    with _acting_on(piece, by, "reassign_piece", workspace.id) as (plan, piece):
        if piece.task.can_move:
            move_task(piece.task, workspace, by=by)
            return
        rationale = f"Given to it by {by.name}."
        if not piece.step.fans_out:
            reassign(piece.step, workspace, rationale)
        fresh = _start_afresh(piece, plan, workspace)
        Piece.objects.filter(pk=fresh.pk).update(rationale=rationale, confidence=None)
        log_choice(plan.request, workspace, by=by, task=fresh.task, step=piece.step)


def skip_piece(piece: Piece, *, by: Actor) -> None:
    """Skip a piece. What waits for it goes on, and is told that it is missing."""
    with _acting_on(piece, by, "skip_piece") as (plan, piece):
        _check_not_escalated([piece], by)
        skip(piece)
        add_entry(plan.request, f"skipped “{title_of(piece.step, piece.item)}”.", by=by)


def skip(piece: Piece) -> None:
    withdraw_task(piece.task, "This task was skipped.", by=SUPERVISOR)
    Piece.objects.filter(pk=piece.pk).update(is_skipped=True)


def revise_piece(piece: Piece, judgement: Judgement, *, by: Actor) -> None:
    """Send a piece back, also after its approval. Whatever was built on it is then done again."""
    with _acting_on(piece, by, "revise_piece") as (_, piece):
        send_piece_back(piece, judgement, by=by)


def send_piece_back(piece: Piece, judgement: Judgement, *, by: Actor) -> None:
    if piece.is_skipped:
        raise Refused("This piece was skipped. Retry it first.")
    if piece.task.awaits_verdict and piece.task.output:
        record_verdict(piece.task.output, judgement, by=by)
    else:
        reconsider(piece.task, judgement, by=by)


def set_skipped(step: Step, is_skipped: bool, *, by: Actor) -> None:
    request = step.request
    with acting_on(request, by, "skip_step" if is_skipped else "unskip_step"):
        progress = current_step(open_plan(request), step)
        if progress.step.is_skipped != is_skipped:
            _check_not_escalated(progress.pieces, by)
            replace_pieces(progress, "This task was skipped.")
            Step.objects.filter(pk=step.pk).update(is_skipped=is_skipped)
            add_entry(request, f"{'skipped' if is_skipped else 'brought back'} “{step.title}”.", by=by)


def open_plan(request: Request, *workspace_ids: str) -> Plan:
    """Read a plan with its workspaces locked and moved tasks followed. The caller is `changing` it."""
    if request.is_final:
        raise Refused(f"This request is {request.state}, so nothing in it can change.")
    lock_workspaces(request, *workspace_ids)
    keep_resumed_steps(request)
    plan = Plan(request)
    for each in plan:
        each.pieces = [after_redirects(piece) for piece in each.pieces]
    return plan


def open_plan_for(request: Request, steps: Iterable[Step]) -> Plan:
    """Open a plan, also locking the workspaces of steps that are to join it, to keep to one order."""
    return open_plan(request, *(step.workspace_id for step in steps if step.workspace_id))


def current_step(plan: Plan, step: Step) -> StepProgress:
    if progress := plan.get(step.id):
        return progress
    raise Refused("This step is no longer in the plan.")


def current_piece(plan: Plan, piece_id: str) -> Piece:
    piece = next((each for each in plan.pieces if each.id == piece_id), None)
    if piece is None:
        raise Refused("This piece has been replaced in the meantime. Look at the request again.")
    return piece


@contextmanager
def _acting_on(piece: Piece, by: Actor, action: str, *workspace_ids: str) -> Iterator[tuple[Plan, Piece]]:
    request = piece.step.request
    with acting_on(request, by, action):
        plan = open_plan(request, *workspace_ids)
        yield plan, current_piece(plan, piece.id)


def _start_afresh(piece: Piece, plan: Plan, workspace: Workspace) -> Piece:
    if plan.input_ids_of(piece.step) != piece.built_on:
        raise Refused("What this was built on has just changed, so it will be done again anyway.")
    retire(piece, "This task is being done again.")
    return start_pieces(piece.step, plan, workspace, {piece.position: piece.item})[0]


def _check_not_escalated(pieces: list[Piece], by: Actor) -> None:
    if not by.is_admin and any(piece.task.state == State.ESCALATED for piece in pieces):
        raise NotAllowed("This is escalated, so only an admin can skip it.")
