"""Asks a server for its tools, in the background, so that an admin can choose among them."""

import hashlib
import logging
import re
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from foundation import limits
from foundation.accounts.actors import SYSTEM
from foundation.errors import Refused
from foundation.leases import holding, lease_end, release_connection
from foundation.text import storable
from tasks.permissions import apply_mode
from tasks.tools.servers.schemas import plain_parameters
from tasks.tools.servers.sessions import connect
from tasks.tools.servers.targets import ServerFailed, Target
from workspaces.models import ServerTool, ToolMode, ToolServer, lock_workspace

if TYPE_CHECKING:
    from mcp.types import Tool

logger = logging.getLogger(__name__)
NAME = 64
# What the strictest of the models' APIs takes.
DESCRIPTION = 1024
_LISTED = ("remote_name", "description", "parameters", "claims_read_only")


def servers_to_list() -> QuerySet[ToolServer]:
    return ToolServer.objects.filter(list_at__lte=Now())


def list_next_server() -> bool:
    server = servers_to_list().order_by("list_at").first()
    if server is None:
        return False
    due = servers_to_list().filter(pk=server.pk, listing=server.listing)
    if due.update(list_at=lease_end(), listing=F("listing") + 1):
        _list(
            server, ToolServer.objects.filter(pk=server.pk, listing=server.listing + 1).exclude(list_at=None)
        )
    return True


def _list(server: ToolServer, ours: QuerySet[ToolServer]) -> None:
    tools, problem = [], ""
    with holding(lambda: bool(ours.update(list_at=lease_end())), lambda: ours.update(list_at=Now())) as lost:
        try:
            release_connection()
            with closing(connect(Target.of(server), lost)) as connection:
                tools = _rows(server, connection.list_tools())
        except (ServerFailed, Refused) as error:
            problem = str(error)
        except Exception:
            # Otherwise it would be tried again for ever, each time its lease ran out.
            logger.exception("Listing the tools of server %s crashed", server.id)
            problem = "AgentRQ hit an unexpected error. The worker's log has the details."
        if lost.is_set():
            return
    with transaction.atomic():
        lock_workspace(server.workspace_id)
        state = ToolServer.State.FAULTY if problem else ToolServer.State.READY
        note = problem
        if len(tools) > limits.TOOLS_A_SERVER:
            note = f"Only its first {limits.TOOLS_A_SERVER} tools are listed."
        if ours.update(state=state, state_note=note, list_at=None) and not problem:
            _store(server, tools[: limits.TOOLS_A_SERVER])


def _rows(server: ToolServer, tools: Sequence["Tool"]) -> list[ServerTool]:
    rows = (
        ServerTool(
            server=server,
            name=safe_name(server.name, tool.name),
            remote_name=storable(tool.name),
            description=(tool.description or tool.title or "").strip()[:DESCRIPTION],
            parameters=plain_parameters(tool.input_schema),
            claims_read_only=bool(tool.annotations and tool.annotations.read_only_hint),
        )
        for tool in tools[: limits.TOOLS_A_SERVER + 1]
    )
    return list({row.name: row for row in rows}.values())


def safe_name(server_name: str, remote_name: str) -> str:
    """A name that had to change ends in a digest of the original, so that it stays unique and the same."""
    name = f"{server_name}__{remote_name}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and len(name) <= NAME:
        return name
    return f"{safe[: NAME - 9]}_{hashlib.sha256(remote_name.encode()).hexdigest()[:8]}"


def _store(server: ToolServer, tools: Sequence[ServerTool]) -> None:
    """A tool that is still there keeps its mode. A new one is denied until somebody chooses."""
    gone = server.tools.exclude(name__in=[tool.name for tool in tools])
    apply_mode(server.workspace, list(gone.values_list("name", flat=True)), ToolMode.DENY, by=SYSTEM)
    gone.delete()
    ServerTool.objects.bulk_create(
        tools, update_conflicts=True, unique_fields=["server", "name"], update_fields=_LISTED
    )
