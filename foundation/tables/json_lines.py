"""JSON Lines: one object a line, whose keys are the columns."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from foundation.errors import Refused
from foundation.llm.json_text import parse_json
from foundation.tables import limits
from foundation.tables.columns import Columns, listed
from foundation.tables.rows import Fault, Record, Table, fill

# Not a bracket alone: a CSV file's title may be “[Draft]”.
_START = re.compile(r"""(?:\s*+(?:#|//).*+)*+\s*+(?:\[\s*+)?\{\s*+["'}]""")
_ONE_DOCUMENT = re.compile(r"\s*+(?:\[|\{[ \t]*+\n)")


def is_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json_lines(text: str, columns: Columns) -> Table:
    if _ONE_DOCUMENT.match(text):
        raise Refused(
            "This is a JSON list or indented JSON, not JSON Lines. Put each object on a line of its own, "
            "with no brackets or commas between them."
        )
    keys: dict[str, None] = {}
    table = fill(Table(), _records(text, columns, keys), columns.required)
    table.columns = list(keys)
    table.notes += columns.notes_on(table.columns)
    return table


def _records(text: str, columns: Columns, keys: dict[str, None]) -> Iterator[Record]:
    # Not splitlines(), which also cuts at separators that a JSON string may hold.
    for number, line in enumerate(io.StringIO(text), 1):
        content = line.lstrip("\ufeff").strip()
        yield (
            number,
            _values(content, columns, keys) if content and not content.startswith(("#", "//")) else None,
        )


def _values(line: str, columns: Columns, keys: dict[str, None]) -> dict[str, str] | Fault | None:
    try:
        row = parse_json(line)
    except ValueError as error:
        return Fault(f"It is not valid JSON: {str(error).replace(' at line 1, ', ' at ')}.")
    if not isinstance(row, dict):
        return Fault("It is not a JSON object.")
    if len(row) > limits.COLUMNS:
        return Fault(f"It has more than {limits.COLUMNS:,} keys.")
    if twice := columns.named_twice(row):
        return Fault(f"Two keys are called “{twice}”.")
    if all(value in (None, "") for value in row.values()):
        return None
    keys |= dict.fromkeys(row)
    values = {name: _text(value) for key, value in row.items() if (name := columns.named(key))}
    if missing := [name for name in columns.required if name not in values]:
        return Fault(f"It has no “{missing[0]}”, only {listed(row)}.")
    return dict.fromkeys(columns.names, "") | values


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value.replace("\0", "") if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
