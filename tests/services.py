"""Real PostgreSQL and Redis servers on loopback, started for the tests and gone afterwards."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=60):
    """The first true result of `check`. The limit only keeps a broken test from hanging."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(pause)
        # A check is often a whole page, which takes the time that the work being waited for needs.
        pause = min(1.5 * pause, 0.3)
    return result


def program(name, *other_names, also_in=()):
    folders = os.pathsep.join([*map(str, also_in), os.environ["PATH"]])
    found = next(filter(None, (shutil.which(each, path=folders) for each in (name, *other_names))), None)
    return found or pytest.skip(f"{name} is not installed")


@contextmanager
def postgres():
    if given := os.environ["TEST_DATABASE_URL"].startswith("postgres") and os.environ["TEST_DATABASE_URL"]:
        yield given
        return
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    programs = Path(program("initdb", also_in=debian)).resolve().parent
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="agentrq-postgres-") as folder:
        # PostgreSQL refuses to run as root.
        owner = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
        if owner:
            shutil.chown(folder, "nobody")
        create = [
            programs / "initdb",
            "-D",
            folder,
            "-U",
            "agentrq",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run([*create, "--locale=C.UTF-8"], check=True, capture_output=True, **owner)
        start = [programs / "postgres", "-D", folder, "-p", str(port), "-h", "127.0.0.1", "-k", "", "-F"]
        url = f"postgres://agentrq@127.0.0.1:{port}/postgres"
        with _running(start, signal.SIGQUIT, **owner):
            eventually(lambda: _accepts(url))
            yield url


@contextmanager
def new_database(server_url):
    name = f"test_agentrq_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def redis():
    if given := os.environ["TEST_REDIS_URL"]:
        yield given
        return
    port = free_port()
    with _running([program("redis-server"), "--port", str(port), "--bind", "127.0.0.1", "--save", ""]):
        eventually(lambda: is_listening(port))
        yield f"redis://127.0.0.1:{port}/0"


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def _running(command, stop=signal.SIGTERM, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            yield
        finally:
            process.send_signal(stop)


def _accepts(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True
