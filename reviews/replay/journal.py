"""Follows the built-in agent through a trial, in memory, and writes nothing into its task."""

import time
from collections.abc import Callable, Sequence
from decimal import Decimal

from foundation.leases import release_connection
from foundation.llm.calls import Meter
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.spend import cost_of
from foundation.llm.types import Json, Message, ToolCall, Usage
from tasks.agent.loop import Answer, Question
from tasks.tools.calling import Result, Use

LOOK_SECONDS = 0.5


class Interrupted(Exception):
    """The trial is no longer ours, or real work needs its model."""


class TrialMeter(Meter):
    """Its calls name no task, so that no task or request is charged for them."""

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
        self.outcome: Answer | Question | None = None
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
        """A trial keeps only its output."""

    def record_calls(self, reply: Message) -> None:
        self.turns += 1
        self._messages.append(reply)

    def seek_permission(self, uses: Sequence[Use]) -> None:
        """A tool that would need it has been disarmed."""

    def begin(self, use: Use) -> Result | None:
        return None

    def record_result(self, call: ToolCall, result: Result) -> None:
        self._messages.append(Message("tool", result.text, tool_call_id=call.id))

    def keep_long_result(self, text: str) -> int:
        self._long_results.append(text)
        return len(self._long_results)

    def long_result_numbers(self) -> list[int]:
        return list(range(1, len(self._long_results) + 1))

    def long_result(self, number: int) -> str:
        return self._long_results[number - 1]

    def finish(self, outcome: Answer | Question) -> bool:
        self.outcome = outcome
        return True
