"""Walks every route as each kind of token. A new one fails here until somebody says who may use it."""

import json
import re

import pytest
from django.test import Client

from agentrq.api.gateway import api
from foundation.accounts.actors import COMMAND_LINE
from foundation.accounts.models import AuditLine
from tasks.models import Task
from tests.agentrq.api.client import Caller, failed, upload
from tests.team import Person, text_of, work
from workspaces.tokens.models import Token
from workspaces.tokens.services import find_token, revoke_token

READING = (
    "listRequests getRequest listTasks getTask listOutputs getOutput downloadOutput downloadFile "
    "listVerdicts listWorkspaces getWorkspace listMissions listMemory getMemoryItem listScorecards "
    "getRepository"
)
WRITING = (
    "createRequest chooseWorker approvePlan acceptAnswer cancelRequest createTask sendMessage stopTask "
    "retryTask recordVerdict undoVerdict createWorkspace updateWorkspace reviseMission addMemoryItem "
    "updateMemoryItem retireMemoryItem restoreMemoryItem connectRepository disconnectRepository "
    "followUp answerQuestion"
)
MAY = {
    "supervisor": f"{READING} {WRITING}",
    "read-only": READING,
    "worker": "createTask getTask downloadFile getWorkspace",
    "submit-only": "createTask createRequest listTasks listRequests getTask getRequest listOutputs getOutput "
    "downloadOutput downloadFile followUp answerQuestion",
}
PUBLIC = ["/api/v1/docs", "/api/v1/openapi.json"]
OPERATIONS = [
    (api.get_openapi_operation_id(operation), (method, path))
    for router in api._get_bound_routers()
    for path, view in router.path_operations.items()
    for operation in view.operations
    for method in operation.methods
]
ROUTES = dict(OPERATIONS)


@pytest.fixture
def ids(admin, workspace, model):
    """By the first step of an address. All of it comes from one submit-only token."""
    owner, files = Caller("owner", is_submit_only=True), [upload("Secret.txt", b"Secret")]
    task = owner.post("/tasks", workspace="docs", brief="Secret brief.", attachments=files)
    work()
    admin.judge(Task.objects.get(), "reject", note="Secret note.")
    request = owner.post("/requests", brief="Secret request.", attachments=files)
    return {
        "owner": owner,
        "requests": request["id"],
        "tasks": task["id"],
        "outputs": Task.objects.get().output_id,
        "files": task["attachments"][0]["id"],
        "request_file": request["attachments"][0]["id"],
        "verdicts": workspace.verdicts.get().id,
        "workspaces": workspace.id,
        "memory": workspace.memory.get().id,
    }


def send(caller, name, ids):
    method, path = ROUTES[name]
    body = {"workspace": ids["workspaces"], "brief": "Go."} if name == "createTask" else None
    return caller.send(method, re.sub(r"\{\w+\}", lambda _: ids[path.split("/")[1]], path), body)


def test_every_route_is_classified():
    # As lists, so that a route cannot hide behind another's name.
    assert sorted(name for name, _ in OPERATIONS) == sorted(MAY["supervisor"].split())
    assert sorted(f"/api/v1/{each.pattern}" for each in api.urls[0] if "openapi" in each.name) == PUBLIC


@pytest.mark.parametrize("kind", MAY)
def test_a_token_opens_only_the_routes_of_its_kind(ids, workspace, kind):
    caller = {
        "supervisor": lambda: Caller("boss"),
        "read-only": lambda: Caller("auditor", is_read_only=True),
        "worker": lambda: Caller("bot", workspace),
        "submit-only": lambda: ids["owner"],
    }[kind]()
    allowed, changes = MAY[kind].split(), AuditLine.objects.count()

    for name in set(ROUTES) - set(allowed):
        assert failed(send(caller, name, ids))[0] == 403, name
    assert AuditLine.objects.count() == changes
    for name in allowed:
        assert send(caller, name, ids).status_code in (
            (200,) if name in READING.split() else (200, 201, 409, 422)
        ), name


