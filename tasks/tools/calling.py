"""How a call to a tool is read and run."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from django.db import InterfaceError, OperationalError

from foundation.errors import Refused
from foundation.leases import release_connection
from foundation.llm.formats import JsonFormat
from foundation.llm.types import InvalidAnswer, Json, ToolCall
from foundation.observing import genai
from foundation.prompts import render_prompt
from foundation.text import one_line, storable
from tasks.runs import RunLost
from tasks.tools.contract import Tool, ToolFailed

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ToolMistake:
    """Tells the model what was wrong with its call."""

    text: str


@dataclass(frozen=True)
class Result:
    text: str
    has_failed: bool = False


@dataclass(frozen=True)
class Use:
    """A call that names one of the worker's tools, and fits its parameters."""

    call: ToolCall
    tool: Tool
    arguments: Json

    @property
    def shown_arguments(self) -> str:
        """What the tool will be given, which is not always all that the model wrote."""
        return storable(json.dumps(self.arguments, indent=2, ensure_ascii=False))

    def run(self) -> Result:
        with genai.tool_span(self.call) as span:
            result = self._result()
            genai.record_tool_result(span, result.text, has_failed=result.has_failed)
        return result

    def _result(self) -> Result:
        release_connection()
        try:
            return Result(storable(self.tool.run(self.arguments)) or render_prompt("worker/tool_empty"))
        except (ToolFailed, Refused) as error:
            problem = str(error)
        except (RunLost, InterfaceError, OperationalError):
            raise
        except Exception:
            logger.exception("The tool %s crashed", self.call.name)
            problem = "The tool hit an unexpected error."
        return Result(storable(render_prompt("worker/tool_failed", problem=problem)), has_failed=True)


def read_call(call: ToolCall, tools: Sequence[Tool]) -> Use | ToolMistake:
    tool = next((tool for tool in tools if tool.spec.name == call.name), None)
    if tool is None:
        names = [tool.spec.name for tool in tools]
        return ToolMistake(render_prompt("worker/tool_mistake", name=one_line(call.name, 80), tools=names))
    try:
        return Use(call, tool, json.loads(JsonFormat(tool.spec.parameters).read(call.arguments)))
    except InvalidAnswer as error:
        return ToolMistake(render_prompt("worker/tool_mistake", name=call.name, problem=error))
