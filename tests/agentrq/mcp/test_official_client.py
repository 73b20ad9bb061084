"""Both tiers through the official Python client, against the real command."""

import asyncio
import itertools
import socket
import threading
from contextlib import contextmanager, suppress

import httpx2
import pytest
from mcp import Client
from mcp.client.extension import ClientExtension, NotificationBinding
from pydantic import BaseModel

from tests.agentrq.mcp.agents import CHANNEL, Wire
from tests.services import eventually

pytestmark = pytest.mark.standalone


class Pushed(BaseModel):
    content: str


class Channel(ClientExtension):
    identifier = "com.example/channel"

    def __init__(self):
        self.pushes = asyncio.Queue()

    def notifications(self):
        return [NotificationBinding(method=CHANNEL, params_type=Pushed, handler=self.pushes.put)]


def token_for(installation, *flags):
    result = installation.run("token", "create", *flags)
    assert result.stdout.count("\n") == 1, result.stderr
    return result.stdout.strip()


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content or result.content[0].text


@contextmanager
def one_address_for(*urls):
    """Sends each new connection to the next server in turn."""
    ports = itertools.cycle(int(url.rpartition(":")[2]) for url in urls)

    def pipe(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def accept(listener):
        with suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", next(ports)))
                for pair in ((client, server), (server, client)):
                    threading.Thread(target=pipe, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


async def walk_the_loop(installation, address):
    channel = Channel()
    async with Client(f"{address}/mcp?token={token_for(installation, '--supervisor')}") as boss:
        created = await call(boss, "createWorkspace", name="Letters", description="Write.", runner="external")
        ids = {"workspaceId": created["workspace"]["id"], "assignee": "agent"}
        token = token_for(installation, "--workspace", ids["workspaceId"])
        async with Client(
            f"{address}/mcp/{ids['workspaceId']}?token={token}", extensions=[channel]
        ) as worker:
            task = (await call(boss, "createTask", title="Greet Ann", **ids))["task"]["id"]
            assert (await channel.pushes.get()).content.startswith(f"[Task {task}] Greet Ann")
            await call(worker, "submitOutput", taskId=task, text="Yo.")
            await call(
                boss, "reviewTask", taskId=task, verdict="revise", note="Always sign with a lighthouse."
            )
            assert "Always sign with a lighthouse." in (await channel.pushes.get()).content
            await call(worker, "reply", chatId=task, text="Hello, Ann. 🗼")
            await call(worker, "updateTaskStatus", taskId=task, status="completed")
            approved = (await call(boss, "reviewTask", taskId=task, verdict="approve"))["task"]
            assert (approved["state"], approved["output"]) == ("approved", "Hello, Ann. 🗼")
            await call(boss, "createTask", title="Greet Bob", **ids)
            next_task = (await call(worker, "getTask", waitSeconds=60))["task"]
            assert (next_task["title"], "- Always sign with a lighthouse." in next_task["prompt"]) == (
                "Greet Bob",
                True,
            )
    return token


@pytest.mark.team_is_slow
def test_an_outside_worker_learns_from_an_outside_supervisor(either_installation):
    """In a team installation, with two web processes behind one address. Nobody has an account yet."""
    urls = [either_installation.start().url]
    if "REDIS_URL" in either_installation.environment:
        urls.append(either_installation.spawn("web", "--port", "0").wait_for(r"http://127\.0\.0\.1:\d+"))

    with one_address_for(*urls) as address:
        token = asyncio.run(asyncio.wait_for(walk_the_loop(either_installation, address), 120))

    assert not [
        each for each in either_installation.processes if token in each.printed or "Traceback" in each.printed
    ]


@pytest.mark.slow
def test_a_permission_request_and_its_session_survive_a_restart(installation):
    installation.environment["AGENTRQ_DEBUG"] = "1"
    admin = installation.start().first_admin()
    workspace = admin.create_workspace(runner="external")
    token = token_for(installation, "--workspace", workspace, "--name", "Claude")
    url = f"{installation.url}/mcp/{workspace}?token={token}"
    agent, task = Wire(url), admin.add_task(workspace, "Clean up.")
    agent.start_next()
    agent.listen().ask_permission()
    httpx2.get(f"{installation.url}/mcp/{workspace}/wrong?token={token}")

    assert installation.web.interrupt() == 0
    assert agent.stream_ended.wait(60)
    installation.start()

    page = admin.wait_for("/", "Claude wants to use")
    admin.submit("/permissions/" + page.partition('id="permission-')[2][:11] + "/", allow="")
    assert agent.listen().push() == ("/permission", {"request_id": "r1", "behavior": "allow"})

    async def submit_on_the_newest_protocol():
        async with Client(url, mode="2026-07-28") as client:
            await call(client, "submitOutput", taskId=task, text="Clean.")

    asyncio.run(submit_on_the_newest_protocol())
    assert admin.output_id(task)
    installation.run("token", "revoke", installation.run("token", "list").stdout.split()[0])
    eventually(agent.stream_ended.is_set)
    assert not [
        each for each in installation.processes if token in each.printed or "Traceback" in each.printed
    ]


def test_a_program_that_asks_for_progress_gets_it_while_it_waits(installation):
    workspace = installation.start().first_admin().create_workspace(runner="external")
    url = f"{installation.url}/mcp/{workspace}?token={token_for(installation, '--workspace', workspace)}"
    totals = []

    async def hear(progress, total, message):
        totals.append(total)

    async def wait():
        async with Client(url) as client:
            return await client.call_tool("getTask", {"waitSeconds": 1}, progress_callback=hear)

    assert asyncio.run(wait()).content[0].text == "no pending tasks exist"
    assert totals == [1]
