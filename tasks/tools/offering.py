"""Which tools a worker is shown."""

from dataclasses import replace

from foundation.llm.quirks import NO_TOOLS
from foundation.llm.types import ToolSpec
from foundation.prompts import render_prompt
from tasks.tools.catalog import CATALOG
from tasks.tools.contract import BuiltIn, Tool, Workbench
from tasks.tools.questions import ASK_QUESTION
from workspaces.shapes import ShapeKind


def tools_for(bench: Workbench) -> list[Tool]:
    names = bench.workspace.tool_names
    return [
        Tool(ToolSpec(each.name, offer.description, offer.parameters), offer.run, each.has_side_effects)
        for each in CATALOG
        if (names is None or each.name in names) and _can_use(each, bench) and (offer := each.build(bench))
    ]


def disarmed(tool: Tool) -> Tool:
    """The model is still offered it, so that its prompt is the usual one."""
    if not tool.has_side_effects:
        return tool
    return replace(tool, run=lambda _: render_prompt("worker/tool_not_run"), has_side_effects=False)


def _can_use(tool: BuiltIn, bench: Workbench) -> bool:
    if NO_TOOLS in bench.model.quirks:
        # It can still ask in plain words.
        return tool.name == ASK_QUESTION
    return tool.serves_choices or bench.workspace.shape_kind != ShapeKind.CHOICE
