"""An outside agent asks a person for permission, to fill in a form or to open a link."""

import json
from dataclasses import asdict, dataclass
from datetime import timedelta
from urllib.parse import urlsplit

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.errors import Refused, checked_text
from foundation.llm.formats import JsonFormat, parse_schema
from foundation.llm.types import InvalidAnswer, Json
from foundation.text import one_line
from tasks import runs
from tasks.external.models import Elicitation, Permission
from tasks.external.pushes import push_answer, push_message
from tasks.external.reservations import working_on
from tasks.lifecycle import append_event, changing, check_transcript_has_room, move
from tasks.models import Event, Run, Task
from tasks.states import Move, State
from tasks.tools.services import ask_for_permission
from workspaces.models import AllowedTool, Workspace, lock_workspace
from workspaces.needs.models import Need
from workspaces.privacy import ERASED
from workspaces.rollups.models import Recount
from workspaces.rollups.queries import recount
from workspaces.tokens.sessions import Agent

MAX_FIELDS = 30
MAX_WAITING = 10
URL_CHARACTERS = 2000
FIELD_TYPES = ("string", "number", "integer", "boolean", "array")
# For this long, the same request again is taken for a resend after a reconnect, and gets the same answer.
RESEND_WINDOW = timedelta(hours=1)


def elicit(task: Task, agent: Agent, message: str, *, schema: Json | None, url: str) -> Elicitation:
    """Put a form or a link to a person. Asking again waits on, or fetches an answer that came meanwhile."""
    question = {"message": checked_text(message, "message", limits.MESSAGE), "schema": "", "url": ""}
    question |= {"url": _checked_url(url)} if schema is None else {"schema": _checked_schema(schema)}
    with working_on(task, agent) as run:
        if unheard := _take_unheard_answer(run, question):
            return unheard
        waiting = run.elicitations.filter(action="")
        if waiting.filter(**question).update(is_awaited=True):
            return waiting.filter(**question)[0]
        if waiting.count() >= MAX_WAITING:
            raise Refused(f"{MAX_WAITING} forms are waiting for this task already.")
        check_transcript_has_room(task)
        elicitation = run.elicitations.create(**question)
        append_event(task, Event.Kind.QUESTION, elicitation.message, by=agent.actor)
        recount(Recount.Subject.TASKS, task.created_at)
        task.workspace.needs.create(kind=Need.Kind.FORM, subject_id=elicitation.id, role=Role.REVIEWER)
        return elicitation


def stop_waiting(elicitation: Elicitation) -> None:
    with changing(elicitation.run.task):
        Elicitation.objects.filter(pk=elicitation.pk).update(is_awaited=False)
        elicitation.refresh_from_db()


def answer_elicitation(
    elicitation: Elicitation, action: Elicitation.Action, content: Json, *, by: Actor
) -> None:
    task = elicitation.run.task
    by.require(Role.REVIEWER, task.workspace_id)
    with changing(task):
        elicitation.refresh_from_db()
        if elicitation.action:
            raise Refused("This has already been answered, or the agent has moved on.")
        elicitation.action = action
        if action == Elicitation.Action.ACCEPT and elicitation.schema:
            elicitation.content = _checked_content(elicitation.schema, content)
        elicitation.save()
        Need.objects.filter(subject_id=elicitation.id).delete()
        event = append_event(task, Event.Kind.MESSAGE, _in_words(elicitation), by=by, form=elicitation.id)
        if not elicitation.is_awaited:
            push_message(event)
        audit(by, "answer_elicitation", elicitation.id)


def answer_of(elicitation: Elicitation) -> Json:
    content = {} if elicitation.content is None else {"content": elicitation.content}
    return {"action": elicitation.action or Elicitation.Action.CANCEL.value, **content}


def _in_words(elicitation: Elicitation) -> str:
    """Write the answer as a message. It names the question, since several can be open at once."""
    verb = "Answered" if elicitation.action == Elicitation.Action.ACCEPT else "Declined"
    values = (elicitation.content or {}).items()
    lines = "".join(f"\n- {name}: {json.dumps(value, ensure_ascii=False)}" for name, value in values)
    return f"{verb} “{one_line(elicitation.message, 200)}”{lines}"


def _take_unheard_answer(run: Run, question: dict[str, str]) -> Elicitation | None:
    """Take a late answer that no stream has carried. An agent that has heard it is asking anew."""
    for late in run.elicitations.filter(is_awaited=False, **question).exclude(action=""):
        event = run.task.events.filter(kind=Event.Kind.MESSAGE, data__form=late.id).first()
        if event and run.pushes.filter(data__seq=event.seq, is_sent=False).delete()[0]:
            return late
    return None


