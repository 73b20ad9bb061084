from workspaces.models.memory import MemoryChange, MemoryItem, MemoryVersion
from workspaces.models.needs import Need, Needs
from workspaces.models.tokens import AgentSession, Token
from workspaces.models.workspaces import AllowedTool, Member, Mission, Workspace, Workspaces, lock_workspace

__all__ = [
    "AgentSession",
    "AllowedTool",
    "Member",
    "MemoryChange",
    "MemoryItem",
    "MemoryVersion",
    "Mission",
    "Need",
    "Needs",
    "Token",
    "Workspace",
    "Workspaces",
    "lock_workspace",
]
