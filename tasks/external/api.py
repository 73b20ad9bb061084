"""The MCP tools with which an outside agent works in its token's workspace, and a supervisor answers it."""

import json
from typing import Annotated, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from foundation import limits
from foundation.api.errors import find_row
from foundation.api.paging import Offset
from foundation.api.schemas import Done, From, JsonModel, Schema
from foundation.api.tools import ByClient, LiteralText, ModelText, Toolbox, Wait, without_repeats
from foundation.errors import Refused, checked_text
from foundation.llm.types import Json
from foundation.prompts import render_prompt
from foundation.text import storable
from tasks import queries
from tasks.checks.examples import recall_for
from tasks.checks.schemas import Checks, checks_for_worker
from tasks.code.changes import new_change, sent_change
from tasks.code.schemas import ChangeSummary, NewChange
from tasks.external import questions, services
from tasks.external.briefing import Briefing, brief_for, preview_for
from tasks.external.models import Elicitation, Permission
from tasks.external.questions import answer_of, stop_waiting
from tasks.external.reservations import reserve_next
from tasks.files.schemas import Encoding, download
from tasks.privacy.masked_memory import GivenMemory
from tasks.schemas import (
    EMPTY_INBOX,
    STATUSES,
    FileInfo,
    Message,
    ShownStatus,
    Status,
    TaskId,
    TaskInfo,
    Uploads,
    defused,
    file_lines,
    files_of,
    messages_of,
)
from tasks.shortcuts import scheduled_task_of, task_of
from tasks.tools import services as tool_services
from workspaces.memory import services as memory_services
from workspaces.memory.recall import oldest_first, search_lessons
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

worker_tools = Toolbox()
tools = Toolbox("tasks")

MAX_WAIT_SECONDS = 600
MESSAGES_A_PAGE = 50
# Gateways give up on a call after 60 seconds.
ELICIT_SECONDS = 50
LESSONS_FOUND = 10
WaitSeconds = Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)]


class HeldTask(Schema):
    id: str
    title: str
    status: ShownStatus
    body: Annotated[str, From("brief")]
    attachments: list[FileInfo]
    prompt: Annotated[str, Field(description="The task with its mission, memory and history, as one text.")]
    conversation: list[Message] | None = None
    checks: Checks = []
    change: Annotated[ChangeSummary | None, Field(description="That of its latest output.")] = None


class NextTask(JsonModel):
    task: Annotated[HeldTask | None, Field(description="Absent when there is no task.")] = None


@worker_tools.tool(result=NextTask, page_key="taskId")
def get_task(
    agent: Agent,
    task_id: Annotated[str, Field(description="Leave it out to be given the next task.")] = "",
    include_conversation: bool = False,
    cursor: Offset = 0,
    limit: Annotated[int, Field(ge=0, description="Messages of the conversation, 50 at most.")] = 5,
    wait_seconds: Annotated[WaitSeconds, Field(description="How long to wait if there is no task.")] = 0,
) -> ByClient | Wait:
    """Reserve your next task, with the mission, lessons and examples that you need for it. Then start it
    promptly with updateTaskStatus, or it goes back to the inbox. With taskId, read that task again."""
    page = (cursor, min(limit or 5, MESSAGES_A_PAGE)) if include_conversation else None
    if schedule := scheduled_task_of(agent, task_id):
        return _described_schedule(schedule.info)
    if task_id:
        task = task_of(agent, task_id)
        run = queries.live_run(task)
        is_held = run and run.token_id == agent.token.id
        return _described("Task details:", brief_for(run) if run and is_held else preview_for(task), page)

    def next_task() -> ByClient | None:
        run = reserve_next(agent)
        return _described("Next assigned task:", brief_for(run), page) if run else None

    if agent.workspace.is_merged and agent.workspace.archived_at:
        raise Refused(f"{agent.workspace.why_closed} Ask an admin for a token for that one.")
    services.move_on(agent)
    return next_task() or Wait(wait_seconds, next_task, lambda: LiteralText(EMPTY_INBOX, NextTask()))


@worker_tools.tool(result=NextTask)
def get_next_task(agent: Agent) -> ByClient | Wait:
    """An older name for getTask with no arguments."""
    return get_task(agent)


@worker_tools.tool()
def update_task_status(agent: Agent, task_id: TaskId, status: Status) -> str:
    """Set "ongoing" as you start. "completed" puts your last reply up for review as the result. "blocked"
    (you need a person) and "rejected" (you decline) leave the task for a person: reply first to say why.
    "notstarted" hands it back. On a schedule that a worker made, "rejected" ends it."""
    if status in ("rejected", "completed") and (schedule := scheduled_task_of(agent, task_id)):
        schedule.delete()
        return f"task {task_id} updated to status={status}"
    task = task_of(agent, task_id)
    match status:
        case "ongoing":
            services.start(task, agent)
        case "completed":
            services.complete(task, agent)
        case "blocked" | "rejected":
            services.set_aside(task, agent, declines=status == "rejected")
        case "notstarted":
            services.hand_back(task, agent)
    return f"task {task.id} updated to status={status}"


