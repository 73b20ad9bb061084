import json

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from agentrq.dashboard import cursors
from agentrq.dashboard.forms.tasks import MessageForm, PriorityForm, RetryForm, TaskForm
from agentrq.dashboard.http import (
    Request,
    back,
    get_task,
    is_unchanged,
    no_news,
    number_in,
    other_workspaces,
    parameter,
    place_of,
    plain_text,
    posted,
    posted_workspace,
    show,
    text_or_download,
)
from agentrq.dashboard.transcripts import transcript_of
from foundation.errors import NotAllowed, Refused
from foundation.llm.spend import spend_on_task
from foundation.pages.forms import refusals_in
from supervision import redirects
from tasks import inbox
from tasks.models import Event, Output, Task
from tasks.prompt_records import unpack
from workspaces.shapes import ShapeKind

EVENTS_A_PAGE = 60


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
            task = inbox.create_task(form.cleaned_data["workspace"], form.new_task(), by=request.actor)
            if "next" in request.POST:
                messages.success(request, f"Added “{task.title}” to {task.workspace}.")
            return back(request, task)
    return show(request, "tasks/new.html", {"form": form})


def task_page(request: Request, task_id: str) -> HttpResponse:
    cursor = cursors.of_task(request.actor, task_id)
    if is_unchanged(request, cursor):
        return no_news()
    task = get_task(request, task_id)
    form = MessageForm(posted(request), request.FILES or None)
    if form.is_valid():
        with refusals_in(form):
            inbox.send_message(
                task, form.cleaned_data["message"], by=request.actor, files=form.cleaned_data["attachments"]
            )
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
    inbox.stop_task(task, by=request.actor)
    return back(request, task)


@require_POST
def retry(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    inbox.retry_task(task, by=request.actor)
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
    count = inbox.retry_failed_tasks(tasks, until=form.cleaned_data["until"], by=request.actor)
    messages.success(request, f"Put {count:,} failed task{pluralize(count)} back in the queue.")
    return back(request, "home")


@require_POST
def prioritise(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    form = PriorityForm(request.POST)
    if form.is_valid():
        inbox.set_priority(task, form.cleaned_data["priority"], by=request.actor)
    return redirect(task)


@require_POST
def assign(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    (inbox.finish_by_hand if "done" in request.POST else inbox.hand_to_worker)(task, by=request.actor)
    return back(request, task)


@require_POST
def ask_for_tools(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    inbox.allow_all_tools(task, False, by=request.actor)
    return back(request, task)


@require_POST
def move(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    workspace = posted_workspace(request)
    moved = redirects.move_task(task, workspace, by=request.actor)
    messages.success(request, f"Moved “{task.title}” to {workspace}.")
    return back(request, moved)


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
