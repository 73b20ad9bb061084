"""The real command is killed at a chosen statement, and what it was doing is then whole or not done."""

import signal
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit
from zipfile import ZipFile

import httpx2
import pytest
from filelock import FileLock

from tests import services
from tests.agentrq.ops.releases import FOLDER
from tests.agentrq.ops.rows import sqlite_rows
from tests.agentrq.ops.test_backups import refusal, succeeds
from tests.product import AGENTRQ, Installation

pytestmark = pytest.mark.standalone
# Runs the command, and kills it just before the first statement that matches, once one has matched AFTER.
DOOMED = """
import os, re, signal, sys
from django.db.backends.utils import CursorWrapper
marks = [os.environ["AFTER"], os.environ["BEFORE"]]
def doomed(run):
    def execute(self, sql, *rest):
        if re.search(marks[0], str(sql)) and marks.pop(0) is not None and not marks:
            os.kill(os.getpid(), signal.SIGKILL)
        return run(self, sql, *rest)
    return execute
CursorWrapper.execute = doomed(CursorWrapper.execute)
CursorWrapper.executemany = doomed(CursorWrapper.executemany)
from agentrq.cli import main
sys.exit(main())
"""
BACKUP = FOLDER / "0.1.0.zip"
RECORDING = 'INSERT INTO "django_migrations"'


@contextmanager
def doomed(installation, *, before, after=""):
    installation.command = [sys.executable, "-c", DOOMED]
    installation.environment |= {"AFTER": after, "BEFORE": before}
    yield
    installation.command = [AGENTRQ]


def kill(installation, *arguments, **marks):
    with doomed(installation, **marks):
        done = installation.run(*map(str, arguments))
    assert done.returncode == -signal.SIGKILL, done.stderr


@pytest.fixture(params=["embedded", "team"])
def empty(request, tmp_path):
    with Installation(tmp_path) as installation:
        if request.param == "embedded":
            yield installation
            return
        with services.new_database(request.getfixturevalue("postgres_url")) as url:
            installation.environment["DATABASE_URL"] = url
            yield installation


@pytest.mark.slow
def test_a_killed_restore_is_no_new_installation_and_can_be_run_again(empty):
    kill(empty, "restore", BACKUP, before='INSERT INTO "tasks_task"')

    assert "was cut short" in refusal(empty, "--port", "0")
    assert "was cut short" in empty.run("doctor").stdout

    assert "secret key is now in use" in succeeds(empty, "restore", BACKUP)
    assert "ada" in succeeds(empty, "user", "list")


@pytest.mark.slow
def test_a_restore_that_is_killed_after_its_commit_has_its_rows_and_their_key(empty):
    kill(
        empty,
        "restore",
        BACKUP,
        after='INSERT INTO "tasks_task"',
        before='INSERT INTO "accounts_auditline"',
    )

    assert "ada" in succeeds(empty, "user", "list")
    assert "ok       Secrets" in empty.run("doctor").stdout


def test_a_killed_restore_leaves_the_data_that_it_was_to_replace(installation):
    succeeds(installation, "user", "invite", "ravi")
    before = sqlite_rows(installation.folder / "data")

    kill(installation, "restore", BACKUP, "--replace", before="CREATE TABLE")

    assert sqlite_rows(installation.folder / "data") == before
    assert "ravi" in succeeds(installation, "user", "list")


def test_a_first_start_that_is_killed_between_a_migration_and_its_record_starts_again(empty):
    kill(empty, "user", "list", after='CREATE TABLE "tasks_task"', before=RECORDING)
    succeeds(empty, "user", "invite", "ada")


@pytest.mark.slow
def test_a_killed_upgrade_leaves_the_old_version_and_is_run_again(tmp_path):
    ZipFile(FOLDER / "0.1.0-data.zip").extractall(tmp_path / "data")
    installation, before = Installation(tmp_path), sqlite_rows(tmp_path / "data")

    kill(installation, "user", "list", after="tasks_task", before=RECORDING)

    assert sqlite_rows(tmp_path / "data") == before
    assert "ada" in succeeds(installation, "user", "list")


@pytest.mark.slow
def test_the_next_backup_removes_what_a_killed_one_left_but_not_a_running_ones(installation):
    (folder := installation.folder / "backups").mkdir()
    kill(installation, "backup", folder, before='FROM "tasks_task"')
    (left,) = folder.iterdir()

    with FileLock(left / "lock"):
        succeeds(installation, "backup", folder / "a.zip")
    assert (left / "backup").exists()
    succeeds(installation, "backup", folder / "b.zip")

    assert sorted(each.name for each in folder.iterdir()) == ["a.zip", "b.zip"]


@pytest.mark.parametrize("kind", ["tasks", pytest.param("requests", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_superseding_is_finished_after_a_kill_just_after_the_commit(installation, kind):
    with doomed(installation, after='INSERT INTO "integrations_supersession"', before='"reference" = '):
        admin = installation.start().first_admin()
    workspace = admin.create_workspace()
    token = succeeds(installation, "token", "create", "--supervisor").strip()
    api = httpx2.Client(base_url=f"{installation.url}/api/v1", headers={"Authorization": f"Bearer {token}"})
    sent = {"brief": "Review it.", "reference": "shop/12"} | (
        {"workspace": workspace} if kind == "tasks" else {}
    )
    older = api.post(f"/{kind}", json=sent).json()["id"]

    with pytest.raises(httpx2.TransportError):
        api.post(f"/{kind}", json=sent | {"supersede": True})
    installation.start()

    services.eventually(lambda: api.get(f"/{kind}/{older}").json()["outcome"] == "superseded")
    newer, _ = api.get(f"/{kind}").json()["items"]
    assert api.get(f"/{kind}/{newer['id']}").json()["outcome"] is None


@pytest.mark.slow
def test_it_starts_again_and_again_and_works_behind_pgbouncer_in_transaction_mode(
    tmp_path, postgres_url, model_server
):
    with services.new_database(postgres_url) as direct, services.pgbouncer(direct) as url:
        assert urlsplit(url).port != urlsplit(direct).port
        model = {"OPENAI_BASE_URL": model_server.url, "AGENTRQ_MODEL": "test-model"}
        with Installation(tmp_path, DATABASE_URL=url, **model) as installation:
            admin = installation.start().first_admin()
            workspace = admin.create_workspace()
            admin.judge(admin.add_task(workspace, "Greet."), "approve")

            assert "Greet." in admin.http.get(f"/workspaces/{workspace}/memory/export/?format=json").text
            assert "ada" in succeeds(installation, "user", "list")
            succeeds(installation, "backup")
