"""A proposal's life, autopilot, the timeline, and the same over MCP."""

import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from agentrq import jobs
from supervision.jobs import look_at_the_team, prepare_proposals
from supervision.proposals.models import GrowthRules, Proposal
from supervision.routing.models import Sample
from tests.agentrq.mcp.agents import Failed
from tests.integrations.automations.helpers import trigger
from tests.supervision.proposals.teams import (
    BILLING,
    FLIGHTS,
    INVOICES,
    KITCHEN,
    PROPOSALS,
    RECIPES,
    asked,
    decide,
    draft,
    hand_in,
    look,
    none_fits,
    past,
    queue,
    settle,
)
from tests.supervision.routing.requester import ask, decision_of, worker_of
from tests.team import Person, fresh, text_of
from workspaces.models import Workspace


@pytest.fixture
def billing(admin):
    return admin.create_workspace("Billing", BILLING)


@pytest.fixture
def flights(admin, billing):
    return asked(admin, FLIGHTS[:10])


@pytest.fixture
def proposal(admin, flights):
    (proposal,) = look(admin)
    return proposal


def autopilot(admin, *kinds, most_a_week=10, hours_between=0):
    admin.submit(
        "/insights/autopilot/",
        autopilot_kinds=kinds,
        most_a_week=most_a_week,
        hours_between=hours_between,
        expand_percent=80,
    )


def test_a_proposal_shows_its_evidence_its_change_and_how_it_would_route(admin, reviewer, proposal):
    prepare_proposals()

    page = admin.read(proposal.get_absolute_url())

    assert "Still waiting for a worker 100% 10 of 10" in page
    assert any(text in page for text in FLIGHTS[:10])
    assert proposal.new_mission in page
    assert "is handed 10 waiting requests" in page
    assert f"a person → {proposal.new_name}" in page
    assert proposal.title in admin.read("/")
    assert proposal.title not in reviewer.read("/")


def test_accepting_makes_the_workspace_and_hands_it_the_waiting_requests(admin, flights, proposal):
    admin.submit(
        f"{proposal.get_absolute_url()}edit/",
        new_name="Travel",
        new_mission="Book flights.",
        request_ids=[each.id for each in flights[1:]],
    )

    decide(admin, proposal, "accept")

    travel = Workspace.objects.get(name="Travel")
    assert [task.brief for task in travel.tasks.in_turn()] == FLIGHTS[1:10]
    assert fresh(flights[0]).state == "unrouted"
    assert worker_of(ask(admin, FLIGHTS[20])) == "Travel"
    page = admin.read(proposal.get_absolute_url())
    assert re.search(r"in the whole team 100% 10 of 10 · \S+ 0% 0 of 1 ", page)


def test_undoing_it_takes_back_what_has_not_started(admin, flights, proposal):
    decide(admin, proposal, "accept")
    hand_in(started := decision_of(flights[0]).task)

    page = text_of(decide(admin, proposal, "undo"))

    assert "Tasks that had been started stay where they are: 1" in page
    assert [fresh(each).state for each in flights] == ["running"] + ["unrouted"] * 9
    assert worker_of(ask(admin, FLIGHTS[20])) is None
    admin.judge(started, "approve")
    settle()
    assert fresh(proposal.created).archived_at
    assert look(admin) == []


def test_an_acceptance_that_fails_changes_nothing(admin, flights, proposal):
    admin.create_workspace(proposal.new_name, KITCHEN)

    assert "is taken. Edit the proposal first." in text_of(decide(admin, proposal, "accept"))
    assert (proposal.state, proposal.decided_at) == ("open", None)
    assert {fresh(each).state for each in flights} == {"unrouted"}


def test_nobody_accepts_a_change_that_they_have_not_seen(admin, proposal):
    asked(admin, FLIGHTS[10:12])
    assert look(admin) == [proposal]

    assert "has changed since you opened it" in text_of(decide(admin, proposal, "accept", version=1))
    assert len(proposal.request_ids) == 12


def test_a_look_leaves_an_edit_alone(admin, proposal):
    admin.submit(f"{proposal.get_absolute_url()}edit/", new_name="Travel", new_mission="Book flights.")
    asked(admin, FLIGHTS[10:12])

    (same,) = look(admin)

    assert (same.new_name, same.request_ids, len(same.evidence_ids)) == ("Travel", [], 12)


def test_a_dismissed_proposal_returns_only_with_new_evidence(admin, proposal):
    decide(admin, proposal, "dismiss")
    asked(admin, FLIGHTS[10:14])
    assert look(admin) == []

    asked(admin, FLIGHTS[14:20])
    assert [each.kind for each in look(admin)] == ["create"]


