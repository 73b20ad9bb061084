"""The supervisor's tools. Each calls the function that the page for the same act calls."""

from agentrq.mcp import reference_files
from agentrq.mcp.supervisor import (
    autonomy,
    budgets,
    comparing,
    delegating,
    imports,
    insight,
    memory,
    memory_files,
    needs,
    plans,
    privacy,
    proposals,
    replays,
    requests,
    review,
    routing,
    schedules,
    tasks,
    triggers,
    worker_tools,
    workspaces,
)
from agentrq.mcp.toolbox import Toolbox

_MODULES = (
    workspaces,
    tasks,
    review,
    needs,
    worker_tools,
    memory,
    memory_files,
    insight,
    comparing,
    requests,
    plans,
    delegating,
    schedules,
    triggers,
    routing,
    budgets,
    imports,
    proposals,
    privacy,
    replays,
    autonomy,
)

_BOXES = (*(module.tools for module in _MODULES), reference_files.supervisor_tools)

tools = Toolbox({name: tool for box in _BOXES for name, tool in box.tools.items()})
