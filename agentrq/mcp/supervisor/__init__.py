"""The supervisor's tools. Each calls the function that the page for the same act calls."""

from agentrq.mcp.supervisor import (
    budgets,
    insight,
    memory,
    needs,
    requests,
    review,
    routing,
    tasks,
    workspaces,
)
from agentrq.mcp.toolbox import Toolbox

tools = Toolbox(
    {
        name: tool
        for module in (workspaces, tasks, review, needs, memory, insight, requests, routing, budgets)
        for name, tool in module.tools.tools.items()
    }
)
