"""Says what a worker can really do, given its runner, its model and the modes of its tools."""

from collections.abc import Sequence
from dataclasses import dataclass

from foundation.llm.client.quirks import NO_TOOLS
from foundation.llm.models import ChatModel
from tasks import queries
from tasks.code.tools import CODE_TOOLS
from tasks.tools.calls import can_use
from tasks.tools.catalog import FETCH_URL, READ, RUN_PYTHON, SEARCH, WRITE_FILE
from tasks.tools.services import modes_from, server_tools
from workspaces.models import Workspace
from workspaces.tools.models import ToolMode


@dataclass(frozen=True)
class Abilities:
    # Nothing is known of an outside agent's tools.
    is_outside: bool = False
    can_compute: bool = False
    can_read: bool = False
    can_write: bool = False
    can_fetch: bool = False
    has_reference: bool = False
    has_code: bool = False
    # The names of the tools that it may use, by their MCP server's name.
    served: Sequence[tuple[str, list[str]]] = ()


def abilities_of(workspaces: Sequence[Workspace]) -> dict[Workspace, Abilities]:
    default = ChatModel.objects.default()
    return {each: _abilities(each, each.model or default) for each in workspaces}


def _abilities(workspace: Workspace, model: ChatModel | None) -> Abilities:
    if workspace.is_external or model is None or model.is_tiny:
        return Abilities(is_outside=workspace.is_external)
    chosen, has_reference, has_servers, has_code = queries.tool_settings(workspace.id).get()
    modes = modes_from(chosen)
    usable = [
        tool
        for tool in (RUN_PYTHON, READ, WRITE_FILE, FETCH_URL, SEARCH, *CODE_TOOLS)
        if modes[tool.name] != ToolMode.DENY and can_use(tool, workspace, model)
    ]
    served: dict[str, list[str]] = {}
    if has_servers and NO_TOOLS not in model.quirks:
        allowed = server_tools(workspace).exclude(mode=ToolMode.DENY)
        for server, name in allowed.values_list("server__name", "remote_name"):
            served.setdefault(server, []).append(name)
    return Abilities(
        can_compute=RUN_PYTHON in usable,
        can_read=READ in usable,
        can_write=WRITE_FILE in usable,
        can_fetch=FETCH_URL in usable,
        has_reference=has_reference and SEARCH in usable,
        has_code=has_code and any(tool in usable for tool in CODE_TOOLS),
        served=list(served.items()),
    )
