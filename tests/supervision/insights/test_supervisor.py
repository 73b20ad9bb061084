import pytest

from supervision.requests.models import Request
from supervision.routing.models import Decision, Guess
from tests.supervision.insights.figures import DAY, assert_lists_match, exported
from tests.supervision.proposals.teams import merge, settle
from tests.supervision.requests import requester
from tests.supervision.routing.requester import MISSIONS, STRAY, ask, choose, done, judge, move
from tests.workspaces.supervisor import call

pytestmark = pytest.mark.postgres
PAGE = "/insights/supervisor/"


def test_requests_go_by_their_first_decision(admin, model):
    model.default = requester.by_goal
    billing, _, travel = (admin.create_workspace(name, mission) for name, mission in MISSIONS.items())
    judge(admin, done(ask(admin, MISSIONS["Travel"])), "approve")
    move(admin, done(ask(admin, MISSIONS["Travel"])), billing)
    choose(admin, ask(admin, STRAY), billing)
    ask(admin, "What is the tallest tree?")
    unknown = ask(admin, MISSIONS["Kitchen"])
    Decision.objects.filter(request=unknown).update(decider="newcomer")
    earlier = ask(admin, "How far is the moon?")
    Request.objects.filter(pk=earlier.pk).update(created_at=earlier.created_at - 40 * DAY)

    found = call("getInsights")["supervisor"]

    needed, redirected = found["figures"]["neededAPerson"], found["figures"]["redirected"]
    assert (needed["value"], needed["sampleSize"], needed["before"]["value"]) == (0.4, 5, 1)
    assert (redirected["value"], redirected["sampleSize"]) == (0.25, 4)
    deciders = {name: flow["requests"] for name, flow in found["byFirstDecider"].items()}
    assert deciders == {"embeddings": 2, "nobody": 2, "newcomer": 1}
    assert found["byWorkspaceId"][travel.id]["redirected"]["value"] == 0.5
    assert found["byWorkspaceId"][billing.id]["neededAPerson"]["value"] == 1
    assert sum(band["right"]["sampleSize"] for band in found["confidence"]) == 3
    assert len(assert_lists_match(admin, PAGE)) > 15


def test_work_that_a_merge_moves_counts_once_and_not_as_redirected(admin):
    billing, kitchen, travel = (admin.create_workspace(name, mission) for name, mission in MISSIONS.items())
    for _ in range(2):
        ask(admin, MISSIONS["Travel"])
    merge(admin, travel, billing)
    call("moveTask", taskId=billing.tasks.first().id, toWorkspaceId=kitchen.id)
    settle()

    redirected = call("getInsights")["supervisor"]["figures"]["redirected"]

    assert (redirected["value"], redirected["sampleSize"]) == (0.5, 2)
    assert {name: row["received"] for name, row in exported(admin).items()} == {
        "Billing": "2",
        "Kitchen": "1",
    }


def test_confidence_that_outcomes_refute_is_called_too_sure(admin, workspace):
    decision = ask(admin, STRAY).decisions.get()
    Guess.objects.bulk_create(
        Guess(
            decision=decision,
            workspace_ids=[],
            made_with=name,
            odds=2,
            confidence=0.9,
            was_right=number < right,
        )
        for name, right in (("chat:bold", 10), ("chat:sound", 18))
        for number in range(20)
    )

    page = admin.read(PAGE)

    assert "10 of 20 30\N{EN DASH}70% Too sure" in page
    assert "18 of 20 70\N{EN DASH}97% Consistent" in page


def test_briefs_that_fell_short_open_their_requests(admin, model):
    model.default = requester.by_goal
    team = {name: admin.create_workspace(name, mission) for name, mission in requester.MISSIONS.items()}
    request = requester.start(admin, model)
    requester.judge(admin, request, "Terms", "revise", note="Name the country.", brief_at_fault="on")

    found = call("getInsights")["supervisor"]

    assert {name: each["value"] for name, each in found["briefFaults"].items()} == {
        "any": 0.5,
        "verdict": 0.5,
        "question": 0,
        "assumption": 0,
    }
    assert found["plannedByWorkspaceId"] == {each.id: 1 for each in team.values()}
    assert found["figures"]["redirected"]["value"] == 0
    assert_lists_match(admin, PAGE)
