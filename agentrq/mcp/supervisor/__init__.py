"""The supervisor's tools. Each calls the function that the page for the same act calls."""

from agentrq.mcp.supervisor import insight, memory, needs, review, tasks, workspaces
from agentrq.mcp.toolbox import Toolbox

tools = Toolbox(
    {
        name: tool
        for module in (workspaces, tasks, review, needs, memory, insight)
        for name, tool in module.tools.tools.items()
    }
)
