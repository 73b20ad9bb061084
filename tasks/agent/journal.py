"""Writes what the built-in agent does into its task's transcript."""

import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from foundation.accounts.actors import SYSTEM
from foundation.leases import release_connection
from foundation.llm.calls import Meter
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.types import Json, Message, ToolCall
from tasks import runs
from tasks.agent.conversation import SPOKEN, conversation
from tasks.agent.loop import Answer, Question
from tasks.agent.remarks import split_remarks
from tasks.attachments import File, attach
from tasks.lifecycle import append_event
from tasks.models import Event, Output, Run
from tasks.prompt_records import pack, sources_of
from workspaces.models import MemoryVersion

DRAFT_SECONDS = 0.4


class RunJournal(Meter):
    def __init__(self, run: Run, model: ChatModel, lost: threading.Event) -> None:
        super().__init__(
            model,
            ModelCall.Purpose.WORK,
            workspace_id=run.workspace_id,
            task_id=run.task_id,
            budget_id=run.task.budget_id,
        )
        self._run = run
        self._lost = lost
        self._recalled: list[MemoryVersion] = []
        self._events: list[Event] = []
        self._reply_seq = 0
        self._draft = ""
        self._draft_is_reasoning = False
        self._shown_draft = ""
        self._shown_at = 0.0

    @property
    def meter(self) -> Meter:
        return self

    def record_recall(self, versions: Iterable[MemoryVersion]) -> None:
        if versions := list(versions):
            with runs.writing(self._run):
                self._run.recalled.add(*versions)
            self._recalled += versions

    def conversation(self) -> list[Message]:
        self._events = list(self._run.task.events.filter(kind__in=SPOKEN).select_related("output"))
        return conversation(self._events, self._run.workspace.shape.answer_format)

    def sending(self, body: Json) -> None:
        record = pack(body, sources_of(self._run, self._recalled, self._events))
        examples = sum(bool(version.output) for version in self._recalled)
        counts = {"lessons": len(self._recalled) - examples, "examples": examples}
        self._append(Event.Kind.PROMPT, record, run=self._run.id, model=str(self.model), **counts)
        self._draft = ""
        super().sending(body)

    def streamed(self, text: str, reasoning: str) -> None:
        if self._lost.is_set():
            raise runs.RunLost
        if piece := text or reasoning:
            so_far = self._draft if self._draft_is_reasoning == (not text) else ""
            self._draft, self._draft_is_reasoning = (so_far + piece)[-runs.DRAFT_CHARACTERS :], not text
        if self._draft != self._shown_draft and time.monotonic() - self._shown_at >= DRAFT_SECONDS:
            runs.show_draft(self._run, self._draft, is_reasoning=self._draft_is_reasoning)
            release_connection()
            self._shown_draft, self._shown_at = self._draft, time.monotonic()

    def noted(self, note: str) -> None:
        with runs.writing(self._run) as task:
            append_event(task, Event.Kind.NOTE, note, by=SYSTEM)

    def record_reasoning(self, reasoning: str) -> None:
        self._append(Event.Kind.REASONING, reasoning)

    def record_calls(self, text: str, calls: Sequence[ToolCall]) -> None:
        event = self._append(Event.Kind.REPLY, text, calls=list(map(asdict, calls)), after=self._read_up_to)
        self._reply_seq = event.seq

    def record_result(self, call: ToolCall, result: str) -> None:
        self._append(Event.Kind.TOOL_RESULT, result, reply=self._reply_seq, call=call.id, name=call.name)

    def keep_file(self, file: File) -> None:
        with runs.writing(self._run):
            attach(self._append(Event.Kind.FILE, "", run=self._run.id), [file])

    def finish(self, outcome: Answer | Question) -> bool:
        with runs.writing(self._run) as task:
            if task.events.filter(kind=Event.Kind.MESSAGE, seq__gt=self._read_up_to).exists():
                self._append(Event.Kind.REPLY, outcome.text, after=self._read_up_to)
                return False
            if isinstance(outcome, Question):
                runs.ask_question(self._run, outcome.text)
            else:
                text, remarks = split_remarks(outcome.text)
                runs.submit_output(
                    self._run, Output(text=text, ending=outcome.ending, problem=outcome.problem, **remarks)
                )
        return True

    @property
    def _read_up_to(self) -> int:
        return self._events[-1].seq if self._events else 0

    def _append(self, kind: Event.Kind, text: str, **data: Any) -> Event:
        with runs.writing(self._run) as task:
            return append_event(task, kind, text, by=self._run.worker, **data)
