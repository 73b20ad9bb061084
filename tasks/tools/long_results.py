"""A long result is kept whole, and the model is given one part of it at a time."""

import re
from typing import Protocol

from foundation import limits
from foundation.llm.types import Json, ToolSpec
from foundation.prompts import render_prompt
from tasks.tools.contract import Tool, ToolFailed

READ_RESULT = "read_result"
# Leaves room for the line that says how to read on.
PART = limits.TOOL_RESULT_PART - 400
BEFORE_A_FIND = 200
_PARAMETERS = {
    "type": "object",
    "properties": {
        "result": {"type": "integer", "description": "The number that the cut result gave."},
        "start": {"type": "integer", "minimum": 0, "description": "The character to start at."},
        "find": {"type": "string", "maxLength": 200, "description": "Skip ahead to this text."},
    },
    "required": ["result"],
}


class Shelf(Protocol):
    def keep_long_result(self, text: str) -> int:
        """Returns its number."""

    def long_result_numbers(self) -> list[int]: ...

    def long_result(self, number: int) -> str: ...


def first_part(text: str, shelf: Shelf) -> str:
    if len(text) <= limits.TOOL_RESULT_PART:
        return text
    if len(text) > limits.TOOL_RESULT:
        ending = "\n" + render_prompt("worker/tool_result_dropped", length=len(text))
        text = text[: limits.TOOL_RESULT - len(ending)] + ending
    return _part(text, shelf.keep_long_result(text), 0)


def reading_tools(shelf: Shelf) -> list[Tool]:
    """It needs no mode, since it shows only what another tool was allowed to return."""

    def read(arguments: Json) -> str:
        number, start = int(arguments["result"]), int(arguments.get("start", 0))
        if number not in numbers:
            raise ToolFailed(f"The results that were cut are: {', '.join(map(str, numbers))}.")
        text = shelf.long_result(number)
        if start >= len(text):
            raise ToolFailed(f"That result has only {len(text)} characters.")
        if sought := arguments.get("find"):
            if not (found := re.compile(re.escape(sought), re.IGNORECASE).search(text, start)):
                raise ToolFailed(f"That text is not in the result after character {start}.")
            start = max(start, found.start() - BEFORE_A_FIND)
        return _part(text, number, start)

    if not (numbers := shelf.long_result_numbers()):
        return []
    spec = ToolSpec(READ_RESULT, render_prompt("worker/read_result"), _PARAMETERS)
    return [Tool(spec, read, has_side_effects=False)]


def _part(text: str, number: int, start: int) -> str:
    end = min(start + PART, len(text))
    place = render_prompt("worker/tool_result_part", number=number, start=start, end=end, length=len(text))
    return f"{text[start:end]}\n\n{place}"
