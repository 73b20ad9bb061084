"""What the drill meets only by chance, each made to happen."""

import sqlite3
import threading
import time
from contextlib import closing, contextmanager, suppress

import psycopg
import pytest
from django.db import OperationalError, connection, transaction
from django.db.models import Model

from foundation.database import outages
from foundation.llm.models import ModelCall
from tasks.models import Task
from tests.services import eventually
from tests.team import in_background
from workspaces.models import lock_workspace


@pytest.fixture
def direct(transactional_db):
    """A connection to PostgreSQL that is none of the product's."""
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as database:
        yield database


def on_postgres(test):
    """Left out of the pass on SQLite, where a skip would count as a failure."""
    test.__test__ = connection.vendor == "postgresql"
    return pytest.mark.postgres(test)


@pytest.mark.parametrize("has_committed", [False, True])
def test_a_call_that_ends_in_an_outage_is_recorded_once_and_its_answer_kept(
    admin, workspace, model, monkeypatch, has_committed
):
    def save_and_fail(call, **options):
        monkeypatch.setattr(ModelCall, "save", Model.save)
        if has_committed:
            Model.save(call, **options)
        raise OperationalError("the connection is lost")

    monkeypatch.setattr(outages, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(ModelCall, "save", save_and_fail)

    task = admin.finished_task(workspace)

    assert (task.output.text, len(model.requests)) == ("Done.", 1)
    assert list(ModelCall.objects.values_list("input_tokens", "output_tokens")) == [(10, 5)]


def test_a_page_says_that_the_disk_is_full_and_takes_the_form_afterwards(admin, workspace):
    def fill_a_database(execute, sql, *arguments):
        if not sql.startswith('INSERT INTO "tasks_event"'):
            return execute(sql, *arguments)
        with closing(sqlite3.connect(":memory:")) as small:
            try:
                small.executescript("PRAGMA max_page_count=1; CREATE TABLE t (c)")
            except sqlite3.OperationalError as error:
                raise OperationalError from error

    form = {"workspace": workspace.id, "brief": "Write it."}
    admin.client.raise_request_exception = False
    with connection.execute_wrapper(fill_a_database):
        answers = [admin.client.post("/tasks/new/", form, headers=each) for each in ({}, {"HX-Request": "1"})]

    assert [(each.status_code, b"disk is full" in each.content) for each in answers] == [(503, True)] * 2
    assert not Task.objects.exists()
    assert admin.finished_task(workspace).state == "in_review"


@on_postgres
def test_a_process_that_freezes_with_a_lock_loses_it_and_finds_an_outage(
    admin, workspace, settings, monkeypatch
):
    locked, thawed = threading.Event(), threading.Event()

    def freeze_in_a_transaction():
        with transaction.atomic():
            lock_workspace(workspace.id)
            locked.set()
            thawed.wait(60)
            lock_workspace(workspace.id)

    with _locks_limited_to(1, settings, monkeypatch):
        frozen = in_background(freeze_in_a_transaction)
        locked.wait(60)
        eventually(lambda: _can_lock(workspace), 30)
        thawed.set()

    assert isinstance(frozen.exception(60), OperationalError)
    assert admin.finished_task(workspace).state == "in_review"


@on_postgres
def test_the_first_page_after_every_connection_was_cut_is_served(admin, direct):
    pool = connection.pool
    connection.close()
    for each in [pool.getconn() for _ in range(pool.max_size)]:
        pool.putconn(each)
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    direct.execute(f"SELECT pg_terminate_backend(pid) {others}")
    eventually(lambda: not direct.execute(f"SELECT 1 {others}").fetchall())

    assert admin.get("/").status_code == 200


@on_postgres
def test_the_pool_does_not_back_off_from_a_database_that_stays_away(admin, monkeypatch):
    """Left to itself it would pause for 1, 2, 4 and 8 seconds."""
    pool, pauses, back_at = connection.pool, [], time.monotonic() + 1.5
    connect, schedule = pool._connect, pool.schedule_task

    def refuse_for_a_while(*arguments):
        if not pauses or time.monotonic() < back_at:
            raise psycopg.OperationalError
        return connect(*arguments)

    monkeypatch.setattr(pool, "_connect", refuse_for_a_while)
    monkeypatch.setattr(
        pool, "schedule_task", lambda task, pause: (pauses.append(pause), schedule(task, pause))
    )
    connection.close()
    pool.drain()

    assert admin.get("/").status_code == 200
    assert 0 < max(pauses) < 1.5


@contextmanager
def _locks_limited_to(seconds, settings, monkeypatch):
    monkeypatch.setattr(outages, "SHORTEST_LOCK_WAIT", 0)
    usual, settings.LEASE_SECONDS = settings.LEASE_SECONDS, seconds
    outages.limit_locks()
    settings.LEASE_SECONDS = usual
    try:
        yield
    finally:
        connection.limit_sessions()


def _can_lock(workspace):
    with suppress(OperationalError):
        lock_workspace(workspace.id)
        return True
    return False
