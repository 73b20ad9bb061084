"""Every built-in tool, in the order in which admins and models see them."""

from tasks.tools import events, memory_search, questions, reading
from tasks.tools.contract import BuiltIn

CATALOG: tuple[BuiltIn, ...] = (
    questions.TOOL,
    memory_search.TOOL,
    reading.READ,
    reading.SEARCH,
    events.TOOL,
)

TOOL_LABELS = {tool.name: tool.label for tool in CATALOG}
