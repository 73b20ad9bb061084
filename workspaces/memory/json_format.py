"""Memory as JSON, written and read."""

import json
import re
from collections.abc import Sequence
from typing import Any

from foundation.errors import Refused
from foundation.ids import ID_PATTERN
from foundation.text import one_line
from workspaces.memory.entries import Entry

FORMAT = "agentrq-memory"
# Version 1 had no origins.
VERSION = 2


def write(name: str, entries: Sequence[Entry]) -> str:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "workspace": name,
        "lessons": [{"text": e.text, **_marks(e)} for e in entries if e.is_lesson],
        "examples": [{"task": e.text, "output": e.output, **_marks(e)} for e in entries if not e.is_lesson],
    }
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def _marks(entry: Entry) -> dict[str, Any]:
    return {"pinned": entry.is_pinned} | ({"origin": entry.origin} if entry.origin else {})


def read(text: str) -> list[Entry]:
    document = _parsed(text)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise Refused(f'This JSON is not an export of memory: it lacks "format": "{FORMAT}".')
    if document.get("version") not in range(1, VERSION + 1):
        version = one_line(json.dumps(document.get("version")), 20)
        raise Refused(f"This export has format version {version}, and this AgentRQ reads up to {VERSION}.")
    _refuse_unknown(document, "The export", "format", "version", "workspace", "lessons", "examples")
    return _entries(document, "lesson", "text") + _entries(document, "example", "task", "output")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise Refused(f"Line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise Refused("This JSON is nested too deeply, or has a number that is too long.") from None


def _entries(document: dict[str, Any], kind: str, *fields: str) -> list[Entry]:
    rows = document.get(f"{kind}s") or []
    if not isinstance(rows, list):
        raise Refused(f'"{kind}s" must be a list.')
    return [_entry(row, f"{kind.capitalize()} {number}", fields) for number, row in enumerate(rows, 1)]


def _entry(row: Any, place: str, fields: Sequence[str]) -> Entry:
    for name in fields:
        if not isinstance(row, dict) or not isinstance(row.get(name), str):
            raise Refused(f'{place} needs a string called "{name}".')
    _refuse_unknown(row, place, *fields, "pinned", "origin")
    if not isinstance(row.get("pinned"), bool | None):
        raise Refused(f'{place}: "pinned" must be true or false.')
    origin = row.get("origin") or ""
    if not (isinstance(origin, str) and re.fullmatch(f"({ID_PATTERN})?", origin)):
        raise Refused(f'{place}: "origin" must be the id that the export gave it, or be left out.')
    return Entry(row[fields[0]], row.get("output"), bool(row.get("pinned")), origin)


def _refuse_unknown(row: dict[str, Any], place: str, *known: str) -> None:
    """A misspelt key would otherwise lose a pin, or every example."""
    for name in row:
        if name not in known:
            raise Refused(
                f"{place} has the unknown key {one_line(json.dumps(name), 40)}. It takes: {', '.join(known)}."
            )
