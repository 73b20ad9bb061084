"""The built-in agent's tools, and how a call to one is read."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from foundation.llm.formats import JsonFormat
from foundation.llm.types import InvalidAnswer, Json, ToolCall, ToolSpec
from foundation.prompts import render_prompt
from foundation.text import one_line, storable
from workspaces.memory.recall import Recall
from workspaces.models import Workspace

SEARCH_RESULTS = 5
ASK_QUESTION = "ask_question"
SEARCH_MEMORY = "search_memory"
TOOL_LABELS = {ASK_QUESTION: "Ask a person a question", SEARCH_MEMORY: "Search its own memory"}


class ToolMistake(Exception):
    """The message tells the model what was wrong with its call."""


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[[Json], str]
    # A replay runs only the tools that say that they change nothing.
    has_side_effects: bool = True


def tools_for(workspace: Workspace, memory: Recall, search: Callable[[str], Sequence[str]]) -> list[Tool]:
    tools = [question_tool(), search_tool(search)] if memory.lessons_left_out else [question_tool()]
    return [tool for tool in tools if workspace.tool_names is None or tool.spec.name in workspace.tool_names]


def disarmed(tool: Tool) -> Tool:
    """The model is still offered it, so that its prompt is the usual one."""
    if not tool.has_side_effects:
        return tool
    return replace(tool, run=lambda _: render_prompt("worker/tool_not_run"), has_side_effects=False)


def question_tool() -> Tool:
    """It only reads the question. The journal decides whether anybody is asked."""
    return Tool(
        _spec(ASK_QUESTION, "question"),
        lambda arguments: storable(arguments["question"]),
        has_side_effects=False,
    )


def search_tool(search: Callable[[str], Sequence[str]]) -> Tool:
    return Tool(
        _spec(SEARCH_MEMORY, "query"),
        lambda arguments: render_prompt(
            "worker/search_results", lessons=search(storable(arguments["query"]))
        ),
        has_side_effects=False,
    )


def run_tool(call: ToolCall, tools: Sequence[Tool]) -> str:
    tool = next((tool for tool in tools if tool.spec.name == call.name), None)
    if tool is None:
        names = [tool.spec.name for tool in tools]
        raise ToolMistake(render_prompt("worker/tool_mistake", name=one_line(call.name, 80), tools=names))
    try:
        arguments = json.loads(JsonFormat(tool.spec.parameters).read(call.arguments))
    except InvalidAnswer as error:
        raise ToolMistake(render_prompt("worker/tool_mistake", name=call.name, problem=error)) from None
    return tool.run(arguments)


def _spec(name: str, argument: str) -> ToolSpec:
    parameters = {
        "type": "object",
        "properties": {argument: {"type": "string", "minLength": 1}},
        "required": [argument],
    }
    return ToolSpec(name, render_prompt(f"worker/{name}"), parameters)
