from datetime import datetime
from typing import Annotated

from pydantic import Field

from agentrq.addresses import public_url
from agentrq.api.access import Call, Kind
from agentrq.api.paging import Page, Paging
from agentrq.api.progress import outcome_of_task
from agentrq.api.schemas.common import Outcome, Submission, Waiting, WithUploads, Work, WorkspaceName
from agentrq.api.schemas.outputs import File, Output
from agentrq.holds import hold_of_task
from agentrq.mcp.arguments import Assignee
from agentrq.mcp.common import PriorityName
from supervision.redirects import moved_to
from supervision.requests.links import request_ids_of
from tasks import models
from tasks.models import Event, Priority
from tasks.output_files import written_by_worker
from tasks.states import State

_STATES = f"One of: {', '.join(State.values)}."


class NewTask(Submission):
    workspace: Annotated[
        WorkspaceName, Field(description="Its id, name or slug. A token for one workspace can leave it out.")
    ] = ""
    criteria: Annotated[str, Field(description="Acceptance criteria, one a line.")] = ""
    priority: PriorityName = "normal"
    assignee: Annotated[Assignee, Field(description='"human" leaves it for a person to do.')] = "agent"


class NewMessage(WithUploads):
    text: str = ""


class TaskFilters(Paging):
    workspace: WorkspaceName = ""
    state: Annotated[str, Field(description=f"One, or several with commas: {', '.join(State.values)}.")] = ""
    reference: Annotated[str, Field(description="The whole reference.")] = ""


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


class Tasks(Page):
    items: list[TaskSummary]
