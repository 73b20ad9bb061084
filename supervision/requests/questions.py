"""The one question that the supervisor may ask its requester before it plans."""

from collections.abc import Sequence

from foundation import limits
from foundation.accounts.actors import SUPERVISOR, Actor
from foundation.errors import Refused, checked_text
from foundation.text import sameness_key
from supervision.plans.engine import acting_on
from supervision.requests.lifecycle import add_entry, require_in_charge, set_state
from supervision.requests.models import BEST_GUESS, Request

State = Request.State


def ask_question(request: Request, question: str, choices: Sequence[str]) -> None:
    """Have a request wait for its requester, which it never does again. The caller is `changing` it."""
    request.question, request.choices, request.may_ask = question, list(choices), False
    set_state(request, State.ASKING)
    add_entry(request, "asked a question.", by=SUPERVISOR, remark=question)


def answer_question(request: Request, answer: str, *, by: Actor) -> None:
    """Answer with one of the choices or in other words. The supervisor then plans."""
    require_in_charge(request, by)
    answer = checked_text(answer, "answer", limits.NOTE)
    with acting_on(request, by, "answer_question"):
        if request.state != State.ASKING:
            state = request.get_state_display()
            raise Refused(
                "The question has been answered already."
                if request.chosen
                else f"No question is waiting for an answer: the request's state is “{state}”."
            )
        is_guess = sameness_key(answer) == sameness_key(BEST_GUESS)
        request.chosen = BEST_GUESS if is_guess else answer
        set_state(request, State.PLANNING)
        add_entry(request, "answered the question.", by=by, remark=request.chosen)
