import json
import threading
from decimal import Decimal
from functools import partial

import pytest
from django.db.models import Sum

from agentrq import jobs
from foundation.llm.calls import Meter, call_model
from foundation.llm.models import ChatModel, ModelCall, Reservation
from foundation.llm.types import ChatRequest, Failure, Message, ModelError
from tasks.jobs import run_tasks
from tasks.models import Task
from tests.foundation.llm.budgets.calls import (
    ACCOUNT,
    add_step,
    all_it_may,
    call_under_way,
    new_request,
    set_prices,
    tab_of,
    tokens_spent,
)
from tests.model_server import Error, Reply
from tests.services import eventually
from tests.team import at_once, fresh, in_background, work

CUT_OFF = partial(all_it_may, finish_reason="length")


def caps(model):
    return [request.get("max_tokens") for request in model.requests]


@pytest.mark.parametrize("limit", ["account", "money", "workspace", "request"])
@pytest.mark.postgres
def test_parallel_runs_cannot_overshoot(admin, model, limit):
    workspace = admin.create_workspace(runs_at_once=8)
    set_prices(admin, 10, 10)
    request = new_request(admin, 60_000 if limit == "request" else 10**6)
    admin.submit(tab_of(workspace), token_limit=60_000 if limit == "workspace" else 10**6)
    admin.submit(
        ACCOUNT, token_limit=60_000 if limit == "account" else "", dollar_limit=0.6 if limit == "money" else 9
    )
    model.default = all_it_may
    for _ in range(8):
        add_step(admin, workspace, request)
    save_limits = partial(
        admin.submit, f"/requests/{request.id}/budget/", token_limit=request.budget.token_limit
    )
    at_once(*[run_tasks] * 8, jobs.sweep, save_limits)
    work()
    assert 50_000 < tokens_spent() <= 60_000
    assert ModelCall.objects.aggregate(cost=Sum("cost"))["cost"] <= Decimal("0.6")
    assert set(Task.objects.values_list("state", flat=True)) == {"in_review", "waiting"}
    assert not Reservation.objects.exists()


@pytest.mark.postgres
def test_of_calls_that_ask_in_the_same_instant_only_those_that_fit_are_sent(admin, model):
    admin.submit(ACCOUNT, token_limit=40_000)
    hold, refusals, default = threading.Event(), [], ChatModel.objects.default()
    model.default = Reply("Done.", hold=hold)

    def plan():
        try:
            call_model(ChatRequest((Message("user", "Plan."),)), Meter(default, ModelCall.Purpose.PLANNING))
        except ModelError as error:
            refusals.append((error.failure, bool(error.retry_after)))

    calls = in_background(lambda: at_once(*[plan] * 8))
    eventually(lambda: len(refusals) + len(model.requests) == 8)
    hold.set()
    calls.result(60)
    assert refusals == [(Failure.OVER_BUDGET, True)] * 6


@pytest.mark.postgres
def test_calls_that_all_fit_run_side_by_side(admin, model):
    workspace = admin.create_workspace(runs_at_once=3)
    admin.submit(ACCOUNT, token_limit=60_000)
    together = threading.Barrier(3, timeout=60)
    model.default = lambda body: (together.wait(), "Done.")[1]
    tasks = [admin.add_task(workspace) for _ in range(3)]
    at_once(*[run_tasks] * 3)
    assert {fresh(task).state for task in tasks} == {"in_review"}


def test_a_prompt_that_takes_a_token_for_every_byte_stays_within_the_limit(admin, workspace, model):
    def costly(body):
        size = len(json.dumps(body["messages"], ensure_ascii=False).encode())
        return Reply("Done.", usage=(size, body["max_tokens"]))

    admin.submit(ACCOUNT, token_limit=13_000)
    model.script(costly)
    assert admin.finished_task(workspace, "龘" * 3000).state == "in_review"
    assert tokens_spent() <= 13_000


