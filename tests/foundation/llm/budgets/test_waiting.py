import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from foundation.llm.budgets.amounts import next_month_start
from foundation.llm.models import BudgetWait, ChatModel, ModelCall
from tests.foundation.llm.budgets.calls import (
    ACCOUNT,
    add_step,
    call_under_way,
    new_request,
    set_prices,
    spend,
    tab_of,
)
from tests.model_server import Reply
from tests.team import Person, distilled, fresh, learn, lessons_of, work


def move_clock(monkeypatch, moment):
    monkeypatch.setattr(timezone, "now", lambda: moment)


def test_without_a_limit_nothing_is_reserved_locked_or_capped(admin, workspace, model):
    add_step(admin, workspace, new_request(admin))
    with CaptureQueriesContext(connection) as queries:
        work()
    statements = [query["sql"] for query in queries]
    assert "max_tokens" not in model.requests[0]
    assert not [sql for sql in statements if "llm_budget" in sql and "KEY UPDATE" in sql]
    assert not [sql for sql in statements if sql.startswith(('INSERT INTO "llm_res', 'UPDATE "llm_budget'))]


def test_at_a_limit_a_task_waits_and_says_so_until_the_limit_is_raised(admin, workspace, model):
    spend(admin, workspace, model, 9000)
    admin.submit(tab_of(workspace), token_limit=10_000)
    task = admin.finished_task(workspace)
    assert (task.state, task.failed_attempts, len(model.requests)) == ("waiting", 0, 1)
    for page in (task.get_absolute_url(), "/control/", "/", tab_of(workspace)):
        assert "The workspace's budget of 10,000 tokens a month has too little left" in admin.read(page)
    assert "At its limit" in admin.read(ACCOUNT)

    admin.submit(tab_of(workspace), token_limit=50_000)
    work()
    assert fresh(task).state == "in_review"
    assert "waiting for the budget" not in admin.read("/")


def test_many_waiting_tasks_are_one_notice_and_do_not_spin(admin, workspace):
    admin.submit(ACCOUNT, token_limit=100)
    tasks = [admin.add_task(workspace) for _ in range(3)]
    for _ in range(3):
        work()
    admin.submit(ACCOUNT, token_limit=200)
    work()
    assert admin.read("/").count("Work is waiting for the budget of the account") == 1
    for task in tasks:
        assert (task.runs.count(), task.events.filter(kind="problem").count()) == (1, 1)
        assert "budget of 200 tokens" in fresh(task).state_note


def test_a_retry_at_the_limit_adds_no_second_complaint(admin, workspace):
    admin.submit(ACCOUNT, token_limit=0)
    task = admin.finished_task(workspace)
    admin.submit(f"/tasks/{task.id}/retry/")
    work()
    assert (fresh(task).state, task.events.filter(kind="problem").count()) == ("waiting", 1)
    admin.submit(ACCOUNT)
    work()
    assert fresh(task).state == "in_review"


def test_the_notice_goes_when_nothing_waits_any_more(admin, workspace):
    admin.submit(ACCOUNT, token_limit=0)
    task = admin.finished_task(workspace)
    work()
    assert "waiting for the budget" in admin.read("/")
    admin.submit(f"/tasks/{task.id}/stop/")
    work()
    assert "Nothing needs you" in admin.read("/")
    assert fresh(task).state == "cancelled"


def test_a_new_month_renews_the_account_but_not_a_request(admin, workspace, model, monkeypatch):
    request = new_request(admin, 10_000)
    model.script(Reply("Done.", usage=(9000, 5)))
    add_step(admin, workspace, request)
    work()
    admin.submit(ACCOUNT, token_limit=10_000)
    step, task = add_step(admin, workspace, request), admin.finished_task(workspace)
    assert (fresh(step).state, task.state) == ("waiting", "waiting")
    move_clock(monkeypatch, next_month_start())
    work()
    assert (fresh(step).state, fresh(task).state) == ("waiting", "in_review")
    assert step.state_note.startswith("The request's budget of 10,000 tokens has")


def test_old_calls_are_counted_once_however_often_they_are_added_up(admin, workspace, model, monkeypatch):
    admin.submit(tab_of(workspace), token_limit=1_000_000)
    start = next_month_start()
    for hours in (-1, 0, 1, 1.01, 2):
        move_clock(monkeypatch, start + timedelta(hours=hours))
        spend(admin, workspace, model, 1000)
        ModelCall.objects.filter(pk=ModelCall.objects.latest("id").pk).update(created_at=timezone.now())
    admin = Person("later", "admin")
    assert "4,000 of 1,000,000" in admin.read(tab_of(workspace))


