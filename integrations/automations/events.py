"""A worker's events, which are kept with its task, and what approving that task fires."""

from dataclasses import dataclass

from django.db.models import Value

from foundation import limits
from foundation.accounts.actors import SYSTEM, Actor, ActorKind
from foundation.errors import Refused, checked_text
from integrations.automations.firing import fire, firing_with, launch_behind
from integrations.automations.models import Chain, Firing, Publication, Trigger
from integrations.automations.queries import publishable_in, trigger_for, watching_in
from supervision.merges import merge_targets
from tasks.external.reservations import last_run_of, working_on
from tasks.external.services import hand_in_again
from tasks.lifecycle import append_event, changing
from tasks.models import Event, Output, Run, Task
from tasks.states import State
from workspaces.needs.models import Need
from workspaces.tokens.sessions import Agent


def fire_on_approval(task: Task, trigger: Trigger, *, by: Actor) -> None:
    """Have a new task fire a trigger once it is approved, with its output as the payload."""
    Publication.objects.create(trigger=trigger, task=task, **by.signature)


def publish(run: Run, name: str, payload: str) -> bool:
    """Keep a worker's event with its task, which must be locked. Return False for a repeat."""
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
    """Find the task of an agent that does not say which one it publishes for."""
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


@dataclass(frozen=True)
class Outgoing:
    trigger: Trigger
    # None where the payload is the output itself.
    publication: Publication | None = None


@dataclass(frozen=True)
class Consequences:
    """What approving an output fires. The review page shows the same list that the release acts on."""

    outgoing: list[Outgoing]
    # What the worker published in attempts that came to nothing, or that were sent back.
    superseded: list[Publication]


def may_have_consequences() -> set[str]:
    """Return the ids of the watched workspaces, and of the tasks whose events wait for a verdict."""
    waiting = Need.objects.to_review().values("subject_id")
    with_events = Publication.objects.filter(task__in=waiting).values_list("task", Value(False))
    watched = Trigger.watched.through.objects.values_list("workspace", "workspace__is_merged")
    is_merged = dict(with_events.order_by().union(watched))
    return {*is_merged, *merge_targets([each for each in is_merged if is_merged[each]]).values()}


def consequences_of(task: Task, output: Output | None) -> Consequences:
    """List what approving an output fires. A trigger that the worker published for gets only that."""
    watching = list(watching_in(task.workspace_id))
    written = list(Publication.objects.filter(task=task).select_related("trigger", "run"))
    allowed = set(publishable_in(task.workspace_id).values_list("id", flat=True)) if written else set()
    written = [each for each in written if each.by_kind != ActorKind.WORKER or each.trigger_id in allowed]
    published = [each for each in written if each.run]
    current = _current(published, task, output) if published else []
    outgoing = list({(p.trigger_id, p.payload): Outgoing(p.trigger, p) for p in current}.values())
    asked_for = [each.trigger for each in written if not each.run]
    spoken_for = {each.trigger for each in current}
    outgoing += [Outgoing(each) for each in dict.fromkeys([*asked_for, *watching]) if each not in spoken_for]
    return Consequences(outgoing, [each for each in published if each not in current])


def fire_for_approval(task: Task) -> None:
    """Fire an approved task's triggers, under the workspace's lock, once that cannot be undone."""
    due = [each for each in consequences_of(task, task.output).outgoing if not each.trigger.is_paused]
    if not due or task.erased_at:
        return
    cause = launch_behind(task.id)
    chain = (cause and cause.chain) or Chain.objects.create()
    result = f"{task.title}\n\n{task.output.text if task.output else ''}"
    for each in due:
        published = each.publication
        key = f"task {task.id} {published.id if published else 'output'}"
        if not firing_with(each.trigger, key):
            fire(
                each.trigger,
                Firing.Source.WORKER if published else Firing.Source.APPROVAL,
                published.payload if published else result,
                by=published.signer if published else SYSTEM,
                key=key,
                chain=chain,
                depth=cause.depth + 1 if cause else 1,
                task=task,
                output=None if published else task.output,
            )
    Output.objects.filter(pk=task.output_id or "").update(is_used=True)


def _current(published: list[Publication], task: Task, output: Output | None) -> list[Publication]:
    """Pick the events of the attempt that led to the output. A question spreads one over several runs."""
    while output and not output.run:
        output = output.previous
    if not (output and (last := output.run)):
        return []
    earlier = Run.objects.filter(task=task, started_at__lt=last.started_at)
    sent_back = earlier.filter(outputs__isnull=False).order_by("started_at").last()
    attempt = set(earlier.filter(started_at__gt=sent_back.started_at) if sent_back else earlier)
    problems = task.events.filter(kind=Event.Kind.PROBLEM, created_at__lte=last.started_at)

    def carries_on(publication: Publication, run: Run) -> bool:
        """Say whether it still counts. After a failure only the built-in agent resumes where it was."""
        if not run.token_id:
            return not last.token_id
        return not (run.was_interrupted or problems.filter(seq__gt=publication.seq).exists())

    return [p for p in published if p.run == last or (p.run and p.run in attempt and carries_on(p, p.run))]
