"""Shortens a conversation that does not fit the model's context."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from foundation.llm.types import Message
from foundation.prompts import render_prompt


@dataclass(frozen=True)
class Trimmed:
    messages: tuple[Message, ...]
    note: str


def trim(messages: Sequence[Message]) -> Trimmed | None:
    """Removes half of what can go, so that a few tries reach the shortest form. None if nothing can."""
    placeholder = render_prompt("llm/trimmed")
    if results := _first_half(_old_results(messages, longer_than=len(placeholder))):
        # The message itself stays, since every tool call must have a result.
        kept = (replace(m, content=placeholder) if at in results else m for at, m in enumerate(messages))
        return Trimmed(tuple(kept), _note(len(results), "old tool result"))
    examples = [at for at, message in enumerate(messages) if message.is_example and message.role != "system"]
    if pairs := _first_half(examples[::2]):
        dropped = examples[: 2 * len(pairs)]
        kept = (message for at, message in enumerate(messages) if at not in dropped)
        return Trimmed(tuple(kept), _note(len(pairs), "example"))
    if any(message.shorter for message in messages):
        note = "The request was too long for the model, so it was given less of the attached files."
        return Trimmed(tuple(message.shorter or message for message in messages), note)
    return None


def _old_results(messages: Sequence[Message], longer_than: int) -> list[int]:
    """The results that the model has already read and answered."""
    last_answer = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=0)
    earlier = enumerate(messages[:last_answer])
    return [at for at, message in earlier if message.role == "tool" and len(message.content) > longer_than]


def _first_half(positions: list[int]) -> list[int]:
    return positions[: math.ceil(len(positions) / 2)]


def _note(count: int, noun: str) -> str:
    what = f"1 {noun} was" if count == 1 else f"{count} {noun}s were"
    return f"The request was too long for the model, so {what} left out."
