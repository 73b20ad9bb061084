"""One trial: what it is given, its answer, and the check of that answer. It writes nothing into its task."""

import threading
import time
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from django.db.models import Q

from foundation import limits
from foundation.database.leases import release_connection
from foundation.errors import Refused
from foundation.llm.budgets.spend import cost_of
from foundation.llm.calls import Meter
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.types import Ending, Json, Message, ToolCall, Usage
from reviews.judge.assessment import ADDRESSES_REVIEWER, Standard, assess_against
from reviews.judge.models import Result
from reviews.models import Verdict
from reviews.replay.models import Trial, Variant
from reviews.replay.statistics import closeness
from tasks.agent.conversation import conversation, split_remarks, without_undone
from tasks.agent.loop import FinalAnswer, GaveUp, Question, work
from tasks.agent.prompt import Assignment, task_text
from tasks.checks.examples import recall_for
from tasks.files.models import Attachment
from tasks.files.services import File
from tasks.files.text import with_files
from tasks.models import Event, Output, Task
from tasks.privacy.masked_memory import GivenMemory
from tasks.tools import calls
from tasks.tools.base import ToolContext
from tasks.tools.calls import ToolUse, tools_for, without_side_effects
from tasks.tools.catalog import SEARCH_RESULTS
from workspaces.memory.models import MemoryChange, MemoryItem, MemoryVersion
from workspaces.memory.recall import Recall, oldest_first, search_lessons
from workspaces.shapes import ShapeKind

Fields = dict[str, Any]
ASKED = "It asked a question instead of answering."
Action, Kind = MemoryChange.Action, Event.Kind
WORDS_SEARCHED = 3
LOOK_SECONDS = 0.5


class Interrupted(Exception):
    """The trial is no longer ours, or real work needs its model."""


class TrialMeter(Meter):
    """Counts a trial's calls. They name no task, so that no task or request is charged for them."""

    def __init__(self, model: ChatModel, workspace_id: str, may_go_on: Callable[[], bool]) -> None:
        super().__init__(model, ModelCall.Purpose.REPLAY, workspace_id=workspace_id)
        self.calls = self.tokens = self.unpriced_calls = 0
        self.seconds = 0.0
        self.dollars = Decimal(0)
        self._may_go_on = may_go_on
        self._looked_at = 0.0

    def sending(self, body: Json) -> None:
        self._look()

    def streamed(self, text: str, reasoning: str) -> None:
        if time.monotonic() - self._looked_at >= LOOK_SECONDS:
            self._look()

    def called(self, usage: Usage) -> None:
        super().called(usage)
        cost = cost_of(usage, self.model)
        self.calls += 1
        self.tokens += usage.input_tokens + usage.output_tokens
        self.seconds += usage.seconds
        self.dollars += cost or 0
        self.unpriced_calls += cost is None

    def _look(self) -> None:
        if not self._may_go_on():
            raise Interrupted
        release_connection()
        self._looked_at = time.monotonic()


class TrialJournal:
    def __init__(self, meter: TrialMeter, opening: Sequence[Message]) -> None:
        self.meter = meter
        self.outcome: FinalAnswer | Question | None = None
        self.turns = 0
        self._messages = list(opening)
        self._long_results: list[str] = []

    @property
    def tokens(self) -> int:
        return self.meter.tokens

    def conversation(self) -> list[Message]:
        return list(self._messages)

    def open_calls(self) -> list[ToolCall]:
        return []

    def record_reasoning(self, reasoning: str) -> None:
        """Drop the reasoning, since a trial keeps only its output."""

    def record_calls(self, reply: Message) -> None:
        self.turns += 1
        self._messages.append(reply)

    def seek_permission(self, uses: Sequence[ToolUse]) -> None:
        """Ask nobody, since a tool that would need permission has been disarmed."""

    def begin(self, use: ToolUse) -> calls.ToolResult | None:
        return None

    def record_result(self, call: ToolCall, result: calls.ToolResult) -> None:
        self._messages.append(Message("tool", result.text, tool_call_id=call.id))

    def keep_long_result(self, text: str) -> int:
        self._long_results.append(text)
        return len(self._long_results)

    def long_result_numbers(self) -> list[int]:
        return list(range(1, len(self._long_results) + 1))

    def long_result(self, number: int) -> str:
        return self._long_results[number - 1]

    def finish(self, outcome: FinalAnswer | Question) -> bool:
        self.outcome = outcome
        return True

    def settle_for_best_try(self, why: str) -> bool:
        return False


def answer(trial: Trial, meter: TrialMeter) -> Fields:
    """Rerun the task, and return the fields to store. Raises ModelError."""
    task, replay = trial.task, trial.replay
    text = task_text(task)
    bench = _workbench(trial, text, meter.model)
    mission = trial.variant.draft_mission or replay.mission.text
    journal = TrialJournal(meter, conversation(talk_of(task), None))
    assignment = Assignment(mission, replay.shape, text, bench.memory, meter.model, bench.files)
    try:
        work(assignment, lambda: [without_side_effects(tool) for tool in tools_for(bench, None)], journal)
    except GaveUp as reason:
        fields = _unanswered(trial, "", "gave_up", str(reason))
    else:
        assert journal.outcome
        outcome = journal.outcome
        fields = (
            _scored(trial, outcome)
            if isinstance(outcome, FinalAnswer)
            else _unanswered(trial, outcome.text, "question", ASKED)
        )
    cost = None if meter.unpriced_calls else meter.dollars
    return fields | {"tokens": meter.tokens, "seconds": meter.seconds, "cost": cost}


