"""Builds the tables as the backup had them, fills them, and then migrates to this version."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.db import Error as DatabaseError
from django.db import connection, models, transaction
from django.db.models.functions import Now
from django.utils import timezone

from agentrq.models import GONE_AFTER_SECONDS, Heartbeat
from agentrq.ops.backup import KEY, Manifest, back_up_automatically, opened, part_of
from agentrq.ops.schema import DatabaseSchema, migrate, schema_transaction
from foundation.accounts.models import User
from foundation.encryption import is_readable
from foundation.errors import Refused
from foundation.llm.models import ChatModel
from foundation.text import one_line
from integrations.models import Presence
from supervision.requests.models import Request
from workspaces.models import Workspace
from workspaces.tokens.models import Token

BYTES_A_BATCH = 2_000_000
MARK = "restore-unfinished"


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    # Where the data that it replaced now is.
    replaced: Path | None
    has_its_key: bool
    # Where the data folder's key now is, if the backup's took its place.
    earlier_key: Path | None


def restore(path: Path, *, may_replace: bool) -> Restored:
    """Put a backup in place of the database's rows, whole or not at all."""
    schema = DatabaseSchema()
    schema.refuse_newer(schema.applied, "The database")
    is_in_use = has_been_used()
    with _marked(path, is_needed=not is_in_use), opened(path) as (zipped, manifest):
        migrations = [(app, name) for app, name in manifest["migrations"]]
        schema.refuse_newer(migrations, str(path))
        _check_way_is_clear(is_in_use, may_replace)
        replaced = back_up_automatically("restore") if is_in_use else None
        try:
            with schema_transaction():
                if schema.nodes(schema.applied) != schema.nodes(migrations):
                    _drop_tables(schema)
                    migrate(_latest_of_each_app(schema, migrations))
                _fill(zipped, manifest, schema.tables(migrations))
                migrate()
                _fetch_missing_models()
                has_its_key = is_readable(manifest["key_check"])
                connection.check_constraints()
                # Before the commit. The earlier key goes on working, so a crash leaves either data readable.
                earlier_key = None if has_its_key else _adopt_key(zipped)
        except (DatabaseError, ValidationError, ValueError, LookupError) as error:
            cause = one_line(str(error), 300)
            raise Refused(f"The backup could not be loaded ({cause}). Nothing was changed.") from None
    return Restored(manifest, replaced, has_its_key or bool(earlier_key), earlier_key)


@contextmanager
def _marked(path: Path, *, is_needed: bool) -> Iterator[None]:
    """Leave a mark in the data folder unless the restore ends, or is refused."""
    mark = settings.DATA_DIR / MARK
    was_marked = mark.exists()
    if is_needed:
        mark.write_text(str(path.absolute()))
    try:
        yield
    except Refused:
        if not was_marked:
            mark.unlink(missing_ok=True)
        raise
    mark.unlink(missing_ok=True)


def _has_any(*sets: models.QuerySet[Any]) -> bool:
    present = set(connection.introspection.table_names())
    return any(rows.model._meta.db_table in present and rows.exists() for rows in sets)


def has_been_used() -> bool:
    return _has_any(*(model._base_manager.all() for model in (User, Workspace, Token, Request)))


def _check_way_is_clear(is_in_use: bool, may_replace: bool) -> None:
    # A web server has no heartbeat, and what it accepted meanwhile would be lost.
    if _has_any(Heartbeat.objects.living(), Presence.objects.filter(lease_until__gt=Now())):
        raise Refused(
            "AgentRQ is running on this database. Stop all its processes first. "
            f"One that was killed counts as running for {GONE_AFTER_SECONDS} seconds."
        )
    if is_in_use and not may_replace:
        raise Refused("This installation has data. Add --replace to back that up and replace it.")


def _drop_tables(schema: DatabaseSchema) -> None:
    present = set(connection.introspection.table_names())
    ours = {*schema.tables(schema.applied), "django_migrations"} if schema.applied else set()
    with connection.schema_editor() as editor:
        for table in ours & present:
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})


def _latest_of_each_app(schema: DatabaseSchema, migrations: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Keep each app's latest migration. Naming an earlier one as well would undo those after it."""
    graph, nodes = schema.executor.loader.graph, schema.nodes(migrations)
    earlier = {
        parent.key for node in nodes for parent in graph.node_map[node].parents if parent.key[0] == node[0]
    }
    return [node for node in nodes if node not in earlier]


def _fill(zipped: ZipFile, manifest: Manifest, tables: dict[str, type[models.Model]]) -> None:
    """Load the rows with plain inserts, so that no default or clock changes a value.

    Keys are checked later.
    """
    quoted = connection.ops.quote_name
    with connection.cursor() as cursor:
        for statement in connection.ops.sql_flush(no_style(), list(tables), reset_sequences=True):
            cursor.execute(statement)
        for name, entry in manifest["tables"].items():
            by_name = {field.attname: field for field in tables[name]._meta.local_concrete_fields}
            fields = [by_name[column] for column in entry["columns"]]
            columns = ", ".join(quoted(field.column or "") for field in fields)
            blanks = ", ".join(["%s"] * len(fields))
            with zipped.open(part_of(name)) as lines:
                for batch in _batches(lines, fields):
                    cursor.executemany(f"INSERT INTO {quoted(name)} ({columns}) VALUES ({blanks})", batch)
        for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
            cursor.execute(statement)


def _batches(lines: Iterable[bytes], fields: list["models.Field[Any, Any]"]) -> Iterator[list[list[Any]]]:
    batch, size, database = [], 0, transaction.get_connection()
    for line in lines:
        pairs = zip(fields, json.loads(line), strict=True)
        batch.append([field.get_db_prep_save(field.to_python(value), database) for field, value in pairs])
        if (size := size + len(line)) > BYTES_A_BATCH:
            yield batch
            batch, size = [], 0
    yield batch


def _fetch_missing_models() -> None:
    """Have each local model downloaded again at its next check, since its file is not in a backup."""
    for model in ChatModel.objects.filter(source=ChatModel.Source.LOCAL).exclude(path=""):
        if not Path(model.path).exists():
            model.unchanged.update(state=ChatModel.State.CHECKING, check_at=Now())


def _adopt_key(zipped: ZipFile) -> Path | None:
    """Use the backup's key. The data folder's own is kept, and still reads what it encrypted."""
    own = settings.DATA_DIR / KEY
    if KEY not in zipped.namelist() or not own.exists() or own.read_text().strip() != settings.SECRET_KEY:
        return None
    (new := own.with_suffix(".new")).touch(0o600)
    new.write_bytes(zipped.read(KEY))
    (kept := own.with_name(f"secret-until-{timezone.now():%Y%m%d-%H%M%S-%f}.key")).hardlink_to(own)
    new.replace(own)
    return kept
