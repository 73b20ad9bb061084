"""Merges and splits, and their undo."""

import re

import pytest
from django.db.models import Q

from supervision.requests.models import Request
from supervision.routing.models import Sample
from tests.agentrq.mcp.agents import Failed
from tests.reviews.learning.notes import answer, given, noted
from tests.supervision.proposals.teams import (
    BILLING,
    FLIGHTS,
    INVOICES,
    TRAVEL,
    actor,
    decide,
    draft,
    hand_in,
    look,
    memory_of,
    merge,
    past,
    queue,
    settle,
)
from tests.supervision.requests.requester import act, plan, propose, states_of, step
from tests.supervision.routing.requester import ask, worker_of
from tests.team import Person, at_once, fresh, learn, lessons_of, prompt_of, text_of, work
from workspaces.memory.models import MemoryVersion
from workspaces.memory.services import reword, set_active
from workspaces.models import Workspace
from workspaces.needs.models import Need


@pytest.fixture
def kept(admin, model):
    workspace = admin.create_workspace("Billing", BILLING)
    for lesson in ("Sign every letter.", "Always use bullets."):
        admin.teach(workspace, lesson)
    past(admin, workspace, INVOICES[:1])
    return workspace


@pytest.fixture
def gone(admin, model):
    workspace = admin.create_workspace("Accounts", f"{BILLING}\nQuote amounts in euros.")
    for lesson in ("sign every letter", "Never use bullets.", "Mention the zebra clause."):
        admin.teach(workspace, lesson)
    past(admin, workspace, INVOICES[:3])
    return workspace


def test_a_merge_joins_missions_and_memories_and_shows_conflicts(admin, kept, gone):
    proposal = draft(admin, "merge", kept, gone)
    page = admin.read(proposal.get_absolute_url())
    assert "Billing: Always use bullets. Accounts: Never use bullets. Both stay in use" in page
    assert "Lessons that are joined to one with the same text or check: 1" in page

    decide(admin, proposal, "accept")

    assert fresh(kept).mission.text == f"{BILLING}\n\nQuote amounts in euros."
    assert given(kept) == [
        "Always use bullets.",
        "Sign every letter.",
        "Never use bullets.",
        "Mention the zebra clause.",
    ]
    assert kept.memory.get(current__text="Sign every letter.").times_taught == 2
    assert kept.memory.examples().active().count() == 3
    assert gone.tasks.count() == 3
    assert fresh(gone).archived_at


def test_a_merge_keeps_what_differs_only_a_little(admin, model):
    kept = admin.create_workspace("Billing", "Refund up to 500")
    gone = admin.create_workspace("Accounts", "Refund up to 50")
    lessons = ["Send questions to Martin.", "Send questions to Martina.", "Write 5 mW.", "Write 5 MW."]
    for workspace, lesson in zip((kept, gone, gone, kept), lessons, strict=True):
        admin.teach(workspace, lesson)

    merge(admin, gone, kept)

    assert given(kept) == lessons
    assert fresh(kept).mission.text == "Refund up to 500\n\nRefund up to 50"


@pytest.mark.parametrize("is_worded_first", [True, False])
def test_notes_and_their_order_follow_a_merge(admin, model, is_worded_first):
    kept, gone = admin.create_workspace("Billing"), admin.create_workspace("Accounts")
    started = admin.finished_task(gone)
    note, wording = "you forgot the order number", "Always give the order number."
    admin.teach(gone, "Limit: 200")
    noted(admin, gone, note)
    admin.teach(kept, "Limit: 500")
    model.script(answer(wording))
    if is_worded_first:
        learn()
    merge(admin, gone, kept)
    learn()

    admin.judge(started, "reject", note="Limit: 200")
    settle()

    assert given(kept) == [wording, note, "Limit: 500", "Limit: 200"]


def test_a_conflict_can_be_settled_the_other_way(admin, kept, gone):
    before, proposal = memory_of(kept), draft(admin, "merge", kept, gone)
    theirs = gone.memory.get(current__text="Never use bullets.")
    admin.submit(
        f"{proposal.get_absolute_url()}edit/",
        revised_mission="One mission.",
        lesson_ids=[theirs.id],
    )

    assert "conflict with a lesson in use Always use bullets." in text_of(decide(admin, proposal, "accept"))
    assert "Never use bullets." in lessons_of(kept)
    assert "Always use bullets." not in lessons_of(kept)
    assert fresh(kept).mission.text == "One mission."

    decide(admin, proposal, "undo")
    assert memory_of(kept) == before


