"""The built-in tools, in the order in which admins and models see them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from foundation import limits
from foundation.llm.types import Json, ToolSpec
from foundation.prompts import render_prompt
from foundation.text import storable
from foundation.web import fetch
from tasks import runs
from tasks.models import Run
from tasks.tools.base import BuiltIn, Offer, Tool, ToolFailed, Workbench, one_text
from tasks.tools.files import READ, RUN_PYTHON, SEARCH, WRITE_FILE
from workspaces.models import ToolMode

ASK_QUESTION = "ask_question"
SEARCH_RESULTS = 5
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


# The tool only reads the question. The journal decides whether anybody is asked.


def question_spec() -> ToolSpec:
    return ToolSpec(ASK_QUESTION, render_prompt("worker/ask_question"), one_text("question"))


def _offer_question() -> Offer:
    spec = question_spec()
    return Offer(spec.description, spec.parameters, lambda arguments: storable(arguments["question"]))


ASK = BuiltIn(
    name=ASK_QUESTION,
    label="Ask a person a question",
    summary="Pauses the task until somebody answers.",
    default_mode=ToolMode.ALLOW,
    has_side_effects=False,
    serves_choices=True,
    build=lambda _: _offer_question(),
)


def _offer_memory_search(bench: Workbench) -> Offer | None:
    def search(arguments: Json) -> str:
        lessons = bench.search_lessons(storable(arguments["query"]))
        return render_prompt("worker/search_results", lessons=lessons)

    if not bench.memory.lessons_left_out:
        return None
    return Offer(render_prompt("worker/search_memory"), one_text("query"), search)


SEARCH_MEMORY = BuiltIn(
    name="search_memory",
    label="Search its own memory",
    summary="Offered when it has more lessons than fit in its instructions.",
    default_mode=ToolMode.ALLOW,
    has_side_effects=False,
    serves_choices=True,
    build=_offer_memory_search,
)


def _offer_fetch(bench: Workbench) -> Offer | None:
    return None if bench.model.is_tiny else Offer(render_prompt("worker/fetch_url"), one_text("url"), _fetch)


def _fetch(arguments: Json) -> str:
    return render_prompt("worker/fetched", page=fetch(arguments["url"]))


FETCH_URL = BuiltIn(
    name="fetch_url",
    label="Fetch a public URL",
    summary="Private addresses are refused. But an address can carry the task's text out.",
    default_mode=ToolMode.ASK,
    has_side_effects=True,
    serves_choices=False,
    build=_offer_fetch,
)


# Lets the built-in agent publish the events that an admin has listed for its workspace.


@dataclass(frozen=True)
class Outbox:
    # The name and description of each event that a workspace may publish.
    events_of: Callable[[str], Sequence[tuple[str, str]]]
    # Keeps a name and a payload with the run, whose task is locked.
    keep: Callable[[Run, str, str], object]


# Set at start-up from above, since no worker may know where an event goes.
outbox: Outbox | None = None


def _offer_event(bench: Workbench) -> Offer | None:
    def publish(arguments: Json) -> str:
        if bench.run and outbox:
            with runs.writing(bench.run):
                outbox.keep(bench.run, arguments["name"], arguments.get("payload", ""))
        return render_prompt("worker/event_kept", name=arguments["name"])

    if not (events := outbox and outbox.events_of(bench.workspace.id)):
        return None
    fields = {"name": {"type": "string", "enum": [name for name, _ in events]}, "payload": {"type": "string"}}
    parameters = {"type": "object", "properties": fields, "required": ["name"]}
    return Offer(render_prompt("worker/publish_event", events=events), parameters, publish)


PUBLISH_EVENT = BuiltIn(
    name="publish_event",
    label="Publish an event",
    summary="Offered when a trigger lists this workspace. The payload is sent once the task is approved.",
    default_mode=ToolMode.ALLOW,
    # Nothing leaves before the approval, and publishing the same twice counts once.
    has_side_effects=False,
    serves_choices=True,
    build=_offer_event,
)


# A long result is kept whole, and the model is given one part of it at a time.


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


CATALOG: tuple[BuiltIn, ...] = (
    ASK,
    SEARCH_MEMORY,
    READ,
    SEARCH,
    RUN_PYTHON,
    WRITE_FILE,
    FETCH_URL,
    PUBLISH_EVENT,
)

TOOL_LABELS = {tool.name: tool.label for tool in CATALOG}
TOOL_SUMMARIES = {tool.name: f"{tool.label}. {tool.summary}" for tool in CATALOG}
