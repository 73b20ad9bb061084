"""Finds the pieces that a note on an answer concerns. It only suggests: a person confirms."""

import json
import logging

from django.db import InterfaceError, OperationalError
from django.db.models.functions import Now

from foundation.database.leases import claim_next, leased
from foundation.llm.budgets.services import forget_waits
from foundation.llm.formats import JsonFormat, closed_object
from foundation.llm.models import ModelCall
from foundation.llm.services import model_for
from foundation.llm.similarity.words import word_overlap
from foundation.llm.types import ChatRequest, Ending, InvalidAnswer, Message, ModelError
from foundation.prompts import render_prompt
from foundation.text import abridged
from supervision.plans.briefs import title_of
from supervision.plans.models import Piece
from supervision.plans.progress import Plan
from supervision.requests.acceptance import revisable
from supervision.requests.lifecycle import changing
from supervision.requests.models import SendBack
from supervision.requests.runner import model_caller
from supervision.routing.llm_router import is_small
from tasks.models import Output

logger = logging.getLogger(__name__)

# In tokens. The pieces share theirs.
REQUEST, NOTE, PIECES, MOST_FOR_ONE = 500, 1000, 6000, 900
MAX_ATTEMPTS = 2
# A guess by shared words needs this cosine, and this many times that of the next piece.
LEAST_LIKENESS, LEAD = 0.1, 1.5
_NUMBER = {"type": "integer"}
_FORM = JsonFormat(closed_object({"redo": {"type": "array", "items": _NUMBER}, "at_fault": _NUMBER}))


def find_next() -> bool:
    due = SendBack.objects.filter(find_at__lte=Now()).select_related("request__budget").order_by("find_at")
    if (send_back := claim_next(due, "find_at", count=["attempts"])) is None:
        return False
    ours = SendBack.objects.filter(pk=send_back.pk, attempts=send_back.attempts, find_at__isnull=False)
    plan = Plan(send_back.request)
    with leased(ours, "find_at"):
        found = _try_model(send_back, plan)
    pieces, at_fault = found or (_guess(send_back.note, plan), "")
    with changing(send_back.request):
        ours.update(
            find_at=None, piece_ids=[each.id for each in pieces], at_fault=at_fault, is_guess=not found
        )
    return True


def _try_model(send_back: SendBack, plan: Plan) -> tuple[list[Piece], str] | None:
    """Ask once. Somebody is waiting, and can correct a guess sooner than an outage ends."""
    try:
        return _ask_model(send_back, plan) if send_back.attempts <= MAX_ATTEMPTS else None
    except (ModelError, InvalidAnswer):
        forget_waits(plan.request.id)
        return None
    except (InterfaceError, OperationalError):
        raise
    except Exception:
        logger.exception("The supervisor crashed on a note to request %s", plan.request.id)
        return None


def _ask_model(send_back: SendBack, plan: Plan) -> tuple[list[Piece], str] | None:
    ask, pieces = model_caller(plan.request, ModelCall.Purpose.PLANNING), dict(enumerate(revisable(plan), 1))
    if ask is None or not pieces or is_small(model_for(ModelCall.Purpose.PLANNING)):
        return None
    question = render_prompt(
        "send_back/question",
        request=abridged(plan.request.text, REQUEST),
        pieces=_described(pieces, plan),
        note=abridged(send_back.note, NOTE),
    )
    messages = Message("system", render_prompt("send_back/system")), Message("user", question)
    completion = ask(ChatRequest(messages, answer_format=_FORM))
    if completion.ending != Ending.COMPLETE:
        return None
    answer = json.loads(_FORM.read(completion.text))
    numbers = {*answer["redo"], answer["at_fault"]} - {0}
    if not numbers <= pieces.keys():
        return None
    at_fault = pieces.get(answer["at_fault"])
    return [pieces[number] for number in sorted(numbers)], at_fault.id if at_fault else ""


def _described(pieces: dict[int, Piece], plan: Plan) -> list[str]:
    share, delivered = min(PIECES // len(pieces), MOST_FOR_ONE), plan.answer_pieces
    outputs = Output.objects.in_bulk([piece.task.output_id for piece in pieces.values()])
    lines = []
    for number, piece in pieces.items():
        step, text = piece.step, outputs[piece.task.output_id].text
        after = [each for each, other in pieces.items() if other.step_id in step.after]
        facts = [title_of(step, piece.item), *["In the answer"] * (piece in delivered)]
        facts += [f"Built on {after}"] * bool(after) + [f"Goal: {step.goal}"]
        head = abridged(". ".join(facts), max(share // 3, min(share, 40)))
        line = abridged(f"{head} Output: {abridged(text, share * 2 // 3)}", share)
        lines.append(f"{number}. {' '.join(line.split())}")
    return lines


def _guess(note: str, plan: Plan) -> list[Piece]:
    """Pick the piece whose brief is clearly most like the note, or else the deliverable.

    Outputs are not compared, since a draft and the answer have most of their words in common.
    """
    pieces, delivered = revisable(plan), plan.answer_pieces
    briefs = [f"{each.step.title} {each.item} {each.step.goal} {each.step.criteria}" for each in pieces]
    scores = word_overlap(note, briefs).tolist()
    best, second, *_ = *sorted(scores, reverse=True), 0, 0
    if best >= max(LEAST_LIKENESS, LEAD * second):
        return [pieces[scores.index(best)]]
    return [piece for piece in pieces if piece in delivered]