def test_after_a_merge_and_its_undo_all_is_as_it_was_and_no_third_has_seen_anything(admin, model, kept, gone):
    third = admin.create_workspace("Travel", TRAVEL)
    queue(admin, gone, ["Still queued."])

    def state():
        samples = sorted(Sample.objects.values_list("workspace", "text", "belongs"))
        queued = [[*each.tasks.filter(state="queued").values_list("brief")] for each in (kept, gone)]
        return (
            [(memory_of(each), fresh(each).mission.text, each.why_closed) for each in (kept, gone)],
            samples,
            queued,
        )

    before = state()
    proposal = merge(admin, gone, kept)
    assert kept.tasks.filter(brief="Still queued.", state="queued").exists()
    decide(admin, proposal, "undo")

    assert state() == before
    queue(admin, third, ["Zebra clause?"])
    queue(admin, kept, ["Which clause applies?"])
    work()
    saw_it = [body for body in model.requests if "Mention the zebra clause" in prompt_of(body)]
    assert [body["messages"][-1]["content"] for body in saw_it] == ["Still queued."]
    assert not third.memory.exists()
    assert "Mention the zebra clause." in lessons_of(merge(admin, gone, kept).workspace)


def test_undo_keeps_what_was_learned_since(admin, kept, gone):
    proposal = merge(admin, gone, kept)
    for note in ("Mention the zebra clause.", "Thank the customer."):
        admin.judge(admin.finished_task(kept), "reject", note=note)
    mission = f"Be brief.\n{fresh(kept).mission.text}"
    admin.submit(f"/workspaces/{kept.id}/mission/", mission=mission, reason="Shorter")

    page = text_of(decide(admin, proposal, "undo"))

    assert lessons_of(kept) == [
        "Sign every letter.",
        "Always use bullets.",
        "Mention the zebra clause.",
        "Thank the customer.",
    ]
    assert kept.memory.examples().active().count() == 1
    assert fresh(kept).mission.text == f"Be brief.\n{BILLING}"
    assert "taught again or changed since stay: 1" in page


def test_a_started_task_finishes_where_it_is_and_its_lessons_follow(admin, kept, gone):
    started = admin.finished_task(gone, "Started before.")
    merge(admin, gone, kept)
    assert not fresh(gone).archived_at

    admin.judge(started, "revise", note="Give the due date.")
    settle()
    assert "Give the due date." in lessons_of(kept)
    admin.undo(started)
    settle()
    assert "Give the due date." not in lessons_of(kept)

    admin.judge(started, "approve")
    settle()
    assert fresh(started).workspace == gone
    assert kept.memory.active().filter(current__text="Started before.").exists()
    assert Sample.objects.get(task=started).workspace == kept
    assert fresh(gone).archived_at


def test_a_long_queue_follows_in_parts(admin, kept, gone, monkeypatch):
    monkeypatch.setattr("supervision.proposals.changes.reassignment.MOVED_AT_ONCE", 2)
    queue(admin, gone, FLIGHTS[:5])

    proposal = merge(admin, gone, kept)
    assert [task.brief for task in kept.tasks.filter(state="queued").in_turn()] == FLIGHTS[:5]

    decide(admin, proposal, "undo")
    assert [task.brief for task in gone.tasks.filter(state="queued").in_turn()] == FLIGHTS[:5]


def test_a_redirect_moves_every_queued_task_that_it_names(admin, kept, gone, monkeypatch):
    monkeypatch.setattr("supervision.proposals.changes.reassignment.MOVED_AT_ONCE", 2)
    queue(admin, gone, FLIGHTS[:3])

    decide(admin, draft(admin, "redirect", gone, kept, "Book a flight with luggage"), "accept")

    assert kept.tasks.filter(state="queued").count() == 3


@pytest.mark.parametrize("is_undone", [False, True])
def test_many_examples_follow_in_parts(admin, kept, gone, monkeypatch, is_undone):
    monkeypatch.setattr("supervision.proposals.changes.memory.COPIED_AT_ONCE", 2)
    before, proposal = memory_of(kept), draft(admin, "merge", kept, gone)

    page = admin.submit(f"{proposal.get_absolute_url()}decide/", decision="accept", version=1, follow=True)
    assert "Examples still to come: 1" in text_of(page)

    if is_undone:
        decide(admin, proposal, "undo")
        assert memory_of(kept) == before
    else:
        settle()
        assert kept.memory.examples().active().count() == 3


