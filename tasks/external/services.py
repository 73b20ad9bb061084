"""What an outside agent can say about a task."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import SYSTEM, Actor, Role
from foundation.accounts.models import audit
from foundation.database.leases import from_now
from foundation.errors import Refused, checked_text
from foundation.llm.types import Ending
from foundation.text import storable
from tasks import queries, runs
from tasks.checks.rounds import Round, copy_results, hand_in_best_try, record_results
from tasks.checks.services import Inspection
from tasks.code.models import Change
from tasks.external.models import Push
from tasks.external.protocol import TRY_AGAIN, WORK_COMMAND
from tasks.external.reservations import ASK_AGAIN, last_run_of, working_on
from tasks.files.services import File, attach, files_of_output, plain_name
from tasks.lifecycle import add_output, append_event, changing, check_transcript_has_room, move
from tasks.models import Event, Output, Run, Task
from tasks.states import Move, State
from workspaces.tokens.models import AgentSession
from workspaces.tokens.sessions import Agent

SETTLING = timedelta(seconds=3)
PROGRESS_LINES_KEPT = 500
# A gateway that asked for this task asks for the next once its agent's turn is over; a push would double it.
TURN_ENDING_SECONDS = 8
ASKING_AGAIN_SECONDS = 2
# In seconds. Together, the waits outlast a weekly usage limit.
FIRST_POSTPONEMENT, LONGEST_POSTPONEMENT = 300, 4 * 3600
MAX_POSTPONEMENTS = 50
# A program may take any answer but a refusal for success.
_MAY_GO_UNREAD = Q(data__may_go_unread=True)


class _Words:
    """A reply that may become an output. It is checked before the lock is taken, since that can be slow."""

    def __init__(self, task: Task, expected: str | None) -> None:
        self._task, self._expected = task, expected
        self._ahead = None if expected is None else self._inspect(expected, asks_judge=True)

    @classmethod
    def last_of(cls, task: Task) -> "_Words":
        said = task.events.filter(kind__in=(Event.Kind.REPLY, Event.Kind.TRY, Event.Kind.OUTPUT))
        last = said.exclude(kind=Event.Kind.REPLY, text="").last() if task.is_unfinished else None
        return cls(task, last.text if last and last.kind == Event.Kind.REPLY else None)

    def inspection(self, text: str) -> Inspection:
        if self._ahead and text == self._expected:
            return self._ahead
        return self._inspect(text, asks_judge=False)

    def _inspect(self, text: str, *, asks_judge: bool) -> Inspection:
        output = _output_from(self._task, text)
        if kept := _change_in_review(self._task):
            output.change_id = kept
        return Inspection(self._task, output, can_go_back=False, asks_judge=asks_judge)


def start(task: Task, agent: Agent) -> None:
    with working_on(task, agent, claims=True):
        pass


def reply(task: Task, agent: Agent, text: str, files: Sequence[File] = ()) -> None:
    """Add a reply. Between completion and the verdict, it becomes the next version of the output."""
    text = checked_text(text, "text", limits.OUTPUT, required=not files)
    words = _Words(task, text if task.state == State.IN_REVIEW else None)
    with changing(task):
        check_transcript_has_room(task)
        ended = last_run_of(task, agent)
        if ended and task.state == State.IN_REVIEW:
            _follow_up(task, ended, words.inspection(text), text, files)
            agent.session_row.filter(quiet_until__gt=from_now(0)).update(
                quiet_until=from_now(ASKING_AGAIN_SECONDS)
            )
        elif ended and task.state in (State.WAITING, State.FAILED):
            attach(append_event(task, Event.Kind.REPLY, text, by=agent.actor), files)
        elif ended and task.state == State.QUEUED:
            attach(_note_closing_words(task, ended, text), files)
        else:
            with working_on(task, agent) as run:
                attach(append_event(task, Event.Kind.REPLY, text, by=agent.actor, run=run.id), files)
                runs.show_draft(run, text)


def report_progress(task: Task, agent: Agent, text: str) -> None:
    checked_text(text, "text", limits.MESSAGE, required=False)
    text = storable(text).strip("\r\n")
    with changing(task):
        # A line of log must not withdraw the question that a person has yet to answer.
        if task.awaits_answer and (ended := last_run_of(task, agent)):
            _log(task, ended, text)
            return
        with working_on(task, agent) as run:
            _log(task, run, text)
            if text:
                runs.show_draft(run, text)


def complete(task: Task, agent: Agent) -> None:
    """Put the agent's last reply up for review as its result."""
    words = _Words.last_of(task)
    with changing(task):
        ended = last_run_of(task, agent)
        if ended and task.state == State.IN_REVIEW:
            return
        if ended and task.state == State.QUEUED:
            _complete_unasked(task, agent, ended, words)
            return
        with working_on(task, agent) as run:
            _submit_last_reply(run, words)


