"""Reads the headers or the variables that an admin typed. No message repeats any of it."""

import re

from foundation.errors import Refused, checked_text

CHARACTERS = 20_000
_HEADER = re.compile(r"([A-Za-z0-9_-]{1,100})[ \t]*:[ \t]*([ -~]+)")
_VARIABLE = re.compile(r"(?:export +)?([A-Za-z_][A-Za-z0-9_]{0,99})[ \t]*=[ \t]*(.*)")
_OURS = ("host", "content-length", "content-type", "transfer-encoding", "accept-encoding", "mcp-session-id")


def read_secrets(text: str, *, is_command: bool) -> dict[str, str]:
    secrets = {}
    for number, line in enumerate(checked_text(text, "secrets", CHARACTERS, required=False).split("\n"), 1):
        if not line.strip():
            continue
        if not (match := (_VARIABLE if is_command else _HEADER).fullmatch(line.strip())):
            form = "NAME=value" if is_command else "Header: value, in ASCII"
            raise Refused(f"Write line {number} like {form}.", field="secrets")
        name, value = match.groups()
        if not is_command and name.lower() in _OURS:
            raise Refused(f"AgentRQ sets the header on line {number} itself.", field="secrets")
        is_quoted = is_command and len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        secrets[name] = value[1:-1] if is_quoted else value
    return secrets
