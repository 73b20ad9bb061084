"""Gives each queued task to one outside agent, which keeps it while it shows signs of life."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from foundation.database.leases import from_now
from foundation.errors import Refused
from tasks import queries, runs
from tasks.external.models import Permission
from tasks.external.protocol import WORK_COMMAND
from tasks.lifecycle import changing, move
from tasks.models import Event, Run, Task
from tasks.queue import open_run, unclaimed_tasks, workspaces_with_room, workspaces_with_work
from tasks.states import Move, State
from workspaces.models import Workspace, WorkspaceQuerySet, lock_workspace
from workspaces.tokens.models import AgentSession
from workspaces.tokens.sessions import Agent, beat_seconds, mark_seen

ASK_AGAIN = "Call getTask with no arguments for your next task."
# For an agent that has no stream, so that only its calls show it, and for one that waits on a person.
PATIENCE = 10
_started_at = time.monotonic()


def reserve_next(agent: Agent) -> Run | None:
    """Reserve the task that this caller was given and has not started, or else the next in the queue."""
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
    """Reserve a task to push: one at a time for each token, on the stream likeliest to act on it."""
    if not (_with_work(agent).exists() and _is_due_a_push(agent)):
        return None
    with transaction.atomic():
        lock_workspace(agent.token.workspace_id or "")
        return _reserve_queued(agent, is_pushed=True) if _is_due_a_push(agent) else None


def reserve(task: Task, agent: Agent, *, is_pushed: bool = False) -> Run:
    """Open a run for the agent. The caller holds the workspace's lock, and has seen that it has room."""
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


def _with_work(agent: Agent) -> WorkspaceQuerySet:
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


@contextmanager
def working_on(task: Task, agent: Agent, *, claims: bool = False) -> Iterator[Run]:
    """Lock and start a task that the agent's token holds or may take. With `claims`, the session owns it."""
    with changing(task):
        run = queries.live_run(task) or _take(task, agent)
        if run.token_id != agent.token.id:
            raise Refused(f"Task {task.id} is with another agent now. Stop work on it. {ASK_AGAIN}")
        if claims:
            _check_unclaimed(run, agent)
            run.claimed_at_seq = task.last_seq
        if task.state == State.QUEUED:
            move(task, Move.START)
        if claims or not AgentSession.objects.streaming().filter(pk=run.owner_id or "").exists():
            run.owner = agent.session
        run.save(update_fields=["owner", "claimed_at_seq"])
        runs.renew(run)
        agent.session_row.update(last_task_id=task.id)
        if run.was_pushed:
            AgentSession.objects.filter(pk=run.given_to_id or "").update(ignored_pushes=0)
        yield run


def last_run_of(task: Task, agent: Agent) -> Run | None:
    """Return the task's latest run, if it was this token's and ended by its own doing."""
    run = task.runs.order_by("-started_at").first()
    return (
        run if run and run.ended_at and run.token_id == agent.token.id and not run.was_interrupted else None
    )


def _take(task: Task, agent: Agent) -> Run:
    """Reserve a task that the agent names: one that nobody holds, or one that it had put aside."""
    if task.awaits_answer and last_run_of(task, agent):
        move(task, Move.RESUME)
    if task.state != State.QUEUED:
        state = "assigned to a person" if task.awaits_person else task.state.replace("_", " ")
        raise Refused(f"Task {task.id} is {state}, so it takes no more work from you. {ASK_AGAIN}")
    mine = task.runs.filter(token=agent.token).order_by("-started_at").first()
    if mine and mine.was_interrupted:
        raise Refused(f"Task {task.id} went back to the inbox, so this is too late. {ASK_AGAIN}")
    if not agent.workspace.is_external:
        raise Refused("The built-in agent runs this workspace. An admin can change that on its Connect tab.")
    if not workspaces_with_room().filter(pk=task.workspace_id, runner=Workspace.Runner.EXTERNAL).exists():
        raise Refused("The workspace is paused, or has as many tasks in hand as it allows. Try again later.")
    return reserve(task, agent)


def _check_unclaimed(run: Run, agent: Agent) -> None:
    if not run.claimed_at_seq or not agent.session or run.owner_id in (None, agent.session.id):
        return
    recently = from_now(-settings.AGENT_TIMEOUT_SECONDS)
    is_alive = AgentSession.objects.filter(
        pk=run.owner_id, is_closed=False, last_seen_at__gt=recently
    ).exists()
    # A message starts a new turn, which a gateway may run in a new session.
    has_new_turn = run.task.events.filter(kind=Event.Kind.MESSAGE, seq__gt=run.claimed_at_seq).exists()
    if is_alive and not has_new_turn:
        raise Refused(f"Another connection has already started task {run.task_id}. {ASK_AGAIN}")


def note_call(agent: Agent) -> None:
    seen_at = agent.session.last_seen_at if agent.session else agent.token.last_seen_at
    is_new = agent.session is not None and agent.session.present_until is None
    if is_new or seen_at is None or (timezone.now() - seen_at).total_seconds() >= beat_seconds():
        record_heartbeat(agent)


def record_heartbeat(agent: Agent) -> None:
    """Mark the agent as seen, and renew its started runs. A mere reservation must be started in time."""
    mark_seen(agent)
    # A gateway vouches for an agent of its own that has no stream to be seen by.
    vouched_for = Q(given_to=agent.session) & _has_no_stream() if agent.session else Q(pk=None)
    held = Run.objects.live().filter(Q(owner=agent.session) | vouched_for, token=agent.token)
    for run_id in list(held.filter(task__state=State.RUNNING).values_list("pk", flat=True)):
        Run.objects.filter(pk=run_id).update(lease_until=runs.agent_lease_end())


def abandoned_runs() -> list[Run]:
    outside = Run.objects.live().exclude(token=None)
    revoked = outside.exclude(token__revoked_at=None)
    if revoked.exists():
        revoked.update(lease_until=Now())
    # After a restart, agents get time to reconnect.
    if time.monotonic() - _started_at < settings.AGENT_TIMEOUT_SECONDS:
        return list(revoked)
    is_asking = Exists(Permission.objects.filter(run=OuterRef("pk"), answer=""))
    # `agentrq work` checks in by itself, whatever its agent is doing.
    may_be_silent = (_has_no_stream() | Q(is_asking)) & ~Q(owner__client_name=WORK_COMMAND)
    deserves_patience = may_be_silent & Q(task__state=State.RUNNING, token__revoked_at=None)
    is_long_gone = Q(lease_until__lte=from_now((1 - PATIENCE) * settings.AGENT_TIMEOUT_SECONDS))
    return list(outside.filter(~deserves_patience | is_long_gone, lease_until__lte=Now()))


def _has_no_stream() -> Q:
    return Q(owner=None) | Q(owner__stream_id="")