@worker_tools.tool()
def reply(agent: Agent, chat_id: TaskId, text: str, attachments: Uploads = ()) -> str:
    """Say something in the task's transcript; people see only what you send. After the task is completed and
    before its verdict, a reply becomes the next version of your result."""
    services.reply(task_of(agent, chat_id), agent, text, files_of(attachments))
    return "reply sent"


@worker_tools.tool()
def submit_output(
    agent: Agent,
    task_id: TaskId,
    text: Annotated[str, Field(description="The whole result, in Markdown unless the task names a shape.")],
    attachments: Uploads = (),
    is_cut_off: Annotated[bool, Field(description="Tells the reviewer that the text is incomplete.")] = False,
    change: Annotated[
        NewChange | None, Field(description="Commits of yours, to be reviewed as a diff.")
    ] = None,
    # `agentrq work` sends its change ahead, in pieces.
    change_id: SkipJsonSchema[str] = "",
) -> str:
    """Hand in your result for review. This is reply and "completed" in one call. If it answers
    "Try again.", it breaks a lesson: put that right and call again. The same text is then accepted."""
    task = task_of(agent, task_id)
    made = new_change(task, **dict(change)) if change else sent_change(task, change_id) if change_id else None
    why_again = services.submit(task, agent, text, files_of(attachments), is_cut_off=is_cut_off, change=made)
    return why_again or f"task {task.id} submitted for review"


@worker_tools.tool()
def ask_question(agent: Agent, task_id: TaskId, question: str) -> str:
    """Ask a person for something that you need, instead of guessing. You let go of the task; once it is
    answered, it comes again by getTask or a push, with the answer."""
    services.ask(task_of(agent, task_id), agent, question)
    return "question sent; the task comes back to you with the answer"


@worker_tools.tool()
def report_progress(agent: Agent, task_id: TaskId, text: str) -> str:
    """Add a line of log to the transcript. Unlike a reply, it never becomes the result."""
    services.report_progress(task_of(agent, task_id), agent, text)
    return "progress noted"


@worker_tools.tool()
def report_failure(agent: Agent, task_id: TaskId, reason: str) -> str:
    """Say that the task cannot be done because something broke. A person sees the reason, and can retry."""
    services.fail(task_of(agent, task_id), agent, reason)
    return "failure reported"


@worker_tools.tool()
def elicit(
    agent: Agent,
    task_id: TaskId,
    message: str,
    mode: Literal["form", "url"] = "form",
    requested_schema: Annotated[Json | None, Field(description="For a form: a flat JSON schema.")] = None,
    url: str = "",
    wait_seconds: WaitSeconds = ELICIT_SECONDS,
) -> Wait:
    """Ask a person to fill in a small form or to open a link, and wait while you keep the task. Returns
    JSON: action (accept, decline or cancel) and the form's content. If the wait ends with "cancel", call
    again to wait longer; an answer that comes between calls arrives as a message."""
    schema = (requested_schema or {"type": "object"}) if mode == "form" else None
    asked = questions.elicit(task_of(agent, task_id), agent, message, schema=schema, url=url)

    def answer() -> str | None:
        answered = Elicitation.objects.filter(pk=asked.pk).exclude(action="").first()
        return json.dumps(answer_of(answered), ensure_ascii=False) if answered else None

    def give_up() -> str:
        stop_waiting(asked)
        return json.dumps(answer_of(asked), ensure_ascii=False)

    return Wait(wait_seconds, answer, give_up)


@worker_tools.tool(read_only=True)
def download_attachment(
    agent: Agent, attachment_id: str, task_id: TaskId, encoding: Encoding = None
) -> ByClient:
    """Read one of a task's files. A program gets base64; a model gets text or an image where it can."""
    schedule = scheduled_task_of(agent, task_id)
    files = schedule.files if schedule else task_of(agent, task_id).attachments.all()
    return download(find_row(files, attachment_id, "attachment", "getTask lists them."), encoding)


@worker_tools.tool(read_only=True)
def search_memory(agent: Agent, query: str) -> str:
    """Search this workspace's lessons and approved examples, beyond those that came with your task."""
    workspace, query = agent.workspace, checked_text(query, "query", limits.MESSAGE)
    # The query is no part of a task, so asking for a name does not unmask it.
    given = GivenMemory(workspace)
    examples = given.recall(recall_for(workspace, query)).examples[::-1]
    lessons = given.lessons(oldest_first(search_lessons(workspace, query, LESSONS_FOUND)))
    return render_prompt(
        "outside/search_results", lessons=[each.as_told for each in lessons], examples=examples
    )


