from agentrq.mcp.toolbox import Toolbox

tools = Toolbox()
