"""Sorts the updates of one turn into steps for the transcript, the answer, and what the turn took."""

import asyncio
import time
from collections import defaultdict
from decimal import Decimal
from typing import Any

from acp import schema

from agentrq.work.acp.permissions import ToolCall, Update
from agentrq.work.connection import Connection
from agentrq.work.driver import BATCH_CHARACTERS, Reporter
from foundation import limits
from foundation.text import Head, Tail, abridged, one_line
from tasks.external.protocol import MAX_COST, STEPS_A_REPORT, Bookmark, Done, ReportActivity, Step, TurnEnd

TEXT_TOKENS = 4500
DRAFT_CHARACTERS = 300
# More than the server would keep.
UNSENT_STEPS = 2500
_PLAN_MARKS = {"completed": "✓", "in_progress": "▸", "pending": "○"}


class ActivityReporter(Reporter):
    """Reports an agent's steps, and a line about what it is doing now."""

    def __init__(self, connection: Connection, task_id: str) -> None:
        super().__init__(connection, task_id)
        self.run_id = self.draft = self._sent_draft = ""
        self._unsent: list[Step | TurnEnd] = []
        self._offset, self._sending = 0, asyncio.Lock()

    def add(self, step: Step | TurnEnd) -> None:
        if len(self._unsent) < UNSENT_STEPS or isinstance(step, TurnEnd):
            self._unsent.append(step)

    def note(self, line: str) -> None:
        self.add(Step(kind="note", text=line[:BATCH_CHARACTERS]))

    async def flush(self) -> None:
        async with self._sending:
            while self._unsent or self.draft != self._sent_draft:
                steps, draft = self._unsent[:STEPS_A_REPORT], self.draft
                report = ReportActivity(
                    task_id=self._task_id, run_id=self.run_id, offset=self._offset, steps=steps, draft=draft
                )
                await self._connection.request(report, Done)
                del self._unsent[: len(steps)]
                self._offset, self._sent_draft = self._offset + len(steps), draft
                if not self._unsent:
                    return


