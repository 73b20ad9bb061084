import gc
import os
import shutil
import signal
from contextlib import ExitStack

import environ
import pytest
from django.conf import settings as django_settings
from django.contrib.contenttypes.management import create_contenttypes
from django.db import connection
from django.db.models.signals import post_migrate
from django.test import TransactionTestCase
from filelock import FileLock

from agentrq.ops.schema import DatabaseSchema
from foundation import signals
from foundation.llm.services import adopt_environment_model
from tests import services
from tests.gitea import running_gitea
from tests.github import running_github
from tests.model_server import ModelServer
from tests.product import FROM_COLD, Installation
from tests.team import Person

ALLOWED_SKIP = "the hub refuses"
LONGEST = ("test_drill", "test_every_page", "test_tiny_")


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, which the processes under test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The ORM makes many short-lived objects, and each full collection walks every imported library.
    gc.set_threshold(50_000, 20, 20)


def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a lease or a poll."""
    return min((os.cpu_count() or 1) + 1, 4)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Begun late, a long test would run on alone while the other cores stand idle."""
    yield
    items.sort(key=lambda item: not item.path.name.startswith(LONGEST))


def pytest_itemcollected(item):
    if item.name.endswith("[team]") and item.get_closest_marker("team_is_slow"):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TEST_FORBID_SKIPS") and ALLOWED_SKIP not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"Skipping is not allowed here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres_url():
    with services.postgres() as url:
        yield url


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request, worker_id):
    if django_settings.ON_POSTGRES:
        database = django_settings.DATABASES["default"]
        server = environ.Env.db_url_config(request.getfixturevalue("postgres_url"))
        database["OPTIONS"] |= server.pop("OPTIONS", {})
        database.update(server, ENGINE=database["ENGINE"])
        database["TEST"]["NAME"] = f"test_agentrq_{worker_id}"


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup):
    """Emptying the database after each test would otherwise take longer than most tests do."""
    # Nothing uses Django's permissions or content types, which these would write again each time.
    post_migrate.disconnect(create_contenttypes)
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    with pytest.MonkeyPatch.context() as patch:
        # PostgreSQL's TRUNCATE makes new files for every table and index.
        patch.setattr(
            type(connection.ops),
            "sql_flush",
            lambda ops, style, tables, **options: [f'DELETE FROM "{t}"' for t in tables],
        )
        # A connection that stays open keeps its prepared statements.
        patch.setattr(TransactionTestCase, "_should_reload_connections", lambda case: False)
        # No worker listens here: a test runs the jobs itself. The real command's tests use the broker.
        patch.setattr(signals, "_send", lambda job: None)
        # The tables were made from the models, so a command that runs in this process has none to migrate.
        patch.setattr(DatabaseSchema, "is_behind", False)
        yield


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(transactional_db, model_server, settings):
    """The scripted server, as the default model."""
    settings.MODEL_NAME, settings.MODEL_BASE_URL = "test-model", model_server.url
    adopt_environment_model()
    return model_server


@pytest.fixture(scope="session")
def gitea():
    with running_gitea() as server:
        yield server


@pytest.fixture
def github(tmp_path):
    with running_github(tmp_path / "github") as server:
        yield server


@pytest.fixture
def opening_every_page(monkeypatch):
    monkeypatch.setattr(Person, "opens_every_page", True)


@pytest.fixture
def admin(transactional_db):
    return Person("ada", "admin")


@pytest.fixture
def reviewer(transactional_db):
    return Person("ravi", "reviewer")


@pytest.fixture
def viewer(transactional_db):
    return Person("vera", "viewer")


@pytest.fixture
def workspace(admin, model):
    return admin.create_workspace()


@pytest.fixture
def outsider(admin):
    """An admin, but only of another workspace."""
    return Person("otto", "admin", admin.create_workspace("Elsewhere", "Do other things."))


@pytest.fixture(scope="session")
def migrated_database(tmp_path_factory, worker_id):
    """A data folder to copy, made once for all of xdist's workers."""
    own = tmp_path_factory.getbasetemp()
    shared = (own if worker_id == "master" else own.parent) / "migrated"
    with FileLock(shared.with_suffix(".lock")):
        if not shared.exists():
            # A fork ends without closing the database, which would leave its tables in the log file.
            first = Installation(tmp_path_factory.mktemp("first"), FROM_COLD)
            assert first.run("user", "list").returncode == 0
            (first.folder / "data").rename(shared)
    return shared


@pytest.fixture
def installation(tmp_path, model_server, migrated_database):
    """The real command in embedded mode, not yet started, with the scripted server as its model."""
    shutil.copytree(migrated_database, tmp_path / "data")
    with Installation(tmp_path, OPENAI_BASE_URL=model_server.url, AGENTRQ_MODEL="test-model") as installation:
        yield installation


@pytest.fixture(params=["embedded", "team"])
def either_installation(request, installation):
    with ExitStack() as servers:
        if request.param == "team":
            database = services.new_database(request.getfixturevalue("postgres_url"))
            installation.environment["DATABASE_URL"] = servers.enter_context(database)
            installation.environment["REDIS_URL"] = servers.enter_context(services.redis())
        yield installation
        installation.kill()
