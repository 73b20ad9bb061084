"""Tokens, and what the endpoints let in."""

import json
import re

import pytest

from foundation.accounts.actors import COMMAND_LINE
from foundation.accounts.models import AuditLine
from tasks.external.models import Permission
from tasks.files.services import File
from tasks.jobs import index_reference
from tasks.models import Event
from tasks.reference.services import add_reference
from tests.agentrq.mcp.agents import Wire
from tests.integrations.automations import helpers
from workspaces.tokens.models import Token

UNKNOWN = "0" * 11
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
FILLER = {"status": "ongoing"}


@pytest.fixture
def theirs(admin, connect, url_for):
    """Another workspace's agent in mid-task, with a file."""
    payroll = admin.create_workspace("Payroll", "Secret mission.", runner="external")
    admin.teach(payroll, "Secret lesson about text.")
    task, agent = admin.add_task(payroll, "Secret brief."), connect(url_for(payroll, "Secret agent"))
    agent.text(
        "reply", chatId=task.id, text="Secret.", attachments=[{"filename": "Secret.txt", "data": "U2VjcmV0"}]
    )
    agent.task, agent.file = task, task.attachments.get()
    return agent


def arguments_for(tool, task_id, attachment_id, reference_id=UNKNOWN, event_id=UNKNOWN):
    ids = {"taskId": task_id, "chatId": task_id, "attachmentId": attachment_id, "referenceId": reference_id}
    ids["eventId"] = event_id
    schema = tool["inputSchema"]
    unhandled = [name for name in schema["properties"] if name.endswith("Id") and name not in ids]
    assert not unhandled, f"This test must learn to fill in {unhandled} of {tool['name']}"
    required = {name: FILLER.get(name, "text") for name in schema.get("required", ())}
    return required | {name: value for name, value in ids.items() if name in schema["properties"]}


def test_every_worker_tool_treats_another_workspaces_ids_as_ids_that_do_not_exist(
    outside, admin, worker, theirs
):
    own, events = admin.add_task(outside), theirs.task.events.count()
    tools = worker.request("tools/list")["result"]["tools"]
    [reference] = add_reference(theirs.task.workspace, [File("Secret.txt", b"Secret text")], by=COMMAND_LINE)
    index_reference()
    compared, event = set(), helpers.trigger(admin, publishers=[theirs.task.workspace], description="Secret.")

    for tool in tools:
        foreign = arguments_for(tool, theirs.task.id, theirs.file.id, reference.id, event.id)
        pairs = [(foreign, arguments_for(tool, UNKNOWN, UNKNOWN))]
        if "attachmentId" in foreign:
            pairs.append((arguments_for(tool, own.id, theirs.file.id), arguments_for(tool, own.id, UNKNOWN)))
        for with_theirs, with_nobodys in pairs:
            answer = worker.result(tool["name"], **with_theirs)
            assert not re.search("Secret|Payroll", json.dumps(answer)), tool["name"]
            if with_theirs != with_nobodys:
                assert answer["isError"], tool["name"]
                assert answer == worker.result(tool["name"], **with_nobodys), tool["name"]
                compared.add(tool["name"])
        call = PING | {"method": "tools/call", "params": {"name": tool["name"], "arguments": foreign}}
        sessions = [theirs.headers["Mcp-Session-Id"], "f" * 32]
        foreign_session, no_session = (worker.post(call, **{"Mcp-Session-Id": each}) for each in sessions)
        assert (foreign_session.status_code, foreign_session.text) == (404, no_session.text)

    assert {"getTask", "reply", "submitOutput", "downloadAttachment", "suggestLesson", "elicit"} <= compared
    assert theirs.task.events.count() == events


def test_a_permission_request_cannot_name_another_workspaces_task(worker, theirs):
    worker.ask_permission(task_id=theirs.task.id)

    assert Permission.objects.get().task is None
    assert not Event.objects.filter(task=theirs.task, kind="note").exists()


def test_a_token_opens_its_own_endpoint_only(server, outside, worker, boss, theirs):
    def knock(path, url):
        response = Wire(f"{server}{path}?{url.partition('?')[2]}", handshake=False).post(PING)
        return response.status_code, response.text

    refused = knock(f"/mcp/{outside.id}", "?token=arq_wrong")

    assert refused[0] == 401
    assert (
        knock(f"/mcp/{theirs.task.workspace_id}", worker.url)
        == knock(f"/mcp/{UNKNOWN}", worker.url)
        == refused
    )
    assert knock("/mcp", worker.url) == knock(f"/mcp/{outside.id}", boss.url) == knock("/mcp", "") == refused
    assert worker.request("tools/call", name="reviewTask", arguments={})["error"]["code"] == -32602


def test_both_slash_spellings_and_both_ways_of_sending_a_token_work(worker, boss):
    for agent in (worker, boss):
        address, _, token = agent.url.partition("?token=")
        for url, headers in (
            (f"{address}/?token={token}", {}),
            (address, {"Authorization": f"Bearer {token}"}),
        ):
            response = Wire(url, handshake=False).post(PING, **headers)

            assert (response.status_code, response.json()["result"]) == (200, {})


def test_a_token_is_shown_once_and_stored_only_as_a_hash(outside, admin, connect, server):
    page = f"/workspaces/{outside.id}/connect/"

    secret = re.search(r"arq_[\w-]+", admin.submit(page, name="Claude", follow=True).content.decode())[0]

    assert connect(f"{server}/mcp/{outside.id}?token={secret}").text("getWorkspace")
    assert secret.encode() not in admin.get(page).content
    assert secret not in str([*Token.objects.values(), *AuditLine.objects.values()])


def test_sending_the_form_again_makes_no_second_token(outside, admin):
    page = f"/workspaces/{outside.id}/connect/"
    admin.submit(page, name="Claude")

    assert b"Claude has a token already" in admin.post(page, name="Claude").content
    admin.submit(f"/tokens/{Token.objects.get().id}/revoke/")
    assert b"arq_" in admin.submit(page, name="Claude", follow=True).content


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.invalid"}, 421),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:6274"}, 200),
    ],
)
def test_host_and_origin_are_checked(worker, boss, headers, status):
    assert [agent.post(PING, **headers).status_code for agent in (worker, boss)] == [status] * 2


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b"{not json", 400, -32700),
        (b"\xff\xfe", 400, -32700),
        (b"[" * 100_000, 400, -32700),
        (b"[]", 400, -32600),
        (b'{"hello": 1}', 400, -32600),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "nothing/here"}', 200, -32601),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": 5}}', 200, -32602),
        (b'{"jsonrpc": "2.0", "method": "notifications/claude/channel/permission_request"}', 400, -32602),
        (b'"' + b"x" * 16_000_000, 413, -32600),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_malformed_or_oversized_message_gets_a_json_rpc_error(worker, body, status, code):
    response = worker.send(body)

    assert (response.status_code, response.json()["error"]["code"]) == (status, code)


def test_unknown_notifications_are_accepted(worker):
    assert worker.notify("notifications/claude/channel/telemetry", anything=[1]).status_code == 202


def test_an_ended_session_says_not_found_in_its_body(worker):
    assert worker.end_session().status_code == 200

    response = worker.post(PING)

    assert (response.status_code, "Not Found" in response.text) == (404, True)
