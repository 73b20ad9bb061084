"""The approved pieces, word for word, and what the requester makes of them."""

from collections.abc import Collection
from dataclasses import dataclass

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.errors import Refused, checked_text
from reviews.models import Verdict
from reviews.verdicts import Judgement
from supervision.models import Piece, Request
from supervision.plans.advancing import acting_on, advance, call_off
from supervision.plans.briefs import title_of
from supervision.plans.progress import Plan, approved_output_id, approved_outputs, stage_of
from supervision.plans.recovering import current_piece, open_plan, send_piece_back
from supervision.plans.specialists import archive_specialists
from supervision.requests.lifecycle import check_state, require_in_charge, set_state, tell
from supervision.requests.submitting import plan_again
from tasks.models import Attachment, Output
from tasks.output_files import files_of_outputs


@dataclass(frozen=True)
class Part:
    title: str
    piece: Piece
    output: Output
    files: list[Attachment]


@dataclass(frozen=True)
class Answer:
    parts: list[Part]
    # Each as "title: why".
    missing: list[str]
    version: str

    @property
    def text(self) -> str:
        if len(self.parts) == 1 and not self.missing:
            return self.parts[0].output.text
        sections = [f"## {part.title}\n\n{part.output.text}" for part in self.parts]
        missing = "\n".join(f"- {line}" for line in self.missing)
        return "\n\n".join([*sections, f"## Missing\n\n{missing}"] if missing else sections)


def answer_of(plan: Plan) -> Answer:
    outputs, answer = approved_outputs(plan.pieces), Answer([], [], plan.answer_version)
    files = files_of_outputs(list(outputs.values()))
    for each in plan:
        if not each.pieces:
            answer.missing.append(f"{each.step.title}: {each.stage.label.lower()}")
        for piece in each.pieces:
            title, stage = title_of(each.step, piece.item), stage_of(piece)
            if piece.id in outputs:
                answer.parts.append(Part(title, piece, outputs[piece.id], files[outputs[piece.id].id]))
            else:
                why = "done by hand, with no output" if stage == stage.APPROVED else stage.label.lower()
                answer.missing.append(f"{title}: {why}")
    return answer


def accept_answer(request: Request, *, by: Actor, version: str = "") -> None:
    """`version` is that of the answer as it was read."""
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
        tell(request, "accepted the answer.", by=by)


def send_answer_back(request: Request, note: str, piece_ids: Collection[str] = (), *, by: Actor) -> None:
    """To the workers of the pieces named, or of the only piece. Otherwise the supervisor plans more steps."""
    require_in_charge(request, by)
    note = checked_text(note, "note", limits.NOTE)
    with acting_on(request, by, "send_answer_back"):
        _check_answered(request)
        plan = open_plan(request)
        if not piece_ids and plan.is_narrow:
            piece_ids = [piece.id for piece in plan.pieces if approved_output_id(piece)]
        tell(request, "sent the answer back.", by=by)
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
