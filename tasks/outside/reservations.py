"""Gives each queued task to one outside agent, when it asks or by a push."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from tasks import runs
from tasks.models import Run, Task
from tasks.outside.protocol import WORK_COMMAND
from tasks.queue import open_run, unclaimed_tasks, workspaces_with_work
from tasks.states import State
from workspaces.models import Workspace, Workspaces, lock_workspace
from workspaces.sessions import Agent


def reserve_next(agent: Agent) -> Run | None:
    """The task that this caller has been given and not started, or else the next in the queue."""
    if not (_reservations(agent).exists() or _with_work(agent).exists()):
        _note_asking(agent)
        return None
    with transaction.atomic():
        lock_workspace(agent.token.workspace_id or "")
        _note_asking(agent)
        reservations = _reservations(agent)
        own = Q(given_to=agent.session) | Q(given_to=None) | Q(given_to__is_closed=True)
        run = reservations.filter(own).first()
        if run and not run.was_pushed and not runs.count_repeated_offer(run):
            run = None
        # Last comes a task that was pushed to another of the token's sessions, which may never read it.
        run = run or _reserve_queued(agent, is_pushed=False) or reservations.filter(was_pushed=True).first()
        if run:
            run.given_to, run.was_pushed = agent.session, False
            run.save(update_fields=["given_to", "was_pushed"])
            runs.renew(run)
        return run


def reserve_for_push(agent: Agent) -> Run | None:
    """One task at a time for each token, on the one of its streams that is likeliest to act on it."""
    if not (_with_work(agent).exists() and _is_due_a_push(agent)):
        return None
    with transaction.atomic():
        lock_workspace(agent.token.workspace_id or "")
        return _reserve_queued(agent, is_pushed=True) if _is_due_a_push(agent) else None


def reserve(task: Task, agent: Agent, *, is_pushed: bool = False) -> Run:
    """The caller holds the workspace's lock, and has seen that it has room."""
    return open_run(
        task,
        agent.workspace,
        model_name=agent.token.name,
        lease_until=runs.agent_lease_end(),
        token=agent.token,
        given_to=agent.session,
        was_pushed=is_pushed,
    )


def _reservations(agent: Agent) -> QuerySet[Run]:
    others_asked = Q(was_pushed=False, given_to__is_closed=False) & ~Q(given_to=agent.session)
    reservations = Run.objects.live().filter(token=agent.token, task__state=State.QUEUED)
    return reservations.exclude(others_asked).order_by("started_at")


def _with_work(agent: Agent) -> Workspaces:
    return workspaces_with_work().filter(pk=agent.token.workspace_id or "", runner=Workspace.Runner.EXTERNAL)


def _reserve_queued(agent: Agent, *, is_pushed: bool) -> Run | None:
    if not _with_work(agent).exists():
        return None
    task = unclaimed_tasks().filter(workspace_id=agent.token.workspace_id or "").in_turn()[0]
    return reserve(task, agent, is_pushed=is_pushed)


def _note_asking(agent: Agent) -> None:
    if agent.session and (agent.session.ignored_pushes or not agent.session.asks_for_tasks):
        agent.session_row.update(asks_for_tasks=True, ignored_pushes=0, quiet_until=Now())
        agent.session.asks_for_tasks, agent.session.ignored_pushes = True, 0


def _is_due_a_push(agent: Agent) -> bool:
    if Run.objects.live().filter(token=agent.token).exists():
        return False
    # `agentrq work` listens only for stops, and asks for each task when it is ready for one.
    listening = agent.token.sessions.streaming().exclude(client_name=WORK_COMMAND)
    # A gateway has asked for tasks and connected before its agent did.
    best = listening.order_by("ignored_pushes", "-asks_for_tasks", "created_at").first()
    return best == agent.session and agent.session_row.exclude(quiet_until__gt=Now()).exists()