def test_one_workspace_at_its_limit_holds_up_no_other(admin, workspace):
    admin.submit(tab_of(workspace), token_limit=0)
    waiting = admin.add_task(workspace)
    assert admin.finished_task(admin.create_workspace("Other")).state == "in_review"
    assert fresh(waiting).state == "waiting"


def test_a_task_too_big_for_what_is_left_holds_up_no_smaller_one(admin, workspace):
    admin.submit(tab_of(workspace), token_limit=20_000)
    big = admin.add_task(workspace, "word " * 10_000)
    assert (admin.finished_task(workspace).state, fresh(big).state) == ("in_review", "waiting")
    assert re.search(r"It needs room for at least 5\d,\d{3} ", admin.read("/"))


def test_waiting_for_another_calls_reservation_troubles_nobody(admin, workspace, model):
    other = admin.create_workspace("Other")
    admin.submit(ACCOUNT, token_limit=20_000)
    finish = call_under_way(admin, other, model)
    first, second = admin.add_task(workspace), admin.add_task(workspace)
    work()
    work()
    assert (fresh(first).state, fresh(second).state) == ("waiting", "queued")
    for task in (first, second):
        assert "is reserved for calls that are under way" in admin.read(task.get_absolute_url())
    assert "Other" not in first.state_note
    assert "Nothing needs you" in admin.read("/")
    finish()
    assert (fresh(first).state, fresh(second).state) == ("in_review", "in_review")
    assert not first.events.filter(kind="problem")


def test_money_limits_a_priced_model(admin, workspace, model):
    set_prices(admin, 10, 100)
    admin.submit(tab_of(workspace), dollar_limit="0.50")
    spend(admin, workspace, model, 48_000)
    assert 4000 < model.requests[0]["max_tokens"] < 5000
    assert "budget of $0.50 a month" in admin.finished_task(workspace).state_note
    assert "$0.4804 of $0.50" in admin.read(tab_of(workspace))


def test_an_unpriced_model_is_limited_by_tokens_and_the_pages_say_so(admin, workspace, model):
    admin.submit(tab_of(workspace), dollar_limit="0")
    assert spend(admin, workspace, model, 9000).state == "in_review"
    assert "Only a limit on tokens holds such a model back, and this" in admin.read(tab_of(workspace))
    assert "test-model has no known price" in admin.read(ACCOUNT)
    admin.submit(tab_of(workspace), dollar_limit="0", token_limit=9000)
    assert admin.finished_task(workspace).state == "waiting"


@pytest.mark.parametrize("how", ["workspace", "default"])
def test_a_task_goes_on_when_it_is_given_a_free_model(admin, workspace, model, how):
    set_prices(admin, 10, 100)
    admin.submit(ACCOUNT, dollar_limit="0")
    task = admin.finished_task(workspace)
    admin.submit("/settings/models/", preset="ollama", name="free", base_url=model.url)
    work()
    free = ChatModel.objects.get(name="free")
    assert (free.state, fresh(task).state) == ("ready", "waiting")
    if how == "workspace":
        admin.configure(workspace, model=free.id)
    else:
        admin.submit(f"/settings/models/{free.id}/default/")
    work()
    assert fresh(task).state == "in_review"


def test_a_connection_test_is_never_blocked(admin, model):
    admin.submit(ACCOUNT, token_limit=0)
    admin.submit(f"/settings/models/{ChatModel.objects.default().id}/check/")
    work()
    assert "The model answered." in admin.read("/settings/models/")


def test_distilling_waits_for_a_budget_without_using_up_its_attempts(admin, workspace, model):
    task = admin.finished_task(workspace)
    admin.submit(tab_of(workspace), token_limit=0)
    admin.judge(task, "reject", note="Please always greet in French.")
    for _ in range(6):
        learn()
        task.verdicts.update(distil_at=timezone.now() - timedelta(seconds=5))
    work()
    assert "Work is waiting for the budget of Docs" in admin.read("/")
    admin.undo(task)
    assert not BudgetWait.objects.exists()
    admin.judge(task, "reject", note="Please always greet in French.")
    learn()
    task.verdicts.exclude(distil_at=None).update(distil_at=timezone.now() - timedelta(seconds=5))
    admin.submit(tab_of(workspace))
    model.script(distilled("Always greet in French."))
    learn()
    work()
    assert lessons_of(workspace) == ["Always greet in French."]
    assert not BudgetWait.objects.exists()