def test_a_snoozed_proposal_comes_back_when_its_time_is_up_and_to_a_person(admin, flights, proposal):
    decide(admin, proposal, "snooze", days=7)
    assert look(admin) == []
    assert proposal.title not in admin.read("/")

    Proposal.objects.update(snoozed_until=timezone.now())
    settle()

    assert proposal.title in admin.read("/")
    none_fits(admin, flights[:4])
    autopilot(admin, "create")
    assert look(admin) == [proposal]


def test_a_proposal_is_withdrawn_when_its_workspace_changes(admin, billing):
    queue(admin, billing, [*INVOICES[:8], *RECIPES[:8]])
    (proposal,) = look(admin)
    admin.submit(f"/workspaces/{billing.id}/mission/", mission="Something else.", reason="Change")

    assert "out of date. The mission of Billing has changed." in text_of(decide(admin, proposal, "accept"))
    assert proposal.state == "withdrawn"


def test_the_supervisor_looks_on_a_schedule(admin, flights):
    jobs.sweep()
    look_at_the_team()
    assert not Proposal.objects.exists()

    GrowthRules.objects.update(look_at=timezone.now() - timedelta(seconds=1))
    look_at_the_team()

    assert Proposal.objects.count() == 1
    assert GrowthRules.objects.get().look_at > timezone.now() + timedelta(minutes=59)


@pytest.mark.parametrize(
    ("mission", "is_used"),
    [
        ("You book flights and hotels.", True),
        (f"{FLIGHTS[0]}. {FLIGHTS[1]}. {FLIGHTS[2]}.", False),
        ("", False),
    ],
)
def test_a_model_words_a_proposal_unless_it_copies_or_says_nothing(admin, proposal, model, mission, is_used):
    plain = proposal.new_mission
    model.script(json.dumps({"subject": "flights", "name": "Travel", "mission": mission}))

    prepare_proposals()

    assert fresh(proposal).new_mission == (mission if is_used else plain)
    assert (proposal.new_name == "Travel", proposal.version) == (is_used, 1 + is_used)
    assert proposal.routing


def test_redirecting_moves_the_queued_tasks_and_can_be_swapped_for_adopting(admin, billing):
    kitchen = admin.create_workspace("Kitchen", KITCHEN)
    queue(admin, billing, [*INVOICES[:8], *RECIPES[:8]])
    (proposal,) = look(admin)
    decide(admin, proposal, "switch")
    assert (proposal.kind, "recipe" in proposal.revised_mission) == ("adopt", True)
    decide(admin, proposal, "switch")

    decide(admin, proposal, "accept")
    assert {task.brief for task in kitchen.tasks.all()} == set(RECIPES[:8])
    assert fresh(billing).mission.text == BILLING
    assert Sample.objects.filter(workspace=kitchen).count() == 8

    decide(admin, proposal, "undo")
    assert billing.tasks.filter(state="queued").count() == 16
    assert not Sample.objects.exists()


def test_preferring_sends_the_shared_work_to_the_better_worker(admin, billing):
    better = admin.create_workspace("Accounts", "Deal with invoices and refunds.")
    past(admin, billing, INVOICES[:16], lambda number: number % 4 == 0)
    past(admin, better, INVOICES[16:32])
    assert worker_of(ask(admin, INVOICES[0])) == "Billing"

    decide(admin, next(each for each in look(admin) if each.kind == "prefer"), "accept")

    assert worker_of(ask(admin, INVOICES[0])) == "Accounts"


@pytest.mark.parametrize("kind", ["create", "narrow", "split", "redirect", "adopt", "expand", "prefer"])
def test_an_admin_can_make_and_undo_each_change_directly(admin, billing, kind):
    other = admin.create_workspace("Kitchen", KITCHEN)
    queue(admin, billing, [INVOICES[0], "Book a flight to Oslo"])
    asked(admin, ["Book a flight to Lima"])
    proposal = draft(admin, kind, billing, other, "booking flights")
    assert len(proposal.task_ids + proposal.request_ids) == 1
    prepare_proposals()

    decide(admin, proposal, "accept")
    assert f"{proposal.title} ada" in admin.read("/insights/timeline/")
    decide(admin, proposal, "undo")

    assert f"Undid: {proposal.title}" in admin.read("/insights/timeline/")
    assert fresh(billing).mission.text == BILLING
    assert billing.tasks.filter(state="queued").count() == 2
    assert set(Workspace.objects.active()) == {billing, other}


