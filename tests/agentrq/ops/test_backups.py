import json
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest

from tests import services
from tests.agentrq.ops.rows import postgres_rows, sqlite_rows, without_restores
from tests.browser.test_every_page import AREAS
from tests.model_server import Reply
from tests.product import Installation
from tests.team import prompt_of

pytestmark = pytest.mark.standalone
PICTURE = bytes(range(256)) * 40


def succeeds(installation, *arguments):
    done = installation.run(*map(str, arguments))
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(installation, *arguments):
    done = installation.run(*map(str, arguments))
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


def on_file(installation, statement):
    with closing(sqlite3.connect(installation.folder / "data/agentrq.sqlite3")) as database, database:
        return database.execute(statement).fetchall()


@pytest.fixture
def elsewhere(tmp_path, model_server):
    (folder := tmp_path / "elsewhere").mkdir()
    with Installation(folder, OPENAI_BASE_URL=model_server.url, AGENTRQ_MODEL="test-model") as other:
        yield other


def move_to_postgres(installation, elsewhere, url):
    """Stops the installation, and compares every row after the move."""
    installation.web.interrupt()
    # After a stop, the database's file is whole without its log.
    (alone := installation.folder / "alone").mkdir()
    shutil.copy(installation.folder / "data/agentrq.sqlite3", alone)
    elsewhere.environment["DATABASE_URL"] = url
    path = succeeds(installation, "backup", "--with-key").strip()
    succeeds(elsewhere, "restore", installation.folder / path)
    before = sqlite_rows(installation.folder / "data")
    assert without_restores(postgres_rows(url)) == before == sqlite_rows(alone)
    return before


@pytest.mark.slow
def test_an_installation_moves_to_postgres_row_for_row_and_goes_on(
    installation, elsewhere, model_server, postgres_url
):
    admin = installation.start().first_admin()
    docs = admin.create_workspace(mission='Schreib\'s auf: "ü", \\n and 🙂.')
    fields = {"workspace": docs, "brief": "Greet.", "csrfmiddlewaretoken": admin.http.cookies["csrftoken"]}
    task = admin.http.post("/tasks/new/", data=fields, files={"attachments": ("a.bin", PICTURE)}).url.path[
        -12:-1
    ]
    admin.judge(task, "revise", note="Always sign off as the Docs team.")
    admin.wait_for(f"/tasks/{task}/", "handed in version 2")
    admin.judge(task, "approve")
    admin.wait_for(f"/workspaces/{docs}/memory/", "Docs team")
    # Not by order, since the note may still be on its way to being distilled.
    answers = iter([Reply("Half an ans", hold=threading.Event()), "The whole answer."])
    model_server.default = lambda body: next(answers) if "Write it." in prompt_of(body) else "Done."
    running = admin.add_task(docs, "Write it.")
    admin.wait_for(f"/tasks/{running}/", "Half an ans")

    while_running = Path(succeeds(installation, "backup", elsewhere.folder).strip())
    assert while_running.stat().st_mode & 0o777 == 0o600
    assert "secret.key" not in ZipFile(while_running).namelist()
    assert "AgentRQ is running" in refusal(installation, "restore", while_running, "--replace")

    with services.new_database(postgres_url) as url:
        rows = move_to_postgres(installation, elsewhere, url)
        assert PICTURE in [value for table in rows.values() for row in table for value in row.values()]
        with psycopg.connect(url) as database:
            assert database.execute("SELECT to_regclass('tasks_task_words')").fetchone() != (None,)
        # With its key, the same login works.
        admin.http.base_url = elsewhere.start().url
        admin.wait_for(f"/tasks/{running}/", "The whole answer.")
        admin.judge(running, "approve")
        assert "restore backup" in admin.read("/settings/audit/")
        elsewhere.kill()


@pytest.mark.slow
def test_every_feature_moves_to_postgres_and_back(installation, elsewhere, model_server, postgres_url):
    admin = installation.start().first_admin()
    for area in AREAS:
        area.fill(admin, model_server)

    with services.new_database(postgres_url) as url:
        before = move_to_postgres(installation, elsewhere, url)
        succeeds(elsewhere, "backup", "back.zip")

    succeeds(installation, "restore", elsewhere.folder / "back.zip", "--replace")
    assert without_restores(sqlite_rows(installation.folder / "data")) == before


