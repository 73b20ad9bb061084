"""Whatever goes wrong under /api/v1/ has one shape, which `failed` checks."""

import asyncio
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError
from django.test import Client
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from agentrq.asgi import application
from foundation import limits
from tasks.models import Task
from tests.agentrq.api.client import failed, upload
from tests.team import text_of

TASK = {"workspace": "docs", "brief": "Go."}


def nested(depth):
    return b'{"workspace": "docs", "brief": "Go.", "metadata": {"a": ' + b"[" * depth + b"]" * depth + b"}}"


def test_bad_input_is_refused_with_its_cause(workspace, boss):
    for body, expected in [
        (b'{"brief": ', (400, None, "EOF while parsing")),
        (b"[]", (400, None, "must be a JSON object")),
        (b'{"brief": "\xff"}', (400, None, "not valid JSON")),
        (b'{"brief": "\\ud800"}', (400, None, "not valid JSON")),
        (b'{"brief": NaN}', (400, None, "not valid JSON")),
        (nested(100_000), (400, None, "nested too deeply")),
        (nested(40), (422, "metadata", "32 levels")),
        (b'{"workspace": "docs", "brief": "Go.", "metadata": {"a": 1e999}}', (422, "metadata", "")),
        (TASK | {"metadata": {"a\x00": 1}}, (400, None, "NUL")),
        (b"", (422, "brief", "required")),
        (TASK | {"brief": 1}, (422, "brief", "valid string")),
        (TASK | {"brief": "x" * 200_001}, (422, "brief", "the limit is 200,000")),
        (TASK | {"source_url": "https://example.com"}, (422, "source_url", "Did you mean “sourceUrl”?")),
        (TASK | {"priority": "now"}, (422, "priority", "'urgent'")),
        (TASK | {"supersede": True}, (422, "reference", "give the reference")),
        (TASK | {"workspace": "nowhere"}, (404, None, "no such workspace")),
        (TASK | {"attachments": [{"filename": "a"}]}, (422, "attachments.0.data", "required")),
        (TASK | {"attachments": [{"filename": "a", "data": "é"}]}, (422, "attachments", "not base64")),
        (TASK | {"attachments": [upload("a", b"x" * 10_000_001)]}, (422, "attachments", "10,000,000")),
        (TASK | {"attachments": [upload("a.docx", b"PK\x03\x04 cut")]}, (422, "attachments", "a.docx")),
    ]:
        status, field, message = boss.refusal("POST", "/tasks", body)
        assert (status, field, expected[2] in message) == (*expected[:2], True), message
    assert not Task.objects.exists()
    assert (
        boss.post("/tasks", workspace="docs", brief="Write \\u0000.", title=None)["brief"] == "Write \\u0000."
    )


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "", 404),
        ("POST", "/nowhere/at%0Aall", 404),
        ("GET", "/tasks/not-an-id", 404),
        ("GET", "/tasks/%00", 400),
        ("GET", "/tasks?reference=%00", 400),
        ("GET", "/tasks?limit=201", 422),
        ("GET", "/tasks?state=queued&state=failed", 422),
        ("GET", "/tasks?" + "a=1&" * 1001, 400),
        ("DELETE", "/tasks", 405),
        ("POST", "/docs", 405),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_address_is_refused(boss, method, path, status):
    assert boss.refusal(method, path)[0] == status


def test_a_broken_form_and_an_unknown_host_are_refused(boss):
    assert failed(boss.client.generic("POST", "/api/v1/tasks", b"x", "multipart/form-data"))[0] == 400
    form = b'--x\r\nContent-Disposition: form-data; name="brief"\r\n\r\na\r\n--x--\r\n'
    for charset in ("rot13", "undefined"):
        kind = f"multipart/form-data; boundary=x; charset={charset}"
        assert failed(boss.client.generic("POST", "/api/v1/tasks", form, kind))[0] == 400
    assert failed(boss.client.post("/api/v1/tasks", {"brief": "x" * 5_000_001}))[0] == 413
    assert "AGENTRQ_URL" in boss.refusal("GET", "/tasks", Host="elsewhere.invalid")[2]


def test_nothing_that_is_sent_is_dropped_without_a_word(workspace, boss):
    def send(method, path, fields):
        form = encode_multipart(BOUNDARY, fields)
        return boss.client.generic(method, f"/api/v1{path}", form, MULTIPART_CONTENT)

    def file():
        return SimpleUploadedFile("Grüße.txt", b"Go.")

    for fields, cause in [
        ({"brief": ["One.", "Two."]}, "more than once"),
        ({"brief": [b"caf\xe9"]}, "not UTF-8"),
        ({"brief": file()}, "Only attachments"),
        ({"attachments": [file(), "b.txt"]}, "as a file"),
    ]:
        status, field, message = failed(send("POST", "/tasks", TASK | fields))
        assert (status, [field], cause in message) == (422, list(fields), True), message
    made = send("POST", "/tasks", TASK | {"brief": "Grüße \ufffd", "attachments": file()}).json()

    assert (made["brief"], made["attachments"][0]["filename"]) == ("Grüße \ufffd", "Grüße.txt")
    assert boss.refusal("POST", f"/tasks/{made['id']}/stop", {"reason": "Late."})[:2] == (422, "reason")
    assert send("PATCH", "/workspaces/docs", {"name": "Guides"}).json()["name"] == "Guides"
    assert Task.objects.get().state == "queued"


def test_a_body_over_the_limit_is_refused_as_it_arrives(transactional_db):
    sent = []

    async def receive():
        return {"type": "http.request", "body": b" " * 1_000_000, "more_body": True}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": "/api/v1/tasks", "headers": []}
    asyncio.run(application(scope, receive, send))

    error = json.loads(sent[1]["body"])["error"]
    assert (sent[0]["status"], error["code"]) == (413, "too_large")
    assert f"{limits.REQUEST_BYTES:,}" in error["message"]


@pytest.mark.parametrize(("error", "status"), [(OperationalError("locked"), 503), (KeyError("secret"), 500)])
def test_a_failure_of_ours_has_the_shape_and_leaves_nothing_half_done(
    workspace, boss, monkeypatch, error, status
):
    def fail(*arguments):
        raise error

    monkeypatch.setattr("integrations.intake.api.get_task_route", fail)

    refusal = boss.refusal("POST", "/tasks", TASK, Idempotency_Key="k")

    assert (refusal[0], "secret" in refusal[2], Task.objects.count()) == (status, False, 0)


def test_the_docs_need_no_token_and_have_every_route(transactional_db):
    described, page = Client().get("/api/v1/openapi.json").json(), Client().get("/api/v1/docs")

    assert "default-src 'none'" in page["Content-Security-Policy"]
    for path, operations in described["paths"].items():
        for method in operations:
            assert f"{method.upper()} {path.removeprefix('/api/v1')} " in text_of(page)
    assert "/api/v1/tasks/{id}" in described["paths"]
