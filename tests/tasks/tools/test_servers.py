"""MCP servers that an admin attaches, good and bad."""

import json
import logging
import re

import pytest

from foundation.accounts.models import AuditLine
from tasks.jobs import list_tools
from tests.model_server import Reply
from tests.services import eventually
from tests.tasks.tools.attached import (
    attach,
    calls,
    choose,
    command_for,
    is_running,
    offered,
    received,
    results,
)
from tests.team import Person, fresh, in_background, text_of, work
from tests.workspaces.supervisor import call
from workspaces.tools.models import ToolServer

KEY = "key-5f2c9a71d3"


@pytest.fixture
def local(admin, workspace, journal):
    server = attach(admin, workspace, command=command_for(journal), secrets=f"KEY={KEY}\nexport LEVEL='3'")
    choose(admin, workspace, "allow", *server.tools.values_list("name", flat=True))
    return server


def test_a_session_lasts_for_a_run_and_no_longer(admin, workspace, desk, http, model):
    choose(admin, workspace, "allow", "desk__count", "desk__fail")
    for _ in range(2):
        model.script(calls(("count", "")), calls(("fail", "No such ticket."), ("count", "")))

        admin.finished_task(workspace)

        assert [text.rpartition(": ")[2] for text in results(model)] == [
            "Call number 1.",
            "No such ticket.",
            "Call number 3.",
        ]
        assert http.sessions == {}


def test_secrets_reach_the_server_and_nobody_else(admin, workspace, http, model, caplog):
    caplog.set_level(logging.INFO)
    server = attach(admin, workspace, url=f"{http.url}?k=url-{KEY}", secrets=f"Authorization: Bearer {KEY}")
    admin.submit(f"/tool-servers/{server.id}/", timeout_seconds=30)
    list_tools()
    choose(admin, workspace, "allow", "desk__send")
    # The server echoes it; the model's own words are left out of the search below.
    model.script(calls(("send", KEY)))

    admin.finished_task(workspace)

    assert set(http.seen) == {(f"/mcp?k=url-{KEY}", f"Bearer {KEY}")}
    assert results(model) == ["Did send: [secret]"]
    pages = [
        admin.get(path).text for path in (f"/tool-servers/{server.id}/", f"/workspaces/{workspace.id}/tools/")
    ]
    rows = [*ToolServer.objects.values(), *AuditLine.objects.values()]
    assert KEY not in str([pages, rows, caplog.text, call("listWorkerTools", workspaceId=workspace.id)])


def test_stored_secrets_do_not_follow_a_change_of_host(admin, workspace, http, model):
    server = attach(admin, workspace, url=http.url, secrets=f"Authorization: {KEY}")

    refused = admin.post(f"/tool-servers/{server.id}/", url=model.url, timeout_seconds=60)

    assert "Enter them again" in text_of(refused)
    assert http.url.startswith(fresh(server).origin)


def test_a_command_gets_its_own_variables_and_none_of_ours(
    admin, workspace, local, model, journal, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "ours")
    model.script(calls(("environment", ""), ("spawn", "")))

    admin.finished_task(workspace)

    environment = json.loads(results(model)[0].partition(": ")[2])
    assert (environment["KEY"], environment["LEVEL"], "PATH" in environment) == ("[secret]", "3", True)
    assert not [name for name in environment if re.match("OPENAI|AGENTRQ|DATABASE|DJANGO|PYTHON", name)]
    assert "child" in received(journal, "name")
    eventually(lambda: not any(map(is_running, received(journal, "pid"))))


def test_a_bad_server_fails_that_call_and_the_next_one_works(admin, workspace, local, model, journal):
    model.script(calls(("crash", ""), ("flood", ""), ("odd", ""), ("send", "a")))

    task = admin.finished_task(workspace)

    crash, flood, odd, sent = results(model)
    assert "ended with status 1: Broke with the key [secret]" in crash
    assert ("more than 10,000,000 bytes" in flood, "not valid MCP" in odd, sent) == (
        True,
        True,
        "Did send: a",
    )
    assert task.state == "in_review"
    assert not any(map(is_running, received(journal, "pid")))


@pytest.mark.parametrize("is_stopped", [False, True], ids=["time limit", "stop"])
@pytest.mark.postgres
def test_a_server_that_hangs_is_ended(admin, workspace, local, model, journal, is_stopped):
    if not is_stopped:
        admin.submit(f"/tool-servers/{local.id}/", command=local.command, timeout_seconds=1)
    model.script(calls(("hang", "")))
    task = admin.add_task(workspace)

    running = in_background(work)
    if is_stopped:
        eventually(lambda: received(journal))
        admin.submit(f"/tasks/{task.id}/stop/")
    running.result(40)

    assert fresh(task).state == ("cancelled" if is_stopped else "in_review")
    assert is_stopped or "No answer within 1 s" in results(model)[0]
    assert not any(map(is_running, received(journal, "pid")))


