"""How a task or a request ended, for a client that waits for it."""

from datetime import datetime
from typing import Annotated

from ninja import Query, Router
from pydantic import Field

from foundation.addresses import public_url
from foundation.api.paging import Page, Paging, page_after
from foundation.api.schemas import field_names
from foundation.errors import NotAllowed, Refused
from integrations.intake.services import take_request, take_task
from supervision.api import limits_of
from supervision.requests import models as request_models
from supervision.requests import services as request_services
from supervision.requests.api import get_request_route
from supervision.requests.api import router as request_router
from supervision.requests.holds import hold_of_task
from supervision.requests.queries import request_ids_of
from supervision.requests.schemas import NewRequest, Request, Waiting
from supervision.services import moved_to
from tasks import models, services
from tasks.files.services import written_by_worker
from tasks.models import Event, Priority
from tasks.schemas import OUTCOMES, Assignee, File, Outcome, Output, Submission, WithUploads, Work
from tasks.shortcuts import in_states, tasks_of, visible_task, with_reference
from tasks.states import SUPERSEDED, State
from workspaces.schemas import PriorityName, WorkspaceName
from workspaces.shortcuts import in_workspace, visible_workspace
from workspaces.tokens.auth import Bearer, Call, Kind

router = Router(tags=["Tasks"], by_alias=True)
_WORKERS_FIELDS = {"workspace", "title", "brief", "assignee", "attachments"}
_STATES = f"One of: {', '.join(State.values)}."


class TaskSummary(Work):
    workspace_id: str
    state: Annotated[str, Field(description=_STATES)]
    state_note: Annotated[str | None, Field(description="Its open question, or what went wrong.")] = None
    outcome: Annotated[Outcome | None, Field(description="How it ended. Null until then.")]
    priority: str | None = None
    is_unreviewed: Annotated[bool | None, Field(description="It was approved without a verdict.")] = None
    created_by: str | None = None
    created_at: datetime
    erased_at: Annotated[datetime | None, Field(description="Since then, its texts are only placeholders.")]
    updated_at: Annotated[datetime, Field(description="When its state last changed.")]

    @classmethod
    def of(cls, call: Call, task: models.Task) -> "TaskSummary":
        summary = TaskSummary(
            id=task.id,
            url=public_url(call.build_absolute_uri("/"), task.get_absolute_url()),
            workspace_id=task.workspace_id,
            title=task.title,
            state=task.state,
            outcome=outcome_of_task(task),
            created_at=task.created_at,
            erased_at=task.erased_at,
            updated_at=task.state_changed_at,
        )
        if call.kind != Kind.WORKER:
            summary.reference, summary.source_url = task.reference or None, task.source_url or None
            summary.metadata, summary.state_note = task.metadata, task.state_note or None
            summary.priority = Priority(task.priority).name.lower()
            summary.is_unreviewed, summary.created_by = task.is_unreviewed, task.by_name
        return summary


class Task(TaskSummary):
    waiting: Annotated[Waiting | None, Field(description="Set while it cannot go on without a person.")] = (
        None
    )
    moved_to_id: Annotated[str | None, Field(description="The task that took its place.")] = None
    request_id: Annotated[str | None, Field(description="The request that it works on.")] = None
    output: Annotated[Output | None, Field(description="The current version; once approved, the final one.")]
    brief: str
    criteria: str
    attachments: Annotated[list[File], Field(description="The files that came with the brief.")]

    @classmethod
    def of(cls, call: Call, task: models.Task) -> "Task":
        """As over MCP, a worker is not told of the origin, of reviewers' doings or of other workspaces."""
        output = written_by_worker(task.output) if task.output and call.kind == Kind.WORKER else task.output
        whole = cls(
            **dict(TaskSummary.of(call, task)),
            output=Output.of(output) if output else None,
            brief=task.brief,
            criteria=task.criteria,
            attachments=[File.of(file) for file in task.attachments.filter(event__kind=Event.Kind.CREATED)],
        )
        if call.kind != Kind.WORKER:
            heir = moved_to(task, call.actor)
            whole.waiting, whole.moved_to_id = Waiting.of(hold_of_task(task)), heir.id if heir else None
            whole.request_id = request_ids_of([task.id], call.actor).get(task.id)
        return whole


