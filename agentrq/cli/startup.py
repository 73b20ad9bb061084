"""What must be in order before a process starts. Each failure is one clear line."""

import errno
import logging
import os
import socket
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.urls import reverse
from filelock import FileLock

from agentrq.ops.backup import back_up_before_upgrade, remove_unfinished_backups
from agentrq.ops.checks import unfinished_restore
from agentrq.ops.schema import DatabaseSchema, lift_time_limits, migrate, schema_transaction
from foundation.accounts.models import User
from foundation.accounts.services import issue_setup_link
from foundation.database.search import create_word_indexes
from foundation.errors import Refused
from foundation.llm.similarity import embeddings
from foundation.text import one_line
from integrations.erasure.storage import clear_before_serving

logger = logging.getLogger("agentrq")
_MIGRATION_LOCK = 0x41525121
_SQLITE_WITH_TRIGRAMS = (3, 34)


def say(text: str, level: int = logging.INFO) -> None:
    """Tell the operator something from a long-running command, at any level of the log."""
    if settings.LOGS_JSON:
        for line in filter(None, text.splitlines()):
            logger.handle(logging.LogRecord(logger.name, level, __file__, 0, line, None, None))
    else:
        print(text, file=sys.stdout if level == logging.INFO else sys.stderr, flush=True)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Refused(f"Port {port} is in use. Choose another with --port, or make run PORT=…") from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise Refused(f"Cannot listen on {host}:{port} ({cause}).") from None
    # Accepted connections inherit this; without it, each small response waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def prepare_database() -> None:
    """Check that the database can be used, and migrate it if it is behind."""
    if connection.vendor == "sqlite" and sqlite3.sqlite_version_info < _SQLITE_WITH_TRIGRAMS:
        raise Refused(
            f"This Python has SQLite {sqlite3.sqlite_version}, and search needs 3.34 or later. "
            "Use a newer Python, or set DATABASE_URL."
        )
    with startup_lock():
        if unfinished := unfinished_restore():
            raise Refused(f"{unfinished.text} {unfinished.fix}")
        schema = DatabaseSchema()
        schema.refuse_newer(schema.applied, "The database")
        if not schema.is_behind:
            return
        if connection.vendor == "sqlite" and schema.applied:
            say(f"Backed up to {back_up_before_upgrade()} before upgrading.", logging.WARNING)
        with schema_transaction():
            if schema.follows_from_models:
                schema.create()
            migrate()


def prepare_to_serve() -> None:
    prepare_database()
    remove_unfinished_backups(settings.BACKUP_DIR)
    # PostgreSQL may have been given pg_trgm since the last migration.
    with startup_lock():
        create_word_indexes()
        clear_before_serving()


def reach_database() -> None:
    """Connect to the database or fail with the cause. It migrates nothing."""
    with startup_lock():
        connection.ensure_connection()


@contextmanager
def startup_lock() -> Iterator[None]:
    """Hold a lock that keeps any other process of ours from starting."""
    try:
        with _only_process_migrating():
            yield
    except DatabaseError as error:
        raise _unusable_database(error) from None


def check_broker(command: str) -> None:
    if not settings.REDIS_URL:
        if command == "serve":
            return
        raise Refused(f"`agentrq {command}` needs REDIS_URL. Without Redis, plain `agentrq` runs everything.")
    import redis

    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=5, socket_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        raise Refused(f"Cannot use Redis ({one_line(str(error), 200)}). Check REDIS_URL.") from None


def greet(address: str) -> None:
    address = settings.PUBLIC_URL or address
    lines = [f"AgentRQ is running at {address}", f"Data folder: {settings.DATA_DIR}"]
    if (settings.MODEL_API_KEY or settings.MODEL_BASE_URL) and not settings.MODEL_NAME:
        lines.append("AGENTRQ_MODEL is not set, so OPENAI_BASE_URL and OPENAI_API_KEY are not used.")
    if embeddings.lacks_runtime():
        lines.append(f"Recall goes by words, not by meaning: {embeddings.NO_RUNTIME}")
    if settings.LOGS_JSON:
        # Such a log is collected and kept, so it gets no link.
        if not User.objects.account_admins().exists():
            lines.append("There is no admin yet. Run: agentrq user invite NAME --role admin")
    elif secret := issue_setup_link():
        lines += [
            "",
            "Open this one-time link to create the admin:",
            address + reverse("setup", args=[secret]),
        ]
    say("\n".join(lines))


@contextmanager
def _only_process_migrating() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.DATA_DIR / "migrate.lock"):
            yield
        return
    import psycopg

    # Not from the pool, which would retry for a long time and then hide the cause.
    try:
        direct = psycopg.connect(**connection.get_connection_params())
    except psycopg.Error as error:
        raise _unusable_database(error) from None
    with direct:
        # Held by a transaction, not by a session: a pooler would keep that open, and give it to others.
        lift_time_limits(direct)
        if direct.execute("SELECT pg_try_advisory_xact_lock(%s)", [_MIGRATION_LOCK]).fetchone() != (True,):
            say("Waiting for another process that is starting, upgrading or restoring.", logging.WARNING)
            direct.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
        yield


def _unusable_database(error: Exception) -> Refused:
    cause = one_line(str(error).partition("\n")[0], 300)
    if connection.vendor == "sqlite":
        return Refused(f"Cannot use the database {connection.settings_dict['NAME']} ({cause}).")
    return Refused(f"Cannot use the database ({cause}). Check DATABASE_URL.")