class Turn:
    def __init__(self, activity: ActivityReporter, total_cost: Decimal) -> None:
        # What the agent has written since its last tool call. What came before that was only commentary.
        self.answer = Head(limits.OUTPUT)
        self.has_begun = self.was_denied = False
        self._activity, self._began_at = activity, time.monotonic()
        self._total_cost = total_cost
        self._cost: Decimal | None = None
        self._thought, self._words = Head(limits.MESSAGE), Tail(DRAFT_CHARACTERS)
        self._message_id: str | None = None
        self._plan, self._is_answer_shown = "", False
        self._calls: defaultdict[str, ToolCall] = defaultdict(ToolCall)
        self._shown: set[str] = set()

    @property
    def is_between_tools(self) -> bool:
        """Whether it can be interrupted without leaving something half done."""
        return self.has_begun and not self._calls

    def is_answer_by_model(self, raw_answer: dict[str, Any]) -> bool:
        """Whether a model surely wrote the answer: it wrote something, and that was no tool call."""
        return _tokens_in(raw_answer)[1] > 0 and not self._calls and not self._shown

    def hear(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._say(text, update.message_id)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self.has_begun, self._activity.draft = True, "Thinking"
                self._thought.add(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self.note_call(update)
            case schema.AgentPlanUpdate(entries=entries):
                self._show_plan("\n".join(f"{_PLAN_MARKS[each.status]} {each.content}" for each in entries))
            case schema.SessionUpdateNotice():
                self._activity.note(" ".join(filter(None, [update.title, update.description])))
            case schema.UsageUpdate() if (total := total_cost_in(update)) is not None:
                # A total that falls has been started again from nothing.
                more = total - self._total_cost if total >= self._total_cost else total
                self._cost, self._total_cost = min((self._cost or 0) + more, Decimal(MAX_COST)), total

    def note_call(self, update: Update) -> ToolCall:
        """Take in news of a tool call, and show the call once it is over."""
        key = update.tool_call_id
        call = ToolCall() if key in self._shown else self._calls.get(key)
        if call is None:
            self.has_begun = True
            self.show_words()
            call = self._calls[key]
        call.update(update)
        if key in self._calls:
            self._activity.draft = one_line(call.title, DRAFT_CHARACTERS)
            if call.is_over:
                self._show_call(key)
        return call

    def note_denial(self, call_id: str) -> None:
        """Show a denied call now, since some agents say no more of it."""
        self.was_denied = True
        if call_id in self._calls:
            self._calls[call_id].raw_output = "Not allowed."
            self._show_call(call_id)

    def show_words(self) -> None:
        """Put what it has written in the transcript, since that is not going to be the result."""
        self._show_thought()
        if (text := self.answer.text.strip()) and not self._is_answer_shown:
            self._activity.add(Step(kind="text", text=abridged(text, TEXT_TOKENS)))
        self.answer, self._words, self._is_answer_shown = Head(limits.OUTPUT), Tail(DRAFT_CHARACTERS), False

    def end(self, bookmark: Bookmark, agent: str, raw_answer: dict[str, Any]) -> None:
        """Report what is left, and what the turn took. It brings the bookmark's total up to date."""
        self._show_thought()
        for key in list(self._calls):
            self._show_call(key)
        bookmark.total_cost, self._activity.draft = self._total_cost, ""
        tokens_in, tokens_out, cached = _tokens_in(raw_answer)
        self._activity.add(
            TurnEnd(
                bookmark=bookmark.model_copy(),
                model=agent,
                input_tokens=tokens_in,
                output_tokens=tokens_out,
                cached_tokens=cached,
                cost=self._cost,
                seconds=time.monotonic() - self._began_at,
            )
        )

    def _say(self, text: str, message_id: str | None) -> None:
        self._show_thought()
        if self._is_answer_shown:
            self.show_words()
        if message_id != self._message_id and self.answer.text.strip():
            text = f"\n\n{text}"
        self.has_begun, self._message_id = True, message_id
        self.answer.add(text)
        self._words.add(text)
        self._activity.draft = self._words.text

    def _show_thought(self) -> None:
        if text := self._thought.text.strip():
            self._activity.add(Step(kind="thought", text=abridged(text, TEXT_TOKENS)))
            self._thought = Head(limits.MESSAGE)

    def _show_plan(self, plan: str) -> None:
        if plan and plan != self._plan:
            # An agent may tick off its plan after its answer, so that stands until it says more.
            answer = self.answer
            self.show_words()
            self.answer, self._is_answer_shown = answer, True
            self._activity.add(Step(kind="plan", text=abridged(plan, TEXT_TOKENS)))
        self._plan = plan

    def _show_call(self, key: str) -> None:
        self._shown.add(key)
        self._activity.add(self._calls.pop(key).as_step())
        if not self._calls:
            self._activity.draft = ""


def total_cost_in(update: object) -> Decimal | None:
    """Return the conversation's cost so far, if it is in US dollars as our books are."""
    cost = update.cost if isinstance(update, schema.UsageUpdate) else None
    if cost is None or cost.currency.upper() != "USD" or not 0 <= cost.amount <= MAX_COST:
        return None
    return Decimal(f"{cost.amount:.8f}")


def _tokens_in(answer: dict[str, Any]) -> list[int]:
    """Count a turn's input, output and cached tokens. Only the total always includes the cached ones."""
    match answer:
        case {"usage": {"totalTokens": int(total), "outputTokens": int(output)} as usage}:
            counts = [total - output, output, usage.get("cachedReadTokens")]
        case {"_meta": {"quota": {"token_count": dict(usage)}}}:
            counts = [usage.get("input_tokens"), usage.get("output_tokens"), 0]
        case _:
            counts = [0, 0, 0]
    return [count if isinstance(count, int) and 0 <= count < 10**12 else 0 for count in counts]
