"""The built-in agent. It knows an assignment and a journal, and nothing of tasks' rows or leases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from foundation import limits
from foundation.llm.calls import Meter, call_model
from foundation.llm.types import Completion, Ending, Message, ToolCall
from tasks.agent.prompt import Assignment, build_request
from tasks.tools.calling import ToolMistake, run_tool
from tasks.tools.contract import Tool
from tasks.tools.questions import ASK_QUESTION

MAX_TURNS = 12
MAX_TOOL_MISTAKES = 3
QUESTION_MARK = "QUESTION:"


@dataclass(frozen=True)
class Answer:
    text: str
    ending: Ending
    problem: str


@dataclass(frozen=True)
class Question:
    text: str


class GaveUp(Exception):
    """A bound was reached; the message tells a person which."""


class Journal(Protocol):
    @property
    def meter(self) -> Meter: ...

    def conversation(self) -> list[Message]: ...

    def record_reasoning(self, reasoning: str) -> None: ...

    def record_calls(self, text: str, calls: Sequence[ToolCall]) -> None: ...

    def record_result(self, call: ToolCall, result: str) -> None: ...

    def finish(self, outcome: Answer | Question) -> bool:
        """False if a message came in meanwhile, which the worker must read first."""


def work(assignment: Assignment, offer_tools: Callable[[], Sequence[Tool]], journal: Journal) -> None:
    """Raises ModelError and GaveUp."""
    mistakes: list[ToolMistake] = []
    for _ in range(MAX_TURNS):
        tools = offer_tools()
        request = build_request(assignment, journal.conversation(), [tool.spec for tool in tools])
        completion = call_model(request, journal.meter)
        if completion.reasoning:
            journal.record_reasoning(completion.reasoning)
        outcome = (
            _use_tools(completion, tools, journal, mistakes) if completion.tool_calls else _read(completion)
        )
        if outcome and journal.finish(outcome):
            return
        if len(mistakes) > MAX_TOOL_MISTAKES:
            raise GaveUp(f"The model kept calling tools wrongly. It was last told: {mistakes[-1]}")
    raise GaveUp(f"The worker did not finish within {MAX_TURNS} turns.")


def _read(completion: Completion) -> Answer | Question:
    text = completion.text.strip()
    if text.startswith(QUESTION_MARK) and (question := text.removeprefix(QUESTION_MARK).strip()):
        return Question(question[: limits.MESSAGE])
    return Answer(text, completion.ending, completion.problem)


def _use_tools(
    completion: Completion, tools: Sequence[Tool], journal: Journal, mistakes: list[ToolMistake]
) -> Question | None:
    """A question becomes a plain turn of the conversation, so that it reads the same to any model."""
    questions = [q for call in completion.tool_calls if (q := _question_in(call, tools))]
    others = [call for call in completion.tool_calls if not _question_in(call, tools)]
    if others:
        journal.record_calls(completion.text, others)
    turn_mistakes = []
    for call in others:
        try:
            result = run_tool(call, tools)
        except ToolMistake as mistake:
            turn_mistakes.append(mistake)
            result = str(mistake)
        journal.record_result(call, result)
    mistakes += turn_mistakes[-1:]
    return Question("\n\n".join(questions)[: limits.MESSAGE]) if questions else None


def _question_in(call: ToolCall, tools: Sequence[Tool]) -> str:
    try:
        return run_tool(call, tools) if call.name == ASK_QUESTION else ""
    except ToolMistake:
        return ""
