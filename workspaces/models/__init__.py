from workspaces.models.memory import ImportPreview, MemoryChange, MemoryItem, MemoryVersion
from workspaces.models.needs import Need, Needs
from workspaces.models.tokens import AgentSession, Token
from workspaces.models.tools import ServerTool, ToolMode, ToolServer
from workspaces.models.totals import Recount, Subtotal
from workspaces.models.workspaces import (
    AllowedTool,
    Member,
    Mission,
    Workspace,
    Workspaces,
    lock_if_open,
    lock_workspace,
    note_start,
    pulse_of,
)

__all__ = [
    "AgentSession",
    "AllowedTool",
    "ImportPreview",
    "Member",
    "MemoryChange",
    "MemoryItem",
    "MemoryVersion",
    "Mission",
    "Need",
    "Needs",
    "Recount",
    "ServerTool",
    "Subtotal",
    "Token",
    "ToolMode",
    "ToolServer",
    "Workspace",
    "Workspaces",
    "lock_if_open",
    "lock_workspace",
    "note_start",
    "pulse_of",
]