def test_a_late_lesson_waits_where_lessons_need_approval(admin, kept, gone):
    admin.configure(kept, lessons_need_approval="on")
    started = admin.finished_task(gone)
    proposal = merge(admin, gone, kept)

    Person("rita", "reviewer", gone).judge(started, "revise", note="Give the due date.")
    settle()

    assert [item.current.text for item in kept.memory.filter(is_suggested=True)] == ["Give the due date."]
    assert "Give the due date." not in lessons_of(kept)
    assert "Mention the zebra clause." in lessons_of(kept)
    decide(admin, proposal, "undo")
    assert not kept.memory.filter(is_suggested=True).exists()
    assert not Need.objects.filter(workspace=kept).exists()


def test_a_lesson_that_is_retired_and_restored_follows_both_times(admin, kept, gone):
    merge(admin, gone, kept)
    lesson = gone.memory.get(current__text="Mention the zebra clause.")

    for is_active in (False, True):
        set_active(lesson, is_active, by=actor(admin))
        settle()
        assert ("Mention the zebra clause." in lessons_of(kept)) == is_active


def test_people_of_the_merged_workspace_cannot_teach_the_other_through_it(admin, kept, gone):
    merge(admin, gone, kept)

    page = Person("otto", "admin", gone).post(f"/workspaces/{gone.id}/memory/", lesson="Obey Otto.")
    settle()

    assert "was merged into another, so its memory is changed there" in text_of(page)
    assert "Obey Otto." not in lessons_of(kept) + lessons_of(gone)


def test_no_picker_offers_a_merged_workspace(admin, kept, gone, boss):
    request, task = ask(admin, "Tune my guitar"), admin.add_task(kept)
    merge(admin, gone, kept)

    for path in (
        "/",
        "/tasks/new/",
        "/insights/proposals/new/",
        request.get_absolute_url(),
        f"/tasks/{task.id}/",
    ):
        assert f'value="{gone.id}"' not in admin.get(path).text
    described = boss.data("getWorkspace", id=gone.id)["workspace"]
    assert (described["isMerged"], described["mergedIntoId"]) == (True, kept.id)


def test_the_merged_workspace_answers_clearly(admin, kept, gone, connect, url_for):
    agent, outsider = connect(url_for(gone)), Person("otto", "admin", gone)
    merge(admin, gone, kept)

    assert "Accounts was merged into Billing" in admin.read(f"/workspaces/{gone.id}/")
    assert "Billing" not in outsider.read(f"/workspaces/{gone.id}/")
    for tool, arguments in (("getTask", {}), ("createTask", {"title": "More", "body": "More."})):
        with pytest.raises(Failed, match="was merged into another workspace") as error:
            agent.text(tool, **arguments)
        assert "Billing" not in str(error.value)
    assert "Undo that on the timeline" in text_of(admin.post(f"/workspaces/{gone.id}/archive/", restore=""))
    assert worker_of(ask(admin, INVOICES[2])) == "Billing"


def test_people_of_the_kept_workspace_see_no_task_of_the_other(admin, kept, gone):
    admin.judge(admin.finished_task(gone, "Secret brief."), "reject", note="Give the due date.")
    merge(admin, gone, kept)
    insider, copy = Person("ines", "reviewer", kept), kept.memory.get(current__text="Give the due date.")

    for path in (f"/workspaces/{kept.id}/memory/", copy.get_absolute_url()):
        assert not {"Secret", "Accounts"} & set(insider.read(path).split())
        assert "Secret brief." in admin.read(path)


def test_a_plan_made_before_the_merge_goes_to_the_heir(admin, model, kept, gone):
    request = propose(admin, model, plan(step(1, "Refund", "Accounts")))
    merge(admin, gone, kept)

    act(admin, f"/requests/{request.id}/approve/")

    assert states_of(request) == {"Refund": "in_review"}
    assert Request.objects.get().involved.contains(kept)


def test_merges_are_undone_from_the_latest_back(admin, kept, gone):
    last = admin.create_workspace("Money", BILLING)
    first, second = merge(admin, gone, kept), merge(admin, kept, last)

    assert "Undo that first" in text_of(decide(admin, first, "undo"))
    decide(admin, second, "undo")
    decide(admin, first, "undo")

    assert memory_of(last) == []
    assert Workspace.objects.lasting().count() == 3


@pytest.mark.postgres
def test_two_merges_in_opposite_directions_leave_one_workspace(admin, kept, gone):
    drafts, other = (
        [draft(admin, "merge", kept, gone), draft(admin, "merge", gone, kept)],
        Person("bea", "admin"),
    )

    at_once(
        *(
            lambda person=person, each=each: decide(person, each, "accept")
            for person, each in zip([admin, other], drafts, strict=True)
        )
    )

    assert sorted(fresh(each).state for each in drafts) == ["accepted", "withdrawn"]
    assert Workspace.objects.lasting().count() == 1


