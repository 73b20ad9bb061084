"""Which tools a worker is shown, and how a call to one is read and run."""

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from django.db import InterfaceError, OperationalError

from foundation import limits
from foundation.database.leases import release_connection
from foundation.errors import Refused
from foundation.llm.client.quirks import NO_TOOLS
from foundation.llm.formats import JsonFormat
from foundation.llm.models import ChatModel
from foundation.llm.types import InvalidAnswer, Json, ToolCall, ToolSpec
from foundation.observability import genai
from foundation.prompts import render_prompt
from foundation.text import one_line, storable
from tasks import queries
from tasks.runs import RunLost
from tasks.tools.base import BuiltIn, Tool, ToolContext, ToolFailed
from tasks.tools.catalog import ASK_QUESTION, CATALOG
from tasks.tools.servers.sessions import ServerSessions
from tasks.tools.services import modes_from
from workspaces.models import Workspace
from workspaces.shapes import ShapeKind
from workspaces.tools.models import ServerTool, ToolMode

logger = logging.getLogger(__name__)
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


@dataclass(frozen=True)
class ToolMistake:
    """Tells the model what was wrong with its call."""

    text: str


@dataclass(frozen=True)
class ToolResult:
    text: str
    has_failed: bool = False


@dataclass(frozen=True)
class ToolUse:
    """A call that names one of the worker's tools, and fits its parameters."""

    call: ToolCall
    tool: Tool
    arguments: Json

    @property
    def shown_arguments(self) -> str:
        """The arguments that the tool will be given, which are not always all that the model wrote."""
        return storable(json.dumps(self.arguments, indent=2, ensure_ascii=False))

    def run(self) -> ToolResult:
        with genai.tool_span(self.call) as span:
            result = self._result()
            genai.record_tool_result(span, result.text, has_failed=result.has_failed)
        return result

    def _result(self) -> ToolResult:
        release_connection()
        try:
            return ToolResult(storable(self.tool.run(self.arguments)) or render_prompt("worker/tool_empty"))
        except (ToolFailed, Refused) as error:
            problem = str(error)
        except (RunLost, InterfaceError, OperationalError):
            raise
        except Exception:
            logger.exception("The tool %s crashed", self.call.name)
            problem = "The tool hit an unexpected error."
        return ToolResult(storable(render_prompt("worker/tool_failed", problem=problem)), has_failed=True)


def read_call(call: ToolCall, tools: Sequence[Tool]) -> ToolUse | ToolMistake:
    tool = next((tool for tool in tools if tool.spec.name == call.name), None)
    if tool is None:
        names = [tool.spec.name for tool in tools]
        return ToolMistake(render_prompt("worker/tool_mistake", name=one_line(call.name, 80), tools=names))
    try:
        return ToolUse(call, tool, json.loads(JsonFormat(tool.spec.parameters).read(call.arguments)))
    except InvalidAnswer as error:
        return ToolMistake(render_prompt("worker/tool_mistake", name=call.name, problem=error))


def tools_for(context: ToolContext, sessions: ServerSessions | None) -> list[Tool]:
    """List the workspace's tools that are not denied. Without `sessions`, no server's tool runs."""
    # Read afresh, so that an admin's change reaches a run that is under way.
    chosen, has_reference, has_server_tools, has_code = queries.tool_settings(context.workspace.id).get()
    workbench = context.workbench if has_code else None
    tools = _built_in(
        replace(context, may_have_reference=has_reference, workbench=workbench), modes_from(chosen)
    )
    if has_server_tools and NO_TOOLS not in context.model.quirks:
        tools += _from_servers(context, sessions)
    return tools


def without_side_effects(tool: Tool) -> Tool:
    """Make a tool do nothing, for a replay. It is still offered, so that the prompt is the usual one."""
    if not (tool.has_side_effects or tool.needs_permission):
        return tool
    return replace(tool, run=_not_run, has_side_effects=False, needs_permission=False)


def _built_in(context: ToolContext, modes: dict[str, ToolMode]) -> list[Tool]:
    return [
        Tool(
            ToolSpec(each.name, offer.description, offer.parameters),
            offer.run,
            each.has_side_effects,
            needs_permission=modes[each.name] == ToolMode.ASK,
        )
        for each in CATALOG
        if modes[each.name] != ToolMode.DENY
        and can_use(each, context.workspace, context.model)
        and (offer := each.build(context))
    ]


def _from_servers(context: ToolContext, sessions: ServerSessions | None) -> list[Tool]:
    """List the servers' tools. Each counts as having side effects, whatever its server says."""
    tools = ServerTool.objects.filter(server__workspace=context.workspace.id)
    return [
        Tool(
            ToolSpec(each.name, each.description, json.loads(each.parameters)),
            partial(sessions.call, each) if sessions else _not_run,
            needs_permission=each.mode == ToolMode.ASK,
        )
        for each in tools.exclude(mode=ToolMode.DENY).select_related("server")
    ]


def can_use(tool: BuiltIn, workspace: Workspace, model: ChatModel) -> bool:
    if NO_TOOLS in model.quirks:
        # It can still ask in plain words.
        return tool.name == ASK_QUESTION
    return tool.serves_choices or workspace.shape_kind != ShapeKind.CHOICE


def _not_run(arguments: Json) -> str:
    return render_prompt("worker/tool_not_run")


class LongResults(Protocol):
    """Keeps long results whole, so that the model can be given one part at a time."""

    def keep_long_result(self, text: str) -> int:
        """Keep a result, and return its number."""

    def long_result_numbers(self) -> list[int]: ...

    def long_result(self, number: int) -> str: ...


def first_part(text: str, results: LongResults) -> str:
    if len(text) <= limits.TOOL_RESULT_PART:
        return text
    if len(text) > limits.TOOL_RESULT:
        ending = "\n" + render_prompt("worker/tool_result_dropped", length=len(text))
        text = text[: limits.TOOL_RESULT - len(ending)] + ending
    return _part(text, results.keep_long_result(text), 0)


def reading_tools(results: LongResults) -> list[Tool]:
    """Offer `read_result` once a result is cut. It has no mode: it shows only what a tool returned."""

    def read(arguments: Json) -> str:
        number, start = int(arguments["result"]), int(arguments.get("start", 0))
        if number not in numbers:
            raise ToolFailed(f"The results that were cut are: {', '.join(map(str, numbers))}.")
        text = results.long_result(number)
        if start >= len(text):
            raise ToolFailed(f"That result has only {len(text)} characters.")
        if sought := arguments.get("find"):
            if not (found := re.compile(re.escape(sought), re.IGNORECASE).search(text, start)):
                raise ToolFailed(f"That text is not in the result after character {start}.")
            start = max(start, found.start() - BEFORE_A_FIND)
        return _part(text, number, start)

    if not (numbers := results.long_result_numbers()):
        return []
    spec = ToolSpec(READ_RESULT, render_prompt("worker/read_result"), _PARAMETERS)
    return [Tool(spec, read, has_side_effects=False)]


def _part(text: str, number: int, start: int) -> str:
    end = min(start + PART, len(text))
    place = render_prompt("worker/tool_result_part", number=number, start=start, end=end, length=len(text))
    return f"{text[start:end]}\n\n{place}"
