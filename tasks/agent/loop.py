"""The built-in agent. It knows an assignment and a journal, and nothing of tasks' rows or leases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from django.conf import settings

from foundation import limits
from foundation.llm.calls import Meter, call_model
from foundation.llm.types import Completion, Ending, Message, ModelError, ToolCall
from foundation.prompts import render_prompt
from tasks.agent.conversation import split_remarks
from tasks.agent.prompt import QUESTION_MARK, Assignment, asks_by_mark, build_request
from tasks.tools.base import Tool
from tasks.tools.calls import (
    LongResults,
    ToolMistake,
    ToolResult,
    ToolUse,
    first_part,
    read_call,
    reading_tools,
)
from tasks.tools.catalog import ASK_QUESTION

MAX_TURNS = 40
MAX_TOOL_MISTAKES = 3
OfferTools = Callable[[], Sequence[Tool]]


@dataclass(frozen=True)
class FinalAnswer:
    text: str
    ending: Ending
    problem: str


@dataclass(frozen=True)
class Question:
    text: str


class GaveUp(Exception):
    """A bound was reached; the message tells a person which."""


class TooCostly(GaveUp):
    """The work has taken the tokens that it gets unasked."""


class AwaitsPermission(Exception):
    """The task now waits for a person. A later run makes the calls that are open."""


class Journal(LongResults, Protocol):
    @property
    def meter(self) -> Meter: ...

    @property
    def turns(self) -> int:
        """The number of replies recorded for this piece of work, in earlier runs too."""

    @property
    def tokens(self) -> int:
        """The tokens that those replies took."""

    def conversation(self) -> list[Message]: ...

    def open_calls(self) -> list[ToolCall]:
        """Return the calls that an earlier run recorded, and left without a result."""

    def record_reasoning(self, reasoning: str) -> None: ...

    def record_calls(self, reply: Message) -> None: ...

    def seek_permission(self, uses: Sequence[ToolUse]) -> None:
        """Ask for the permissions that these calls need. Raises AwaitsPermission."""

    def begin(self, use: ToolUse) -> ToolResult | None:
        """Record that a call starts, or return the result that refuses it. Raises AwaitsPermission."""

    def record_result(self, call: ToolCall, result: ToolResult) -> None: ...

    def finish(self, outcome: FinalAnswer | Question) -> bool:
        """Hand in the outcome. False if the worker must first read a message, or why to try again."""

    def settle_for_best_try(self, why: str) -> bool:
        """Hand in the best try that was sent back, as no better is coming. False if there is none."""


def work(assignment: Assignment, offer_tools: OfferTools, journal: Journal) -> None:
    """Take turns until the worker answers or asks. Raises ModelError, GaveUp and AwaitsPermission."""
    try:
        _take_turns(assignment, offer_tools, journal)
    except (ModelError, GaveUp) as error:
        if not journal.settle_for_best_try(f"The worker could not try again. {error}"):
            raise


def _take_turns(assignment: Assignment, offer_tools: OfferTools, journal: Journal) -> None:
    def tools() -> list[Tool]:
        return [*offer_tools(), *reading_tools(journal)]

    _make_calls(journal.open_calls(), tools, journal)
    wrong_turns = 0
    while journal.turns < MAX_TURNS:
        if journal.tokens >= settings.TASK_TOKENS:
            raise TooCostly(f"The worker has used {journal.tokens:,} tokens, and has not finished.")
        # In this order, so that a message's files come with the tool that reads them.
        conversation, offered = journal.conversation(), tools()
        # Asked before the call, which may be the one that finds out that the model has no tools.
        knows_mark = asks_by_mark(assignment, conversation, [tool.spec for tool in offered])
        completion = _take_turn(assignment, conversation, offered, journal)
        outcome, calls = _read(completion, offered, knows_mark)
        if calls and journal.turns == MAX_TURNS - 1:
            break
        if calls:
            journal.record_calls(
                Message("assistant", completion.text, tuple(calls), sealed=completion.sealed)
            )
        mistakes = _make_calls(calls, tools, journal)
        if outcome and journal.finish(outcome):
            return
        wrong_turns = wrong_turns + 1 if mistakes and len(mistakes) == len(calls) else 0
        if wrong_turns > MAX_TOOL_MISTAKES:
            raise GaveUp(f"The model kept calling tools wrongly. It was last told: {mistakes[-1].text}")
    raise GaveUp(f"The worker did not finish within {MAX_TURNS} turns.")


def _take_turn(
    assignment: Assignment, conversation: list[Message], tools: Sequence[Tool], journal: Journal
) -> Completion:
    if journal.turns == MAX_TURNS - 1:
        conversation.append(Message("user", render_prompt("worker/last_turn")))
    request = build_request(assignment, conversation, [tool.spec for tool in tools])
    completion = call_model(request, journal.meter)
    if completion.reasoning:
        journal.record_reasoning(completion.reasoning)
    return completion


def _read(
    completion: Completion, tools: Sequence[Tool], knows_mark: bool
) -> tuple[FinalAnswer | Question | None, list[ToolCall]]:
    """Split a completion into its outcome and its calls. A question is an outcome, however it came."""
    if completion.tool_calls:
        asked = {call: _question_in(call, tools) for call in completion.tool_calls}
        question = "\n\n".join(filter(None, asked.values()))[: limits.MESSAGE]
        return Question(question) if question else None, [call for call in asked if not asked[call]]
    text = completion.text.strip()
    said, _ = split_remarks(text)
    if knows_mark and said.startswith(QUESTION_MARK) and said != QUESTION_MARK:
        return Question(text.replace(QUESTION_MARK, "", 1).strip()[: limits.MESSAGE]), []
    return FinalAnswer(text, completion.ending, completion.problem), []


def _question_in(call: ToolCall, tools: Sequence[Tool]) -> str:
    use = read_call(call, tools) if call.name == ASK_QUESTION else None
    return use.tool.run(use.arguments) if isinstance(use, ToolUse) else ""


def _make_calls(calls: Sequence[ToolCall], tools: OfferTools, journal: Journal) -> list[ToolMistake]:
    """Run the calls in order. People are asked about all of them at once, before any has run."""
    if len(calls) > 1:
        offered = tools()
        journal.seek_permission(
            [use for call in calls if isinstance(use := read_call(call, offered), ToolUse)]
        )
    mistakes = []
    for call in calls:
        # Offered afresh, since an admin may have denied the tool while the call before it ran.
        use = read_call(call, tools())
        if isinstance(use, ToolMistake):
            mistakes.append(use)
            result = ToolResult(use.text, has_failed=True)
        else:
            result = journal.begin(use) or use.run()
        journal.record_result(call, ToolResult(first_part(result.text, journal), result.has_failed))
    return mistakes
