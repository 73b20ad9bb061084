"""A real web server on a thread, on the test database, so that these tests run on SQLite and PostgreSQL."""

import shutil
import threading

import pytest

from agentrq.cli.processes import web_server
from agentrq.cli.startup import listen
from foundation.accounts.actors import COMMAND_LINE
from tests.agentrq.mcp.agents import Wire
from tests.agentrq.mcp.outside import Server
from tests.product import Installation
from tests.services import eventually
from workspaces.tokens.services import create_token


@pytest.fixture
def server(transactional_db):
    listener = listen("127.0.0.1", 0)
    web, address = web_server(listener, "127.0.0.1")
    thread = threading.Thread(target=web.run, args=([listener],))
    thread.start()
    eventually(lambda: web.started)
    yield address
    web.should_exit = True
    thread.join()


@pytest.fixture(scope="package")
def product(tmp_path_factory, migrated_database):
    """The real command, shared by standalone tests. It has no model, which outside workers do not need."""
    with Installation(tmp_path_factory.mktemp("product")) as installation:
        shutil.copytree(migrated_database, installation.folder / "data")
        yield Server(installation)


@pytest.fixture
def url_for(server):
    def make(workspace=None, name="bot", **options):
        secret = create_token(name, workspace, by=COMMAND_LINE, **options)
        return f"{server}/mcp{f'/{workspace.id}' if workspace else ''}?token={secret}"

    return make


@pytest.fixture
def connect(server):
    opened = []

    def open_(url, **options):
        opened.append(Wire(url, **options))
        return opened[-1]

    yield open_
    for wire in opened:
        wire.close()


@pytest.fixture
def outside(admin):
    """A workspace that an outside agent runs."""
    return admin.create_workspace(runner="external", runs_at_once="")


@pytest.fixture
def worker(outside, connect, url_for):
    return connect(url_for(outside))


@pytest.fixture
def boss(connect, url_for):
    return connect(url_for(name="Planner"))
