"""The one question that the supervisor may ask its requester before it plans."""

from collections.abc import Sequence

from foundation import limits
from foundation.accounts.actors import SUPERVISOR, Actor
from foundation.errors import Refused, checked_text
from foundation.llm.models import ModelCall
from foundation.llm.services import model_for
from foundation.llm.similarity.words import content_words
from foundation.text import sameness_key
from supervision.plans.engine import acting_on
from supervision.plans.planner import PlanResult
from supervision.requests.lifecycle import add_entry, require_in_charge, set_state
from supervision.requests.models import BEST_GUESS, Request
from supervision.routing.llm_router import is_small
from supervision.routing.models import Decision
from supervision.routing.services import Routed, threshold

State = Request.State
_LONGEST_OPEN_ENDED = 200
_OPEN_WORDS = content_words("something anything whatever ideas thoughts")
_EMPTY_WORDS = _OPEN_WORDS | content_words(
    "hi hello thanks make get find think like want need try useful interesting nice good attached attachment "
    "file spreadsheet sheet workbook table data numbers document"
)


def open_ended(request: Request) -> Routed | None:
    """Send “Do something with this” to the planner, however much its file looks like one worker's.

    It knows only English. In other words and languages, the routing model can say the same.
    """
    may_plan = request.may_ask and request.planning == Request.Planning.AUTO and not request.thread_id
    if not may_plan or len(request.text) > _LONGEST_OPEN_ENDED:
        return None
    words = content_words(request.text)
    if words & _OPEN_WORDS and words <= _EMPTY_WORDS and not is_small(model_for(ModelCall.Purpose.PLANNING)):
        return Routed(None, [], None, "", Decision.Decider.NOBODY, needs_plan=True, is_vague=True)
    return None


def starts_at_once(request: Request, planned: PlanResult) -> bool:
    """Whether the answer has left one task for one worker, which needs no more approval than a routed one."""
    is_first = bool(request.chosen) and request.steps.count() == len(planned.steps) == 1
    if not is_first or request.planning != Request.Planning.AUTO or planned.warning:
        return False
    (step,) = planned.steps
    # At a threshold of 1, a person chooses every worker.
    return step.workspace is not None and not step.fans_out and threshold() < 1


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
