"""Accepts a request's answer, or sends it back."""

from collections.abc import Collection

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.errors import Refused, checked_text
from reviews.models import Verdict
from reviews.services import Judgement
from supervision.plans.engine import acting_on, advance, call_off
from supervision.plans.models import Piece
from supervision.plans.progress import Plan, approved_output_id
from supervision.plans.recovery import current_piece, open_plan, send_piece_back
from supervision.plans.specialists import archive_specialists
from supervision.requests.answers import answer_of
from supervision.requests.lifecycle import (
    add_entry,
    check_state,
    require_in_charge,
    set_state,
)
from supervision.requests.models import Request
from supervision.requests.services import plan_again
from tasks.models import Output


def accept_answer(request: Request, *, by: Actor, version: str = "") -> None:
    """Accept the answer, which ends the request. `version` is that of the answer as it was read."""
    require_in_charge(request, by)
    with acting_on(request, by, "accept_answer"):
        _check_answered(request)
        answer = answer_of(plan := Plan(request))
        if version not in ("", answer.version):
            raise Refused("The answer has changed since you read it. Look at it again.")
        for part in answer.parts:
            Piece.objects.filter(pk=part.piece.pk).update(accepted=part.output)
            Output.objects.filter(pk=part.output.pk).update(is_used=True)
        call_off(plan.pieces)
        set_state(request, Request.State.ACCEPTED)
        archive_specialists(request)
        add_entry(request, "accepted the answer.", by=by)


def send_answer_back(request: Request, note: str, piece_ids: Collection[str] = (), *, by: Actor) -> None:
    """Have the pieces named, or the only piece, revised. Otherwise the supervisor plans more steps."""
    require_in_charge(request, by)
    note = checked_text(note, "note", limits.NOTE)
    with acting_on(request, by, "send_answer_back"):
        _check_answered(request)
        plan = open_plan(request)
        if not piece_ids and plan.is_single_task:
            piece_ids = [piece.id for piece in plan.pieces if approved_output_id(piece)]
        add_entry(request, "sent the answer back.", by=by)
        # One note for several workers would teach each of them the others' business.
        judgement = Judgement(Verdict.Kind.REVISE, note, this_task_only=len(piece_ids) > 1)
        for piece_id in dict.fromkeys(piece_ids):
            send_piece_back(current_piece(plan, piece_id), judgement, by=by)
        if not piece_ids:
            plan_again(request, plan, note, by)


def _check_answered(request: Request) -> None:
    advance(request)  # A verdict may have been undone a moment ago.
    if request.state == Request.State.RUNNING:
        raise Refused("The answer is not complete: part of it is being worked on.")
    check_state(request, Request.State.ANSWERED)
