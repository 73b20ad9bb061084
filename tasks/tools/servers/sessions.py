"""A run's sessions: one with each server that it calls, so that a server can keep state between calls."""

import json
import shlex
import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, quote, urlsplit

from foundation.encryption import decrypt
from foundation.llm.types import Json
from foundation.observability.logs import conceal
from foundation.text import storable
from tasks.tools.base import ToolFailed
from workspaces.tools.models import ServerTool, ToolServer

if TYPE_CHECKING:
    from tasks.tools.servers.connection import Connection


ENDED = "Its session is over; another call starts a new one. This call may or may not have taken effect."
RESTARTED = "[The session with this server had ended, so this call ran in a new one.]"
HIDDEN = "[secret]"
# Shorter values, such as "1" or "true", are settings, and turn up in results by chance.
SHORTEST_SECRET = 8
_SHORTEST_KEY_IN_A_PATH = 20


@dataclass(frozen=True)
class ServerTarget:
    """How to reach a server, with its secrets in the clear. It lives in memory only."""

    command: tuple[str, ...]
    url: str = field(repr=False)
    secrets: dict[str, str] = field(repr=False)
    may_be_private: bool
    timeout_seconds: float

    @classmethod
    def of(cls, server: ToolServer) -> "ServerTarget":
        """Decrypt a server's settings. Raises Refused if the installation's key has changed."""
        target = cls(
            tuple(shlex.split(server.command)),
            decrypt(server.encrypted_url, "address"),
            json.loads(decrypt(server.encrypted_secrets, "secrets") or "{}"),
            server.may_be_private,
            server.timeout_seconds,
        )
        conceal(*target._forms)
        return target

    def scrubbed(self, text: str) -> str:
        """Hide the secrets in a text. A server may repeat one, as in "invalid key: …"."""
        for secret in sorted(self._forms, key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
        return storable(text)

    def scrubbed_json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.scrubbed_json(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self.scrubbed_json(each) for each in value]
        return self.scrubbed(value) if isinstance(value, str) else value

    @cached_property
    def _forms(self) -> set[str]:
        address = urlsplit(self.url)
        values = [*self.secrets.values(), address.password or "", *(v for _, v in parse_qsl(address.query))]
        # The token of "Bearer …".
        values += [value.split()[-1] for value in values if value.strip()]
        values += [part for part in address.path.split("/") if len(part) >= _SHORTEST_KEY_IN_A_PATH]
        return {
            form
            for value in values
            if len(value) >= SHORTEST_SECRET
            for form in (value, json.dumps(value)[1:-1], quote(value, safe=""))
        }


def connect(target: ServerTarget, lost: threading.Event) -> "Connection":
    # The SDK is slow to import, and most workers never need it.
    from tasks.tools.servers.connection import Connection

    return Connection(target, lost)


class ServerSessions:
    def __init__(self, lost: threading.Event) -> None:
        self._lost = lost
        self._open: dict[str, tuple[ServerTarget, Connection]] = {}

    def call(self, tool: ServerTool, arguments: Json) -> str:
        server, target = tool.server, ServerTarget.of(tool.server)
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


class ServerFailed(Exception):
    """A server failed. The message is for the model and admins, once it has been scrubbed."""
