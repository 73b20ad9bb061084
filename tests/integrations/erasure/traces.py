"""Plants rare words, and searches for them: in tables, indexes, the data folder and a fresh backup."""

import re
import subprocess
import tempfile
from pathlib import Path
from zipfile import ZipFile

from django.conf import settings
from django.db import connection

from agentrq.ops.backup import write_backup
from integrations.erasure.models import Cleanup
from integrations.jobs import clear_erased_text

NAME = "王小明"
# An index stores only how a trigram differs from the one before, so the name's end is sought.
_PLANTED = ("[zZ]q([a-z]+?)qz", NAME[1:], r"\\u5c0f\\u660e")
MARKER = re.compile("|".join(_PLANTED).encode())


def mark(door):
    return f"zq{door}qz"


def erase(person, subject, **more):
    path = f"{subject.get_absolute_url()}erase/"
    agreed = re.search(r'name="tasks" value="(.*?)"', person.get(path).text)[1]
    return person.submit(path, confirm="on", tasks=agreed, **more)


def doors_in(data):
    return {door.decode() or NAME for door in MARKER.findall(data)}


def in_tables():
    """Every column of every table, so that one added later is searched too, and PostgreSQL's statistics."""
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            for row in (rows := cursor.fetchall()):
                for column, value in zip(cursor.description, row, strict=True):
                    data = bytes(value) if isinstance(value, bytes | memoryview) else str(value).encode()
                    found |= {(door, table, column[0]) for door in doors_in(data)}
            if rows and connection.vendor == "postgresql":
                cursor.execute("SELECT * FROM pg_stats WHERE tablename = %s", [table])
                found |= {(door, "pg_stats", table) for door in doors_in(str(cursor.fetchall()).encode())}
    return found


def in_backup(path):
    with ZipFile(path) as backup:
        return {(door, part) for part in backup.namelist() for door in doors_in(backup.read(part))}


def in_data_folder():
    # Through a process of its own: closing a file here would drop SQLite's locks on it.
    patterns = [f"-e{each.replace('+?', '+')}" for each in _PLANTED]
    found = subprocess.run(
        ["grep", "-raoE", *patterns, settings.DATA_DIR], capture_output=True, env={"LC_ALL": "C"}
    )
    assert found.returncode in (0, 1), found.stderr
    return {*found.stdout.splitlines()}.union(*map(in_backup, settings.DATA_DIR.rglob("*.zip")))


def assert_planted(doors):
    missing = set(doors.split()) - {door for door, _, _ in in_tables()}
    assert not missing, missing


def clear_now():
    """Run the job without waiting for its next try."""
    Cleanup.objects.update(due_at="2020-01-01T00:00Z")
    clear_erased_text()


def assert_gone():
    clear_now()
    assert not Cleanup.objects.exists()
    left = in_tables() | in_data_folder()
    assert not left, left


def assert_not_backed_up():
    with tempfile.TemporaryDirectory() as folder:
        write_backup(path := Path(folder, "fresh.zip"))
        left = in_backup(path)
    assert not left, left
