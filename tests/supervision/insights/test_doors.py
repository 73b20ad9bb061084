"""A figure that several pages and doors show under one name is the same figure."""

import re
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from foundation.llm.models import ModelCall
from reviews.models import Scorecard
from tests.agentrq.api.client import Caller
from tests.foundation.llm.budgets.calls import ACCOUNT, set_prices, tab_of
from tests.model_server import Error, Reply
from tests.reviews.judge.scripted_judge import checks, reviewed
from tests.supervision.insights.figures import exported
from tests.supervision.requests.requester import MISSIONS, act, by_goal, judge, piece_of, plan, start, step
from tests.team import learn, work
from tests.workspaces.supervisor import call

DRAFT = plan(step(1, "Draft"))


@pytest.fixture
def team(admin, model):
    model.default = by_goal
    return {"Writing": admin.create_workspace("Writing", MISSIONS["Writing"])}


@pytest.fixture
def history(admin, workspace, model):
    """Five first verdicts count: one approval, three corrections and one rejection."""
    twice = admin.finished_task(workspace)
    for note in ("Shorter.", "Warmer."):
        admin.judge(twice, "revise", note=note)
        work()
    admin.judge(twice, "approve")
    admin.judge(admin.finished_task(workspace), "approve")
    admin.judge(admin.finished_task(workspace), "edit", edited_text="Hi.")
    admin.judge(admin.finished_task(workspace), "reject", note="No.")
    admin.judge(admin.finished_task(workspace), "reject", note="Vague.", brief_at_fault="on")
    admin.judge(undone := admin.finished_task(workspace), "approve")
    admin.undo(undone)
    Caller().post(
        "/verdicts", outputId=admin.finished_task(workspace).output_id, kind="revise", note="Again."
    )
    work()
    admin.configure(workspace, review_policy="supervisor")
    reviewed(admin, workspace, model, checks())


def test_every_door_gives_the_same_rates_and_counts(history, admin, workspace):
    for path in ("/control/", f"/workspaces/{workspace.id}/scorecard/"):
        assert "Revised 60% of 5 · 1 rejected" in admin.read(path)
    assert re.search(
        r"First-pass approval 20%.* Revised 60%", admin.read(f"/insights/workers/{workspace.id}/")
    )

    row, figures = exported(admin)["Docs"], call("getInsights")["workers"][0]["figures"]
    for card in (call("getScorecards")["scorecards"][0], Caller().get("/scorecards")["items"][0]):
        for name, key, rate in (("revised", "revision", 0.6), ("rejected", "rejection", 0.2)):
            assert card[name]["rate"] == figures[f"overall{key.title()}"]["value"] == rate
            assert float(row[f"overall_{key}_rate"]) == rate

    stats = call("getWorkspaceStats", id=workspace.id, range="30d")["summary"]
    assert stats["tasksCreated"] == figures["received"]["value"] == int(row["received"]) == 8
    assert stats["tasksApproved"] == int(row["cost_tasks"]) == 4
    assert stats["spend"] == call("getScorecards")["scorecards"][0]["spend"]


def test_an_upgrade_counts_stored_scorecards_again(history):
    right = Scorecard.objects.get().recent
    Scorecard.objects.update(recent=["approve"] * 9)

    import_module("reviews.migrations.0003_first_pass_scorecards").count_again(apps, None)

    assert Scorecard.objects.get().recent == right


@pytest.mark.usefixtures("team")
def test_a_request_its_budget_its_step_and_its_task_count_the_same_calls(admin, model):
    set_prices(admin, 100_000, 100_000)
    request = start(admin, model, Reply(DRAFT, usage=(50, 50)))
    judge(admin, request, "Draft", "revise", note="Shorter.")
    learn()
    assert ModelCall.objects.filter(purpose="learning").exists()

    page, used = admin.read(request.get_absolute_url()), call("getBudget", scope="request", id=request.id)
    dollars, tokens = used["budget"]["used"]["dollars"], used["budget"]["used"]["tokens"]
    assert f"${dollars:,.2f} · {tokens:,} tokens" in page
    assert f"Money ${dollars:,.2f}" in page
    without_planning = f"${dollars - 10:,.2f} · {tokens - 100:,} tokens"
    assert without_planning in page
    assert without_planning in admin.read(piece_of(request, "Draft").task.get_absolute_url())


@pytest.mark.parametrize(
    ("cause", "awaited", "reason"),
    [
        ("account", "a budget", "budget"),
        ("workspace", "a budget", "budget"),
        ("key", "a model", "model"),
        ("pause", "its workspace", "workspace"),
        ("question", "an answer", "answer"),
        ("permission", "permission", "permission"),
        ("tokens", "a go-ahead", "budget"),
        ("nothing", "review", "review"),
    ],
)
def test_a_request_that_waits_says_for_what(team, admin, model, settings, cause, awaited, reason):
    model.script(DRAFT)
    request_id = admin.create("/requests/new/", text="Launch.", planning="always")
    act(admin, f"/requests/{request_id}/budget/")
    match cause:
        case "account" | "workspace":
            admin.submit(ACCOUNT if cause == "account" else tab_of(team["Writing"]), token_limit=0)
        case "key":
            model.default = Error(401, "Incorrect API key.")
        case "pause":
            call("pauseAll")
        case "question":
            model.script(Reply(tool_calls=[("ask_question", {"question": "For whom?"})]))
        case "permission":
            model.script(Reply(tool_calls=[("fetch_url", {"url": "https://example.com/"})]))
        case "tokens":
            settings.TASK_TOKENS = 0

    act(admin, f"/requests/{request_id}/approve/")
    work()

    page = admin.read(f"/requests/{request_id}/")
    assert f"Launch. Waiting for {awaited}" in page
    assert f"Launch. Waiting for {awaited}" in admin.read("/requests/")
    assert ("A budget has to be raised" in page) == (awaited == "a budget")
    answers = [call("getRequest", id=request_id)["request"], call("listRequests")["requests"][0]]
    answers += [Caller().get(f"/requests/{request_id}"), Caller().get("/requests")["items"][0]]
    assert [each["waiting"]["reason"] for each in answers] == [reason] * 4


@pytest.mark.usefixtures("team")
def test_the_list_of_requests_takes_no_more_queries_for_more_that_wait(admin, model):
    def queries_with_one_more():
        start(admin, model, DRAFT)
        with CaptureQueriesContext(connection) as queries:
            admin.read("/requests/")
        return len(queries)

    call("pauseAll")
    assert queries_with_one_more() == queries_with_one_more()
