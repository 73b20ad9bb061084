"""Writes and opens backups: a zip file with a manifest, and a file of JSON lines for each table."""

import base64
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, time
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any, TypedDict
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection, models, transaction
from django.utils import timezone
from filelock import FileLock

from agentrq.models import Heartbeat
from agentrq.ops.schema import DatabaseSchema
from foundation.encryption import encrypt
from foundation.errors import Refused
from foundation.text import one_line
from integrations.models import Presence

DAYS_KEPT = 3
_UNFINISHED = ".unfinished-"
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


def write_backup(path: Path, *, with_key: bool = False) -> int:
    """Write every row as it was at one moment, and return how many.

    It holds up no writer. The file appears only when it is whole, and only its owner can read it.
    """
    if path.exists():
        raise Refused(f"{path} is there already. Choose another name.")
    remove_unfinished_backups(path.parent)
    try:
        with (
            tempfile.TemporaryDirectory(dir=path.parent, prefix=_UNFINISHED) as folder,
            FileLock(Path(folder, "lock")),
        ):
            (draft := Path(folder, "backup")).touch(0o600)
            with draft.open("wb") as file:
                rows = _write(file, with_key)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise Refused(f"Cannot write the backup {path} ({error.strerror}).") from None
    except DatabaseError as error:
        raise Refused(
            f"No backup was made: the database failed ({one_line(str(error), 200)}). Run `agentrq doctor`."
        ) from None
    return rows


def remove_unfinished_backups(folder: Path) -> None:
    """Delete what killed backups left there, which no erasure would reach. A running one holds its lock."""
    for draft in folder.glob(f"{_UNFINISHED}*/backup"):
        with suppress(OSError), FileLock(draft.with_name("lock"), timeout=0):
            shutil.rmtree(draft.parent)


def back_up_automatically(before: str) -> Path:
    folder: Path = settings.BACKUP_DIR
    folder.mkdir(mode=0o700, exist_ok=True)
    write_backup(path := folder / f"before-{before}-{timezone.now():%Y%m%d-%H%M%S-%f}.zip")
    return path


def back_up_before_upgrade() -> Path:
    """Back up, and thin out older backups of this kind.

    One from before a restore may be its data's only copy.
    """
    path = back_up_automatically("upgrade")
    # By days, or a start that keeps failing would push out the backup from before its first try.
    ones = sorted(path.parent.glob("before-upgrade-*.zip"))
    first_of_each_day = {each.name.split("-")[2]: each for each in reversed(ones)}
    for each in set(ones) - {path, *sorted(first_of_each_day.values())[-DAYS_KEPT:]}:
        each.unlink()
    return path


def _write(file: IO[bytes], with_key: bool) -> int:
    with _snapshot(), ZipFile(file, "w", ZIP_DEFLATED, compresslevel=3) as zipped:
        schema = DatabaseSchema()
        schema.refuse_newer(schema.applied, "The database")
        if not schema.applied:
            raise Refused(
                "There is nothing to back up: the database is empty. Check AGENTRQ_DATA_DIR and DATABASE_URL."
            )
        tables = schema.tables(schema.applied)
        # They say which processes are running, and none of those would be after a restore.
        for model in (Heartbeat, Presence):
            tables.pop(model._meta.db_table, None)
        manifest: Manifest = {
            "format": FORMAT,
            "version": version("agentrq"),
            "created_at": timezone.now().isoformat(),
            "migrations": [list(each) for each in schema.nodes(schema.applied)],
            "tables": {name: _write_table(zipped, name, model) for name, model in tables.items()},
            "key_check": encrypt("key"),
        }
        zipped.writestr(MANIFEST, json.dumps(manifest, indent=1))
        if with_key:
            zipped.writestr(KEY, settings.SECRET_KEY)
    return sum(entry["rows"] for entry in manifest["tables"].values())


def _write_table(zipped: ZipFile, name: str, model: type[models.Model]) -> TableEntry:
    fields = model._meta.local_concrete_fields
    entry: TableEntry = {"columns": [field.attname for field in fields], "rows": 0}
    may_be_large = any(isinstance(field, models.BinaryField) and not field.null for field in fields)
    rows = model._base_manager.order_by().values_list(*entry["columns"])
    with zipped.open(part_of(name), "w", force_zip64=True) as part:
        for row in rows.iterator(chunk_size=10 if may_be_large else 500):
            part.write(line_of(row))
            entry["rows"] += 1
    return entry


@contextmanager
def _snapshot() -> Iterator[None]:
    if connection.vendor != "sqlite":
        with transaction.atomic():
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
        return
    # Our usual transactions take the write lock at once.
    connection.cursor().execute("BEGIN DEFERRED")
    try:
        yield
    finally:
        connection.connection.rollback()


def part_of(table: str) -> str:
    return f"tables/{table}.jsonl"


def line_of(row: tuple[Any, ...]) -> bytes:
    """Write a row as a line of JSON, with each value in the form that its field's `to_python` reads."""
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
    """Open a backup, after checking that all of it can be read."""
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
                    rows = sum(block.count(b"\n") for block in iter(lambda: part.read(2**20), b""))
                if rows != entry["rows"]:
                    raise ValueError(table)
        except (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError):
            raise Refused(f"{path} is damaged, or is not a backup of AgentRQ. Nothing was changed.") from None
        yield archive, manifest
