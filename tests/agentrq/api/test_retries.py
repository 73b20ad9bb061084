"""Idempotency keys and the rate limit."""

from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from integrations import jobs
from integrations.models import StoredAnswer
from supervision.requests.models import Request
from tasks.models import Task
from tests.agentrq.api.client import Caller, failed, upload
from tests.integrations.erasure.traces import assert_gone, assert_planted, erase, mark
from tests.team import at_once, fresh, work

TASK = {"workspace": "docs", "brief": "Review."}


def test_a_call_that_is_sent_again_gets_its_first_answer(workspace, ci):
    first = ci.send("POST", "/tasks", TASK, Idempotency_Key="push-1")
    work()

    again = ci.send("POST", "/tasks", dict(reversed(TASK.items())), Idempotency_Key="push-1")

    assert (again.status_code, again.content, again["Idempotent-Replayed"]) == (201, first.content, "true")
    assert Task.objects.count() == 1


def test_a_key_belongs_to_one_call_of_one_token(workspace, ci, boss):
    assert ci.refusal("POST", "/tasks", TASK | {"brief": ""}, Idempotency_Key="k")[0] == 422
    assert ci.send("POST", "/tasks", TASK, Idempotency_Key="k").status_code == 201

    for path, body in (("/tasks", TASK | {"brief": "Other."}), ("/requests", {"brief": "Review."})):
        assert ci.refusal("POST", path, body, Idempotency_Key="k")[:2] == (422, "Idempotency-Key")
    assert ci.refusal("POST", "/tasks", TASK, Idempotency_Key="k" * 256)[:2] == (400, "Idempotency-Key")
    assert boss.send("POST", "/tasks", TASK, Idempotency_Key="k").json()["createdBy"] == "boss (supervisor)"


@pytest.mark.postgres
def test_duplicates_that_arrive_together_make_one(workspace, ci):
    answers = at_once(*[lambda: ci.copy().send("POST", "/tasks", TASK, Idempotency_Key="k")] * 4)

    assert {(each.status_code, each.json()["id"]) for each in answers} == {(201, Task.objects.get().id)}


def test_files_are_checked_before_the_keys_transaction_opens(workspace, ci, monkeypatch):
    was_open = []
    monkeypatch.setattr(
        "tasks.files.services.check_document", lambda *_: was_open.append(connection.in_atomic_block)
    )

    ci.send("POST", "/tasks", TASK | {"attachments": [upload("a.txt", b"a")]}, Idempotency_Key="k")

    assert was_open == [False]


def test_keys_expire(workspace, ci):
    for key in "ab":
        ci.send("POST", "/tasks", TASK, Idempotency_Key=key)

    with time_machine.travel(timezone.now() + timedelta(hours=24)):
        assert "Idempotent-Replayed" not in ci.send("POST", "/tasks", TASK, Idempotency_Key="a")
        jobs.sweep()

    assert (Task.objects.count(), StoredAnswer.objects.get().key) == (3, "a")


def test_erasure_reaches_stored_answers(admin, workspace, model, boss):
    sent = TASK | {"brief": f"Review {mark('brief')}.", "reference": mark("reference")}
    boss.send("POST", "/tasks", sent, Idempotency_Key="task")
    model.script(mark("output"))
    work()
    task = Task.objects.get()
    verdict = {"outputId": task.output_id, "kind": "approve", "note": mark("note")}
    boss.send("POST", "/verdicts", verdict, Idempotency_Key="verdict")
    boss.send("POST", f"/memory/{workspace.memory.examples().get().id}/retire", Idempotency_Key="memory")
    boss.send("POST", "/requests", {"brief": mark("request")}, Idempotency_Key="request")
    boss.send("POST", "/tasks", TASK, Idempotency_Key="other")
    assert StoredAnswer.objects.count() == 5
    assert_planted("brief reference output note request")

    erase(admin, fresh(task), general_lessons="on")
    erase(admin, Request.objects.get())

    assert_gone()
    assert boss.refusal("POST", "/tasks", sent, Idempotency_Key="task")[0] == 409
    assert boss.send("POST", "/tasks", TASK, Idempotency_Key="other")["Idempotent-Replayed"]


@pytest.mark.postgres
def test_each_token_has_its_calls_for_the_minute(transactional_db, settings):
    settings.API_CALLS_A_MINUTE = 3
    start = timezone.now()
    with time_machine.travel(start, tick=False) as clock:
        busy, other = Caller("busy"), Caller("other")
        answers = at_once(*[lambda: busy.copy().send("GET", "/tasks")] * 5)
        assert sorted(each.status_code for each in answers) == [200, 200, 200, 429, 429]

        clock.shift(45)
        refused = busy.send("GET", "/tasks")
        assert (failed(refused)[0], refused["Retry-After"]) == (429, "15")
        assert other.ids("/tasks") == []

        clock.shift(15)
        assert busy.ids("/tasks") == []
