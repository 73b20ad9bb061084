"""One trial: what it is given, its answer, and the check of that answer. It writes nothing into its task."""

import threading
import time
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from django.db.models import Q

from foundation import limits
from foundation.database.leases import release_connection
from foundation.errors import Refused
from foundation.llm.budgets.spend import cost_of
from foundation.llm.calls import Meter
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.types import Ending, Failure, Json, Message, ModelError, ToolCall, Usage
from reviews.judge.assessment import ADDRESSES_REVIEWER, Standard, assess_against
from reviews.judge.models import Result
from reviews.models import Verdict
from reviews.replay.checking import TrialChecks
from reviews.replay.models import Trial, Variant
from reviews.replay.plans import find_judge
from reviews.replay.statistics import closeness
from tasks.agent.conversation import conversation, split_remarks, without_undone
from tasks.agent.loop import MAX_TURNS, FinalAnswer, GaveUp, Question, work
from tasks.agent.prompt import Assignment, task_text
from tasks.checks.examples import recall_for
from tasks.checks.scope import Scopes, scope_text
from tasks.code.workbench import Workbench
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
        self._workspace_id, self._may_go_on = workspace_id, may_go_on
        self._looked_at = 0.0
        self._total = self

    def for_model(self, model: ChatModel) -> "TrialMeter":
        """Make a meter for another model, whose calls are counted in this one."""
        other = TrialMeter(model, self._workspace_id, self._may_go_on)
        other._total = self
        return other

    def sending(self, body: Json) -> None:
        self._look()

    def streamed(self, text: str, reasoning: str) -> None:
        if time.monotonic() - self._looked_at >= LOOK_SECONDS:
            self._look()

    def called(self, usage: Usage) -> None:
        super().called(usage)
        cost, total = cost_of(usage, self.model), self._total
        total.calls += 1
        total.tokens += usage.input_tokens + usage.output_tokens
        total.seconds += usage.seconds
        total.dollars += cost or 0
        total.unpriced_calls += cost is None

    def _look(self) -> None:
        if not self._may_go_on():
            raise Interrupted
        release_connection()
        self._looked_at = time.monotonic()


class TrialJournal:
    """A transcript of events that are never saved, so that the model reads what it would in a real run."""

    def __init__(self, meter: TrialMeter, talk: Sequence[Event], checks: TrialChecks) -> None:
        self.meter = meter
        self.question = ""
        self.turns = self.extra_tries = 0
        self._events, self._checks = list(talk), checks
        self._reply_seq = 0
        self._long_results: list[str] = []

    @property
    def tokens(self) -> int:
        return self.meter.tokens

    def conversation(self) -> list[Message]:
        return conversation(self._events, self._checks.shape.answer_format)

    def open_calls(self) -> list[ToolCall]:
        return []

    def record_reasoning(self, reasoning: str) -> None:
        """Drop the reasoning, since a trial keeps only its output."""

    def record_calls(self, reply: Message) -> None:
        self.turns += 1
        made = [asdict(call) for call in reply.tool_calls]
        self._reply_seq = self._append(Kind.REPLY, reply.content, calls=made, sealed=reply.sealed)

    def seek_permission(self, uses: Sequence[ToolUse]) -> None:
        """Ask nobody, since a tool that would need permission has been disarmed."""

    def begin(self, use: ToolUse) -> calls.ToolResult | None:
        return None

    def record_result(self, call: ToolCall, result: calls.ToolResult) -> None:
        self._append(Kind.TOOL_RESULT, result.text, reply=self._reply_seq, call=call.id)

    def keep_long_result(self, text: str) -> int:
        self._long_results.append(text)
        return len(self._long_results)

    def long_result_numbers(self) -> list[int]:
        return list(range(1, len(self._long_results) + 1))

    def long_result(self, number: int) -> str:
        return self._long_results[number - 1]

    def finish(self, outcome: FinalAnswer | Question) -> bool:
        if isinstance(outcome, Question):
            self.question = outcome.text
            return True
        if retry := self._checks.why_again(outcome, self._events, can_go_back=self.turns < MAX_TURNS - 1):
            attempt = self._checks.tries[-1]
            self._append(Kind.TRY, attempt.output.text)
            self._append(Kind.RETRY, retry.reason, afresh=retry.is_afresh)
            self.turns += 1
            self.extra_tries += 1
        return retry is None

    def settle_for_best_try(self, why: str) -> bool:
        """Leave that to `answer`, which can tell a passing failure from a lasting one."""
        return False

    def _append(self, kind: Event.Kind, text: str, **data: Any) -> int:
        seq = self._events[-1].seq + 1 if self._events else 1
        self._events.append(Event(seq=seq, kind=kind, text=text, data=data))
        return seq


def answer(trial: Trial, meter: TrialMeter) -> Fields:
    """Rerun the task, and return the fields to store. Raises ModelError."""
    task, replay, variant = trial.task, trial.replay, trial.variant
    text, mission = task_text(task), variant.draft_mission or replay.mission.text
    given = GivenMemory(replay.workspace, task, mission)
    hidden = _hidden(trial)
    bench = _workbench(trial, text, meter.model, given, hidden)
    lessons = [] if hidden is None else Scopes(replay.workspace, hidden).checked(scope_text(task))
    judge = find_judge()[0] if lessons else None
    checks = TrialChecks(
        task, replay.shape, mission, given, lessons, meter.for_model(judge) if judge else None
    )
    journal = TrialJournal(meter, talk_of(task), checks)
    assignment = Assignment(mission, replay.shape, text, bench.memory, meter.model, bench.files)
    try:
        work(assignment, lambda: [without_side_effects(tool) for tool in tools_for(bench, None)], journal)
        fields = _unanswered(trial, journal.question, "question", ASKED)
    except GaveUp as reason:
        fields = _unanswered(trial, "", "gave_up", str(reason))
    except ModelError as error:
        # A spent budget or a server that is away must not count against the variant.
        if not (checks.tries and error.failure in (Failure.TOO_LONG, Failure.REJECTED)):
            raise
    if checks.tries:
        outcome, failed = checks.best()
        fields = _scored(trial, outcome)
        fields |= {"extra_tries": journal.extra_tries, "failed_lessons": [lesson.id for lesson in failed]}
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


def _hidden(trial: Trial) -> set[str] | None:
    """Return the ids of the items that a trial goes without, checks and all. None if that is all of them."""
    variant = trial.variant
    if variant.kind == Variant.Kind.NO_MEMORY:
        return None
    return own_memory(trial.task) | ({variant.lesson.item_id} if variant.lesson else set())


def _workbench(
    trial: Trial, text: str, model: ChatModel, given: GivenMemory, hidden: set[str] | None
) -> ToolContext:
    workspace, memory = trial.replay.workspace, Recall()
    if hidden is not None:
        memory = given.recall(recall_for(workspace, with_files(text, trial.task), without=hidden))

    def search(query: str) -> list[str]:
        found = [] if hidden is None else search_lessons(workspace, query, SEARCH_RESULTS, without=hidden)
        return [lesson.as_told for lesson in given.lessons(oldest_first(found))]

    files, written = files_of(trial.task), dict[str, bytes]()

    def keep(file: File) -> None:
        if sum(map(len, written.values())) + len(file.content) > limits.FILE_BYTES_A_TASK:
            raise Refused("The task has no room for more files.")
        written[file.name] = file.content

    return ToolContext(
        workspace,
        model,
        threading.Event(),
        lambda: files,
        keep,
        memory,
        search,
        workbench=Workbench(trial.task),
        unstored=written,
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
