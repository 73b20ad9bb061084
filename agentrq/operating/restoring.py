"""Builds the tables as the backup had them, fills them, and then migrates to this version."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import Error as DatabaseError
from django.db import connection, models, transaction
from django.db.models.functions import Now
from django.utils import timezone

from agentrq.operating import archive, heartbeats
from agentrq.operating.backups import back_up_automatically
from agentrq.operating.schema import Schema
from foundation.accounts.models import User
from foundation.encryption import is_readable
from foundation.errors import Refused
from foundation.llm.models import ChatModel
from foundation.text import one_line
from integrations.models import Presence
from supervision.models import Request
from workspaces.models import Token, Workspace

BYTES_A_BATCH = 2_000_000


@dataclass(frozen=True)
class Restored:
    manifest: archive.Manifest
    # Where the data that it replaced now is.
    replaced: Path | None
    has_its_key: bool
    # Where the data folder's key now is, if the backup's took its place.
    earlier_key: Path | None


def restore(path: Path, *, may_replace: bool) -> Restored:
    with archive.opened(path) as (zipped, manifest):
        schema, migrations = Schema(), [(app, name) for app, name in manifest["migrations"]]
        schema.refuse_newer(migrations, str(path))
        replaced = _make_way(schema, may_replace)
        if schema.nodes(schema.applied) != schema.nodes(migrations):
            _drop_tables(schema)
            Schema().executor.migrate(_latest_of_each_app(schema, migrations))
        try:
            _fill(zipped, manifest, schema.tables(migrations))
        except (DatabaseError, ValidationError, ValueError, LookupError) as error:
            earlier = f" The data from before is in {replaced}." if replaced else ""
            raise Refused(f"The backup could not be loaded ({one_line(str(error), 300)}).{earlier}") from None
        # Even if no migration is left, since the indexes for search are made after migrating.
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        _fetch_missing_models()
        has_its_key = is_readable(manifest["key_check"])
        earlier_key = None if has_its_key else _adopt_key(zipped)
    return Restored(manifest, replaced, has_its_key or bool(earlier_key), earlier_key)


def _make_way(schema: Schema, may_replace: bool) -> Path | None:
    schema.refuse_newer(schema.applied, "The database")
    present = set(connection.introspection.table_names())

    def has_any(*sets: models.QuerySet[Any]) -> bool:
        return any(rows.model._meta.db_table in present and rows.exists() for rows in sets)

    # A web server has no heartbeat, and what it accepted meanwhile would be lost.
    if has_any(heartbeats.living(), Presence.objects.filter(lease_until__gt=Now())):
        raise Refused(
            "AgentRQ is running on this database. Stop all its processes first. "
            f"One that was killed counts as running for {heartbeats.GONE_AFTER_SECONDS} seconds."
        )
    is_in_use = has_any(*(model._base_manager.all() for model in (User, Workspace, Token, Request)))
    if is_in_use and not may_replace:
        raise Refused("This installation has data. Add --replace to back that up and replace it.")
    return back_up_automatically("restore") if is_in_use else None


def _drop_tables(schema: Schema) -> None:
    present = set(connection.introspection.table_names())
    ours = {*schema.tables(schema.applied), "django_migrations"} if schema.applied else set()
    with connection.schema_editor() as editor:
        for table in ours & present:
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})


def _latest_of_each_app(schema: Schema, migrations: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Naming an earlier one as well would undo those after it."""
    graph, nodes = schema.executor.loader.graph, schema.nodes(migrations)
    earlier = {
        parent.key for node in nodes for parent in graph.node_map[node].parents if parent.key[0] == node[0]
    }
    return [node for node in nodes if node not in earlier]


@transaction.atomic
def _fill(zipped: ZipFile, manifest: archive.Manifest, tables: dict[str, type[models.Model]]) -> None:
    """With plain inserts, so that no default or clock changes a value. Keys are checked at the commit."""
    quoted = connection.ops.quote_name
    with connection.cursor() as cursor:
        for statement in connection.ops.sql_flush(no_style(), list(tables), reset_sequences=True):
            cursor.execute(statement)
        for name, entry in manifest["tables"].items():
            by_name = {field.attname: field for field in tables[name]._meta.local_concrete_fields}
            fields = [by_name[column] for column in entry["columns"]]
            columns, blanks = (
                ", ".join(quoted(f.column or "") for f in fields),
                ", ".join(["%s"] * len(fields)),
            )
            with zipped.open(archive.part_of(name)) as lines:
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
    """A local model's file is not in a backup. Its next check downloads it again."""
    for model in ChatModel.objects.filter(source=ChatModel.Source.LOCAL).exclude(path=""):
        if not Path(model.path).exists():
            model.unchanged.update(state=ChatModel.State.CHECKING, check_at=Now())


def _adopt_key(zipped: ZipFile) -> Path | None:
    """Only in place of the data folder's own key, which is kept for what it encrypted."""
    own = settings.DATA_DIR / archive.KEY
    if (
        archive.KEY not in zipped.namelist()
        or not own.exists()
        or own.read_text().strip() != settings.SECRET_KEY
    ):
        return None
    (new := own.with_suffix(".new")).touch(0o600)
    new.write_bytes(zipped.read(archive.KEY))
    (kept := own.with_name(f"secret-until-{timezone.now():%Y%m%d-%H%M%S-%f}.key")).hardlink_to(own)
    new.replace(own)
    return kept
