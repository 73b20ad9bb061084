"""The format of a backup: a zip file with a manifest, and a file of JSON lines for each table."""

import base64
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any, TypedDict
from zipfile import BadZipFile, ZipFile

from foundation.errors import Refused

FORMAT = 1
MANIFEST = "manifest.json"
KEY = "secret.key"


class TableEntry(TypedDict):
    columns: list[str]
    rows: int


class Manifest(TypedDict):
    format: int
    version: str
    created_at: str
    migrations: list[list[str]]
    tables: dict[str, TableEntry]
    # A word encrypted with the secret key, which tells whether another installation has that key.
    key_check: str


def part_of(table: str) -> str:
    return f"tables/{table}.jsonl"


def line_of(row: tuple[Any, ...]) -> bytes:
    """Each value is in the form that its field's `to_python` reads."""
    return json.dumps(row, default=_as_text, separators=(",", ":")).encode() + b"\n"


def _as_text(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return str(value)
    raise TypeError(f"A backup cannot hold a {type(value).__name__}.")


@contextmanager
def opened(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Only if all of it can be read."""
    try:
        archive = ZipFile(path)
    except OSError as error:
        raise Refused(f"Cannot read {path} ({error.strerror}).") from None
    except BadZipFile:
        raise Refused(f"{path} is not a backup of AgentRQ, or its end is missing.") from None
    with archive:
        try:
            manifest: Manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] > FORMAT:
                raise Refused(
                    f"{path} is from a newer version of AgentRQ, {manifest['version']}. Install that one."
                )
            # Reading a part to its end checks its checksum.
            if KEY in archive.namelist():
                archive.read(KEY)
            for table, entry in manifest["tables"].items():
                with archive.open(part_of(table)) as part:
                    if (
                        sum(block.count(b"\n") for block in iter(lambda: part.read(2**20), b""))
                        != entry["rows"]
                    ):
                        raise ValueError(table)
        except (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError):
            raise Refused(f"{path} is damaged, or is not a backup of AgentRQ. Nothing was changed.") from None
        yield archive, manifest