@worker_tools.tool()
def suggest_lesson(
    agent: Agent,
    text: Annotated[str, Field(description="One short, general rule.")],
    task_id: Annotated[str, Field(description="The task that it came from, if any.")] = "",
) -> str:
    """Suggest something that this workspace should remember. It counts only once somebody has accepted it."""
    task = task_of(agent, task_id) if task_id else None
    if task and task.erased_at:
        raise Refused("This task has been erased.")
    if agent.workspace.archived_at:
        raise Refused("This workspace is archived.")
    item = memory_services.suggest_lesson(agent.workspace, text, by=agent.actor, task_id=task_id)
    return f"lesson suggested with id={item.id}"


def _described(heading: str, briefing: Briefing, page: tuple[int, int] | None) -> ByClient:
    task, files = briefing.task, list(briefing.task.attachments.all())
    held = HeldTask.read(
        task,
        status=STATUSES[task.state],
        attachments=files,
        prompt=briefing.prompt,
        conversation=None,
        checks=checks_for_worker(task),
        change=ChangeSummary.of_all([task.output])[0],
    )
    history: Json = {}
    if page:
        held.conversation, total = messages_of(task, *page)
        messages = list(map(_history_entry, held.conversation))
        history = {"messages": messages, "total": total, "cursor": page[0] + len(messages)}
    last = held.change and f"\nYour last change: commit {held.change.commit} on {held.change.branch}"
    details = f"{task.brief}{file_lines(files)}{last or ''}\n\n{briefing.context}"
    return _spelled(heading, held, details, history)


def _described_schedule(schedule: TaskInfo) -> ByClient:
    files = schedule.attachments or []
    held = HeldTask.read(
        schedule, body=schedule.body, attachments=files, prompt="", conversation=None, checks=[], change=None
    )
    details = f"{schedule.body}{file_lines(files)}\n\nSchedule: {schedule.state_note}"
    return _spelled("Task details:", held, details, {})


def _spelled(heading: str, held: HeldTask, details: str, history: Json) -> ByClient:
    """Put a task in the words that gateways match. A model gets only those, which hold each part once."""
    opening = f"{heading}\nID: {held.id}\nTitle: {held.title}\nStatus: {held.status}\nDetails: "

    def text_with(history: Json) -> str:
        return details + (f"\n\nConversation:\n{json.dumps(history, ensure_ascii=False)}" if history else "")

    return ByClient(
        lambda: LiteralText(defused(opening + text_with(history)), NextTask(task=held)),
        lambda: ModelText(
            text_with(without_repeats(history, above=details)), opening, ("getTask", {"taskId": held.id})
        ),
    )


def _history_entry(message: Message) -> Json:
    entry = message.as_json()
    kept = {name: entry[name] for name in ("id", "sender", "text")}
    return kept | {
        "created_at": entry["createdAt"],
        "attachments": entry.get("attachments", []),
        "metadata": "",
    }


@tools.tool(destructive=True)
def answer_permission(agent: Agent, permission_id: str, decision: Literal["allow", "deny"]) -> Done:
    """Allow once, or deny, an agent's request to use a tool. Only a person can always allow."""
    visible = Permission.objects.filter(agent.actor.scope())
    permission = find_row(visible, permission_id, "permission", "listNeeds gives the ids.")
    tool_services.answer_permission(permission, tool_services.Decision(decision), by=agent.actor)
    return Done()


@tools.tool(destructive=True)
def disallow_tool(agent: Agent, workspace_id: str, tool_name: str) -> Done:
    """Take a tool off a workspace's autoAllowedTools, so that its agent must ask again."""
    tool = workspace_of(agent, workspace_id).allowed_tools.filter(name=storable(tool_name)).first()
    if tool is None:
        raise Refused("That tool is not among the workspace's autoAllowedTools.")
    questions.disallow_tool(tool, by=agent.actor)
    return Done()


@tools.tool()
def answer_form(
    agent: Agent,
    form_id: str,
    action: Literal["accept", "decline"],
    content: Annotated[Json | None, Field(description="Values that fit the form's requestedSchema.")] = None,
) -> Done:
    """Answer a form that an outside agent is waiting for."""
    visible = Elicitation.objects.filter(agent.actor.scope("run__workspace_id"))
    form = find_row(visible, form_id, "form", "listNeeds gives the ids.")
    questions.answer_elicitation(form, Elicitation.Action(action), content or {}, by=agent.actor)
    return Done()