def complete_for_agent(task: Task, *, by: Actor) -> None:
    """Put up for review the last reply of an agent that has not said that it is done."""
    by.require(Role.REVIEWER, task.workspace_id)
    words = _Words.last_of(task)
    with changing(task):
        run = queries.live_run(task)
        if not (run and run.token_id and (_last_reply(run) or Round(task).standing)):
            raise Refused(
                "No outside agent has replied with a result, so there is nothing to put up for review."
            )
        _submit_last_reply(run, words)
        append_event(task, Event.Kind.NOTE, "Put the last reply up for review.", by=by)
        audit(by, "complete_for_agent", task.id)


def submit(
    task: Task,
    agent: Agent,
    text: str,
    files: Sequence[File] = (),
    *,
    is_cut_off: bool = False,
    change: Change | None = None,
) -> str:
    """Hand in a result, or say why to try again: as a refusal, or returned if one might end the program."""
    text = checked_text(text, "text", limits.OUTPUT)
    output = Output(text=task.workspace.shape.fit(text), change_id=_change_in_review(task))
    if change and not _is_in_review(task, change):
        output.change = change
    if is_cut_off:
        output.ending, output.problem = Ending.CUT_OFF, "The agent had to cut this output off."
    inspection = Inspection(task, output, files, asks_judge=task.is_unfinished or task.awaits_verdict)
    is_refusal = agent.is_model or _is_work_command(agent) or bool(inspection.attempt.borrowed)
    with changing(task):
        ended = last_run_of(task, agent)
        if ended and task.state == State.IN_REVIEW:
            check_transcript_has_room(task)
            _add_version(task, ended, inspection, files)
            return ""
        # A call that is sent twice must not pass for the revision.
        if ended and task.state == State.QUEUED and _has_sent(task, ended, output):
            raise _back_in_the_inbox(task)
        with working_on(task, agent) as run:
            unread = _take_unread_messages(run)
            if not unread:
                _keep_change(output)
            if not unread and not (reason := inspection.send_back(run, files, may_go_unread=not is_refusal)):
                inspection.hand_in(run, files)
                _await_gateway(run)
                return ""
    if unread:
        raise Refused(
            "Not submitted. Read these new messages first, then submit again:\n" + "\n".join(unread)
        )
    if is_refusal:
        raise Refused(f"{TRY_AGAIN} {reason}")
    return f"{TRY_AGAIN} This is not in review yet: call submitOutput with a better result. {reason}"


def ask(task: Task, agent: Agent, question: str) -> None:
    question = checked_text(question, "question", limits.MESSAGE)
    with changing(task):
        if task.awaits_answer and task.state_note == question and last_run_of(task, agent):
            return
        with working_on(task, agent) as run:
            runs.ask_question(run, question)


def set_aside(task: Task, agent: Agent, *, declines: bool) -> None:
    """Leave a blocked or declined task for a person, whose message puts it back in the queue."""
    with changing(task):
        if task.awaits_answer and last_run_of(task, agent):
            return
        with working_on(task, agent) as run:
            said = _last_reply(run)[: limits.MESSAGE]
            reason = (
                "The agent declined this task." if declines else "The agent is blocked, and needs a person."
            )
            if hand_in_best_try(run, reason):
                return
            append_event(task, Event.Kind.NOTE, reason, by=agent.actor)
            note = f"{reason}\n\n{said}".strip()
            move(task, Move.WAIT, note=note, waiting_for=Task.WaitingFor.ANSWER, by_worker=True)


def hand_back(task: Task, agent: Agent) -> None:
    with working_on(task, agent) as run:
        runs.hand_back(run, f"{agent.token.name} handed the task back.")


def postpone(task: Task, agent: Agent, reason: str, seconds: float | None) -> None:
    """Set the task aside until its agent can work again: for `seconds`, or else for longer each time."""
    reason = checked_text(reason, "reason", limits.MESSAGE)
    with changing(task):
        # Sent twice, it must not take the task from the inbox again.
        if task.state != State.RUNNING and last_run_of(task, agent):
            return
        with working_on(task, agent) as run:
            if hand_in_best_try(run, f"The worker could not try again. {reason}"):
                return
            if seconds == 0:
                runs.hand_back(run, reason)
            elif task.rate_limited_attempts >= MAX_POSTPONEMENTS:
                runs.fail_run(run, f"{reason} Gave up after waiting {MAX_POSTPONEMENTS} times.")
            else:
                usual = min(FIRST_POSTPONEMENT << task.rate_limited_attempts, LONGEST_POSTPONEMENT)
                task.rate_limited_attempts += 1
                append_event(task, Event.Kind.PROBLEM, reason, by=SYSTEM)
                waiting_for, seconds = Task.WaitingFor.MODEL, seconds or usual
                move(task, Move.WAIT, note=reason, waiting_for=waiting_for, seconds=seconds, by_worker=True)