def check(trial: Trial, meter: TrialMeter) -> Fields:
    """Judge the output, without lessons: they would hold a variant to the very thing that it leaves out."""
    task, replay = trial.task, trial.replay
    standard = Standard(replay.mission.text, replay.shape, [], talk_of(task))
    finding = assess_against(standard, task, Output(task=task, text=trial.output), meter)
    if not finding.checks:
        return {"state": Trial.State.DONE, "note": f"Not judged. {finding.reason}"}
    if finding.reason == ADDRESSES_REVIEWER:
        return {"state": Trial.State.DONE, "note": finding.reason, "criteria_met": 0}
    met = sum(each["result"] == Result.MET for each in finding.checks) / len(finding.checks)
    return {"state": Trial.State.DONE, "note": "", "checks": finding.checks, "criteria_met": met}


def _workbench(trial: Trial, text: str, model: ChatModel) -> ToolContext:
    workspace, variant = trial.replay.workspace, trial.variant
    memory, hidden = Recall(), set[str]()
    given = GivenMemory(workspace, trial.task, variant.draft_mission or trial.replay.mission.text)
    has_memory = variant.kind != Variant.Kind.NO_MEMORY
    if has_memory:
        hidden = own_memory(trial.task) | ({variant.lesson.item_id} if variant.lesson else set())
        memory = given.recall(recall_for(workspace, with_files(text, trial.task), without=hidden))

    def search(query: str) -> list[str]:
        found = search_lessons(workspace, query, SEARCH_RESULTS, without=hidden) if has_memory else []
        return [lesson.as_told for lesson in given.lessons(oldest_first(found))]

    files, written = files_of(trial.task), dict[str, bytes]()

    def keep(file: File) -> None:
        if sum(map(len, written.values())) + len(file.content) > limits.FILE_BYTES_A_TASK:
            raise Refused("The task has no room for more files.")
        written[file.name] = file.content

    return ToolContext(
        workspace, model, threading.Event(), lambda: files, keep, memory, search, unstored=written
    )


def _scored(trial: Trial, outcome: FinalAnswer) -> Fields:
    shape = trial.replay.shape
    text = split_remarks(outcome.text, [trial.replay.mission.text, trial.task.brief])[0][: limits.OUTPUT]
    if outcome.ending != Ending.COMPLETE:
        return _unanswered(trial, text, outcome.ending, outcome.problem)
    compared = text if shape.kind == ShapeKind.TEXT else outcome.text
    return {
        "state": Trial.State.ANSWERED if trial.replay.judge else Trial.State.DONE,
        "output": text,
        "ending": outcome.ending,
        "note": "",
        "closeness": closeness(shape.kind, compared, shape.fit(trial.approved.text)),
    }


def _unanswered(trial: Trial, text: str, ending: str, note: str) -> Fields:
    """Score a trial in which the model worked and the worker did not deliver, against the variant."""
    scores = {"closeness": 0, "criteria_met": 0 if trial.replay.judge else None}
    return scores | {"state": Trial.State.DONE, "output": text, "ending": ending, "note": note}


def talk_of(task: Task) -> list[Event]:
    """Return the messages that a task got before its approval, with the questions that they answer."""
    events = task.events.filter(kind__in=(Kind.QUESTION, Kind.MESSAGE, Kind.UNDO))
    if approval := Verdict.objects.standing().filter(task=task).order_by("seq").last():
        events = events.filter(seq__lt=approval.seq)
    talk = [event for event in without_undone(events) if event.text]
    while talk and talk[-1].kind == Kind.QUESTION:
        talk.pop()
    return talk


def files_of(task: Task) -> list[Attachment]:
    return list(task.attachments.filter(event__kind__in=(Kind.CREATED, Kind.MESSAGE)))


def own_memory(task: Task) -> set[str]:
    """Return the ids of the items that came from the task or a copy of it, and would give the answer away."""
    written = MemoryChange.objects.filter(
        verdicts__task=task, action__in=(Action.ADD, Action.SUGGEST, Action.REWORD, Action.RESTORE)
    )
    # The verdict that first taught it was undone, so it may be in use only because this task's repeated it.
    kept_alive = MemoryChange.objects.filter(
        verdicts__task=task,
        action=Action.REINFORCE,
        undone_at=None,
        item__changes__action=Action.ADD,
        item__changes__undone_at__isnull=False,
    )
    return {
        *kept_alive.values_list("item_id", flat=True),
        *task.workspace.memory.filter(source_task_id=task.id).values_list("id", flat=True),
        *written.values_list("item_id", flat=True),
        *_copies(task),
    }


def _copies(task: Task) -> set[str]:
    brief, whole = task.brief, task_text(task)
    # Every version, since an example that was reworded still has the answer.
    examples = MemoryVersion.objects.filter(
        item__workspace=task.workspace_id, item__kind=MemoryItem.Kind.EXAMPLE, item__is_active=True
    )
    return {
        item_id
        for item_id, text in examples.filter(_has_words_of(brief)).values_list("item_id", "text").iterator()
        if _is_copy(text, brief, whole)
    }


def _has_words_of(text: str) -> Q:
    """Match texts with its longest words, to narrow a search. SQLite ignores the case of ASCII alone."""
    words = sorted({word for word in text.split() if word.isascii() and word.isalpha()}, key=len)
    return Q(*(Q(text__icontains=word) for word in words[-WORDS_SEARCHED:]))


def _is_copy(example: str, brief: str, whole: str) -> bool:
    """Whether it is the same text, perhaps with another title, other criteria or later messages."""
    if _plain(example) in (_plain(brief), _plain(whole)):
        return True
    example, brief = _paragraphs(example), _paragraphs(brief)
    return (
        example.startswith(brief)
        or _paragraphs(whole) in example
        or (brief in example and 2 * len(brief) >= len(example))
    )


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _paragraphs(text: str) -> str:
    return "\n".join(["", *filter(None, map(_plain, text.split("\n\n"))), ""])