def test_a_small_budget_is_usable(admin, workspace, model):
    admin.submit(ACCOUNT, token_limit=4000)
    assert admin.finished_task(workspace).state == "in_review"


def test_a_repair_needs_room_of_its_own(admin, model):
    workspace = admin.create_workspace(shape_kind="choice", choices="yes\nno")
    admin.submit(ACCOUNT, token_limit=5000)
    model.script(Reply("Perhaps.", usage=(1000, 3000)))
    assert (admin.finished_task(workspace).state, len(model.requests)) == ("waiting", 1)


def test_an_answer_that_outgrows_its_cap_is_asked_for_again_with_more(admin, workspace, model):
    admin.submit(ACCOUNT, token_limit=10**6)
    model.script(CUT_OFF, "All of it.")
    assert admin.finished_task(workspace).output.text == "All of it."
    assert caps(model) == [16_384, 65_536]


def test_an_answer_cut_off_by_the_budget_waits_and_is_not_paid_for_twice(admin, workspace, model):
    admin.submit(ACCOUNT, token_limit=20_000)
    model.script(CUT_OFF)
    task = admin.finished_task(workspace)
    assert (task.state, task.output) == ("waiting", None)
    admin.submit(ACCOUNT, token_limit=10**6)
    work()
    assert (fresh(task).output.text, caps(model)) == ("Done.", [16_384, 65_536])


def test_an_answer_cut_off_by_the_model_itself_goes_to_review(admin, workspace, model):
    admin.submit(ACCOUNT, token_limit=10**6)
    model.script(Reply("Half", finish_reason="length"))
    assert admin.finished_task(workspace).output.ending == "cut_off"


@pytest.mark.parametrize(
    "refusal", ["max_tokens is too large: 16384.", "The maximum context length is 8192.", "Bad request."]
)
def test_a_server_that_refuses_the_cap_still_does_the_work(admin, workspace, model, refusal):
    admin.submit(ACCOUNT, token_limit=10**6)
    model.script(Error(400, refusal))
    assert (admin.finished_task(workspace).state, caps(model)) == ("in_review", [16_384, None])


def test_a_server_that_takes_no_cap_is_hung_up_on(admin, workspace, model):
    admin.submit(ACCOUNT, token_limit=8000)
    model.script(Error(400, "Bad max_tokens."), Reply("word " * 20_000, piece_size=100))
    assert admin.finished_task(workspace).state == "waiting"
    assert 4000 < tokens_spent() <= 8000


def test_a_call_that_fails_or_is_stopped_gives_its_reservation_back(admin, workspace, model):
    admin.submit(ACCOUNT, token_limit=20_000)
    model.script(Error(500))
    admin.finished_task(workspace)
    finish = call_under_way(admin, workspace, model)
    assert "reserved" in admin.read(ACCOUNT)
    admin.submit(f"/tasks/{Task.objects.get(state='running').id}/stop/")
    finish()
    assert not Reservation.objects.exists()


def test_a_limit_lowered_during_a_call_lets_that_call_end(admin, workspace, model):
    admin.submit(ACCOUNT, token_limit=20_000)
    finish = call_under_way(admin, workspace, model)
    admin.submit(ACCOUNT, token_limit=0)
    finish()
    assert Task.objects.get().state == "in_review"
    assert admin.finished_task(workspace).state == "waiting"


@pytest.mark.slow
def test_a_killed_process_holds_its_reservation_only_until_its_lease_ends(installation, model_server):
    installation.environment["AGENTRQ_LEASE_SECONDS"] = "3"
    admin = installation.start().first_admin()
    admin.submit(ACCOUNT, token_limit=20_000)
    model_server.script(Reply("Half", hold=threading.Event()), "All of it.")
    task_id = admin.add_task(admin.create_workspace(), "Write a greeting.")
    eventually(lambda: model_server.requests)
    installation.kill()
    installation.start()
    admin.wait_for(f"/review/{task_id}/", "All of it.")
