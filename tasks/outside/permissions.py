"""An outside agent asks before it uses a tool of its own, and a person answers."""

from dataclasses import asdict, dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from tasks import runs
from tasks.lifecycle import move
from tasks.models import Permission, Run, Task
from tasks.outside.holding import working_on
from tasks.outside.pushes import push_answer
from tasks.permissions import put_to_people
from tasks.states import Move, State
from workspaces.models import AllowedTool, Workspace, lock_workspace
from workspaces.privacy import ERASED
from workspaces.sessions import Agent

# For this long, the same request again is taken for a resend after a reconnect, and gets the same answer.
RESEND_WINDOW = timedelta(hours=1)


@dataclass(frozen=True)
class PermissionRequest:
    request_id: str
    tool_name: str
    description: str
    input: str


@transaction.atomic
def request_permission(agent: Agent, request: PermissionRequest, task_id: str) -> Permission:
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
            _send_again(earlier, agent)
        return earlier
    permission = workspace.permissions.create(
        task=task, run=run, token=agent.token, session=agent.session, **asdict(request)
    )
    put_to_people(permission, by=agent.actor)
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


def _send_again(permission: Permission, agent: Agent) -> None:
    agent.token.pushes.filter(data__request_id=permission.request_id, session=permission.session).delete()
    push_answer(permission)
