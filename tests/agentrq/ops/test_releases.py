"""What a release stored opens whole, and its addresses still answer."""

import json
import sys
from contextlib import ExitStack
from zipfile import ZipFile

import pytest

from tests import services
from tests.agentrq.ops.releases import FOLDER
from tests.agentrq.ops.test_backups import succeeds
from tests.product import Installation

pytestmark = pytest.mark.standalone
# With no server, since that would send the old webhooks to whatever has their ports now.
VISIT = """
import os, sys, django
os.environ["DJANGO_SETTINGS_MODULE"] = "agentrq.settings"
django.setup()
from django.test import Client
from foundation.accounts.models import User
client = Client(headers={"Host": "localhost"})
client.force_login(User.objects.get(username="ada"), "django.contrib.auth.backends.ModelBackend")
for path in sys.stdin.read().split():
    print(client.get(path, follow=True).status_code, path)
"""


def tables_in(backup):
    with ZipFile(backup) as archive:
        return {
            name: [
                dict(zip(table["columns"], json.loads(line), strict=True))
                for line in archive.open(f"tables/{name}.jsonl")
            ]
            for name, table in json.loads(archive.read("manifest.json"))["tables"].items()
        }


@pytest.fixture(
    params=["backup", "data folder", pytest.param("backup on PostgreSQL", marks=pytest.mark.slow)]
)
def opened(request, tmp_path, release):
    """An installation with the release's data. Its data folder holds the same rows as its backup."""
    installation = Installation(tmp_path)
    with ExitStack() as databases:
        if request.param == "data folder":
            ZipFile(FOLDER / f"{release}-data.zip").extractall(tmp_path / "data")
            assert "before upgrading" in installation.run("user", "list").stderr
        else:
            if request.param == "backup on PostgreSQL":
                database = services.new_database(request.getfixturevalue("postgres_url"))
                installation.environment["DATABASE_URL"] = databases.enter_context(database)
            succeeds(installation, "restore", FOLDER / f"{release}.zip")
        yield installation


@pytest.mark.parametrize("release", ["0.1.0"])
def test_what_a_release_stored_opens_whole(opened, tmp_path, release):
    installation, backup, paths = opened, FOLDER / f"{release}.zip", (FOLDER / f"{release}.txt").read_text()
    succeeds(installation, "backup", "again.zip")

    now = tables_in(tmp_path / "again.zip")
    # Reference files are due to be read again, which is all that changes in them.
    assert all(row["index_at"] for row in now["tasks_referencefile"])
    now["tasks_referencefile"] = [row | {"index_at": None} for row in now["tasks_referencefile"]]
    for name, rows in tables_in(backup).items():
        # The one setting that an upgrade changes.
        rows = [row | {"masks_examples": True} if "masks_examples" in row else row for row in rows]
        kept = [{column: row[column] for column in rows[0]} for row in now[name]] if rows else []
        assert [row for row in rows if row not in kept] == [], name

    installation.command = [sys.executable, "-c", VISIT]
    visited = installation.run(stdin=paths)
    assert visited.stdout.splitlines() == [f"200 {path}" for path in paths.split()], visited.stderr
