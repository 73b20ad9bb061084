"""How a call to a tool is read and run."""

import json
from collections.abc import Sequence

from foundation.errors import Refused
from foundation.leases import release_connection
from foundation.llm.formats import JsonFormat
from foundation.llm.types import InvalidAnswer, ToolCall
from foundation.prompts import render_prompt
from foundation.text import one_line, storable
from tasks.tools.contract import Tool, ToolFailed


class ToolMistake(Exception):
    """The message tells the model what was wrong with its call."""


def run_tool(call: ToolCall, tools: Sequence[Tool]) -> str:
    tool = next((tool for tool in tools if tool.spec.name == call.name), None)
    if tool is None:
        names = [tool.spec.name for tool in tools]
        raise ToolMistake(render_prompt("worker/tool_mistake", name=one_line(call.name, 80), tools=names))
    try:
        arguments = json.loads(JsonFormat(tool.spec.parameters).read(call.arguments))
    except InvalidAnswer as error:
        raise ToolMistake(render_prompt("worker/tool_mistake", name=call.name, problem=error)) from None
    release_connection()
    try:
        return storable(tool.run(arguments))
    except (ToolFailed, Refused) as error:
        return storable(render_prompt("worker/tool_failed", problem=error))
