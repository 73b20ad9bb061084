import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.product import PASSWORD, Installation, Visitor
from tests.services import eventually, free_port, is_listening

pytestmark = pytest.mark.standalone
CHECKOUT = Path(__file__).parents[3]


def only_line(result):
    assert result.returncode == 1
    (line,) = (result.stdout + result.stderr).splitlines()
    return line


def test_a_busy_port_gets_one_line(installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])

        assert f"Port {port} is in use" in only_line(installation.run("--port", port))


@pytest.mark.parametrize(
    ("command", "variables", "cause"),
    [
        ("serve", {"AGENTRQ_DATA_DIR": f"{__file__}/data"}, "Cannot write to the data folder"),
        ("serve", {"DATABASE_URL": "postgres://me:hunter2@127.0.0.1:{closed}/db"}, "Check DATABASE_URL"),
        ("serve", {"DATABASE_URL": "mysql://me:hunter2@127.0.0.1/db"}, "must start with postgres://"),
        ("serve", {"REDIS_URL": "redis://:hunter2@127.0.0.1:{closed}"}, "Check REDIS_URL"),
        ("serve", {"AGENTRQ_RUN_THREADS": "many"}, "AGENTRQ_RUN_THREADS must be a whole number"),
        ("web", {}, "needs REDIS_URL"),
    ],
)
def test_a_bad_setting_gets_one_line(installation, command, variables, cause):
    installation.environment |= {name: value.format(closed=free_port()) for name, value in variables.items()}

    line = only_line(installation.run(command, "--port", "0"))

    assert cause in line
    assert "hunter2" not in line


def test_a_damaged_database_file_gets_one_line(installation):
    (installation.folder / "data" / "agentrq.sqlite3").write_text("Not a database. " * 100)

    assert "file is not a database" in only_line(installation.run("--port", "0"))


def test_an_old_sqlite_gets_one_line(installation):
    old = "import sqlite3; sqlite3.sqlite_version_info = (3, 31, 1); from agentrq.cli import main; main()"
    installation.command = [sys.executable, "-c", old]

    assert "needs 3.34 or later" in only_line(installation.run("--port", "0"))


def test_a_start_makes_the_search_index_that_an_interrupted_one_left_out(installation):
    installation.run("user", "list")
    with closing(sqlite3.connect(installation.folder / "data" / "agentrq.sqlite3")) as database:
        for event in ("insert", "update", "delete"):
            database.execute(f"DROP TRIGGER tasks_task_words_{event}")
    admin = installation.start().first_admin()

    task_id = admin.add_task(admin.create_workspace(), "Describe the okapi.")

    assert task_id in admin.read("/search/?q=okapi")


def test_the_command_line_invites_people_and_resets_passwords_beside_the_server(installation):
    installation.start().first_admin().create_workspace("Docs")
    link = installation.run("user", "invite", "rosa", "--role", "viewer", "--workspace", "docs").stdout
    assert link.startswith(installation.url)
    Visitor(installation.url).submit(link.strip(), password=PASSWORD, again=PASSWORD)

    installation.run("user", "reset-password", "Rosa", "--stdin", stdin="another-long-secret\n")

    assert (
        Visitor(installation.url).submit("/login/", username="rosa", password="another-long-secret").url.path
        == "/"
    )
    assert installation.run("user", "list").stdout == "ada\tadmin\tactive\nrosa\tviewer\tactive\n"
    assert "nobody called bob" in only_line(installation.run("user", "reset-password", "bob"))


def test_the_server_refuses_huge_requests_and_unknown_hosts(installation):
    admin = installation.start().first_admin()

    huge = admin.post("/tasks/new/", brief="x" * 5_100_000)
    stranger = admin.http.get("/login/", headers={"Host": "other.invalid"})

    assert (huge.status_code, "limit of 5,000,000 bytes" in huge.text) == (413, True)
    assert admin.post("/tasks/new/", brief="x" * 17_000_000).status_code == 413
    assert (stranger.status_code, "AGENTRQ_ALLOWED_HOSTS" in stranger.text) == (400, True)
    assert "Traceback" not in installation.web.printed


@pytest.mark.slow
def test_manage_py_works_as_django_users_expect(installation):
    installation.command = [sys.executable, str(CHECKOUT / "manage.py")]
    installation.environment["DJANGO_SUPERUSER_PASSWORD"] = PASSWORD
    assert installation.run("migrate").returncode == 0
    assert (
        installation.run("createsuperuser", "--noinput", "--username=Ada", "--email=a@example.com").returncode
        == 0
    )
    port = free_port()

    server = installation.spawn("runserver", str(port))

    eventually(lambda: is_listening(port))
    admin = Visitor(f"http://127.0.0.1:{port}")
    admin.submit("/login/", username="ada", password=PASSWORD)
    assert admin.output_id(admin.add_task(admin.create_workspace(), "Write it."))
    assert server.interrupt() == 0


def test_the_wheel_runs_from_any_folder(tmp_path, model_server):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True, capture_output=True)
    (tmp_path / "tasks.py").write_text("raise SystemExit('A file in the current folder was imported.')")
    variables = {"PYTHONPATH": str(site), "OPENAI_BASE_URL": model_server.url, "AGENTRQ_MODEL": "test-model"}

    with Installation(tmp_path, [str(site / "bin" / "agentrq")], **variables) as installed:
        (site / "agentrq" / "static" / "only-in-the-wheel.txt").write_text("Here.")
        admin = installed.start().first_admin()
        admin.submit(
            "/welcome/", starters="", starter=["support-triage", "backend-review", "content", "data-analysis"]
        )

        assert admin.wait_for("/control/", "3 to review").count("data-item") == 4
        assert admin.read("/static/only-in-the-wheel.txt") == "Here."
        assert "startLive" in admin.read("/static/js/main.js")
