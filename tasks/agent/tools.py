"""The built-in agent's tools, and how a call to one is read."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from foundation.llm.formats import JsonFormat
from foundation.llm.types import InvalidAnswer, Json, ToolCall, ToolSpec
from foundation.prompts import render_prompt
from foundation.text import one_line, storable

ASK_QUESTION = "ask_question"
SEARCH_MEMORY = "search_memory"
TOOL_LABELS = {ASK_QUESTION: "Ask a person a question", SEARCH_MEMORY: "Search its own memory"}


class ToolMistake(Exception):
    """The message tells the model what was wrong with its call."""


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    run: Callable[[Json], str]


def question_tool() -> Tool:
    return Tool(_spec(ASK_QUESTION, "question"), lambda arguments: storable(arguments["question"]))


def search_tool(search: Callable[[str], Sequence[str]]) -> Tool:
    return Tool(
        _spec(SEARCH_MEMORY, "query"),
        lambda arguments: render_prompt(
            "worker/search_results", lessons=search(storable(arguments["query"]))
        ),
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