def fail(task: Task, agent: Agent, reason: str) -> None:
    reason = checked_text(reason, "reason", limits.MESSAGE)
    with working_on(task, agent) as run:
        runs.fail_run(run, reason)


def move_on(agent: Agent) -> None:
    """Hand in the work of an agent that was told to try again, and asks for its next task instead."""
    # It asks for tasks while it works on others.
    if not _is_work_command(agent):
        is_last = Q(seq=OuterRef("task__last_seq"))
        own = Q(owner=agent.session) | Q(owner__is_closed=True)
        _stop_waiting_for(_sent_back(is_last | _MAY_GO_UNREAD).filter(own, token=agent.token))


def hand_in_unanswered() -> None:
    """Hand in the work of programs that were told to try again, and have fallen silent."""
    lately = Event.objects.filter(
        task=OuterRef("task"), created_at__gt=from_now(-settings.AGENT_TIMEOUT_SECONDS)
    )
    _stop_waiting_for(_sent_back(_MAY_GO_UNREAD).exclude(Exists(lately)))


def hand_in_again(task: Task, run: Run) -> None:
    """Repeat the output as a new version, so that nobody approves a file or an event unseen."""
    kept = "text shape_kind approach assumptions ending problem settles_at failed_checks change_id".split()
    source = task.output
    assert source
    output = Output(run=run, **{name: getattr(source, name) for name in kept})
    add_output(task, output, by=run.worker)
    copy_results(source, output)
    append_event(task, Event.Kind.OUTPUT, by=run.worker, output=output, repeats_reply=True)


def _change_in_review(task: Task) -> str | None:
    """Return the change that a new version keeps, if it only has other words."""
    return task.output.change_id if task.output and task.state == State.IN_REVIEW else None


def _is_in_review(task: Task, change: Change) -> bool:
    """Whether it is only sent again."""
    same = {name: getattr(change, name) for name in ("branch", "base", "commit", "diff")}
    return bool(pk := _change_in_review(task)) and task.changes.filter(pk=pk, **same).exists()


def _keep_change(output: Output) -> None:
    if output.change and output.change._state.adding:
        output.change.save()


def _is_work_command(agent: Agent) -> bool:
    return agent.session is not None and agent.session.client_name == WORK_COMMAND


def _sent_back(how: Q) -> QuerySet[Run]:
    retries = Event.objects.filter(
        how, task=OuterRef("task"), kind=Event.Kind.RETRY, created_at__gte=OuterRef("started_at")
    )
    return Run.objects.live().exclude(token=None).filter(Exists(retries))


def _stop_waiting_for(held: QuerySet[Run]) -> None:
    for run in held.select_related("task"):
        with changing(run.task):
            if not held.filter(pk=run.pk).exists():
                continue
            why = f"{run.worker.name} did not try again."
            # Tries from before a message cannot answer it.
            if not hand_in_best_try(run, why) and Round(run.task).tries:
                with suppress(runs.RunLost):
                    runs.hand_back(run, f"{why} The task is back in the inbox, with its new message.")


def _log(task: Task, run: Run, text: str) -> None:
    kept = task.events.filter(kind=Event.Kind.PROGRESS, data__run=run.id).count()
    if text and kept < PROGRESS_LINES_KEPT and task.last_seq < limits.EVENTS_A_TASK:
        append_event(task, Event.Kind.PROGRESS, text, by=run.worker, run=run.id)


def _note_closing_words(task: Task, ended: Run, text: str) -> Event:
    """Record a reply that a note overtook, without starting the task, which would never be given out."""
    by = ended.worker
    own = task.events.filter(by_kind=by.kind, by_id=by.id, created_at__lte=ended.ended_at).last()
    return append_event(task, Event.Kind.REPLY, text, by=by, follows=ended.id, after=own.seq if own else 0)


def _complete_unasked(task: Task, agent: Agent, ended: Run, words: _Words) -> None:
    """Hand in the new reply of an agent that learned by the task's id that it is back."""
    last = task.events.filter(kind=Event.Kind.REPLY, data__follows=ended.id).exclude(text="").last()
    if last is None:
        raise _back_in_the_inbox(task)
    with working_on(task, agent) as run:
        _submit_words(run, words.inspection(last.text))


