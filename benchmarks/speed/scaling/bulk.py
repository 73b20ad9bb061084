"""Fills a table with one statement, on either database."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.db import connection
from django.db.models import Model

IS_SQLITE = connection.vendor == "sqlite"


def execute(sql: str, parameters: list[object] | None = None) -> list[tuple[str, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []


def at(seconds: str) -> str:
    return (
        f"strftime('%Y-%m-%d %H:%M:%f', {seconds}, 'unixepoch')" if IS_SQLITE else f"to_timestamp({seconds})"
    )


def as_json(text: str) -> str:
    return text if IS_SQLITE else f"CAST({text} AS jsonb)"


def insert(model: type[Model], source: str, /, **expressions: str) -> None:
    """A column without an SQL expression gets its field's default."""
    columns, defaults = {}, []
    for field in model._meta.local_concrete_fields:
        if field.name in expressions:
            columns[field.column] = expressions.pop(field.name).replace("%", "%%")
        elif not field.primary_key and not (field.null and field.get_default() is None):
            columns[field.column] = "%s"
            defaults.append(field.get_db_prep_save(field.get_default(), connection))
    if expressions:
        raise ValueError(f"{model.__name__} has no field {', '.join(expressions)}.")
    names = ", ".join(map(connection.ops.quote_name, columns))
    values, source = ", ".join(columns.values()), source.replace("%", "%%")
    execute(f"INSERT INTO {model._meta.db_table} ({names}) SELECT {values} FROM {source}", defaults)


def load(table: str, columns: dict[str, str], rows: Iterable[tuple[object, ...]]) -> None:
    execute(f"CREATE TEMPORARY TABLE {table} ({', '.join(map(' '.join, columns.items()))})")
    with connection.cursor() as cursor:
        if IS_SQLITE:
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(columns))})", rows)
            return
        with cursor.copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


@contextmanager
def without_indexes() -> Iterator[None]:
    """PostgreSQL builds an index far sooner than it keeps one up. Foreign keys come back unchecked."""
    if IS_SQLITE:
        execute("PRAGMA cache_size = -1000000")
        yield
        return
    keys = execute(
        "SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid), contype = 'f' "
        "FROM pg_constraint WHERE connamespace = 'public'::regnamespace AND contype IN ('f', 'p', 'u') "
        "ORDER BY contype"
    )
    for table, name, _, _ in keys:
        execute(f'ALTER TABLE {table} DROP CONSTRAINT "{name}"')
    indexes = execute("SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'public'")
    for name, _ in indexes:
        execute(f'DROP INDEX "{name}"')
    yield
    for _, definition in indexes:
        execute(definition)
    for table, name, definition, is_foreign in reversed(keys):
        execute(f'ALTER TABLE {table} ADD CONSTRAINT "{name}" {definition}{" NOT VALID" * is_foreign}')
