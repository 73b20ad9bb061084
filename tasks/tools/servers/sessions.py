"""A run's sessions: one with each server that it calls, so that a server can keep state between calls."""

import threading
from typing import TYPE_CHECKING

from foundation.llm.types import Json
from tasks.tools.contract import ToolFailed
from tasks.tools.servers.targets import ServerFailed, Target
from workspaces.models import ServerTool

if TYPE_CHECKING:
    from tasks.tools.servers.connection import Connection

ENDED = "Its session is over; another call starts a new one. This call may or may not have taken effect."
RESTARTED = "[The session with this server had ended, so this call ran in a new one.]"


def connect(target: Target, lost: threading.Event) -> "Connection":
    # The SDK is slow to import, and most workers never need it.
    from tasks.tools.servers.connection import Connection

    return Connection(target, lost)


class Sessions:
    def __init__(self, lost: threading.Event) -> None:
        self._lost = lost
        self._open: dict[str, tuple[Target, Connection]] = {}

    def call(self, tool: ServerTool, arguments: Json) -> str:
        server, target = tool.server, Target.of(tool.server)
        earlier = self._open.get(server.id)
        is_stale = earlier is not None and not (earlier[0] == target and earlier[1].is_open)
        if is_stale:
            self._end(server.id)
        if server.id not in self._open:
            self._open[server.id] = target, connect(target, self._lost)
        connection = self._open[server.id][1]
        try:
            text = connection.call(tool.remote_name, arguments)
        except ServerFailed as failure:
            if connection.is_open:
                raise ToolFailed(f"The server “{server}” says: {failure}") from None
            self._end(server.id)
            raise ToolFailed(f"The server “{server}” failed. {failure}\n{ENDED}") from None
        return f"{RESTARTED}\n{text}" if is_stale else text

    def close(self) -> None:
        for server_id in list(self._open):
            self._end(server_id)

    def _end(self, server_id: str) -> None:
        self._open.pop(server_id)[1].close()
