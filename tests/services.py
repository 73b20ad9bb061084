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
def reserved_port():
    """Keeps other programs off the port while its server is down. A server can still listen on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class Server:
    """Can be stopped, and started again at the same address."""

    def __init__(self, url, command, is_ready, stop_signal, **options):
        self.url, self._command, self._is_ready = url, command, is_ready
        self._stop_signal, self._options = stop_signal, options

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(self._command, **quiet, **self._options)
        try:
            eventually(self._is_ready)
        except BaseException:
            self.stop()
            raise

    def stop(self, number=None):
        self._process.send_signal(number or self._stop_signal)
        self._process.wait()


@contextmanager
def postgres():
    if given := os.environ["TEST_DATABASE_URL"].startswith("postgres") and os.environ["TEST_DATABASE_URL"]:
        yield given
        return
    with own_postgres() as server:
        yield server.url


@contextmanager
def own_postgres():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    programs = Path(program("initdb", also_in=debian)).resolve().parent
    with reserved_port() as port, tempfile.TemporaryDirectory(prefix="agentrq-postgres-") as folder:
        # PostgreSQL refuses to run as root.
        owner = {"user": "nobody", "cwd": folder} if os.geteuid() == 0 else {}
        if owner:
            shutil.chown(folder, "nobody")
        create = [programs / "initdb", "-D", folder, "-U", "agentrq", "-A", "trust", "-E", "UTF8"]
        subprocess.run([*create, "--no-sync", "--locale=C.UTF-8"], check=True, capture_output=True, **owner)
        start = [programs / "postgres", "-D", folder, "-p", str(port), "-h", "127.0.0.1", "-k", "", "-F"]
        url = f"postgres://agentrq@127.0.0.1:{port}/postgres"
        with Server(url, start, lambda: _accepts(url), signal.SIGQUIT, **owner) as server:
            yield server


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
def pgbouncer(database_url):
    """In transaction mode, handing each transaction to the session that has waited longest."""
    server = urlsplit(database_url)
    with reserved_port() as port, tempfile.TemporaryDirectory(prefix="agentrq-pgbouncer-") as folder:
        target = f"host={server.hostname} port={server.port} dbname={server.path[1:]} user={server.username}"
        (config := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\npooled = {target} {f'password={server.password}' if server.password else ''}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 4\n"
        )
        # It refuses to run as root.
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}
        if owner:
            shutil.chown(folder, "nobody")
        start = [program("pgbouncer", also_in=[Path("/usr/sbin")]), config]
        url = f"postgres://{server.username}@127.0.0.1:{port}/pooled"
        with Server(url, start, lambda: is_listening(port), signal.SIGKILL, **owner):
            yield url


@contextmanager
def redis():
    if given := os.environ["TEST_REDIS_URL"]:
        yield given
        return
    with own_redis() as server:
        yield server.url


@contextmanager
def own_redis():
    with reserved_port() as port:
        start = [program("redis-server"), "--port", str(port), "--bind", "127.0.0.1", "--save", ""]
        with Server(
            f"redis://127.0.0.1:{port}/0", start, lambda: is_listening(port), signal.SIGTERM
        ) as server:
            yield server


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def _accepts(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True
