"""A plan under way."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from supervision.jobs import read_reports
from tasks.files.models import Attachment, FileContent
from tasks.models import Task
from tests.model_server import Error
from tests.supervision.proposals.teams import merge
from tests.supervision.requests.requester import (
    act,
    by_goal,
    calls,
    edit,
    finish,
    judge,
    piece_of,
    pieces_of,
    plan,
    propose,
    settle,
    start,
    states_of,
    step,
    step_of,
    task_in,
)
from tests.team import at_once, fresh, lessons_of, prompt_of, text_of
from workspaces.models import Workspace
from workspaces.needs.models import Need

SPECIALIST = step(
    1,
    "Poem",
    "(none fits)",
    specialist_role="Poet",
    specialist_context="Rhyme.",
    specialist_tools=["search_memory"],
)


def answer_of(person, request):
    return person.get(f"/requests/{request.id}/answer.txt").content.decode()


def test_independent_steps_start_together_and_the_others_wait_for_approval(team, reviewer, model):
    request = start(reviewer, model)
    assert states_of(request) == {"Facts": "in_review", "Draft": "", "Terms": "in_review"}
    assert reviewer.get(request.get_absolute_url()).content.count(b'name="kind" value="approve"') == 2

    judge(reviewer, request, "Facts", "edit", edited_text="Edited facts.")

    draft = piece_of(request, "Draft").task
    assert ("Edited facts." in draft.brief, "Result of Facts." in draft.brief, draft.criteria) == (
        True,
        False,
        "Is short.",
    )


def test_a_step_gets_only_what_it_needs(team, reviewer, model):
    files = [SimpleUploadedFile("prices.csv", b"1"), SimpleUploadedFile("salaries.csv", b"2")]
    written = plan(
        step(1, "A", "Research", needs_request_text=True),
        step(2, "B", "Legal"),
        step(3, "C", after=[1], files=["prices.csv"]),
    )

    request = finish(reviewer, start(reviewer, model, written, text="The secret launch.", attachments=files))

    told = json.dumps(calls(model, "work")[-1])
    assert "Result of A." in told
    assert not [word for word in ("secret", "Result of B", "salaries", "Research", "Legal") if word in told]
    assert "The secret launch." in piece_of(request, "A").task.brief
    assert [file.filename for file in piece_of(request, "C").task.attachments.all()] == ["prices.csv"]


def test_the_answer_joins_the_pieces_word_for_word_and_names_what_is_missing(team, reviewer, model):
    request = start(reviewer, model)
    act(reviewer, f"/pieces/{piece_of(request, 'Terms').id}/skip/")
    judge(reviewer, request, "Facts")
    judge(reviewer, request, "Draft", "edit", edited_text="One  <b>\n\n    two")

    assert finish(reviewer, request).state == "answered"
    act(reviewer, f"/requests/{request.id}/accept/")

    assert answer_of(reviewer, request) == (
        "## Draft\n\nOne  <b>\n\n    two\n\n## Missing\n\n- Terms: skipped"
    )
    assert (fresh(request).state, Need.objects.count()) == ("accepted", 0)
    assert "nothing in it can change" in text_of(
        reviewer.post(f"/pieces/{piece_of(request, 'Terms').id}/retry/")
    )
    refusal = text_of(reviewer.undo(piece_of(request, "Draft").task, follow=True))
    assert ("Too late to undo" in refusal, "revise it there" in refusal) == (True, False)


def test_revising_a_step_reruns_only_what_was_built_on_it(team, reviewer, model):
    written = plan(step(1, "A"), step(2, "B", after=[1]), step(3, "C", after=[2]), step(4, "D"))
    request = start(reviewer, model, written)
    for title in "ABD":
        judge(reviewer, request, title)
    untouched, unfinished = piece_of(request, "D"), piece_of(request, "C").task
    assert "other work has been built on" in text_of(reviewer.undo(piece_of(request, "A").task, follow=True))

    act(reviewer, f"/pieces/{piece_of(request, 'A').id}/revise/", note="Give sources.")

    assert states_of(request) == {"A": "in_review", "B": "", "C": "", "D": "approved"}
    assert (fresh(unfinished).state, lessons_of(team["Writing"])) == ("cancelled", ["Give sources."])
    assert "no longer wanted" in text_of(reviewer.post(f"/tasks/{unfinished.id}/retry/"))
    assert finish(reviewer, request).state == "accepted"
    assert "Revised of A." in piece_of(request, "B").task.brief
    assert (piece_of(request, "D"), Task.objects.count()) == (untouched, 6)


@pytest.mark.parametrize("trouble", ["failed", "rejected", "stopped", "archived"])
def test_when_a_step_is_stuck_the_others_go_on_and_it_can_be_reassigned(team, admin, model, trouble):
    if trouble == "failed":
        model.default = lambda body: Error(400) if "Research markets" in json.dumps(body) else by_goal(body)
    admin.submit(
        f"/workspaces/{team['Research'].id}/pause/", **({} if trouble == "stopped" else {"resume": ""})
    )
    request = start(admin, model)
    if trouble == "rejected":
        judge(admin, request, "Facts", "reject", note="No.")
    elif trouble == "stopped":
        act(admin, f"/tasks/{piece_of(request, 'Facts').task_id}/stop/")
    elif trouble == "archived":
        act(admin, f"/workspaces/{team['Research'].id}/archive/")
    judge(admin, request, "Terms")
    assert "Stuck" in admin.read("/")

    act(admin, f"/pieces/{piece_of(request, 'Facts').id}/reassign/", workspace_id=team["Legal"].id)

    assert "Stuck" not in admin.read("/")
    assert piece_of(request, "Facts").task.workspace == team["Legal"]
    assert finish(admin, request).state == "accepted"


def test_a_rejected_step_can_be_retried_or_reworded(team, reviewer, model):
    request = start(reviewer, model)
    judge(reviewer, request, "Facts", "reject", note="No.")
    judge(reviewer, request, "Terms", "reject", note="No.")
    stale = piece_of(request, "Facts")

    act(reviewer, f"/pieces/{stale.id}/retry/")
    edit(reviewer, request, "Terms", goal="Do Privacy.")

    assert states_of(request) == {"Facts": "in_review", "Draft": "", "Terms": "in_review"}
    assert piece_of(request, "Terms").task.output.text == "Result of Privacy."
    assert "has been replaced" in text_of(reviewer.post(f"/pieces/{stale.id}/retry/"))


def test_what_follows_a_skipped_step_is_told_so_and_is_redone_if_the_step_comes_back(team, reviewer, model):
    request = start(reviewer, model)
    skip = f"/steps/{step_of(request, 'Facts').id}/skip/"

    act(reviewer, skip)
    assert "## Material: Facts\n\nThis is missing." in piece_of(request, "Draft").task.brief

    act(reviewer, skip, restore="")
    finish(reviewer, request)
    assert "Result of Facts." in piece_of(request, "Draft").task.brief


def test_a_task_that_is_moved_on_its_own_page_stays_its_step(team, reviewer, model):
    request = start(reviewer, model)

    act(reviewer, f"/tasks/{piece_of(request, 'Facts').task_id}/move/", workspace_id=team["Writing"].id)

    moved = piece_of(request, "Facts").task
    assert (moved.workspace, moved.budget, step_of(request, "Facts").workspace) == (
        team["Writing"],
        request.budget,
        team["Writing"],
    )
    assert "Moved here by ravi" in reviewer.read(request.get_absolute_url())


def test_a_step_fans_out_and_one_item_can_be_dropped(team, reviewer, model):
    request = start(
        reviewer, model, plan(step(1, "Post", for_each=["Oslo", "Lima"]), step(2, "Sum", after=[1]))
    )
    oslo, lima = pieces_of(request, "Post")
    assert ("Oslo" in lima.task.brief, lima.task.output.text) == (False, "Result of Post / Lima.")

    reviewer.judge(lima.task, "approve")
    act(reviewer, f"/pieces/{oslo.id}/skip/")

    assert "Result of Post / Lima." in piece_of(request, "Sum").task.brief
    assert "- Post: Oslo: skipped" in answer_of(reviewer, finish(reviewer, request))


@pytest.mark.parametrize(
    ("listed", "items"),
    [
        ('```json\n{"towns": ["Oslo", {"name": "Lima"}]}\n```', ["Oslo", '{"name": "Lima"}']),
        ("Here they are:\n\n1. Oslo\n   - cold\n2) Lima\n\nThat is all.", ["Oslo\n- cold", "Lima"]),
        ("Oslo\r\n\r\n Lima ", ["Oslo", "Lima"]),
    ],
)
def test_a_step_fans_out_over_the_list_that_another_wrote(team, reviewer, model, listed, items):
    request = start(reviewer, model, plan(step(1, "Towns"), step(2, "Post", for_each_item_of_step=1)))

    judge(reviewer, request, "Towns", "edit", edited_text=listed)

    assert [piece.item for piece in pieces_of(request, "Post")] == items
    assert "Lima" not in pieces_of(request, "Post")[0].task.brief


@pytest.mark.parametrize(
    ("fields", "output", "problem"),
    [
        ({"for_each_item_of_step": 1}, "[]", "gave no items"),
        ({"for_each_item_of_step": 1}, "x\n" * 51, "51 items; the limit is 50"),
        ({"after": [1]}, "x" * 200_000, "the limit is 200,000"),
    ],
    ids=["no items", "too many items", "too long"],
)
def test_a_step_that_cannot_start_says_why(team, reviewer, model, fields, output, problem):
    request = start(reviewer, model, plan(step(1, "A"), step(2, "B", **fields)))

    judge(reviewer, request, "A", "edit", edited_text=output)

    assert problem in reviewer.read(request.get_absolute_url())
    assert ("Stuck" in reviewer.read("/"), Task.objects.count()) == (True, 1)


def test_a_step_that_does_not_stop_for_approval_is_marked_as_unreviewed(team, reviewer, model):
    request = propose(reviewer, model)
    edit(reviewer, request, "Facts", review="unattended")

    act(reviewer, f"/requests/{request.id}/approve/")

    assert states_of(request) == {"Facts": "approved", "Draft": "in_review", "Terms": "in_review"}
    assert "1. Facts Passed unreviewed" in reviewer.read(request.get_absolute_url())
    act(reviewer, f"/pieces/{piece_of(request, 'Facts').id}/revise/", note="More.")
    assert states_of(request)["Draft"] == ""


def test_an_answer_goes_back_to_chosen_pieces_or_to_the_planner(team, reviewer, model):
    request = finish(reviewer, start(reviewer, model))
    send_back = f"/requests/{request.id}/send-back/"

    act(reviewer, send_back, note="Stricter.", piece=piece_of(request, "Terms").id)
    assert states_of(request) == {"Facts": "approved", "Draft": "approved", "Terms": "in_review"}
    assert "not complete" in text_of(reviewer.post(f"/requests/{request.id}/accept/"))

    finish(reviewer, request)
    act(reviewer, send_back, note="In French.", piece=[piece_of(request, t).id for t in ("Facts", "Draft")])
    finish(reviewer, request)
    redone = prompt_of(calls(model, "work")[-1])
    assert [redone.count(words) for words in ("Do Draft.", "Revised of Facts.", "In French.")] == [1, 1, 1]

    model.script(plan(step(4, "Merge", after=[2, 3])))
    act(reviewer, send_back, note="Make it one text.", more_steps="")
    act(reviewer, f"/requests/{request.id}/approve/")
    assert "Revised of Terms." in task_in(calls(model, "work")[-1])


def test_nobody_accepts_an_answer_that_they_have_not_seen(team, reviewer, admin, model):
    request = finish(reviewer, start(reviewer, model, plan(step(1, "A"))))
    seen = reviewer.get(request.get_absolute_url()).context["answer"].version
    act(admin, f"/pieces/{piece_of(request, 'A').id}/revise/", note="Other words.")
    finish(admin, request)

    assert "has changed since" in text_of(reviewer.post(f"/requests/{request.id}/accept/", version=seen))


def test_a_file_is_stored_once_however_many_pieces_get_it(team, reviewer, model):
    written = plan(step(1, "A", for_each=["x", "y"], files=["big.csv"]))
    start(reviewer, model, written, attachments=SimpleUploadedFile("big.csv", b"1,2"))

    assert [file.content for file in Attachment.objects.all()] == [b"1,2", b"1,2"]
    assert FileContent.objects.count() == 1


def test_cancelling_stops_everything_and_keeps_what_was_approved(team, reviewer, model):
    request = start(reviewer, model)
    judge(reviewer, request, "Terms")

    act(reviewer, f"/requests/{request.id}/cancel/")

    assert states_of(request) == {"Facts": "cancelled", "Draft": "", "Terms": "approved"}
    assert (Need.objects.count(), "Result of Terms." in answer_of(reviewer, request)) == (0, True)


def test_a_specialist_is_spawned_with_allowed_tools_archived_afterwards_and_can_be_kept(team, admin, model):
    request = start(admin, model, plan(SPECIALIST))
    poet = Workspace.objects.get(is_temporary=True)
    told = calls(model, "work")[-1]
    assert ("Rhyme." in poet.mission.text, poet.tool_modes) == (True, {"read_file": "allow", "*": "deny"})
    assert ("tools" in told, "QUESTION" in json.dumps(told)) == (False, False)
    propose(admin, model, text="Write a poem that rhymes.")
    assert "Poet (temporary" not in json.dumps(calls(model, "planning")[-1])

    finish(admin, request)
    act(admin, f"/requests/{request.id}/accept/")
    assert fresh(poet).archived_at

    admin.submit(f"/workspaces/{poet.id}/keep/")
    assert (fresh(poet).name, poet.archived_at, poet.is_temporary, poet.tool_modes) == (
        "Poet",
        None,
        False,
        {"read_file": "allow"},
    )


def test_a_specialist_is_not_left_behind_when_one_worker_takes_over(team, admin, model):
    request = start(admin, model, plan(SPECIALIST))
    judge(admin, request, "Poem", "reject", note="No.")
    admin.submit(f"/requests/{request.id}/replan/")
    act(admin, f"/requests/{request.id}/choose/", workspace_id=team["Writing"].id)

    finish(admin, request)
    act(admin, f"/requests/{request.id}/accept/")

    assert Workspace.objects.get(is_temporary=True).archived_at


def test_where_specialists_are_not_allowed_a_person_chooses(team, admin, model):
    admin.submit("/settings/specialists/")
    request = propose(admin, model, plan(SPECIALIST))

    assert "Choose a worker for “Poem”" in text_of(admin.post(f"/requests/{request.id}/approve/"))


def test_a_crash_in_following_a_task_is_shown_to_a_person(team, reviewer, model, monkeypatch):
    request = start(reviewer, model, plan(step(1, "Only")))
    monkeypatch.setattr("supervision.reports.advance", None)

    judge(reviewer, request, "Only")

    assert "unexpected error" in reviewer.read("/")


@pytest.mark.postgres
def test_processes_that_hear_the_same_news_start_a_step_once(team, reviewer, admin, model):
    request = start(reviewer, model)
    reviewer.judge(piece_of(request, "Facts").task, "approve")
    terms = piece_of(request, "Terms")

    at_once(
        read_reports,
        lambda: admin.submit(f"/pieces/{terms.id}/reassign/", workspace_id=team["Research"].id),
        lambda: reviewer.submit(f"/steps/{terms.step_id}/reorder/", number=1),
    )
    settle()

    assert (team["Writing"].tasks.count(), Task.objects.count()) == (1, 4)


@pytest.mark.parametrize("ending", ["cancel", "accept", "replace"])
def test_an_approved_piece_that_is_no_longer_wanted_can_be_overruled_but_not_redone(
    team, admin, model, ending
):
    request = propose(admin, model, plan(step(1, "Draft")))
    edit(admin, request, "Draft", review="unattended")
    act(admin, f"/requests/{request.id}/approve/")
    task = piece_of(request, "Draft").task
    skip = f"/steps/{step_of(request, 'Draft').id}/skip/"
    act(admin, skip if ending == "replace" else f"/requests/{request.id}/{ending}/")

    assert "No more work is wanted" in text_of(admin.judge(task, "revise", note="Shorter.", follow=True))
    admin.judge(task, "reject", note="Too long.")
    assert fresh(task).state == "rejected"


def test_cancelling_reaches_a_piece_that_was_moved_a_moment_ago(team, admin, model):
    request = start(admin, model, plan(step(1, "Draft")))
    admin.submit(f"/tasks/{piece_of(request, 'Draft').task_id}/move/", workspace_id=team["Legal"].id)

    act(admin, f"/requests/{request.id}/cancel/")

    assert team["Legal"].tasks.get().state == "cancelled"


@pytest.mark.parametrize("way", ["merge", "move"])
def test_the_workspace_that_work_has_gone_to_is_locked_in_the_one_order(team, admin, model, monkeypatch, way):
    first, _, last = sorted(team.values(), key=lambda workspace: workspace.id)
    request = start(admin, model, plan(step(1, "Draft", last.name)))
    if way == "merge":
        merge(admin, last, first)
    else:
        admin.submit(f"/tasks/{piece_of(request, 'Draft').task_id}/move/", workspace_id=first.id)
    locked = []
    monkeypatch.setattr("supervision.requests.lifecycle.lock_workspace", locked.append)

    admin.submit(f"/requests/{request.id}/cancel/")

    assert locked[:2] == [first.id, last.id]