def _checked_url(url: str) -> str:
    url = checked_text(url, "url", URL_CHARACTERS)
    try:
        parts = urlsplit(url)
    except ValueError:
        raise Refused("The url is not valid.") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise Refused("The url must start with http:// or https://")
    return url


def _checked_schema(schema: Json) -> str:
    text = checked_text(json.dumps(schema), "schema", limits.SCHEMA)
    try:
        fields = parse_schema(text).get("properties", {})
    except ValueError as error:
        raise Refused(str(error)) from None
    is_flat = all(
        isinstance(field, dict) and field.get("type", "string") in FIELD_TYPES for field in fields.values()
    )
    if not is_flat or len(fields) > MAX_FIELDS:
        raise Refused(
            f"requestedSchema can have {MAX_FIELDS} properties, each of type {', '.join(FIELD_TYPES)}."
        )
    return text


def _checked_content(schema: str, content: Json) -> Json:
    text = checked_text(json.dumps(content, ensure_ascii=False), "answer", limits.MESSAGE)
    try:
        JsonFormat(parse_schema(schema)).read(text)
    except InvalidAnswer as error:
        raise Refused(str(error)) from None
    return content


@dataclass(frozen=True)
class PermissionRequest:
    request_id: str
    tool_name: str
    description: str
    input: str


@transaction.atomic
def request_permission(agent: Agent, request: PermissionRequest, task_id: str) -> Permission:
    """Record a request to use a tool. A rule answers it at once, or else a person does."""
    workspace = agent.workspace
    lock_workspace(workspace.id)
    task, run = _task_of(agent, workspace, task_id)
    if task and task.erased_at:
        request = PermissionRequest(request.request_id, ERASED, "", "")
    if run:
        _keep_alive(run, agent)
    if earlier := _same_request(agent, request, run):
        earlier.session = agent.session
        earlier.save(update_fields=["session"])
        if earlier.answer:
            _send_again(earlier, agent)
        return earlier
    permission = workspace.permissions.create(
        task=task, run=run, token=agent.token, session=agent.session, **asdict(request)
    )
    ask_for_permission(permission, by=agent.actor)
    return permission


def ask_while_working(task: Task, agent: Agent, request: PermissionRequest) -> str:
    """Request a permission for a task that the agent holds. Returns the answer, or "" while it waits."""
    with working_on(task, agent):
        return request_permission(agent, request, task.id).answer


@transaction.atomic
def disallow_tool(tool: AllowedTool, *, by: Actor) -> None:
    by.require(Role.ADMIN, tool.workspace_id)
    lock_workspace(tool.workspace_id)
    audit(by, "disallow_tool", tool.workspace_id, tool=tool.name)
    tool.delete()


def _task_of(agent: Agent, workspace: Workspace, task_id: str) -> tuple[Task | None, Run | None]:
    """Find a request's task and run. Most gateways name none, so try the session's, then the token's."""
    held = Run.objects.live().filter(token=agent.token).order_by("-started_at")
    if named := workspace.tasks.filter(pk=task_id).first():
        return named, held.filter(task=named).first()
    last_task_id = agent.session_row.values_list("last_task_id", flat=True).first() or ""
    in_session = Q(given_to=agent.session) | Q(owner=agent.session)
    run = held.filter(task_id=last_task_id).first() or held.filter(in_session).first() or held.first()
    return (run.task, run) if run else (None, None)


def _keep_alive(run: Run, agent: Agent) -> None:
    """Start and renew a run. An agent that needs a tool has started, whether or not it said so."""
    if run.task.state == State.QUEUED:
        move(run.task, Move.START)
    if not agent.token.sessions.streaming().filter(pk=run.owner_id or "").exists():
        Run.objects.filter(pk=run.pk).update(owner=agent.session)
    runs.renew(run)


def _same_request(agent: Agent, request: PermissionRequest, run: Run | None) -> Permission | None:
    is_recent = Q(run=run, answered_at__gt=timezone.now() - RESEND_WINDOW)
    return agent.token.permissions.filter(Q(answer="") | is_recent, **asdict(request)).first()


def _send_again(permission: Permission, agent: Agent) -> None:
    agent.token.pushes.filter(data__request_id=permission.request_id, session=permission.session).delete()
    push_answer(permission)
