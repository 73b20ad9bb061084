"""Every built-in tool, in the order in which admins and models see them."""

from tasks.tools import events, fetching, memory_search, python, questions, reading, writing
from tasks.tools.contract import BuiltIn

CATALOG: tuple[BuiltIn, ...] = (
    questions.TOOL,
    memory_search.TOOL,
    reading.READ,
    reading.SEARCH,
    python.TOOL,
    writing.TOOL,
    fetching.TOOL,
    events.TOOL,
)

TOOL_LABELS = {tool.name: tool.label for tool in CATALOG}
TOOL_SUMMARIES = {tool.name: f"{tool.label}. {tool.summary}" for tool in CATALOG}
