"""How to reach a server, with its secrets in the clear. It lives in memory only."""

import json
import shlex
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from foundation.encryption import decrypt
from foundation.observing.redaction import conceal
from foundation.text import storable
from workspaces.models import ToolServer

HIDDEN = "[secret]"
# Shorter values, such as "1" or "true", are settings, and turn up in results by chance.
SHORTEST_SECRET = 8
_SHORTEST_KEY_IN_A_PATH = 20


class ServerFailed(Exception):
    """The message is for the model and for admins, once `Target.scrubbed` has been over it."""


@dataclass(frozen=True)
class Target:
    command: tuple[str, ...]
    url: str = field(repr=False)
    secrets: dict[str, str] = field(repr=False)
    may_be_private: bool
    timeout_seconds: float

    @classmethod
    def of(cls, server: ToolServer) -> "Target":
        """Raises Refused if the installation's key has changed."""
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
        """A server may repeat a secret, as in "invalid key: …"."""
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
