from ninja import Query, Router

from agentrq.api.access import Bearer, Call, Kind
from agentrq.api.filters import in_states, in_workspace, with_reference
from agentrq.api.finding import task_of, tasks_of, workspace_of
from agentrq.api.paging import page_after
from agentrq.api.routing import field_names
from agentrq.api.schemas.tasks import NewMessage, NewTask, Task, TaskFilters, Tasks, TaskSummary
from foundation.errors import NotAllowed, Refused
from integrations.intake import take_task
from tasks import inbox
from tasks.models import Priority
from tasks.states import State

router = Router(tags=["Tasks"], by_alias=True)
_WORKERS_FIELDS = {"workspace", "title", "brief", "assignee", "attachments"}


@router.post("/tasks", response={201: Task}, auth=Bearer(Kind.WORKER, Kind.SUBMIT_ONLY))
def create_task(request: Call, body: NewTask) -> Task:
    """Put a task in one workspace's inbox. A worker's token can send only a title, a brief, an assignee and
    attachments."""
    if request.kind == Kind.WORKER and set(body.model_dump(exclude_defaults=True)) - _WORKERS_FIELDS:
        raise NotAllowed(f"A worker token can send only: {', '.join(sorted(_WORKERS_FIELDS))}.")
    if not (name := body.workspace or request.token.workspace_id):
        raise Refused("Name the workspace, or make a request to have one chosen.", field="workspace")
    workspace = workspace_of(request, name)
    new = inbox.NewTask(
        brief=body.brief,
        title=body.title,
        criteria=body.criteria,
        priority=Priority[body.priority.upper()],
        files=body.files(),
        is_for_person=body.assignee == "human",
        origin=body.origin(),
    )
    return get_task(request, take_task(workspace, new, by=request.actor, supersede=body.supersede).id)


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
    return Task.of(request, task_of(request, id))


@router.post("/tasks/{id}/messages", response=Task)
@field_names({"message": "text"})
def send_message(request: Call, id: str, body: NewMessage) -> Task:
    """Tell the worker of an unfinished task something, or answer its question."""
    inbox.send_message(task_of(request, id), body.text, by=request.actor, files=body.files())
    return get_task(request, id)


@router.post("/tasks/{id}/stop", response=Task)
def stop_task(request: Call, id: str) -> Task:
    """Cancel an unfinished task, and stop its worker."""
    inbox.stop_task(task_of(request, id), by=request.actor)
    return get_task(request, id)


@router.post("/tasks/{id}/retry", response=Task)
def retry_task(request: Call, id: str) -> Task:
    """Put a failed or stopped task back in the queue."""
    inbox.retry_task(task_of(request, id), by=request.actor)
    return get_task(request, id)
