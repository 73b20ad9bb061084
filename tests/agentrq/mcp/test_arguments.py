"""Every door refuses a name that it does not know, and takes what gateways and clients send."""

import pytest

from agentrq.api.gateway import api
from agentrq.cli.arguments import parse
from agentrq.mcp.toolboxes import supervisor_tools, worker_tools
from supervision.requests.models import Request
from tasks.models import Task
from tests.agentrq.api.client import Caller, upload
from tests.agentrq.mcp.agents import Failed
from tests.team import fresh

VALUES = (False, 0, "", None, [], {}, "x")


def refusal(client, tool, /, **arguments):
    with pytest.raises(Failed) as failure:
        client.text(tool, **arguments)
    return str(failure.value)


def test_an_unknown_argument_is_refused_whatever_its_value(boss, outside):
    for value in VALUES:
        assert "no argument “pause”. Did you mean “paused”?" in refusal(boss, "pauseAll", pause=value)
    assert "Did you mean “tokenLimit”?" in refusal(boss, "submitRequest", text="Go.", tokensLimit=0)
    assert (fresh(outside).is_paused, Request.objects.count()) == (False, 0)


def test_arguments_in_the_wrong_place_are_refused(boss, outside):
    for misplaced in ({"args": {"paused": False}}, {"paused": False}):
        assert (
            "params.arguments" in boss.request("tools/call", name="pauseAll", **misplaced)["error"]["message"]
        )
    assert not fresh(outside).is_paused
    assert not boss.request("tools/call", name="listAllTasks", _meta={"progressToken": 1})["result"][
        "isError"
    ]


def test_a_get_is_answered_whatever_content_type_its_client_always_sends(admin, client, url_for):
    token = url_for().partition("token=")[2]
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "multipart/form-data"}
    assert client.get("/api/v1/tasks", headers=headers).status_code == 200


def test_every_tool_of_both_tiers_refuses_one(boss, worker):
    for client, toolbox in ((boss, supervisor_tools), (worker, worker_tools)):
        for name in toolbox.tools:
            assert "no argument “zzz”. It takes" in refusal(client, name, zzz=None), name


def test_an_unknown_argument_is_refused_at_any_depth(boss, worker, outside):
    said = refusal(boss, "updateWorkspace", id=outside.id, outputShape={"choice": ["a", "b"]})
    assert "“outputShape.choice”. Did you mean “choices”?" in said
    files = [upload("a.txt", b"A"), upload("b.txt", b"B") | {"mime_type": ""}]
    said = refusal(worker, "createTask", title="T", body="B", attachments=files)
    assert "“attachments.1.mime_type”. Did you mean “mimeType”?" in said
    said = refusal(boss, "runSavedPlan", planId="x", fileInputs={"Map": upload("a.txt", b"A") | {"name": ""}})
    assert "“fileInputs.Map.name”. Did you mean “filename”?" in said
    assert not Task.objects.exists()


def test_what_gateways_and_clients_send_is_taken(boss, worker, outside):
    file = {"id": "", "mimeType": "text/plain"} | upload("a.txt", b"A")
    worker.text("createTask", title="T", body="B", attachments=[file], cronSchedule="", eventId=None)
    boss.text("listWorkspaces", includeArchived=False, wait_for_previous=True)
    shape = {"jsonSchema": {"type": "object", "properties": {"any": {}}}}
    boss.text("updateWorkspace", id=outside.id, outputShape=shape)

    assert (Task.objects.get().attachments.count(), fresh(outside).shape_kind) == (1, "json")


def test_every_address_refuses_an_unknown_field_or_parameter(workspace):
    caller = Caller()
    for path, operations in api.get_openapi_schema(path_prefix="/")["paths"].items():
        address = "/".join(workspace.id if "{" in part else part for part in path.split("/"))
        for method in operations:
            assert caller.refusal(method.upper(), address, {"zzz": None})[:2] == (422, "zzz"), path
            assert caller.refusal(method.upper(), f"{address}?zzz=", {})[0] == 422, path


def test_rest_offers_the_nearest_name(workspace):
    caller = Caller()
    for method, path, body, field, meant in [
        ("PATCH", "/workspaces/docs", {"pause": None}, "pause", "paused"),
        ("PATCH", "/workspaces/docs", {"outputShape": {"choice": []}}, "outputShape.choice", "choices"),
        ("GET", "/tasks?states=", None, "states", "state"),
    ]:
        _, named, message = caller.refusal(method, path, body)
        assert (named, f"Did you mean “{meant}”?" in message) == (field, True)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("token create --readonly", "“--readonly”. Did you mean “--read-only”?"),
        ("ask Hello --time=5", "“--time”. Did you mean “--timeout”?"),
        ("--prot 80", "“--prot”. Did you mean “--port”?"),
        ("work URL --agent codex --concurency 2", "Did you mean “--concurrency”?"),
    ],
)
def test_the_command_line_offers_the_nearest_flag(line, said, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(line.split())
    assert said in capsys.readouterr().err
