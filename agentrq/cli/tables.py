"""What `agentrq import` does without a database: reading the file, and printing its rows."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

from foundation.errors import Refused
from foundation.files.limits import FILE_BYTES
from foundation.files.tables.columns import NoHeader, Table
from foundation.text import plain, storable
from integrations.imports.rows import FIELDS, read_rows

# JSON may hold these as they are, but a terminal obeys them.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def dry_run(file: Path, columns: list[str], encoding: str, header_line: int, **unused: object) -> None:
    print_rows(read_work(read_file(file), chosen_columns(columns), encoding, header_line))


def read_file(file: Path) -> bytes:
    """Read a file, but no more of it than it takes to see that it is too large."""
    try:
        with file.open("rb") as opened:
            return opened.read(FILE_BYTES + 1)
    except OSError as error:
        raise Refused(f"Cannot read {file} ({error.strerror}).") from None


def chosen_columns(flags: list[str]) -> dict[str, str]:
    chosen = {}
    for flag in flags:
        field, has_name, name = storable(flag).partition("=")
        if not has_name or (field := field.replace("-", "_")) not in FIELDS:
            raise Refused(f"--column takes FIELD=NAME, not “{flag}”. The fields are: {', '.join(FIELDS)}.")
        chosen[field] = name.strip()
    return chosen


def read_work(data: bytes, chosen: dict[str, str], encoding: str, header_line: int) -> Table:
    try:
        return read_rows(data, chosen, encoding, header_line)
    except NoHeader as missing:
        raise Refused(
            f"{missing} Choose a column with --column brief=NAME, or another header with --header-row N."
        ) from None


def print_rows(table: Table) -> None:
    lines = (json.dumps(row.values, ensure_ascii=False).translate(_ESCAPES) for row in table.rows)
    # JSON Lines are UTF-8, whatever the terminal's locale.
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
    sys.stdout.flush()
    print_notes(table.notes)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(plain(note), file=sys.stderr)
