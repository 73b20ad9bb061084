"""Stored subtotals must never change a figure."""

import re
import tracemalloc

import pytest
from django.db.models import F
from django.utils import timezone

from agentrq import jobs
from foundation.llm.models import ModelCall
from reviews.models import Verdict
from supervision.reports import read_reports
from supervision.requests.models import Request
from tasks.models import Task
from tests.supervision.insights.figures import DAY, backdate, exported, seed
from tests.supervision.routing.requester import MISSIONS, ask, done, move
from tests.team import work
from tests.workspaces.supervisor import call
from workspaces.models import Workspace
from workspaces.rollups.models import Recount, Subtotal

pytestmark = pytest.mark.postgres


@pytest.fixture
def store(monkeypatch):
    def store():
        Workspace.objects.update(created_at=timezone.now() - 7 * DAY)
        jobs.store_subtotals()
        assert not Recount.objects.exists()

    monkeypatch.setattr(jobs, "FEWEST_TASKS", 0)
    return store


def figures(admin, query=""):
    """Without the period's ends, and without the last digits, which depend on the order of adding."""
    row = exported(admin, query or f"from={(timezone.now() - 7 * DAY).date()}")["Docs"]
    return {name: re.sub(r"(\.\d{4})\d+", r"\1", row[name]) for name in row.keys() - {"from", "until"}}


def test_a_task_that_was_reviewed_on_several_days_counts_once_and_an_undo_reaches_its_day(
    admin, workspace, store
):
    admin.judge(revised := admin.finished_task(workspace), "revise", note="Shorter.")
    work()
    admin.judge(revised, "approve")
    backdate(revised, 2 * DAY)
    Verdict.objects.filter(kind="revise").update(created_at=F("created_at") - 3 * DAY)
    admin.judge(rejected := admin.finished_task(workspace), "reject", note="No.")
    backdate(rejected, 3 * DAY)
    Task.objects.update(created_at=F("created_at") - 3 * DAY)
    ModelCall.objects.update(cost="0.125")
    since_the_revision = f"from={(timezone.now() - 4 * DAY).date()}"
    counted = figures(admin), figures(admin, since_the_revision)

    store()
    # From here on, only the subtotals know what was spent.
    ModelCall.objects.filter(created_at__lt=timezone.now() - DAY).delete()

    assert Subtotal.objects.filter(last_day=F("first_day") + 3).exists()
    assert figures(admin) == counted[0]
    assert figures(admin, since_the_revision) == counted[1]
    assert [each["people_escalation_out_of"] for each in counted] == ["2", "2"]
    assert "These are whole days" in admin.read("/insights/")
    assert "These are whole days" not in admin.read("/insights/?period=1d")
    assert call("getScorecards")["scorecards"][0]["spend"]["dollars"] == 0.375
    admin.undo(rejected)
    assert (undone := figures(admin))["people_rejected"] == "0"
    store()
    assert figures(admin) == undone


def test_spend_by_worker_and_purpose_is_the_same_from_subtotals(admin, workspace, store):
    usual = {"input_tokens": 900, "output_tokens": 100, "seconds": 1, "is_estimated": False, "failed": False}
    admin.add_task(workspace)
    for days in (0, 2, 3):
        for purpose, cost, payer in [
            ("work", 1, workspace.id),
            ("judging", None, workspace.id),
            ("routing", 2, ""),
        ]:
            at = timezone.now() - days * DAY
            ModelCall.objects.create(purpose=purpose, cost=cost, workspace_id=payer, created_at=at, **usual)
    path = f"/insights/spend/?from={(timezone.now() - 7 * DAY).date()}"

    def shown():
        return [
            admin.read(each).partition("In all")[2] for each in (path, f"{path}&workspace={workspace.id}")
        ]

    counted = shown()
    store()
    ModelCall.objects.filter(created_at__lt=timezone.now() - DAY).delete()

    assert counted[0].startswith(" at least $9.00 · 9,000 tokens")
    assert shown() == counted


def test_moving_the_work_of_an_old_request_reaches_its_day(admin, model, store):
    billing, *_ = [admin.create_workspace(name, mission) for name, mission in MISSIONS.items()]
    task = done(ask(admin, MISSIONS["Travel"]))
    Request.objects.update(created_at=F("created_at") - 3 * DAY)

    def outcomes():
        found = call("getInsights")["supervisor"]
        return found["figures"]["redirected"]["value"], [
            each["right"]["value"] for each in found["confidence"]
        ]

    store()
    assert outcomes() == (0, [])
    move(admin, task, billing)
    read_reports()
    assert outcomes() == (1, [0])
    store()
    assert outcomes() == (1, [0])


def test_a_period_without_subtotals_takes_no_more_memory_for_more_tasks(admin, workspace):
    def timed_and_peak():
        tracemalloc.start()
        try:
            return exported(admin)["Docs"]["waiting_tasks"], tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    seed(workspace, "approve", 1100)
    exported(admin)  # The first call also builds the queries.
    few, usual_peak = timed_and_peak()
    seed(workspace, "approve", 2200)
    many, peak = timed_and_peak()

    assert (few, many) == ("1100", "3300")
    assert peak < 1.5 * usual_peak
