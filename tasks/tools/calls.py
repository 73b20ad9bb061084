"""Which tools a worker is shown, and how a call to one is read and run."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from django.db import InterfaceError, OperationalError
from django.db.models import Exists, QuerySet

from foundation.database.leases import release_connection
from foundation.database.prepared import prepared
from foundation.errors import Refused
from foundation.llm.client.quirks import NO_TOOLS
from foundation.llm.formats import JsonFormat
from foundation.llm.types import InvalidAnswer, Json, ToolCall, ToolSpec
from foundation.observability import genai
from foundation.prompts import render_prompt
from foundation.text import one_line, storable
from tasks.reference.models import ReferenceFile
from tasks.runs import RunLost
from tasks.tools.base import BuiltIn, Tool, ToolFailed, Workbench
from tasks.tools.catalog import ASK_QUESTION, CATALOG
from tasks.tools.servers.sessions import Sessions
from tasks.tools.services import modes_from
from workspaces.models import ServerTool, ToolMode, Workspace
from workspaces.shapes import ShapeKind

logger = logging.getLogger(__name__)


# How a call to a tool is read and run.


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


# Which tools a worker is shown: its own workspace's, and never one that is denied.


def tools_for(bench: Workbench, sessions: Sessions | None) -> list[Tool]:
    """Without `sessions`, no server's tool runs."""
    # Read afresh, so that an admin's change reaches a run that is under way.
    chosen, has_reference, has_server_tools = _equipment(bench.workspace.id).get()
    tools = _built_in(replace(bench, may_have_reference=has_reference), modes_from(chosen))
    if has_server_tools and NO_TOOLS not in bench.model.quirks:
        tools += _from_servers(bench, sessions)
    return tools


def disarmed(tool: Tool) -> Tool:
    """For a replay, which asks nobody. The model is still offered it, so that its prompt is the usual one."""
    if not (tool.has_side_effects or tool.needs_permission):
        return tool
    return replace(tool, run=_not_run, has_side_effects=False, needs_permission=False)


def _built_in(bench: Workbench, modes: dict[str, ToolMode]) -> list[Tool]:
    return [
        Tool(
            ToolSpec(each.name, offer.description, offer.parameters),
            offer.run,
            each.has_side_effects,
            needs_permission=modes[each.name] == ToolMode.ASK,
        )
        for each in CATALOG
        if modes[each.name] != ToolMode.DENY and _can_use(each, bench) and (offer := each.build(bench))
    ]


def _from_servers(bench: Workbench, sessions: Sessions | None) -> list[Tool]:
    """Each counts as having side effects, whatever its server says."""
    tools = ServerTool.objects.filter(server__workspace=bench.workspace.id)
    return [
        Tool(
            ToolSpec(each.name, each.description, json.loads(each.parameters)),
            partial(sessions.call, each) if sessions else _not_run,
            needs_permission=each.mode == ToolMode.ASK,
        )
        for each in tools.exclude(mode=ToolMode.DENY).select_related("server")
    ]


def _can_use(tool: BuiltIn, bench: Workbench) -> bool:
    if NO_TOOLS in bench.model.quirks:
        # It can still ask in plain words.
        return tool.name == ASK_QUESTION
    return tool.serves_choices or bench.workspace.shape_kind != ShapeKind.CHOICE


def _not_run(arguments: Json) -> str:
    return render_prompt("worker/tool_not_run")


@prepared
def _equipment(workspace_id: str) -> QuerySet[Workspace, tuple[dict[str, str], bool, bool]]:
    reference = ReferenceFile.objects.filter(workspace=workspace_id)
    served = ServerTool.objects.filter(server__workspace=workspace_id)
    workspace = Workspace.objects.filter(pk=workspace_id).order_by()
    return workspace.values_list("tool_modes", Exists(reference), Exists(served))