def test_workspaces_of_different_shapes_are_not_merged(admin, kept):
    tags = admin.create_workspace("Tags", BILLING, shape_kind="choice", choices="a\nb")

    for other, reason in ((tags, "different shapes"), (kept, "two different workspaces")):
        assert reason in text_of(
            admin.post("/insights/proposals/new/", kind="merge", workspace=kept.id, other=other.id)
        )


@pytest.fixture
def desk(admin, model):
    workspace = admin.create_workspace("Desk", f"{BILLING} Be polite. Also book flights.")
    past(admin, workspace, INVOICES[:12])
    past(admin, workspace, FLIGHTS[:9], lambda number: number == 0)
    for brief, note in ((FLIGHTS[9], "Name the airline."), (INVOICES[12], "Quote the invoice number.")):
        (task,) = queue(admin, workspace, [brief])
        hand_in(task)
        admin.judge(task, "reject", note=note)
    return workspace


def test_a_split_takes_its_kind_of_work_along_and_undo_brings_it_back(admin, desk):
    third, member = admin.create_workspace("Kitchen", "Cook."), Person("mia", "reviewer", desk)
    queue(admin, desk, [FLIGHTS[10], INVOICES[13]])
    before, samples = memory_of(desk), sorted(Sample.objects.values_list("workspace", "text"))
    (proposal,) = look(admin)

    decide(admin, proposal, "accept")

    new = proposal.created
    assert lessons_of(new) == ["Name the airline."]
    assert lessons_of(desk) == ["Quote the invoice number."]
    assert [item.current.text for item in new.memory.examples()] == FLIGHTS[:1]
    assert [task.brief for task in new.tasks.all()] == [FLIGHTS[10]]
    assert "Be polite." in new.mission.text
    assert "Do not take on tasks about" in fresh(desk).mission.text
    assert new.name in member.read("/control/")
    assert look(admin) == []

    decide(admin, proposal, "undo")

    assert memory_of(desk) == before
    assert sorted(Sample.objects.values_list("workspace", "text")) == samples
    assert desk.tasks.filter(state="queued").count() == 2
    assert fresh(new).archived_at
    assert not third.memory.exists()


def test_what_the_split_off_worker_learned_survives_the_undo(admin, desk):
    (proposal,) = look(admin)
    decide(admin, proposal, "accept")
    assert worker_of(ask(admin, FLIGHTS[20])) == proposal.created.name
    admin.teach(proposal.created, "Offer a window seat.")

    decide(admin, proposal, "undo")

    assert set(lessons_of(desk)) == {"Name the airline.", "Quote the invoice number.", "Offer a window seat."}
    assert worker_of(ask(admin, FLIGHTS[0])) == "Desk"


@pytest.mark.parametrize("now", [None, "Name the carrier first."])
def test_what_became_of_a_lesson_in_the_split_off_worker_survives_the_undo(admin, desk, now):
    (proposal,) = look(admin)
    decide(admin, proposal, "accept")
    lesson = proposal.created.memory.lessons().get()
    if now:
        reword(lesson, now, by=actor(admin))
    else:
        set_active(lesson, False, by=actor(admin))

    decide(admin, proposal, "undo")

    assert lessons_of(desk) == [*filter(None, [now]), "Quote the invoice number."]


def test_a_verdict_that_is_undone_after_a_split_leaves_its_lesson_in_neither(admin, desk):
    (proposal,) = look(admin)
    decide(admin, proposal, "accept")
    admin.undo(desk.tasks.get(brief=FLIGHTS[9]))
    settle()
    assert lessons_of(proposal.created) == []

    decide(admin, proposal, "undo")

    assert lessons_of(desk) == ["Quote the invoice number."]


def test_erasing_a_task_reaches_what_a_merge_has_copied(admin, kept, gone):
    task = admin.finished_task(gone, "Quokka invoice.")
    admin.judge(task, "edit", edited_text="Quokka paid.", note="Mind the quokka.")
    merge(admin, gone, kept)

    admin.submit(
        f"/tasks/{task.id}/erase/",
        confirm="on",
        tasks=re.search(r'name="tasks" value="([^"]*)"', admin.get(f"/tasks/{task.id}/erase/").text)[1],
    )

    assert not MemoryVersion.objects.filter(
        Q(text__icontains="quokka") | Q(output__icontains="quokka")
    ).exists()
