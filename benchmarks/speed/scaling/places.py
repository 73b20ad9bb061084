"""The four seeded installations, which are kept between runs, and the PostgreSQL server of two of them."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from tests.services import eventually, free_port, is_listening, program

# Not in the user's cache folder: under root, PostgreSQL runs as nobody, who cannot reach that.
FOLDER = Path(os.environ.get("BENCHMARK_DATA") or Path(tempfile.gettempdir(), "agentrq-scale"))
SETTINGS = {
    "shared_buffers": "2GB",
    "work_mem": "32MB",
    "maintenance_work_mem": "512MB",
    "random_page_cost": "1.1",
    # So that one process does all of a query's work, and its CPU time can be read.
    "max_parallel_workers_per_gather": "0",
    # These two spare the seeding its log.
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "max_wal_size": "4GB",
}


@dataclass(frozen=True)
class Place:
    vendor: str
    tasks: int

    def __str__(self) -> str:
        return f"{self.vendor}_{self.tasks}"

    @property
    def tenth(self) -> "Place":
        return Place(self.vendor, self.tasks // 10)

    @property
    def folder(self) -> Path:
        return FOLDER / str(self)

    def run(self, module: str, server: str, *arguments: str) -> None:
        """Runs one of this package's modules in a process that is set up for this installation."""
        inherited = {name: value for name, value in os.environ.items() if name != "REDIS_URL"}
        own = {
            "DJANGO_SETTINGS_MODULE": "agentrq.settings",
            "AGENTRQ_DATA_DIR": str(self.folder),
            "AGENTRQ_EMBEDDING_MODEL": "off",
            "AGENTRQ_DATABASE_CONNECTIONS": "1",
            "AGENTRQ_API_RATE_LIMIT": "1000000",
            "DATABASE_URL": f"{server}/{self}" if self.vendor == "postgresql" else "",
        }
        code = f"import django; django.setup(); from {__package__}.{module} import run; run(*{arguments})"
        subprocess.run([sys.executable, "-c", code], env=inherited | own, check=True)

    def empty(self, server: str) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.vendor == "postgresql":
            with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
                admin.execute(f"DROP DATABASE IF EXISTS {self}")
                admin.execute(f"CREATE DATABASE {self}")


PLACES = (Place("postgresql", 1_000_000), Place("sqlite", 100_000))


@contextmanager
def postgres() -> Iterator[str]:
    """Its address, without a database."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    programs, data = Path(program("initdb", also_in=debian)).resolve().parent, FOLDER / "server"
    owner = {"user": "nobody", "cwd": data} if os.geteuid() == 0 else {}
    if not (data / "PG_VERSION").exists():
        data.mkdir(parents=True, exist_ok=True)
        if owner:
            shutil.chown(data, "nobody")
        options = ["-U", "agentrq", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--lc-collate=C"]
        subprocess.run([programs / "initdb", "-D", data, *options], check=True, capture_output=True, **owner)
    port = free_port()
    start = [programs / "postgres", "-D", data, "-p", str(port), "-h", "127.0.0.1", "-k", ""]
    start += [f"--{name}={value}" for name, value in SETTINGS.items()]
    with (FOLDER / "server.log").open("w") as log, subprocess.Popen(start, stderr=log, **owner) as server:
        try:
            eventually(
                lambda: server.poll() is not None or "ready to accept" in Path(log.name).read_text(), 600
            )
            if not is_listening(port):
                raise SystemExit(f"PostgreSQL did not start. See {log.name}.")
            yield f"postgres://agentrq@127.0.0.1:{port}"
        finally:
            server.send_signal(signal.SIGINT)
