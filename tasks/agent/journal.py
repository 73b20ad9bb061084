"""Writes what the built-in agent does into its task's transcript."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from foundation import limits
from foundation.accounts.actors import SYSTEM
from foundation.database.leases import count_held, release_connection
from foundation.errors import Refused
from foundation.llm.calls import Meter
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.types import Json, Message, ToolCall, Usage
from foundation.prompts import render_prompt
from foundation.text import one_line
from tasks import queries, runs
from tasks.agent.conversation import SPOKEN, conversation, last_reply, split_remarks, without_undone
from tasks.agent.loop import MAX_TURNS, AwaitsPermission, FinalAnswer, GaveUp, Question
from tasks.agent.prompt_records import pack, sources_of
from tasks.checks.rounds import Round, hand_in_best_try
from tasks.checks.services import Inspection
from tasks.checks.tries import MAX_RETRIES
from tasks.code.workbench import MarkersLeft, Workbench
from tasks.external.models import Permission
from tasks.files.models import Attachment
from tasks.files.services import File, attach
from tasks.files.text import starts_of
from tasks.lifecycle import append_event
from tasks.models import Event, Output, Run, Task
from tasks.privacy.masked_memory import GivenMemory, record_given
from tasks.tools.calls import ToolResult, ToolUse
from tasks.tools.catalog import TOOL_SUMMARIES
from tasks.tools.services import ask_for_permission
from workspaces.memory.models import MemoryVersion
from workspaces.privacy import ERASED

DRAFT_SECONDS = 0.4
DRAFTS_A_SECOND = 100
# At most: the request for permission, its answer, the start, a long result and its first part.
EVENTS_A_CALL = 5
# Not a note: it may well say "leave out the <approach> tags".
_GIVEN = (Event.Kind.MESSAGE, Event.Kind.TOOL_RESULT)
# Live text can wait for the next piece. Leases and outputs must not queue behind it for a connection.
_drafting = threading.Semaphore(3)
DESCRIPTION = 500


class RunJournal(Meter):
    def __init__(self, run: Run, model: ChatModel, lost: threading.Event, workbench: Workbench) -> None:
        super().__init__(
            model,
            ModelCall.Purpose.WORK,
            workspace_id=run.workspace_id,
            task_id=run.task_id,
            budget_id=run.task.budget_id,
        )
        self._run = run
        self._lost = lost
        self._workbench = workbench
        self._recalled: list[MemoryVersion] = []
        self._events: list[Event] = []
        # Every line up to this one was read, or is the prompt.
        self._known_seq = 0
        self._files: dict[str, File] = {}
        self._attachments: list[Attachment] = []
        self._attachments_as_of: tuple[int, int] | None = None
        self._reply: Event | None = None
        self._unrecorded_tokens = 0
        self._draft = ""
        self._draft_is_reasoning = False
        self._shown_draft = ""
        self._shown_at = 0.0

    @property
    def meter(self) -> Meter:
        return self

    @property
    def turns(self) -> int:
        return self._run.task.turns

    @property
    def tokens(self) -> int:
        return self._run.task.tokens

    def record_recall(self, versions: Iterable[MemoryVersion], memory: GivenMemory) -> None:
        if versions := list(versions):
            with runs.writing(self._run):
                record_given(self._run, versions, memory)
            self._recalled += versions

    def conversation(self) -> list[Message]:
        self._known_seq = self._run.task.last_seq
        self._events = list(queries.spoken_events(self._run.task_id))
        try:
            briefing = self._workbench.briefing(self._events)
        except Refused as refusal:
            raise GaveUp(str(refusal)) from None
        return conversation(self._events, self._run.workspace.shape.answer_format, briefing)

    def attachments(self) -> list[Attachment]:
        """Return the task's files. Each comes with an event, so they are read again only after one."""
        if (as_of := (self._run.task.last_seq, self._read_up_to)) != self._attachments_as_of:
            self._attachments, self._attachments_as_of = (
                list(queries.attachments_of(self._run.task_id)),
                as_of,
            )
        return self._attachments

    def open_calls(self) -> list[ToolCall]:
        self._reply, calls = last_reply(self._earlier(*SPOKEN))
        return calls

    def sending(self, body: Json) -> None:
        sources = sources_of(self._run, self._recalled, self._events, has_files=bool(self.attachments()))
        record = pack(body, sources)
        examples = sum(bool(version.output) for version in self._recalled)
        counts = {"lessons": len(self._recalled) - examples, "examples": examples}
        self._append(Event.Kind.PROMPT, record, run=self._run.id, model=str(self.model), **counts)
        self._draft, self._shown_at = "", time.monotonic()
        super().sending(body)

    def streamed(self, text: str, reasoning: str) -> None:
        if self._lost.is_set():
            raise runs.RunLost
        if piece := text or reasoning:
            so_far = self._draft if self._draft_is_reasoning == (not text) else ""
            self._draft, self._draft_is_reasoning = (so_far + piece)[-runs.DRAFT_CHARACTERS :], not text
        is_due = self._draft != self._shown_draft and time.monotonic() - self._shown_at >= _draft_seconds()
        if is_due and _drafting.acquire(blocking=False):
            try:
                self._show_draft()
            finally:
                _drafting.release()

    def has_left(self) -> bool:
        return self._lost.is_set()

    def called(self, usage: Usage) -> None:
        super().called(usage)
        self._unrecorded_tokens += usage.input_tokens + usage.output_tokens

    def _show_draft(self) -> None:
        runs.show_draft(self._run, self._draft, is_reasoning=self._draft_is_reasoning)
        release_connection()
        self._shown_draft, self._shown_at = self._draft, time.monotonic()

    def noted(self, note: str) -> None:
        with runs.writing(self._run) as task:
            append_event(task, Event.Kind.NOTE, note, by=SYSTEM)

    def note_once(self, note: str) -> None:
        if not self._run.task.events.filter(kind=Event.Kind.NOTE, text=note).exists():
            self.noted(note)

    def record_reasoning(self, reasoning: str) -> None:
        self._append(Event.Kind.REASONING, reasoning)

    def record_calls(self, reply: Message) -> None:
        if self._run.task.last_seq + EVENTS_A_CALL * len(reply.tool_calls) > limits.EVENTS_A_TASK:
            raise GaveUp(f"This task's transcript is full, at {limits.EVENTS_A_TASK:,} lines.")
        self._reply = self._record_reply(
            reply.content, calls=list(map(asdict, reply.tool_calls)), sealed=reply.sealed
        )

    def seek_permission(self, uses: Sequence[ToolUse]) -> None:
        with runs.writing(self._run):
            waits = self._wait_for([self._permission_for(use) for use in uses])
        if waits:
            raise AwaitsPermission

    def begin(self, use: ToolUse) -> ToolResult | None:
        with runs.writing(self._run):
            permission = self._permission_for(use)
            if permission and permission.answer == Permission.Answer.DENY:
                return ToolResult(render_prompt("worker/tool_denied", is_repeat=permission.is_repeat), True)
            waits = self._wait_for([permission])
            if use.tool.has_side_effects and not waits:
                self._append(Event.Kind.TOOL_START, "", call=use.call.id, name=use.call.name)
        if waits:
            raise AwaitsPermission
        return None

    def record_result(self, call: ToolCall, result: ToolResult) -> None:
        assert self._reply
        facts = {"reply": self._reply.seq, "call": call.id, "name": call.name, "failed": result.has_failed}
        self._append_result(Event.Kind.TOOL_RESULT, result.text, **facts)

    def keep_long_result(self, text: str) -> int:
        return self._append_result(Event.Kind.LONG_RESULT, text).seq

    def long_result_numbers(self) -> list[int]:
        events = self._earlier(Event.Kind.LONG_RESULT, Event.Kind.UNDO)
        return [event.seq for event in without_undone(events)]

    def long_result(self, number: int) -> str:
        return self._run.task.events.get(seq=number).text

    def keep_file(self, file: File) -> None:
        with runs.writing(self._run):
            attach(self._append(Event.Kind.FILE, "", run=self._run.id), [file])
        self._files[file.name] = file

    def finish(self, outcome: FinalAnswer | Question) -> bool:
        text, remarks = split_remarks(outcome.text, self._given_texts())
        if isinstance(outcome, Question):
            return self._ask(outcome, "\n\n".join([text, *remarks.values()]))
        try:
            change = self._workbench.change(self._events)
        except MarkersLeft as left:
            self._send_back_for_markers(left)
            return False
        except Refused as refusal:
            raise GaveUp(str(refusal)) from None
        while True:
            checked_with = self._run.task.workspace.updated_at
            inspection = Inspection(
                self._run.task,
                Output(text=text, ending=outcome.ending, problem=outcome.problem, change=change, **remarks),
                self._files.values(),
                spoken=self._events,
                can_go_back=self.turns < MAX_TURNS - 1,
            )
            with runs.writing(self._run) as task:
                if task.workspace.updated_at != checked_with:
                    continue  # Check with the new settings, outside the transaction.
                has_message = self._has_unread_message(task)
                if (inspection.attempt.borrowed or not has_message) and inspection.send_back(self._run):
                    if change and not inspection.attempt.borrowed:
                        change.save()
                    self._count_turn(task)
                    return False
                if has_message:
                    self._record_reply(outcome.text)
                    return False
                if change:
                    change.save()
                    task.edits.all().delete()
                inspection.hand_in(self._run)
            return True

    def _send_back_for_markers(self, left: MarkersLeft) -> None:
        """Have the worker finish its merge. If it keeps failing to, the task fails: no output has markers."""
        retries = Round(self._run.task, self._events).retries
        reminders = [each for each in retries if each.data.get("run") == self._run.id]
        if len(reminders) >= MAX_RETRIES:
            raise GaveUp(str(left))
        reason = render_prompt("worker/code/markers_left", paths=left.paths)
        with runs.writing(self._run) as task:
            append_event(task, Event.Kind.RETRY, reason, by=SYSTEM, draft="", lessons=[], run=self._run.id)
            self._count_turn(task)

    def settle_for_best_try(self, why: str) -> bool:
        with runs.writing(self._run):
            return hand_in_best_try(self._run, why)

    def _ask(self, outcome: Question, question: str) -> bool:
        with runs.writing(self._run) as task:
            if self._has_unread_message(task):
                self._record_reply(outcome.text)
                return False
            why = f"Instead of trying again, the worker asked: “{one_line(question, DESCRIPTION)}”"
            if not hand_in_best_try(self._run, why, self._events):
                runs.ask_question(self._run, question)
        return True

    def _has_unread_message(self, task: Task) -> bool:
        return task.last_seq > self._known_seq and queries.messages_after(task.id, self._read_up_to).exists()

    def _earlier(self, *kinds: Event.Kind) -> Iterable[Event]:
        """Read the worker's earlier events without their texts. A task that was only created has none."""
        return (
            queries.events_without_texts(self._run.task_id, kinds=kinds)
            if self._run.task.last_seq > 1
            else ()
        )

    def _given_texts(self) -> Iterator[str]:
        yield from (self._run.mission.text, self._run.task.brief)
        yield from (event.text for event in self._events if event.kind in _GIVEN)
        yield from starts_of(self._run.task, limits.FILE_BYTES_A_PROMPT).values()

    @property
    def _read_up_to(self) -> int:
        return self._events[-1].seq if self._events else 0

    def _record_reply(self, text: str, **data: Any) -> Event:
        with runs.writing(self._run) as task:
            self._count_turn(task)
            return self._append(Event.Kind.REPLY, text, after=self._read_up_to, **data)

    def _count_turn(self, task: Task) -> None:
        task.turns += 1
        task.tokens, self._unrecorded_tokens = task.tokens + self._unrecorded_tokens, 0
        # Errors count only in a row, or a long piece of work could not outlast a shaky server.
        task.failed_attempts = task.rate_limited_attempts = 0
        task.save(update_fields=["turns", "tokens", "failed_attempts", "rate_limited_attempts"])

    def _permission_for(self, use: ToolUse) -> Permission | None:
        """Find or request a call's permission, if it needs one. The caller is `writing`.

        An answer holds for one start of one call, with the input that was shown.
        """
        assert self._reply
        run, reply, call = self._run, self._reply, use.call
        later = run.task.events.filter(seq__gt=reply.seq, kind=Event.Kind.TOOL_START)
        starts = sum(data["call"] == call.id for data in later.values_list("data", flat=True))
        position = [each["id"] for each in reply.data["calls"]].index(call.id)
        request = {
            "request_id": f"{reply.seq}.{position}.{starts}",
            "tool_name": call.name,
            "input": use.shown_arguments,
        }
        if permission := run.task.permissions.filter(token=None, **request).first():
            return permission
        if not (use.tool.needs_permission or starts):
            return None
        description = one_line(TOOL_SUMMARIES.get(call.name, use.tool.spec.description), DESCRIPTION)
        permission = run.permissions.create(
            workspace=run.workspace, task=run.task, description=description, is_repeat=bool(starts), **request
        )
        ask_for_permission(permission, by=run.worker)
        # That wrote to the transcript.
        run.task.refresh_from_db(fields=["last_seq"])
        return permission

    def _wait_for(self, permissions: Sequence[Permission | None]) -> bool:
        if names := sorted({each.tool_name for each in permissions if each and not each.answer}):
            runs.wait_for_permission(self._run, f"Waiting for permission to use {', '.join(names)}.")
        return bool(names)

    def _append_result(self, kind: Event.Kind, text: str, **data: Any) -> Event:
        """Write a tool's result, leaving out any lesson that was erased since a search found it."""
        with runs.writing(self._run):
            if quoted := {each.id: each.text for each in self._recalled if f"- {each.text}" in text}:
                for erased in MemoryVersion.objects.filter(pk__in=quoted).exclude(redacted_at=None):
                    text = text.replace(f"- {quoted[erased.id]}", f"- {ERASED}")
            return self._append(kind, text, **data)

    def _append(self, kind: Event.Kind, text: str, **data: Any) -> Event:
        event = runs.write_event(self._run, kind, text, **data)
        # Other kinds are written inside a transaction that may yet be rolled back.
        if kind == Event.Kind.PROMPT and event.seq == self._known_seq + 1:
            self._known_seq = event.seq
        return event


def _draft_seconds() -> float:
    """Return the pause between drafts. With many runs it is longer, to spare the database."""
    return max(DRAFT_SECONDS, count_held() / DRAFTS_A_SECOND)