def test_saying_that_no_worker_fits_parks_a_request_until_one_is_chosen(admin, billing, model):
    request = ask(admin, "Refunds, invoices and payments")
    assert "whose only task was rejected" in text_of(admin.post(f"/requests/{request.id}/none-fits/"))
    hand_in(task := decision_of(request).task)
    admin.judge(task, "reject", note="Not ours.", wrong_worker="on")
    settle()
    assert "No worker fits" in admin.read(request.get_absolute_url())

    none_fits(admin, [request])

    assert f"request-{request.id}" not in admin.get("/").content.decode()
    assert Sample.objects.get().belongs is False
    admin.submit(f"/requests/{request.id}/choose/", workspace_id=billing.id)
    assert (fresh(request).state, request.none_fits_at) == ("running", None)


def test_autopilot_is_off_at_first_and_acts_only_on_what_people_have_said(admin, flights, proposal):
    none_fits(admin, flights[:3])
    autopilot(admin, "create")
    assert look(admin) == [proposal]
    assert "Autopilot has left this to you" in admin.read(proposal.get_absolute_url())
    none_fits(admin, flights[3:4])
    autopilot(admin, "merge")
    assert look(admin) == [proposal]

    autopilot(admin, "create")

    assert look(admin) == []
    assert fresh(proposal).created.tool_modes == {"ask_question": "allow", "read_file": "allow", "*": "deny"}
    assert f"{proposal.title} Autopilot" in admin.read("/insights/timeline/")


@pytest.mark.parametrize("limit", [{"most_a_week": 1}, {"hours_between": 1}])
def test_autopilot_keeps_to_its_limits(admin, flights, limit):
    autopilot(admin, "create", **limit)
    none_fits(admin, flights[:4])
    assert look(admin) == []

    none_fits(admin, asked(admin, RECIPES[:8]))

    assert [each.is_confirmed for each in look(admin)] == [True]


@pytest.mark.parametrize("obstacle", ["none", "budget", "tool", "person", "trigger", "code", "conflict"])
def test_autopilot_merges_only_where_nobody_gains_money_tools_or_access(admin, billing, obstacle):
    twin = admin.create_workspace("Accounts", BILLING)
    queue(admin, billing, INVOICES[:16])
    queue(admin, twin, INVOICES[16:32])
    match obstacle:
        case "budget":
            admin.submit(f"/workspaces/{twin.id}/budget/", token_limit=1000)
        case "tool":
            billing.allowed_tools.create(name="Bash")
        case "person":
            Person("mia", "viewer", billing)
        case "trigger":
            trigger(admin, publishers=[twin])
        case "code":
            admin.submit(f"/workspaces/{twin.id}/code/", url="http://localhost/shop.git")
        case "conflict":
            admin.teach(billing, "Always use bullets.")
            admin.teach(twin, "Never use bullets.")
    autopilot(admin, "merge")

    assert len(look(admin)) == (obstacle != "none")
    assert fresh(twin).is_merged == (obstacle == "none")


def test_a_supervisor_agent_sees_and_decides_proposals(admin, billing, flights, boss):
    assert boss.data("listProposals")["proposals"] == []
    (listed,) = boss.data("listProposals", refresh=True)["proposals"]
    assert (listed["kind"], listed["workspaceIds"]) == ("create", [])
    assert listed["evidence"]["figures"][0]["sampleSize"] == 10
    with pytest.raises(Failed, match="not among"):
        boss.text("editProposal", id=listed["id"], requestIds=["nonsense"])
    boss.data("editProposal", id=listed["id"], newName="Travel")

    travel = boss.data("decideProposal", id=listed["id"], decision="accept")["proposal"]["createdWorkspaceId"]
    merged = boss.data("mergeWorkspaces", sourceId=travel, targetId=billing.id)["proposal"]

    assert billing.tasks.filter(state="queued").count() == 10
    with pytest.raises(Failed, match="already accepted"):
        boss.text("decideProposal", id=merged["id"], decision="dismiss")
    texts = [each["text"] for each in boss.data("getTimeline")["changes"]]
    assert texts == ["Merge Travel into Billing", "Create “Travel”", "Created Billing"]
    assert boss.data("setAutopilot", kinds=["merge"])["kinds"] == ["merge"]
    assert "Billing" in admin.read(f"{PROPOSALS}?state=accepted")


def test_an_edit_that_is_refused_changes_nothing(admin, billing, boss):
    proposal = draft(admin, "split", billing, about="flights")

    with pytest.raises(Failed, match="makes no new workspace"):
        boss.text("editProposal", id=proposal.id, switchRemedy=True, newName="Travel")

    assert (fresh(proposal).kind, proposal.version) == ("split", 1)
