"""A worker's events, which are kept with its task until that is approved."""

from typing import Any

from django.db.models import QuerySet

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind
from foundation.errors import NotFound, Refused, checked_text
from foundation.prepared import prepared
from foundation.text import storable
from integrations.models import Publication, Trigger
from integrations.triggers.places import publishable_in
from tasks.lifecycle import append_event, changing
from tasks.models import Event, Run, Task
from tasks.outside.holding import last_run_of, working_on
from tasks.outside.reports import hand_in_again
from tasks.states import State
from workspaces.sessions import Agent


def events_of(workspace_id: str) -> list[tuple[str, str]]:
    """All that a worker learns of a trigger: its name and its description."""
    if not _publishers().exists():
        return []
    return list(publishable_in(workspace_id).values_list("name", "description"))


def trigger_for(actor: Actor, name_or_id: str) -> Trigger:
    """To a worker, one that its workspace may not fire is like one that does not exist."""
    triggers, given = Trigger.objects.all(), storable(name_or_id[: limits.TITLE]).strip()
    if actor.kind == ActorKind.WORKER:
        (workspace_id,) = actor.workspace_ids or ("",)
        triggers = publishable_in(workspace_id)
    if trigger := triggers.filter(pk=given).first() or triggers.filter(name=given.lower()).first():
        return trigger
    if actor.kind != ActorKind.WORKER:
        raise NotFound("trigger not found. listTriggers gives the ids and names.")
    names = ", ".join(triggers.values_list("name", flat=True))
    raise NotFound(
        f"event not found. This workspace may publish: {names or 'none, until an admin lists some'}."
    )


def fire_on_approval(task: Task, trigger: Trigger, *, by: Actor) -> None:
    """For a task that is being made. Its approved output will be the payload."""
    Publication.objects.create(trigger=trigger, task=task, **by.signature)


def publish(run: Run, name: str, payload: str) -> bool:
    """The run's task must be locked. False if this run has published the same already."""
    task, trigger = run.task, trigger_for(run.worker, name)
    payload = checked_text(payload, "payload", limits.MESSAGE, required=False)
    own = Publication.objects.filter(task=task, run=run)
    if own.filter(trigger=trigger, payload=payload).exists():
        return False
    if own.count() >= limits.PUBLICATIONS:
        raise Refused(f"One attempt at a task can publish {limits.PUBLICATIONS} events.")
    Publication.objects.create(
        trigger=trigger, task=task, run=run, seq=task.last_seq, payload=payload, **run.worker.signature
    )
    return True


def task_in_hand(agent: Agent) -> Task:
    """For an agent that does not say which task it publishes for."""
    runs = agent.token.runs.select_related("task__workspace").order_by("-started_at")
    held = list(runs.filter(ended_at=None))
    own = [run for run in held if agent.session and agent.session.id in (run.owner_id, run.given_to_id)]
    candidates = own or held or list(runs[:1])
    if len(candidates) != 1:
        raise Refused("Give the taskId of your task. An event is sent only once its task is approved.")
    return candidates[0].task


def publish_from_outside(task: Task, agent: Agent, name: str, payload: str) -> None:
    with changing(task):
        ended = last_run_of(task, agent)
        if ended and task.state == State.IN_REVIEW:
            if _publish_and_note(task, ended, name, payload):
                hand_in_again(task, ended)
            return
        # Words that were late for one attempt must not begin the next.
        if ended and task.state == State.QUEUED:
            raise Refused(f'Task {task.id} is back in the inbox. Set it to "ongoing" before you publish.')
        with working_on(task, agent) as run:
            _publish_and_note(task, run, name, payload)


def _publish_and_note(task: Task, run: Run, name: str, payload: str) -> bool:
    run.task = task
    if is_new := publish(run, name, payload):
        note = f"Published “{name.strip()}”, which is sent once this task is approved."
        append_event(task, Event.Kind.NOTE, note, by=run.worker)
    return is_new


@prepared
def _publishers() -> QuerySet[Any]:
    return Trigger.publishers.through.objects.all()