@pytest.mark.parametrize(
    "kind", ["worker elsewhere", "submit-only elsewhere", "submit-only here", "submit-only"]
)
def test_what_a_token_may_not_see_looks_like_what_does_not_exist(ids, admin, workspace, kind):
    within = {"elsewhere": admin.create_workspace("Elsewhere"), "here": workspace}.get(kind.partition(" ")[2])
    caller = Caller("other", within, is_submit_only=kind.startswith("submit"))
    unknown = dict.fromkeys(ids, "0" * 11)

    for name in set(ROUTES) - (set() if "elsewhere" in kind else {"createTask"}):
        for known in (ids, ids | {"files": ids["request_file"], "workspaces": "docs"}):
            theirs, nobodys = send(caller, name, known), send(caller, name, unknown)
            assert (theirs.status_code, theirs.content) == (nobodys.status_code, nobodys.content), name
            assert not re.search("Secret|Docs", theirs.text), name
    assert Task.objects.count() == 1


def test_only_a_token_in_force_in_the_header_opens_anything(ids, admin, viewer):
    revoked = Caller("gone")
    revoke_token(Token.objects.get(name="gone"), by=COMMAND_LINE)
    outsider = Person("otto", "reviewer", admin.create_workspace("Elsewhere"))
    caller = Caller("unused")

    for client in (Client(), viewer.client, outsider.client, admin.client, revoked.client):
        caller.client = client
        for name in ROUTES:
            assert failed(send(caller, name, ids))[0] == 401, name
        for path in PUBLIC:
            response = client.get(path)
            assert (response.status_code, re.search(r"Secret\b|Docs", response.text)) == (200, None), path
    assert failed(Client().get(f"/api/v1/tasks?token={caller.secret}"))[0] == 401


def test_a_login_adds_nothing_to_a_tokens_rights(ids, admin, ci):
    ci.client.cookies = admin.client.cookies

    assert ci.refusal("GET", f"/tasks/{ids['tasks']}")[0] == 404
    assert ci.post("/tasks", workspace="docs", brief="Go.")["createdBy"] == "ci"


def test_a_worker_does_and_sees_no_more_than_over_mcp(admin, workspace, model, boss):
    worker = Caller("bot", workspace)
    made = boss.post("/tasks", workspace="docs", brief="Go.", reference="Secret", metadata={"a": "Secret"})
    work()
    admin.judge(Task.objects.get(), "edit", edited_text="Secret edit.")

    assert not re.search("Secret|boss", json.dumps(worker.get(f"/tasks/{made['id']}")))
    for more in ({"priority": "urgent"}, {"reference": "Secret", "supersede": True}, {"criteria": "None."}):
        assert worker.refusal("POST", "/tasks", {"brief": "Go."} | more)[0] == 403
    assert worker.post("/tasks", brief="Later.", priority="normal")["workspaceId"] == workspace.id


def test_a_submit_only_token_is_made_on_its_page_and_opens_no_mcp_endpoint(admin, workspace):
    page = admin.submit("/integrations/api/", name="Pipeline", workspace=workspace.id, follow=True)
    secret = page.context["secret"]
    assert f"-H 'Authorization: Bearer {secret}' \\ -F workspace=docs" in text_of(page)

    made = Client().post("/api/v1/tasks", {"brief": "Go."}, headers={"Authorization": f"Bearer {secret}"})

    assert (made.json()["workspaceId"], made.json()["createdBy"]) == (workspace.id, "Pipeline")
    assert (find_token(secret, None), find_token(secret, workspace.id)) == (None, None)
    assert "Pipeline" not in admin.read(f"/workspaces/{workspace.id}/connect/")
    assert "Pipeline Docs Last used" in admin.read("/integrations/api/")


@pytest.mark.standalone
def test_the_command_makes_a_submit_only_token(installation):
    assert installation.run("token", "create", "--submit-only", "--name", "CI").stdout.startswith("arq_")
    assert (
        "Choose --supervisor" in installation.run("token", "create", "--submit-only", "--supervisor").stderr
    )

    assert installation.run("token", "list").stdout.split("\t")[1:] == ["any workspace, submit-only", "CI\n"]
