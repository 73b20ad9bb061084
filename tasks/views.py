"""The pages of a task and of a workspace's inbox."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from foundation.errors import NotAllowed, Refused
from foundation.llm.budgets.spend import spend_on_task
from foundation.pages.forms import refusals_in
from foundation.pages.http import (
    Request,
    back,
    is_unchanged,
    no_news,
    number_in,
    page_of,
    parameter,
    place_of,
    plain_text,
    posted,
    show,
    text_or_download,
)
from tasks import queries, services
from tasks.agent.prompt_records import unpack
from tasks.checks.results import load_results
from tasks.forms import MessageForm, PriorityForm, RetryForm, TaskForm
from tasks.models import Event, Output, Priority, Run, Task, TaskQuerySet
from tasks.shortcuts import get_task, note_answered, other_workspaces
from tasks.states import State
from workspaces.shapes import ShapeKind
from workspaces.shortcuts import get_workspace

EVENTS_A_PAGE = 60
PAGE_SIZE = 50
FILTERS = ("q", "state", "priority", "workspace", "from", "to")
STATES = [("open", "Open"), *State.choices, ("unreviewed", "Passed unreviewed")]


def create(request: Request) -> HttpResponse:
    if not request.actor.is_reviewer:
        raise NotAllowed("A viewer cannot add tasks.")
    form = TaskForm(
        posted(request),
        request.actor,
        files=request.FILES or None,
        initial={"workspace": parameter(request, "workspace")},
    )
    if form.is_valid():
        with refusals_in(form):
            task = services.create_task(form.cleaned_data["workspace"], form.new_task(), by=request.actor)
            if "next" in request.POST:
                messages.success(request, f"Added “{task.title}” to {task.workspace}.")
            return back(request, task)
    return show(request, "tasks/new.html", {"form": form})


def task_page(request: Request, task_id: str) -> HttpResponse:
    cursor = queries.task_cursor(task_id, actor=request.actor)
    if is_unchanged(request, cursor):
        return no_news()
    task = get_task(request, task_id)
    form = MessageForm(posted(request), request.FILES or None)
    if form.is_valid():
        with refusals_in(form):
            services.send_message(
                task, form.cleaned_data["message"], by=request.actor, files=form.cleaned_data["attachments"]
            )
            note_answered(request, task)
            return back(request, task)
    up_to = number_in(parameter(request, "up_to"))
    context = {
        "task": task,
        "cursor": "" if up_to else cursor,
        "place": task.last_seq,
        "transcript": transcript_of(
            task, count=EVENTS_A_PAGE, after=number_in(place_of(request)), up_to=up_to
        ),
        "spend": spend_on_task(task.id),
        "form": form,
        "other_workspaces": other_workspaces(request, task),
        "priority_form": PriorityForm(initial={"priority": task.priority}),
    }
    return show(request, "tasks/task.html", context)


@require_POST
def stop(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    services.stop_task(task, by=request.actor)
    return back(request, task)


@require_POST
def retry(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    services.retry_task(task, by=request.actor)
    return back(request, task)


@require_POST
def retry_failed(request: Request) -> HttpResponse:
    if not request.actor.is_reviewer:
        raise NotAllowed("A viewer cannot retry tasks.")
    form = RetryForm(request.POST)
    if not form.is_valid():
        raise Refused("Reload the page, and try again.")
    workspace_id = form.cleaned_data["workspace"]
    tasks = Task.objects.filter(Q(workspace=workspace_id) if workspace_id else Q())
    count = services.retry_failed_tasks(tasks, until=form.cleaned_data["until"], by=request.actor)
    messages.success(request, f"Put {count:,} failed task{pluralize(count)} back in the queue.")
    return back(request, "home")


@require_POST
def prioritise(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    form = PriorityForm(request.POST)
    if form.is_valid():
        services.set_priority(task, form.cleaned_data["priority"], by=request.actor)
    return redirect(task)


@require_POST
def assign(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    (services.finish_by_hand if "done" in request.POST else services.hand_to_worker)(task, by=request.actor)
    return back(request, task)


@require_POST
def ask_for_tools(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    services.allow_all_tools(task, False, by=request.actor)
    return back(request, task)


def prompt(request: Request, task_id: str, seq: str) -> HttpResponse:
    task = get_task(request, task_id)
    event = get_object_or_404(task.events, seq=seq, kind=Event.Kind.PROMPT)
    body = unpack(event)
    if parameter(request, "format") == "json":
        return HttpResponse(json.dumps(body, indent=2, ensure_ascii=False), content_type="application/json")
    turns = body.pop("messages")
    context = {
        "task": task,
        "event": event,
        "turns": turns,
        "rest": json.dumps(body, indent=2, ensure_ascii=False),
    }
    return show(request, "tasks/_prompt.html" if request.htmx else "tasks/prompt.html", context)


def event_text(request: Request, task_id: str, seq: str) -> HttpResponse:
    task = get_task(request, task_id)
    event = get_object_or_404(task.events.exclude(kind=Event.Kind.PROMPT), seq=seq)
    return plain_text(task.brief if event.kind == Event.Kind.CREATED else event.text)


def output_text(request: Request, output_id: str) -> HttpResponse:
    outputs = Output.objects.filter(request.actor.scope("task__workspace_id"))
    output = get_object_or_404(outputs, pk=output_id)
    ending = "json" if output.shape_kind == ShapeKind.JSON and output.is_complete else "md"
    return text_or_download(request, output.text, output.task.title, ending)


def inbox(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    if is_unchanged(request, str(workspace.pulse)):
        return no_news()
    tasks = filtered_tasks(request).filter(workspace=workspace).briefly()
    tasks = tasks.in_turn() if parameter(request, "state") == State.QUEUED else tasks.order_by("-created_at")
    context = {
        "workspace": workspace,
        "cursor": str(workspace.pulse),
        "failures": workspace.tasks.count_failures(),
        "page": page_of(request, tasks, PAGE_SIZE),
        "states": STATES,
        "priorities": [(str(value), label) for value, label in Priority.choices[::-1]],
        "is_filtered": is_filtered(request),
    }
    return show(request, "tasks/inbox.html", context)


@dataclass(frozen=True)
class Transcript:
    task: Task
    events: list[Event]
    live_run: Run | None

    @property
    def earlier_seq(self) -> int:
        """The number of the last event that is left out before those shown, or 0."""
        return self.events[0].seq - 1 if self.events and not self.task.erased_at else 0

    @property
    def is_using_tools(self) -> bool:
        """Whether the model has called tools, and has not been given their results yet."""
        # Not from `events`, which in a poll are only the new ones.
        turns = self.task.events.filter(kind__in=(Event.Kind.PROMPT, Event.Kind.REPLY)).order_by("-seq")
        return turns.values_list("kind", flat=True).first() == Event.Kind.REPLY


def transcript_of(task: Task, *, count: int, after: int = 0, up_to: int | None = None) -> Transcript:
    events = (
        task.events.filter(seq__gt=after, seq__lte=up_to or task.last_seq)
        .select_related("output")
        .prefetch_related("attachments")
    )
    shown = list(events.order_by("-seq")[:count])[::-1]
    load_results(event.output for event in shown)
    return Transcript(task, shown, queries.live_run(task))


def is_filtered(request: Request) -> bool:
    return any(parameter(request, name) for name in FILTERS)


def filtered_tasks(request: Request) -> TaskQuerySet:
    """Apply the filters that a list of tasks and its download share."""
    tasks = Task.objects.visible_to(request.actor)
    if workspace_id := parameter(request, "workspace"):
        tasks = tasks.filter(workspace=workspace_id)
    tasks = tasks.in_state(parameter(request, "state"))
    if (priority := parameter(request, "priority")) in map(str, Priority.values):
        # The second half lets SQLite use the index, which leaves out the usual priority.
        tasks = tasks.filter(Q(priority=priority) & (~Q(priority=0) if int(priority) else Q()))
    for name, lookup, hour in (("from", "gte", time.min), ("to", "lte", time.max)):
        if day := parameter(request, name):
            tasks = tasks.filter(**{f"created_at__{lookup}": datetime.combine(_day(day), hour, UTC)})
    return tasks.mentioning(parameter(request, "q"))


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise Refused("Write a day like 2026-03-31.") from None
