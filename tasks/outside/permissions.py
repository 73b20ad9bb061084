"""An outside agent asks before it uses a tool of its own, and a person answers."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from enum import StrEnum

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import SYSTEM, Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import Refused
from foundation.text import one_line
from tasks import runs
from tasks.lifecycle import append_event, move
from tasks.models import Event, Permission, Run, Task
from tasks.outside.pushes import push_answer, settle_permission
from tasks.states import Move, State
from workspaces.models import AllowedTool, Need, Workspace, lock_workspace
from workspaces.privacy import ERASED
from workspaces.sessions import Agent

MAX_WAITING = 100
# For this long, the same request again is taken for a resend after a reconnect, and gets the same answer.
RESEND_WINDOW = timedelta(hours=1)


class Decision(StrEnum):
    ALLOW = "allow"
    ALWAYS = "always"
    DENY = "deny"


@dataclass(frozen=True)
class PermissionRequest:
    request_id: str
    tool_name: str
    description: str
    input: str


@transaction.atomic
def request_permission(agent: Agent, request: PermissionRequest, task_id: str) -> None:
    """Always leads to an answer: at once if a rule gives one, or else when a person does."""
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
            _send_again(earlier)
        return
    permission = workspace.permissions.create(
        task=task, run=run, token=agent.token, session=agent.session, **asdict(request)
    )
    if rule := _rule_for(permission):
        _settle(permission, *rule, by=SYSTEM)
    else:
        workspace.needs.create(kind=Need.Kind.PERMISSION, subject_id=permission.id, role=Role.REVIEWER)
        _note(permission, f"Asked for permission to use {permission.tool_name}.", agent.actor)


@transaction.atomic
def answer_permission(permission: Permission, decision: Decision, *, by: Actor) -> None:
    by.require(Role.ADMIN if decision == Decision.ALWAYS else Role.REVIEWER, permission.workspace_id)
    lock_workspace(permission.workspace_id)
    permission.refresh_from_db()
    if permission.answer:
        raise Refused(f"This has already been answered with “{permission.answer}”: {permission.answered_by}.")
    answered = [permission]
    if decision == Decision.ALWAYS:
        by.require_person()
        workspace, name = permission.workspace, permission.tool_name
        workspace.allowed_tools.get_or_create(name=name, defaults=dict(by.signature))
        answered = list(workspace.permissions.filter(tool_name=name, answer=""))
    answer = Permission.Answer.DENY if decision == Decision.DENY else Permission.Answer.ALLOW
    for each in answered:
        _settle(each, answer, "always, in this workspace" if decision == Decision.ALWAYS else "", by=by)
    audit(by, "answer_permission", permission.id, decision=decision, tool=permission.tool_name)


@transaction.atomic
def disallow_tool(tool: AllowedTool, *, by: Actor) -> None:
    by.require(Role.ADMIN, tool.workspace_id)
    lock_workspace(tool.workspace_id)
    audit(by, "disallow_tool", tool.workspace_id, tool=tool.name)
    tool.delete()


def _task_of(agent: Agent, workspace: Workspace, task_id: str) -> tuple[Task | None, Run | None]:
    """Most gateways name no task, so use the session's last one, or else any that the token holds."""
    held = Run.objects.live().filter(token=agent.token).order_by("-started_at")
    if named := workspace.tasks.filter(pk=task_id).first():
        return named, held.filter(task=named).first()
    last_task_id = agent.session_row.values_list("last_task_id", flat=True).first() or ""
    in_session = Q(given_to=agent.session) | Q(owner=agent.session)
    run = held.filter(task_id=last_task_id).first() or held.filter(in_session).first() or held.first()
    return (run.task, run) if run else (None, None)


def _keep_alive(run: Run, agent: Agent) -> None:
    """An agent that needs a tool for a task has started it, whether or not it has said so."""
    if run.task.state == State.QUEUED:
        move(run.task, Move.START)
    if not agent.token.sessions.streaming().filter(pk=run.owner_id or "").exists():
        Run.objects.filter(pk=run.pk).update(owner=agent.session)
    runs.renew(run)


def _same_request(agent: Agent, request: PermissionRequest, run: Run | None) -> Permission | None:
    is_recent = Q(run=run, answered_at__gt=timezone.now() - RESEND_WINDOW)
    return agent.token.permissions.filter(Q(answer="") | is_recent, **asdict(request)).first()


def _send_again(permission: Permission) -> None:
    permission.token.pushes.filter(
        data__request_id=permission.request_id, session=permission.session
    ).delete()
    push_answer(permission)


def _rule_for(permission: Permission) -> tuple[Permission.Answer, str] | None:
    if permission.task and permission.task.erased_at:
        return Permission.Answer.DENY, "the task was erased"
    if permission.workspace.allowed_tools.filter(name=permission.tool_name).exists():
        return Permission.Answer.ALLOW, "it is always allowed here"
    if permission.run and permission.run.task.allows_all_tools:
        return Permission.Answer.ALLOW, "every tool is allowed for this task"
    if len(permission.input) + len(permission.description) > limits.BRIEF:
        return Permission.Answer.DENY, f"its input is over {limits.BRIEF:,} characters, too long to be shown"
    if permission.workspace.needs.filter(kind=Need.Kind.PERMISSION).count() >= MAX_WAITING:
        return Permission.Answer.DENY, f"{MAX_WAITING} requests are waiting already"
    return None


def _settle(permission: Permission, answer: Permission.Answer, why: str, *, by: Actor) -> None:
    settle_permission(permission, answer, by.name)
    verb = "Allowed" if answer == Permission.Answer.ALLOW else "Denied"
    _note(
        permission,
        f"{verb} {permission.tool_name}{f' ({why})' if why else ''}: {one_line(permission.input, 300)}",
        by,
    )


def _note(permission: Permission, text: str, by: Actor) -> None:
    task = Task.objects.briefly().filter(pk=permission.task_id or "").first()
    if task and task.last_seq < limits.EVENTS_A_TASK:
        append_event(task, Event.Kind.NOTE, text, by=by)
