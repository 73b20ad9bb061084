"""The real `agentrq` command in a throwaway installation, and ways to watch it from outside."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import httpx2
import psycopg

from tests import services
from tests.model_server import ModelServer
from tests.product import Installation, Process

ROOT = Path(__file__).parents[2]
COMMAND = (sys.executable, "-m", "agentrq")
MISSIONS = {
    "Billing": "Answer customers' questions about invoices, refunds and payments.",
    "Code review": "Review Python pull requests for bugs and missing tests.",
    "Travel": "Book flights and hotels for business trips.",
}
PATIENCE_SECONDS = 300

# Whatever the environment names is somebody's real data.
os.environ.update(TEST_DATABASE_URL="", TEST_REDIS_URL="")
for _name in ("DATABASE_URL", "REDIS_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
    os.environ.pop(_name, None)


class Stage:
    """A running installation with an admin, whose model is the scripted server."""

    def __init__(self, installation: Installation, database: sqlite3.Connection | psycopg.Connection) -> None:
        self.installation, self._database = installation, database
        self.admin = installation.first_admin()
        wait_until(lambda: self.value("SELECT state FROM llm_chatmodel") == "ready")

    def rows(self, query: str) -> list[tuple]:
        """Straight from the database, so that watching costs the product next to nothing."""
        return self._database.execute(query).fetchall()

    def value(self, query: str):
        return next((row[0] for row in self.rows(query)), None)

    def count(self, state: str) -> int:
        return self.value(f"SELECT count(*) FROM tasks_task WHERE state = '{state}'")

    def add_workspaces(self, count: int, *, runs_at_once: int = 1) -> list[str]:
        names = [f"Worker {number}" for number in range(count)]
        return [self.admin.create_workspace(name, runs_at_once=runs_at_once) for name in names]

    def queue(self, count: int, *workspace_ids: str) -> None:
        """So many tasks in each workspace, all at once."""
        command = [sys.executable, "-m", "benchmarks.speed.seeding", str(count), *workspace_ids]
        subprocess.run(command, env=self.installation.environment, check=True)

    def client(self, **options) -> httpx2.Client:
        """Logged in as the admin. It keeps its connection, as a browser does."""
        address, cookies = self.installation.url, self.admin.http.cookies
        return httpx2.Client(base_url=address, cookies=cookies, timeout=60, trust_env=False, **options)

    def api(self) -> httpx2.Client:
        token = self.installation.run("token", "create", "--supervisor", "--name", "Benchmark").stdout.strip()
        return self.client(headers={"Authorization": f"Bearer {token}"})


@contextmanager
def installed(model: ModelServer, **variables: str) -> Iterator[Installation]:
    """Not yet started. It has the product's own embedding model."""
    usual = {"OPENAI_BASE_URL": model.url, "AGENTRQ_MODEL": "test-model", "AGENTRQ_EMBEDDING_MODEL": ""}
    with tempfile.TemporaryDirectory(prefix="agentrq-benchmark-") as folder:
        installation = Installation(Path(folder), COMMAND, PYTHONPATH=str(ROOT), **usual | variables)
        try:
            yield installation
        except Exception:
            print(*(process.printed[-3000:] for process in installation.processes), sep="\n", file=sys.stderr)
            raise
        finally:
            installation.kill()


@contextmanager
def embedded(model: ModelServer, **variables: str) -> Iterator[Stage]:
    """One process, on SQLite."""
    with installed(model, **variables) as installation:
        _start(installation)
        with closing(sqlite3.connect(installation.folder / "data" / "agentrq.sqlite3")) as database:
            yield Stage(installation, database)


@contextmanager
def team(model: ModelServer, **variables: str) -> Iterator[Stage]:
    """One web process, one worker and beat, on PostgreSQL and Redis."""
    with ExitStack() as stack:
        database = stack.enter_context(services.postgres())
        servers = {"DATABASE_URL": database, "REDIS_URL": stack.enter_context(services.redis())}
        installation = stack.enter_context(installed(model, **servers, **variables))
        _start(installation)
        yield Stage(installation, stack.enter_context(psycopg.connect(database, autocommit=True)))


def _start(installation: Installation) -> None:
    # Any command makes the tables, which on a busy machine takes longer than a start is given.
    installation.spawn("user", "list").popen.wait(PATIENCE_SECONDS)
    installation.start()


def wait_until(is_done: Callable[[], object], pause: float = 0.1) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {PATIENCE_SECONDS} s.")
        time.sleep(pause)


def cpu_seconds(process: Process) -> float:
    fields = Path(f"/proc/{process.popen.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(process: Process) -> float:
    resident_pages = int(Path(f"/proc/{process.popen.pid}/statm").read_text().split()[1])
    return resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6