def _back_in_the_inbox(task: Task) -> Refused:
    return Refused(f"Task {task.id} is back in the inbox, and nothing new was handed in. {ASK_AGAIN}")


def _has_sent(task: Task, run: Run, output: Output) -> bool:
    return run.outputs.filter(text=output.text).exists() or _was_set_aside(task, run, output)


def _was_set_aside(task: Task, run: Run, output: Output) -> bool:
    """Whether this is the try at which the run ended, when an earlier one was handed in instead."""
    if not (task.output and task.output.run_id == run.id and task.output.extra_tries):
        return False
    last = task.events.filter(kind__in=(Event.Kind.TRY, Event.Kind.RETRY)).last()
    if not (last and last.kind == Event.Kind.TRY and last.text == output.text):
        return False
    if output.change is None or output.change_id == task.output.change_id:
        return True
    return task.changes.filter(pk=last.data["fields"].get("change_id"), commit=output.change.commit).exists()


def _last_reply(run: Run) -> str:
    """Return the run's last reply, unless it has sent a result since."""
    events = run.task.events
    replies = events.filter(kind=Event.Kind.REPLY, data__run=run.id).exclude(text="")
    last = (replies | events.filter(kind=Event.Kind.TRY)).last()
    return last.text if last and last.kind == Event.Kind.REPLY else ""


def _submit_last_reply(run: Run, words: _Words) -> None:
    text = _last_reply(run)
    if text or not hand_in_best_try(run, "The worker did not try again."):
        inspection = words.inspection(text)
        _submit_words(run, inspection, **{} if inspection.attempt.mended else {"repeats_reply": True})


def _submit_words(run: Run, inspection: Inspection, **facts: bool) -> None:
    inspection.attempt.output.settles_at = timezone.now() + SETTLING
    with runs.writing(run):
        inspection.hand_in(run, (), **facts)
    _await_gateway(run)


def _await_gateway(run: Run) -> None:
    if not run.was_pushed and run.given_to_id and run.given_to_id != run.owner_id:
        AgentSession.objects.filter(pk=run.given_to_id).update(quiet_until=from_now(TURN_ENDING_SECONDS))


def _output_from(task: Task, text: str) -> Output:
    if not text:
        return Output(ending=Ending.EMPTY, problem="The agent said that it was done, but has sent no result.")
    try:
        return Output(text=task.workspace.shape.fit(text))
    except Refused as refusal:
        return Output(text=text, ending=Ending.INVALID, problem=str(refusal.__cause__))


def _follow_up(task: Task, run: Run, inspection: Inspection, text: str, files: Sequence[File]) -> None:
    # Closing words that lack the required shape do not replace a result that has it.
    if not inspection.attempt.output.is_complete and task.output and task.output.is_complete:
        _add_files(task, run, text, files)
    else:
        _add_version(task, run, inspection, files)


def _add_version(task: Task, run: Run, inspection: Inspection, files: Sequence[File]) -> None:
    output = inspection.attempt.output
    if task.output and (task.output.text, task.output.change_id) == (output.text, output.change_id):
        task.output.settles_at = None
        task.output.save(update_fields=["settles_at"])
        _add_files(task, run, "", files)
    elif not _was_set_aside(task, run, output):
        _keep_change(output)
        output.run, output.shape_kind = run, task.workspace.shape_kind
        add_output(task, output, by=run.worker)
        record_results(inspection.attempt)
        attach(append_event(task, Event.Kind.OUTPUT, by=run.worker, output=output), files)


def _add_files(task: Task, run: Run, words: str, files: Sequence[File]) -> None:
    """Add files to a result whose text stays. Those that it has already are left out."""
    has = {file.filename: file for file in files_of_output(task.output)} if task.output and files else {}
    new = [
        file for file in files if not (twin := has.get(plain_name(file.name))) or twin.content != file.content
    ]
    if words or new:
        attach(append_event(task, Event.Kind.REPLY, words, by=run.worker), new)
    if any(file.size or plain_name(file.name) in has for file in new):
        hand_in_again(task, run)


def _in_words(message: Event) -> str:
    """Write out a message, which may be only a file, or only a response such as "allow"."""
    action = [f"action={message.data['action']}"] if message.data.get("action") else []
    files = [f"Attached: id={file.id} name={file.filename}" for file in message.attachments.all()]
    return "\n".join(filter(None, [*action, message.text, *files]))


def _take_unread_messages(run: Run) -> list[str]:
    """Take the messages that no stream has carried, as for an agent that has none."""
    unsent = run.pushes.filter(kind=Push.Kind.MESSAGE, is_sent=False)
    unread = list(map(_in_words, run.task.events.filter(seq__in=[push.data["seq"] for push in unsent])))
    unsent.delete()
    return unread
