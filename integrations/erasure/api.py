"""The MCP tools of erasure."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from foundation.accounts.actors import Role
from foundation.api.schemas import JsonModel
from foundation.api.tools import Toolbox
from foundation.errors import Refused
from integrations.erasure.rows import sequels_of
from integrations.erasure.scope import ErasureScope, scope_of
from integrations.erasure.services import erase
from supervision.requests.models import Request
from supervision.requests.shortcuts import request_of
from tasks.models import Task
from tasks.schemas import TaskId
from tasks.shortcuts import task_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("privacy")
GeneralToo = Annotated[bool, Field(description="Also erase the general lessons that it taught.")]


class GeneralLesson(JsonModel):
    id: str
    text: str


class Erasure(JsonModel):
    task_ids: list[str]
    request_id: str | None
    files: int
    examples: int
    lessons: int
    saved_plans: int
    schedules: int
    general_lessons: Annotated[
        list[GeneralLesson], Field(description="These stay, unless you say otherwise.")
    ]
    sequel_ids: Annotated[
        list[str], Field(description="Work started from it that has its text, which goes too.")
    ]
    follow_up_task_ids: Annotated[list[str], Field(description="Tasks made from it, which stay.")]
    imitating_request_ids: Annotated[list[str], Field(description="Requests with its plan, which stay.")]
    borrowing_task_ids: Annotated[
        list[str], Field(description="Tasks whose outputs repeat its identifiers, which stay.")
    ]
    returning_lesson_ids: Annotated[
        list[str], Field(description="Older lessons that come back, since what replaced them goes.")
    ]
    reworded_workspace_ids: Annotated[
        list[str], Field(description="Workspaces whose name or mission loses words taken from it.")
    ]
    backups: Annotated[list[str], Field(description="Automatic backups that hold it, which are deleted.")]
    caveat: Annotated[str | None, Field(description="What the database's files may still hold.")] = None

    @classmethod
    def of(cls, reach: ErasureScope, *, general_too: bool = False) -> "Erasure":
        memory = reach.memory
        kept = [] if general_too else memory.general_lessons
        return cls(
            task_ids=reach.task_ids,
            request_id=reach.request.id if reach.request else None,
            files=len(reach.file_ids),
            examples=len(memory.examples),
            lessons=len(memory.lessons) + len(memory.general_lessons) - len(kept),
            saved_plans=len(reach.saved_plans),
            schedules=len(reach.schedules),
            general_lessons=[GeneralLesson(id=item.id, text=item.current.text) for item in kept],
            sequel_ids=[sequel.id for sequel in sequels_of(reach, reach.by)],
            follow_up_task_ids=[task.id for task in reach.follow_ups],
            imitating_request_ids=[request.id for request in reach.imitators],
            borrowing_task_ids=[task.id for task in reach.borrowers],
            returning_lesson_ids=[item.id for item in memory.returning(general_too=general_too)],
            reworded_workspace_ids=[workspace.id for workspace in reach.reworded_workspaces],
            backups=[path.name for path in reach.backups],
        )


@tools.tool(read_only=True)
def preview_erasure(agent: Agent, task_id: str = "", request_id: str = "") -> Erasure:
    """See what eraseTask or eraseRequest would take. Give one of the two ids."""
    if bool(task_id) == bool(request_id):
        raise Refused("Give either taskId or requestId.")
    subject = task_of(agent, task_id) if task_id else request_of(agent, request_id)
    return Erasure.of(scope_of(subject, by=replace(agent.actor, role=Role.ADMIN)))


@tools.tool(destructive=True, queued=True)
def erase_task(
    agent: Agent,
    task_id: TaskId,
    with_related: Annotated[
        bool,
        Field(description="Agree that its moved copies, its request's other tasks and later turns go too."),
    ] = False,
    general_lessons: GeneralToo = False,
) -> Erasure:
    """Stop a task and remove its text for good: transcript, outputs, files, notes, examples, routing samples
    and its request. Counts and spend stay. It cannot be undone."""
    task = task_of(agent, task_id)
    ids = _ids_in(scope_of(task, by=agent.actor))
    if len(ids) > 1 and not with_related:
        raise Refused(
            f"Nothing was erased: its text is shared by {len(ids)} tasks, which go together. "
            "previewErasure lists them; call again with withRelated."
        )
    return _erase(agent, task, ids, general_lessons)


@tools.tool(destructive=True, queued=True)
def erase_request(agent: Agent, request_id: str, general_lessons: GeneralToo = False) -> Erasure:
    """End a request and remove its text for good, with its plan, its tasks and the later turns of its
    thread. It cannot be undone."""
    request = request_of(agent, request_id)
    return _erase(agent, request, _ids_in(scope_of(request, by=agent.actor)), general_lessons)


def _ids_in(reach: ErasureScope) -> list[str]:
    return [*reach.task_ids, *(sequel.id for sequel in sequels_of(reach, reach.by))]


def _erase(agent: Agent, subject: Task | Request, ids: list[str], general_too: bool) -> Erasure:
    # Read first: afterwards there is nothing left to tell the plans and files by.
    report = Erasure.of(scope_of(subject, by=agent.actor), general_too=general_too)
    report.caveat = erase(subject, by=agent.actor, agreed=ids, general_lessons=general_too).caveat or None
    return report
