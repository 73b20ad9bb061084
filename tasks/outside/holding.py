"""Decides whether an outside agent may write to a task, and starts the task if need be."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from foundation.errors import Refused
from foundation.leases import from_now
from tasks import runs
from tasks.lifecycle import changing, move
from tasks.models import Event, Run, Task
from tasks.outside.reservations import reserve
from tasks.queue import workspaces_with_room
from tasks.states import Move, State
from workspaces.models import AgentSession, Workspace
from workspaces.sessions import Agent

ASK_AGAIN = "Call getTask with no arguments for your next task."


@contextmanager
def working_on(task: Task, agent: Agent, *, claims: bool = False) -> Iterator[Run]:
    """Any session of the token that holds the task may write. With `claims`, it says that it is starting."""
    with changing(task):
        run = task.live_run or _take(task, agent)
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
    """The task's latest run, if it was this token's and ended by its own doing."""
    run = task.runs.order_by("-started_at").first()
    return (
        run if run and run.ended_at and run.token_id == agent.token.id and not run.was_interrupted else None
    )


def _take(task: Task, agent: Agent) -> Run:
    """An agent may start, by its id, a task that nobody holds, or go on with one that it had put aside."""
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
