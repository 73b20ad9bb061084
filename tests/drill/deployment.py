"""The processes of a drill, by role. It signals none but these."""

import sqlite3
import time
from contextlib import ExitStack, closing

import psycopg

from tests import services
from tests.product import Installation


class Deployment(ExitStack):
    def __init__(self, folder, **variables):
        super().__init__()
        self.installation = Installation(folder, **variables)
        self.running, self.ports = {}, {}
        # When each process was killed, by its name.
        self.killed_at = {}
        self.ever_frozen = set()

    def start(self):
        self.callback(self.installation.kill)
        for role in self.web_roles:
            self.ports[role] = self.enter_context(services.reserved_port())
        for role in self.roles:
            self.spawn(role)

    def starting(self):
        return [role for role, process in self.running.items() if "is running" not in process.printed]

    @property
    def urls(self):
        return [f"http://127.0.0.1:{port}" for port in self.ports.values()]

    def spawn(self, role):
        name = f"{role}.{len(self.installation.processes)}"
        self.installation.environment |= {"OPENAI_API_KEY": name, "PGAPPNAME": name}
        port = ["--port", str(self.ports[role])] if role in self.ports else []
        self.running[role] = self.installation.spawn(role.partition("-")[0], *port)
        self.running[role].name = name

    def kill(self, role):
        self.running[role].kill()
        self.killed_at[self.running[role].name] = time.time()

    def check_alive(self):
        for process in self.running.values():
            has_ended = process.popen.poll() is not None and process.name not in self.killed_at
            assert not has_ended, f"{process.name} ended by itself:\n{process.printed[-3000:]}"

    def rows(self, query):
        with closing(self.connect()) as database:
            return database.execute(query).fetchall()


class Embedded(Deployment):
    roles = web_roles = ("serve",)

    @property
    def data(self):
        return self.installation.folder / "data"

    def connect(self):
        return sqlite3.connect(self.data / "agentrq.sqlite3", timeout=30, isolation_level=None)


class Team(Deployment):
    web_roles = ("web-1", "web-2")

    def __init__(self, folder, workers, **variables):
        super().__init__(folder, **variables)
        self.roles = (*self.web_roles, *(f"worker-{number + 1}" for number in range(workers)), "beat")

    def start(self):
        self.postgres = self.enter_context(services.own_postgres())
        self.redis = self.enter_context(services.own_redis())
        self.installation.environment |= {"DATABASE_URL": self.postgres.url, "REDIS_URL": self.redis.url}
        super().start()

    def connect(self):
        return psycopg.connect(self.postgres.url, autocommit=True)


def role_of(name):
    return name.partition(".")[0]
