"""Accepts a request's answer, or sends it back."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models.functions import Now

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.errors import Refused, checked_text
from foundation.signals import wake
from reviews.models import Verdict
from reviews.queue.batches import left_out_of, review_batch
from reviews.services import Judgement
from supervision.plans.briefs import title_of
from supervision.plans.engine import acting_on, advance, call_off
from supervision.plans.models import Piece
from supervision.plans.progress import Plan, Stage, approved_output_id, stage_of
from supervision.plans.recovery import current_piece, open_plan, send_piece_back
from supervision.plans.specialists import archive_specialists
from supervision.requests.lifecycle import add_entry, check_state, require_in_charge, set_state
from supervision.requests.models import Request, SendBack
from supervision.requests.services import plan_again
from tasks.models import Output

State = Request.State


def accept_answer(request: Request, *, by: Actor, version: str = "", approves: bool = False) -> None:
    """Accept the answer, which ends the request. `version` is that of the answer as it was read.

    Somebody who was shown outputs that still await their verdicts `approves` them with it. The version alone
    cannot say so, since it is the same after an approval has been undone.
    """
    require_in_charge(request, by)
    with acting_on(request, by, "accept_answer"):
        plan = _complete_plan(request)
        unjudged = plan.last_to_judge
        if unjudged and not (approves and version):
            raise Refused("The answer is not complete: part of it awaits a verdict.")
        if version not in ("", plan.version_with(unjudged)):
            raise Refused("The answer has changed since you read it. Look at it again.")
        if unjudged:
            _approve(unjudged, by)
            plan = Plan(request)
        for piece in plan.pieces:
            if output_id := approved_output_id(piece):
                Piece.objects.filter(pk=piece.pk).update(accepted=output_id)
                Output.objects.filter(pk=output_id).update(is_used=True)
        call_off(plan.pieces)
        SendBack.objects.filter(request=request).delete()
        request.is_accepted_by_verdict = False
        set_state(request, State.ACCEPTED)
        archive_specialists(request)
        add_entry(request, "accepted the answer.", by=by)


def _approve(pieces: list[Piece], by: Actor) -> None:
    outputs = [piece.task.output for piece in pieces if piece.task.output]
    if left_out := left_out_of(review_batch(outputs, Judgement(Verdict.Kind.APPROVE), by=by)):
        title = next(piece.task.title for piece in pieces if piece.task_id == left_out[0].task_id)
        raise Refused(f"“{title}” cannot be approved with the answer. {left_out[0].explanation}")


def send_answer_back(
    request: Request,
    note: str,
    piece_ids: Collection[str] = (),
    *,
    by: Actor,
    more_steps: bool = False,
    at_fault: str | None = None,
) -> None:
    """Have the pieces named, or a single task, revised, or more steps planned. With neither, nothing is
    redone yet: the supervisor finds the pieces that the note concerns, for a second call to name.

    Only the worker of the piece `at_fault` learns from the note. Left out, that follows from the finding.
    """
    require_in_charge(request, by)
    note = checked_text(note, "note", limits.NOTE)
    if piece_ids and more_steps:
        raise Refused("Name the pieces to revise or ask for more steps, not both.")
    with acting_on(request, by, "send_answer_back"):
        plan = _complete_plan(request)
        if plan.is_single_task and not (piece_ids or more_steps):
            piece_ids = [piece.id for piece in revisable(plan)]
        pieces = [current_piece(plan, piece_id) for piece_id in dict.fromkeys(piece_ids)]
        at_fault = _at_fault(request, note, pieces) if at_fault is None else at_fault
        SendBack.objects.filter(request=request).delete()
        if not (pieces or more_steps) and revisable(plan):
            SendBack.objects.create(request=request, note=note, find_at=Now())
            wake("find_concerned_steps")
            return
        add_entry(request, "sent the answer back.", by=by)
        for piece in pieces:
            judgement = Judgement(Verdict.Kind.REVISE, note, this_task_only=piece.id != at_fault)
            send_piece_back(piece, judgement, by=by)
        if not pieces:
            plan_again(request, plan, note, by)


def drop_send_back(request: Request, *, by: Actor) -> None:
    """Forget a note that has not been confirmed."""
    require_in_charge(request, by)
    with acting_on(request, by, "drop_send_back"):
        SendBack.objects.filter(request=request).delete()


def _at_fault(request: Request, note: str, pieces: list[Piece]) -> str:
    ids = [piece.id for piece in pieces]
    found = SendBack.objects.filter(request=request, note=note, find_at=None).first()
    if found and (found.at_fault in ids or set(found.piece_ids) == set(ids)):
        return found.at_fault
    # One note for several workers would teach each of them the others' business.
    return ids[0] if len(ids) == 1 else ""


def is_complete(plan: Plan) -> bool:
    """Say whether the answer can be accepted or sent back. A single task's verdict does that by itself."""
    request = plan.request
    if request.state == State.ANSWERED:
        return True
    is_open = request.is_accepted_by_verdict or (request.state == State.RUNNING and bool(plan.last_to_judge))
    return is_open and not plan.is_single_task


def _complete_plan(request: Request) -> Plan:
    advance(request)  # A verdict may have been undone a moment ago.
    if not is_complete(Plan(request)):
        if request.state == State.RUNNING:
            raise Refused("The answer is not complete: part of it is being worked on.")
        check_state(request, State.ANSWERED)
    return open_plan(request)


def revisable(plan: Plan) -> list[Piece]:
    with_output = [piece for piece in plan.pieces if piece.task.output_id]
    return [piece for piece in with_output if stage_of(piece) in (Stage.APPROVED, Stage.IN_REVIEW)]


@dataclass(frozen=True)
class Choice:
    """A piece that a note could be sent to."""

    piece: Piece
    title: str
    is_concerned: bool
    is_at_fault: bool
    # The titles of the steps that would be done again after it.
    then_redone: list[str]


@dataclass(frozen=True)
class Finding:
    send_back: SendBack
    choices: list[Choice]

    @property
    def is_ready(self) -> bool:
        return self.send_back.find_at is None

    @property
    def concerned(self) -> list[Choice]:
        return [each for each in self.choices if each.is_concerned]


def finding_of(plan: Plan) -> Finding | None:
    """Return the note that waits to be confirmed, with what it could be sent to."""
    if plan.is_single_task or not is_complete(plan):
        return None
    if (found := SendBack.objects.filter(request=plan.request).first()) is None:
        return None
    later = {step: [each.step.title for each in plan.built_on(step) if each.pieces] for step in plan.steps}
    choices = [
        Choice(p, title_of(p.step, p.item), p.id in found.piece_ids, p.id == found.at_fault, later[p.step])
        for p in revisable(plan)
    ]
    return Finding(found, choices)