class NewTask(Submission):
    workspace: Annotated[
        WorkspaceName, Field(description="Its id, name or slug. A token for one workspace can leave it out.")
    ] = ""
    criteria: Annotated[str, Field(description="Acceptance criteria, one a line.")] = ""
    priority: PriorityName = "normal"
    assignee: Annotated[Assignee, Field(description='"human" leaves it for a person to do.')] = "agent"


@router.post("/tasks", response={201: Task}, auth=Bearer(Kind.WORKER, Kind.SUBMIT_ONLY))
def create_task(request: Call, body: NewTask) -> Task:
    """Put a task in one workspace's inbox. A worker's token can send only a title, a brief, an assignee and
    attachments."""
    if request.kind == Kind.WORKER and set(body.model_dump(exclude_defaults=True)) - _WORKERS_FIELDS:
        raise NotAllowed(f"A worker token can send only: {', '.join(sorted(_WORKERS_FIELDS))}.")
    if not (name := body.workspace or request.token.workspace_id):
        raise Refused("Name the workspace, or make a request to have one chosen.", field="workspace")
    workspace = visible_workspace(request, name)
    new = services.NewTask(
        brief=body.brief,
        title=body.title,
        criteria=body.criteria,
        priority=Priority[body.priority.upper()],
        files=body.files(),
        is_for_person=body.assignee == "human",
        origin=body.origin(),
    )
    return get_task(request, take_task(workspace, new, by=request.actor, supersede=body.supersede).id)


class Tasks(Page):
    items: list[TaskSummary]


class TaskFilters(Paging):
    workspace: WorkspaceName = ""
    state: Annotated[str, Field(description=f"One, or several with commas: {', '.join(State.values)}.")] = ""
    reference: Annotated[str, Field(description="The whole reference.")] = ""


@router.get("/tasks", response=Tasks, auth=Bearer(Kind.SUBMIT_ONLY))
def list_tasks(request: Call, filters: Query[TaskFilters]) -> Tasks:
    """Newest first, without their briefs and outputs."""
    tasks = tasks_of(request).filter(
        in_workspace(request, filters.workspace),
        in_states(filters.state, State.values),
        with_reference(filters.reference),
    )
    page, cursor = page_after(tasks.defer("brief", "criteria"), filters)
    return Tasks(items=[TaskSummary.of(request, task) for task in page], next_cursor=cursor)


@router.get("/tasks/{id}", response=Task, auth=Bearer(Kind.WORKER, Kind.SUBMIT_ONLY))
def get_task(request: Call, id: str) -> Task:
    """To wait for a result, poll this until it has an output or an outcome, and follow movedToId."""
    return Task.of(request, visible_task(request, id))


class NewMessage(WithUploads):
    text: str = ""


@router.post("/tasks/{id}/messages", response=Task)
@field_names({"message": "text"})
def send_message(request: Call, id: str, body: NewMessage) -> Task:
    """Tell the worker of an unfinished task something, or answer its question."""
    services.send_message(visible_task(request, id), body.text, by=request.actor, files=body.files())
    return get_task(request, id)


@router.post("/tasks/{id}/stop", response=Task)
def stop_task(request: Call, id: str) -> Task:
    """Cancel an unfinished task, and stop its worker."""
    services.stop_task(visible_task(request, id), by=request.actor)
    return get_task(request, id)


@router.post("/tasks/{id}/retry", response=Task)
def retry_task(request: Call, id: str) -> Task:
    """Put a failed or stopped task back in the queue."""
    services.retry_task(visible_task(request, id), by=request.actor)
    return get_task(request, id)


def outcome_of_task(task: models.Task) -> Outcome | None:
    if task.state == State.CANCELLED and task.state_note == SUPERSEDED:
        return "superseded"
    return OUTCOMES.get(task.state)


# Ninja needs all methods of one address on one router.
@request_router.post("/requests", response={201: Request}, auth=Bearer(Kind.SUBMIT_ONLY))
@field_names({"text": "brief"})
def create_request(request: Call, body: NewRequest) -> Request:
    """Ask the supervisor for something. It routes it to one worker, or proposes a plan for several."""
    new = request_services.NewRequest(
        text=body.brief,
        title=body.title,
        files=body.files(),
        planning=request_models.Request.Planning(body.planning),
        limits=limits_of(body.token_limit, body.dollar_limit),
        origin=body.origin(),
    )
    return get_request_route(request, take_request(new, by=request.actor, supersede=body.supersede).id)
