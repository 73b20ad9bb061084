"""Continues finished work with a new request. Nothing about the earlier work changes."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TypeVar

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.errors import Refused, checked_text
from foundation.llm.budgets.amounts import Limits
from foundation.llm.models import Budget
from supervision.plans.progress import Plan
from supervision.requests.lifecycle import changing, require_reviewer
from supervision.requests.models import Request
from supervision.requests.services import NewRequest, require_may_ask, submit_request
from supervision.threads.queries import Work, thread_id_of, turn_of
from tasks import lifecycle as task_lifecycle
from tasks.files.services import File
from tasks.models import Origin, Task
from tasks.states import JUDGED, State
from workspaces.privacy import ERASED

Planning = Request.Planning
N = TypeVar("N", int, Decimal)


def follow_up(
    earlier: Work,
    text: str,
    files: Sequence[File] = (),
    *,
    by: Actor,
    origin: Origin | None = None,
    may_ask: bool = False,
    about: Request.About = Request.About.WORK,
) -> Request:
    """Start the next turn of a thread. The earlier one's origin stays behind, since it names that work."""
    require_may_ask(by)
    text, origin = checked_text(text, "text", limits.FOLLOW_UP), origin or Origin()
    if isinstance(earlier, Task):
        by.require(Role.REVIEWER, earlier.workspace_id)
        earlier = turn_of(earlier, by)
    if isinstance(earlier, Request):
        require_reviewer(earlier, by)
    new = NewRequest(text, files, limits=_limits_after(earlier), origin=origin, about=about, may_ask=may_ask)
    # Under the lock that an erasure takes, so that it either finds this turn or has refused it.
    with changing(earlier) if isinstance(earlier, Request) else task_lifecycle.changing(earlier):
        earlier.refresh_from_db(fields=["title"])
        if why_not := why_not_continue(earlier):
            raise Refused(why_not)
        request = submit_request(new, by=by)
        link = "follows_request" if isinstance(earlier, Request) else "follows_task"
        setattr(request, link, earlier)
        request.thread_id = thread_id_of(earlier)
        # Set only now, since talk about the team may not choose this, but does pass it on.
        if isinstance(earlier, Request) and earlier.planning == Planning.NEVER:
            request.planning = Planning.NEVER
        request.save(update_fields=[link, "thread_id", "planning"])
    return request


def why_not_continue(work: Work, plan: Plan | None = None) -> str:
    """Say why a task or a request cannot be followed up now. It is empty if it can."""
    noun = "task" if isinstance(work, Task) else "request"
    if work.title == ERASED:
        return f"This {noun} has been erased."
    if isinstance(work, Task):
        if work.state == State.REDIRECTED:
            return "This task was moved. Continue from the task that it became."
        if work.awaits_verdict:
            return "This task's output is not reviewed yet. Approve it first, or send it back with a note."
        return "" if is_finished(work) else "This task is not finished. Send its worker a message instead."
    if work.is_over or work.state == Request.State.ANSWERED:
        return ""
    if work.state == Request.State.RUNNING:
        # A request follows its task by a moment, and stays open when that is rejected.
        plan = Plan(work) if plan is None else plan
        if len(plan) == len(plan.pieces) == 1:
            return why_not_continue(plan.pieces[0].task)
    return f"This request is not finished: its state is “{work.get_state_display()}”."


def is_finished(task: Task) -> bool:
    return task.state in (*JUDGED, State.CANCELLED)


def _limits_after(earlier: Work) -> Limits:
    """Give a turn a budget of its own, as low as the earlier one's. A limit that was raised is not kept."""
    if not (isinstance(earlier, Request) and earlier.budget):
        return Limits()
    theirs, usual = earlier.budget.limits, Budget.objects.of(Budget.Scope.NEW_REQUESTS).limits
    return Limits(_lower(theirs.tokens, usual.tokens), _lower(theirs.dollars, usual.dollars))


def _lower(one: N | None, other: N | None) -> N | None:
    return min((each for each in (one, other) if each is not None), default=None)
