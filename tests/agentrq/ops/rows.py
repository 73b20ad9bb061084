"""Reads every row of a database without the product's help, so that two can be compared."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal

import psycopg

NOT_DATA = {"django_migrations", "sqlite_sequence", "agentrq_heartbeat", "integrations_presence"}
# From the type that a column is declared with in SQLite, to what PostgreSQL would give.
_READERS = {
    "datetime": lambda text: datetime.fromisoformat(text).replace(tzinfo=UTC),
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "decimal": lambda number: round(Decimal(str(number)), 8),
    "bool": bool,
}


def sqlite_rows(folder):
    with closing(sqlite3.connect(folder / "agentrq.sqlite3")) as database:
        tables = {}
        for name, sql in database.execute(
            "SELECT name, sql FROM sqlite_master WHERE type = 'table'"
        ).fetchall():
            if name in NOT_DATA or "_words" in name:
                continue
            readers = {
                column: json.loads if f'JSON_VALID("{column}")' in sql else _READERS.get(kind.lower())
                for _, column, kind, *_ in database.execute(f'PRAGMA table_info("{name}")')
            }
            tables[name] = _in_order(
                {
                    column: read(value) if read and value is not None else value
                    for (column, read), value in zip(readers.items(), row, strict=True)
                }
                for row in database.execute(f'SELECT * FROM "{name}"')
            )
        return tables


def postgres_rows(url):
    with psycopg.connect(url, row_factory=psycopg.rows.dict_row) as database:
        found = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        names = {row["tablename"] for row in found} - NOT_DATA
        return {name: _in_order(database.execute(f'SELECT * FROM "{name}"')) for name in names}


def without_restores(tables):
    audit = [line for line in tables["accounts_auditline"] if line["action"] != "restore_backup"]
    return tables | {"accounts_auditline": audit}


def _in_order(rows):
    return sorted(rows, key=lambda row: str(row.get("id") or sorted(row.items())))
