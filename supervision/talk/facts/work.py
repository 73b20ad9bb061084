"""The tools that find tasks and requests, and say why one went to its worker."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from foundation.accounts.actors import Actor
from foundation.errors import Refused
from foundation.pages.filters import chance
from foundation.pages.http import CappedPaginator
from foundation.text import one_line, slug_of, storable
from supervision.models import Redirect
from supervision.plans.progress import Plan, StepProgress
from supervision.requests.holds import Hold, hold_of_task, holds_of_requests
from supervision.requests.models import Request
from supervision.requests.queries import request_ids_of
from supervision.routing.models import Decision
from supervision.services import moved_to
from supervision.talk.facts.names import AnyWorker, WorkWords, requests_for_work, work_named, worker_or_all
from supervision.talk.facts.wording import (
    LISTED,
    TEXT,
    about,
    address,
    ago,
    as_shown,
    bounded,
    left_out,
    quoted,
)
from supervision.talk.tools import Asker, Fact, fact_tool
from tasks.models import Task
from tasks.states import State
from tasks.views import STATES
from workspaces.models import Workspace

REQUESTS_LISTED = 4
CANDIDATES_LISTED = 4
# Up to where a search is counted, as on the page.
_COUNTED = 100
_STATES = {
    **{slug_of(words): value for value, label in STATES for words in (value, label)},
    **dict.fromkeys(("", "any", "all"), ""),
    **dict.fromkeys(("done", "finished", "completed", "accepted"), State.APPROVED),
    **dict.fromkeys(("review", "to-review"), State.IN_REVIEW),
    **dict.fromkeys(("pending", "unfinished", "active", "in-progress"), "open"),
}


@fact_tool
def find_work(
    asker: Asker,
    words: Annotated[str, Field(description="A few words that it has, or its id.")] = "",
    worker: AnyWorker = "",
    state: Annotated[str, Field(description="Such as open, running, in review, failed or approved.")] = "",
) -> list[Fact]:
    """Find and count tasks and requests, newest first, each with its state and what it waits for."""
    only, words = worker_or_all(asker.actor, worker), storable(words[:200]).strip()
    if (wanted := _STATES.get(slug_of(state[:40]))) is None:
        raise Refused(f"The state must be one of: {', '.join(label.lower() for _, label in STATES)}.")
    tasks = Task.objects.visible_to(asker.actor).in_state(wanted).mentioning(words)
    tasks = (tasks.filter(workspace=only) if only else tasks).briefly().select_related("workspace")
    pages = CappedPaginator(tasks.order_by("-created_at"), LISTED, wanted=1, step=_COUNTED if words else 1000)
    url = address("task_list", q=words, workspace=only.id if only else "", state=wanted)
    terms = [f" of {only}" if only else "", f" in the state “{dict(STATES)[wanted]}”" if wanted else ""]
    which = "".join([*terms, f" with the words {quoted(words)}" if words else ""])
    return [
        Fact(f"Tasks{which}: {pages.size_in_words if pages.count else 'none'}.", url),
        *([] if only or wanted not in ("", "open") else _requests(asker, words, wanted)),
        *map(_task_state, pages.page(1)),
        *left_out(pages.count > LISTED, "tasks, which are older,", url),
    ]


def _requests(asker: Asker, words: str, state: str) -> list[Fact]:
    rows = requests_for_work(asker).mentioning(words)
    found = list((rows.filter(ended_at=None) if state else rows)[: REQUESTS_LISTED + 1])
    url = address("requests", q=words, state=state)
    return bounded(request_states(found), "requests, which are older,", url, REQUESTS_LISTED)


def request_states(requests: list[Request]) -> list[Fact]:
    holds, facts = holds_of_requests(requests), []
    for each in requests:
        hold = holds[each.id]
        state = as_shown("supervision/requests/_state.html", asked=each, hold=hold)
        text = f"The request {quoted(each.title)}, made by {each.by_name} {ago(each.created_at)}: {state}."
        facts.append(about(each, text + _why(hold)))
    return facts


def _task_state(task: Task) -> Fact:
    why = f" {one_line(task.state_note, TEXT)}" if task.state == State.FAILED else _why(hold_of_task(task))
    text = f"The task {quoted(task.title)} of {task.workspace}, added {ago(task.created_at)}"
    return about(task, f"{text}: {task.get_state_display()}.{why}")


def _why(hold: Hold | None) -> str:
    return f" {one_line(hold.message, TEXT)}" if hold and hold.message else ""


@fact_tool
def explain_routing(asker: Asker, work: WorkWords = "") -> list[Fact]:
    """Why a task or a request went to its worker: who decided, how sure, and who else was considered."""
    subject, actor = work_named(asker, work), asker.actor
    request = subject if isinstance(subject, Request) else None
    if request_id := None if request else request_ids_of([subject.id], actor).get(subject.id):
        request = Request.objects.briefly().get(pk=request_id)
    if request is None:
        assert isinstance(subject, Task)
        return list(_placed(subject, actor))
    plan = Plan(request)
    if not plan:
        note = f" {one_line(request.state_note, TEXT)}" if request.state_note else ""
        text = f"{quoted(request.title)} has gone to no worker: {request.get_state_display()}.{note}"
        return [about(request, text)]
    if plan.is_single_task:
        return list(_decided(request, next(iter(plan)), actor))
    own = [each for each in plan if any(piece.task_id == subject.id for piece in each.pieces)]
    steps = [about(request, _given(f"The step {quoted(each.step.title)}", each)) for each in own or plan]
    opening = about(request, f"{quoted(request.title)} has a plan, in which each step has its own worker.")
    return [opening, *bounded(steps, "steps", request.get_absolute_url())]


def _given(what: str, progress: StepProgress) -> str:
    step = progress.step
    worker = step.workspace or ("a temporary specialist" if step.specialist_role else "no worker yet")
    sure = "" if step.confidence is None else f", {chance(step.confidence)} sure"
    why = f" The reason: {quoted(step.rationale, 2 * TEXT)}" if step.rationale else ""
    return f"{what} was given to {worker}{sure}.{why}"


def _decided(request: Request, progress: StepProgress, actor: Actor) -> Iterator[Fact]:
    yield about(request, _given(quoted(request.title), progress))
    if (decision := request.decisions.last()) is None:
        return
    is_person = decision.decider == Decision.Decider.PERSON
    decider = decision.by_name if is_person else decision.get_decider_display().lower()
    yield about(request, f"It was decided by {decider}.")
    visible = set(Workspace.objects.visible_to(actor).values_list("id", flat=True))
    candidates = [
        f"{each['name']} {chance(each['confidence'])}{' (not available)' * bool(each['held'])}"
        for each in decision.candidates
        if each["workspace_id"] in visible
    ]
    if len(candidates) > 1:
        yield about(request, f"The likeliest workers were: {', '.join(candidates[:CANDIDATES_LISTED])}.")


def _placed(task: Task, actor: Actor) -> Iterator[Fact]:
    """Explain a task that is of no request that the actor sees."""
    seen = Task.objects.visible_to(actor)
    move = Redirect.objects.filter(target=task, source__in=seen).select_related("source__workspace").first()
    how = f"moved from {move.source.workspace} to" if move else "given to"
    yield about(
        task, f"{quoted(task.title)} was {how} {task.workspace} by {task.by_name}. No reason is shown."
    )
    if later := moved_to(task, actor):
        yield about(later, f"{later.by_name} then moved it to {later.workspace}.")