def test_an_http_server_that_floods_refuses_or_is_gone_fails_the_call(admin, workspace, desk, http, model):
    def then(change):
        return lambda _: (change(), calls(("send", "")))[1]

    choose(admin, workspace, "allow", "desk__send", "desk__flood")
    refuse, leave = lambda: setattr(http, "status", 401), lambda: (http.shutdown(), http.server_close())
    model.script(calls(("flood", "")), then(refuse), then(leave))

    assert admin.finished_task(workspace).state == "in_review"

    flood, refused, gone = results(model)
    assert "more than 10,000,000 bytes" in flood
    assert "HTTP 401. Check its headers." in refused
    assert "The connection to it failed" in gone


def test_a_server_that_cannot_be_listed_says_why(admin, workspace, http, tmp_path):
    http.status = 404
    attach(admin, workspace, "lost", url=http.url)
    attach(admin, workspace, "absent", command=str(tmp_path / "absent"))

    page = admin.read(f"/workspaces/{workspace.id}/tools/")

    assert "HTTP 404. Check its address" in page
    assert "absent: No such file or directory" in page


def test_an_admin_of_some_workspaces_gets_neither_the_host_nor_its_network(workspace, local, http, journal):
    limited = Person("lee", "admin", workspace)
    new = f"/workspaces/{workspace.id}/tools/servers/new/"

    assert limited.post(new, name="mine", command=command_for(journal), timeout_seconds=9).status_code == 403
    assert limited.post(f"/tool-servers/{local.id}/", url=http.url, timeout_seconds=9).status_code == 403
    assert "private address" in attach(limited, workspace, "mine", url=http.url).state_note
    assert http.seen == []
    assert str(journal) not in limited.read(f"/workspaces/{workspace.id}/tools/")


def test_bad_settings_are_refused_with_the_cause(admin, workspace, desk, http):
    for fields, told in [
        ({"name": "Desk"}, "called desk already"),
        ({"name": "my_desk"}, "letters, digits and hyphens"),
        ({"url": ""}, "either an address or a command"),
        ({"command": "true"}, "either an address or a command"),
        ({"url": "desk"}, "address is not valid"),
        ({"url": "", "command": "'true"}, "no closing quotation"),
        ({"url": "", "command": "KEY=1 true"}, "among the secrets"),
        ({"secrets": "A: b\nKEY=1"}, "Write line 2 like Header: value"),
        ({"secrets": "Host: b"}, "sets the header on line 1 itself"),
    ]:
        form = {"name": "new", "url": http.url, "timeout_seconds": 60} | fields
        assert told in text_of(admin.post(f"/workspaces/{workspace.id}/tools/servers/new/", **form))
    assert workspace.tool_servers.count() == 1


def test_awkward_names_and_schemas_are_made_plain(admin, workspace, model, journal, tmp_path):
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}
    schemas = {
        "a.b": None,
        "a/b": {"properties": {"list": {"type": "array"}, "any": True}, "required": True},
        "a_b": {"oneOf": [{"properties": {"x": {"type": "string", "pattern": r"\p{L}"}}, "required": ["x"]}]},
        "ü" * 200: {"properties": {"tree": {"$ref": "#/$defs/node"}}, "$defs": {"node": node}},
        "wide": {
            "properties": {"far": {"$ref": f"{model.url}/schema"}, "n": {"type": "int", "minLength": -1}}
        },
    }
    listed = tmp_path / "tools.json"
    listed.write_text(json.dumps([{"name": name, "inputSchema": each} for name, each in schemas.items()]))
    server = attach(admin, workspace, command=command_for(journal, listed))
    names = dict(server.tools.values_list("remote_name", "name"))
    choose(admin, workspace, "allow", *names.values())
    model.script(Reply(tool_calls=[(name, {}) for name in names.values()]))

    admin.finished_task(workspace)

    assert sorted(received(journal, "name")) == sorted(schemas)
    assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in names.values())
    plain = {remote: offered(model.requests[0])[name]["parameters"] for remote, name in names.items()}
    assert plain["a/b"]["properties"] == {"list": {"type": "array", "items": {}}, "any": {}}
    assert plain["a_b"] == {"type": "object", "properties": {"x": {"type": "string"}}}
    assert plain["wide"]["properties"] == {"far": {}, "n": {}}
    assert "next" in str(plain)
    assert "$ref" not in str(plain)

    listed.write_text(json.dumps([{"name": "a.b"}, {"name": "new"}]))
    admin.submit(f"/tool-servers/{server.id}/list/")
    list_tools()
    assert dict(server.tools.values_list("remote_name", "mode")) == {"a.b": "allow", "new": "deny"}
