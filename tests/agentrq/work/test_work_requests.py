"""The server's side of what `agentrq work` reports about a coding agent."""

from decimal import Decimal

import pytest
from django.utils import timezone

from foundation.llm.models import Budget, ModelCall
from tasks.external import activity, services
from tasks.jobs import sweep
from tasks.models import Task

TURN = {
    "kind": "turn",
    "bookmark": {"conversation_id": "talk", "heard": 2, "total_cost": "0.75"},
    "model": "Claude Code",
    "input_tokens": 900,
    "output_tokens": 100,
    "cost": "0.75",
}


@pytest.fixture
def task(admin, outside, worker):
    task = admin.add_task(outside)
    worker.start_next()
    return task


def history(worker, task):
    return worker.request("agentrq/history", task_id=task.id)["result"]


def report(worker, task, *steps, run_id=None, offset=0):
    run_id = run_id or history(worker, task)["run_id"]
    return worker.request("agentrq/activity", task_id=task.id, run_id=run_id, offset=offset, steps=steps)


def hand_in(worker, task, text="Dear Ada"):
    bookmark = TURN["bookmark"] | {"heard": history(worker, task)["last_seq"]}
    report(worker, task, TURN | {"bookmark": bookmark})
    worker.text("submitOutput", taskId=task.id, text=text)


def test_a_report_that_is_sent_twice_counts_once_in_the_transcript_and_the_budget(
    admin, outside, worker, task
):
    step = {"kind": "text", "text": "Looking around."}

    report(worker, task, step)
    report(worker, task, step, TURN)
    report(worker, task, TURN, offset=1)

    assert admin.read(task.get_absolute_url()).count("Looking around.") == 1
    spent = Budget.objects.of(Budget.Scope.WORKSPACE, outside.id).spent
    assert (spent.tokens, spent.dollars) == (1000, Decimal("0.75"))


def test_insights_know_the_cost_of_a_task_whose_agent_reported_it(admin, worker, task):
    hand_in(worker, task)
    admin.judge(task, "approve")

    page = admin.read("/insights/")

    assert "$0.75" in page
    assert "costs unknown" not in page


def test_too_many_steps_are_cut_short_and_the_cost_is_still_booked(admin, worker, task, monkeypatch):
    monkeypatch.setattr(activity, "STEPS_KEPT", 2)

    report(worker, task, *({"kind": "text", "text": f"Step {number}."} for number in range(5)), TURN)

    page = admin.read(task.get_absolute_url())
    assert all(text in page for text in ("Step 1.", "there are too many", "$0.75"))
    assert "Step 2." not in page


@pytest.mark.parametrize(
    "figures", [{"cost": "-1"}, {"cost": "NaN"}, {"cost": 1e30}, {"input_tokens": 2**70}]
)
def test_impossible_figures_are_refused(worker, task, figures):
    assert "error" in report(worker, task, TURN | figures)
    assert not ModelCall.objects.exists()


def test_only_the_token_that_holds_a_task_is_answered(admin, outside, worker, task, connect, url_for):
    stranger = connect(url_for(admin.create_workspace("Other", runner="external")))
    colleague = connect(url_for(outside, name="colleague"))
    requests = {
        "history": {},
        "activity": {"run_id": history(worker, task)["run_id"], "offset": 0, "steps": [TURN]},
        "permission": {"request_id": "r", "tool_name": "Bash", "description": "", "input": "ls"},
        "postpone": {"reason": "Tired."},
    }
    events = task.events.count()

    for name, params in requests.items():
        foreign, unknown = (
            stranger.request(f"agentrq/{name}", task_id=each, **params)["error"]
            for each in (task.id, "0" * 11)
        )
        assert foreign == unknown
        assert "error" in colleague.request(f"agentrq/{name}", task_id=task.id, **params)
    assert task.events.count() == events


def test_a_conversation_is_not_continued_once_another_token_has_worked(
    admin, outside, worker, task, connect, url_for
):
    hand_in(worker, task)
    admin.judge(task, "revise", note="Shorter.")
    colleague = connect(url_for(outside, name="colleague"))
    colleague.start_next()
    assert not history(colleague, task)["bookmark"]["conversation_id"]
    colleague.text("submitOutput", taskId=task.id, text="Hi Ada")

    admin.judge(task, "revise", note="Warmer.")
    worker.start_next()

    assert not history(worker, task)["bookmark"]["conversation_id"]


def test_a_conversation_is_not_continued_once_a_note_that_it_heard_is_undone(admin, worker, task):
    hand_in(worker, task)
    admin.judge(task, "revise", note="In French.")
    worker.start_next()
    assert "In French." in history(worker, task)["news"]
    report(worker, task, TURN | {"bookmark": {"conversation_id": "talk", "heard": task.events.count()}})

    admin.undo(task)
    admin.judge(task, "revise", note="In Dutch.")
    worker.start_next()

    assert not history(worker, task)["bookmark"]["conversation_id"]


def test_a_limit_that_never_ends_goes_to_a_person(admin, worker, task, monkeypatch):
    monkeypatch.setattr(services, "MAX_POSTPONEMENTS", 1)
    for _ in range(2):
        worker.request("agentrq/postpone", task_id=task.id, reason="At its limit.")
    task.refresh_from_db()
    assert (task.state, task.rate_limited_attempts) == ("waiting", 1)
    Task.objects.update(resume_at=timezone.now())
    sweep()
    worker.start_next()

    worker.request("agentrq/postpone", task_id=task.id, reason="At its limit.")

    assert "At its limit. Gave up after waiting" in admin.read("/")