@pytest.mark.slow
def test_restoring_replaces_nothing_unasked_and_keeps_what_it_replaces(installation):
    succeeds(installation, "user", "invite", "ada", "--role", "admin")
    succeeds(installation, "backup", "one.zip")
    succeeds(installation, "user", "invite", "ravi")
    whole = (installation.folder / "one.zip").read_bytes()
    (installation.folder / "cut.zip").write_bytes(whole[:-40])
    at = whole.index(b"tables/accounts_user.jsonl") + 70
    (installation.folder / "flipped.zip").write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    with (
        ZipFile(installation.folder / "one.zip") as old,
        ZipFile(installation.folder / "new.zip", "w") as new,
    ):
        manifest = json.loads(old.read("manifest.json"))
        new.writestr("manifest.json", json.dumps(manifest | {"format": 99}))
    with ZipFile(installation.folder / "wider.zip", "w") as wider:
        later = {"migrations": [*manifest["migrations"], ["later_app", "0001_initial"]], "tables": {}}
        wider.writestr("manifest.json", json.dumps(manifest | later))

    assert "is there already" in refusal(installation, "backup", "one.zip")
    assert "no folder nightly/" in refusal(installation, "backup", "nightly/")
    assert "Add --replace" in refusal(installation, "restore", "one.zip")
    causes = {"cut": "end is missing", "flipped": "damaged", "new": "newer version", "wider": "newer version"}
    for name, cause in causes.items():
        assert cause in refusal(installation, "restore", f"{name}.zip", "--replace")
    assert "ravi" in succeeds(installation, "user", "list")

    (installation.folder / "data/secret.key").write_text("another key")
    said = succeeds(installation, "restore", "one.zip", "--replace")

    assert "made with another secret key" in said
    assert on_file(installation, "SELECT username FROM accounts_user") == [("ada",)]
    (replaced,) = (installation.folder / "data/backups").iterdir()
    assert str(replaced) in said
    assert b"ravi" in ZipFile(replaced).read("tables/accounts_user.jsonl")

    on_file(installation, "INSERT INTO integrations_presence VALUES (1, 'http://web', '2999-01-01 00:00:00')")
    assert "AgentRQ is running" in refusal(installation, "restore", "one.zip", "--replace")


def test_what_a_restore_replaced_outlasts_later_restores(installation):
    succeeds(installation, "user", "invite", "ada", "--role", "admin")
    succeeds(installation, "backup", "one.zip", "--with-key")
    (backups := installation.folder / "data/backups").mkdir()
    for hour in ("09", "10"):
        (backups / f"before-restore-20200101-{hour}0000-0.zip").touch()
    (installation.folder / "data/secret.key").write_text("another key")

    said = succeeds(installation, "restore", "one.zip", "--replace")

    assert len(list(backups.iterdir())) == 3
    assert Path(said.split()[-1]).read_text() == "another key"


@pytest.fixture
def backup_before_upgrade(installation):
    succeeds(installation, "user", "invite", "ada", "--role", "admin")
    # As a version before the last migration of one app left it.
    on_file(installation, "DROP TABLE agentrq_heartbeat")
    on_file(installation, "DELETE FROM django_migrations WHERE app = 'agentrq'")

    assert "before upgrading" in installation.run("user", "list").stderr

    (backup,) = (installation.folder / "data/backups").iterdir()
    return backup


def test_an_upgrade_backs_up_first(backup_before_upgrade):
    with ZipFile(backup_before_upgrade) as zipped:
        assert b"ada" in zipped.read("tables/accounts_user.jsonl")
        assert "agentrq" not in dict(json.loads(zipped.read("manifest.json"))["migrations"])


@pytest.mark.slow
def test_an_earlier_version_is_restored_and_migrated(backup_before_upgrade, installation, elsewhere):
    shutil.copytree(installation.folder / "data", elsewhere.folder / "data")

    succeeds(elsewhere, "restore", backup_before_upgrade, "--replace")

    assert on_file(elsewhere, "SELECT username FROM accounts_user") == [("ada",)]
    assert on_file(elsewhere, "SELECT count(*) FROM agentrq_heartbeat") == [(0,)]


def test_data_from_a_newer_version_is_refused_untouched(installation):
    on_file(installation, "INSERT INTO django_migrations VALUES (999, 'tasks', '0099_later', '2030-01-01')")
    before = sqlite_rows(installation.folder / "data")

    assert "newer version of AgentRQ" in refusal(installation, "--port", "0")
    assert "from a newer version" in installation.run("doctor").stdout
    assert sqlite_rows(installation.folder / "data") == before
