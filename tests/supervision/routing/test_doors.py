"""The routing page and the routing tools."""

import asyncio

import pytest
from mcp import Client

from foundation.accounts.models import AuditLine
from supervision.requests.models import Request
from supervision.routing.models import Decision
from supervision.routing.services import threshold
from tests.agentrq.mcp.agents import Failed
from tests.supervision.routing.requester import FLIGHT, PAGE, STRAY, answer, ask, decision_of, done, judge
from tests.team import text_of


def test_only_an_admin_of_the_whole_account_has_the_page(reviewer, viewer, outsider):
    for person in (reviewer, viewer, outsider):
        answers = person.get(PAGE), person.post(PAGE, percent=50), person.post(PAGE, text=FLIGHT)
        assert [each.status_code for each in answers] == [403] * 3
    assert threshold() == 0.75


def test_an_admin_sets_the_threshold_within_its_bounds(admin):
    for percent in ("", "abc", "nan", 5, 101):
        assert admin.post(PAGE, percent=percent).status_code == 422
    assert b'value="92.5"' in admin.submit(PAGE, percent=92.5, follow=True).content
    assert AuditLine.objects.get(action="set_routing_threshold").detail == {"threshold": 0.925}


def test_trying_a_text_starts_nothing(admin, team, model):
    assert "It would go to Travel." in text_of(admin.submit(PAGE, text=FLIGHT, follow=True))
    assert "Not sure enough." in text_of(admin.submit(PAGE, text=STRAY, follow=True))
    assert "the limit is 200,000" in text_of(admin.post(PAGE, text="x" * 200_001))
    assert (model.requests, Request.objects.count(), Decision.objects.count()) == ([], 0, 0)


def test_the_log_shows_each_decision_and_what_came_of_it(admin, team, model):
    judge(admin, done(ask(admin, FLIGHT)), "approve")
    model.script(answer("none fits", reason="<b>Chess</b> is a game."))
    ask(admin, STRAY)

    page = admin.read(PAGE)
    assert all(text in page for text in ("Right worker", "Candidates: Travel", "<b>Chess</b>", "(1 of 1)"))
    assert FLIGHT not in admin.read(f"{PAGE}?decider=nobody")


def test_preview_route_asks_no_model_and_ignores_who_is_available(admin, team, model, boss):
    admin.submit(f"/workspaces/{team.travel.id}/pause/")
    sure, unsure = (boss.data("previewRoute", text=text) for text in (FLIGHT, STRAY))

    assert sure["decision"] == sure["candidates"][0]["workspaceId"] == team.travel.id
    assert sure["candidates"][0]["confidence"] > sure["candidates"][1]["confidence"]
    assert (unsure["decision"], len(unsure["candidates"]), model.requests) == (None, 3, [])
    with pytest.raises(Failed, match="cannot be empty"):
        boss.data("previewRoute", text=" ")


def test_the_official_client_accepts_a_null_decision(team, url_for):
    async def previewed(url):
        async with Client(url) as client:
            return await client.call_tool("previewRoute", {"text": STRAY})

    assert asyncio.run(previewed(url_for())).structured_content["decision"] is None


def test_a_supervisor_agent_reads_the_log_and_sets_the_threshold(admin, team, boss, connect, url_for):
    first, _ = ask(admin, FLIGHT), ask(admin, "Refund my invoice")
    (listed,) = boss.data("listRoutingDecisions", requestId=first.id)["decisions"]
    assert (listed["taskId"], listed["decider"]) == (decision_of(first).task_id, "embeddings")
    assert boss.data("listRoutingDecisions", limit=1)["nextOffset"] == 1

    with pytest.raises(Failed, match="between"):
        boss.data("setRoutingThreshold", threshold=85)
    with pytest.raises(Failed, match="read-only"):
        connect(url_for(name="Reader", is_read_only=True)).data("setRoutingThreshold", threshold=0.5)
    boss.data("setRoutingThreshold", threshold=1)
    assert boss.data("previewRoute", text=FLIGHT)["decision"] is None
