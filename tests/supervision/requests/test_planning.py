"""Getting a plan, and changing it."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from foundation.text import estimate_tokens
from supervision.plans.plan_prompt import PROMPT_TOKENS
from tasks.models import Task
from tests.model_server import Reply
from tests.supervision.requests.requester import (
    THREE_STEPS,
    act,
    ask,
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
)
from tests.team import fresh, prompt_of, text_of

INVALID = {
    "cycle": (plan(step(1, "A", after=[2]), step(2, "B", after=[1])), "in a cycle", 2),
    "own output": (plan(step(1, "A", for_each_item_of_step=1)), "in a cycle", 1),
    "unknown workspace": (plan(step(1, "A", "Marketing"), step(2, "B")), "no workspace “Marketing”", 2),
    "too many steps": (plan(*(step(n, f"S{n}") for n in range(1, 52))), "51 steps; the limit is 50", 50),
    "unknown step": (plan(step(1, "A", after=[7])), "no step 7", 1),
    "one number twice": (plan(step(1, "A"), step(1, "B")), "used twice", 2),
    "unknown file": (plan(step(1, "A", files=["x.csv"]), step(2, "B")), "no file “x.csv”", 1),
    "no goal": (plan(step(1, "A", goal="", needs_request_text=True)), "goal cannot be empty", 0),
    "no steps": (plan(), "has no steps", 0),
    "no JSON": ("First, we research.", "holds no JSON", 0),
    "cut off": (Reply(THREE_STEPS[:40], finish_reason="length"), "could not be used", 0),
}


def test_a_plan_waits_for_approval_and_shows_each_brief(team, reviewer, model):
    request = propose(reviewer, model)

    assert (request.state, Task.objects.count(), len(model.requests)) == ("proposed", 0, 1)
    assert "Look at the plan" in reviewer.read("/")
    page = reviewer.read(request.get_absolute_url())
    assert all(words in page for words in ("Do Draft.", "It suits Draft.", "Is short.", "Planning call"))
    assert [each.decider for each in request.decisions.all()] == ["planner"] * 3


@pytest.mark.parametrize(("written", "fault", "saved"), INVALID.values(), ids=INVALID)
def test_an_invalid_plan_is_repaired_once_and_then_handed_to_a_person(
    team, reviewer, model, written, fault, saved
):
    model.script(written, THREE_STEPS, written, written)

    repaired, hopeless = ask(reviewer, planning="always"), ask(reviewer, planning="always")

    assert fault in prompt_of(model.requests[1])
    assert (repaired.steps.count(), repaired.state_note) == (3, "")
    assert (hopeless.state, hopeless.steps.count(), len(model.requests)) == ("proposed", saved, 4)
    assert "even after one repair" in reviewer.read("/")


def test_a_plan_as_a_careless_model_writes_it_is_read(team, reviewer, model):
    written = plan(
        {"goal": "Do A.", "workspace": " legal ", "after": None},
        {"goal": "Do B.\0", "workspace": "Writing", "after": [1.0]},
    )

    request = propose(reviewer, model, f"Here it is:\n```json\n{written}\n```")

    first, second = request.steps.all()
    assert (first.workspace, second.after, request.state_note) == (team["Legal"], [first.id], "")


def test_without_a_usable_plan_a_person_can_write_one(team, reviewer, model):
    model.script("No.")
    request = propose(reviewer, model, "No.")
    assert "no steps yet" in text_of(reviewer.post(f"/requests/{request.id}/approve/"))

    act(reviewer, f"/requests/{request.id}/steps/new/", workspace=team["Legal"].id, goal="Do Terms.")
    act(reviewer, f"/requests/{request.id}/approve/")

    assert Task.objects.get().output.text == "Result of Terms."


def test_steps_can_be_reworded_reassigned_reordered_and_removed(team, reviewer, model):
    request = propose(reviewer, model, plan(step(1, "A"), step(2, "B", after=[1]), step(3, "C", after=[2])))

    edit(reviewer, request, "A", goal="Do Another.", workspace=team["Legal"].id)
    act(reviewer, f"/steps/{step_of(request, 'C').id}/reorder/", number=1)
    act(reviewer, f"/steps/{step_of(request, 'B').id}/remove/")
    act(reviewer, f"/requests/{request.id}/approve/")

    assert list(states_of(request).items()) == [("C", ""), ("A", "in_review")]
    assert team["Legal"].tasks.get().output.text == "Result of Another."
    judge(reviewer, request, "A")
    assert "Result of Another." in piece_of(request, "C").task.brief


def test_an_edit_cannot_make_a_cycle_or_touch_a_started_step(team, reviewer, model):
    request = propose(reviewer, model)
    circular = edit(reviewer, request, "Facts", after=[step_of(request, "Draft").id], goal="My words.")
    assert ("in a cycle" in text_of(circular), "My words." in text_of(circular)) == (True, True)
    act(reviewer, f"/requests/{request.id}/approve/")

    assert "has already started" in text_of(edit(reviewer, request, "Facts", goal="Do Other."))
    edit(reviewer, request, "Draft", goal="Do Summary.")
    judge(reviewer, request, "Facts")

    assert piece_of(request, "Draft").task.output.text == "Result of Summary."


def test_nobody_approves_a_plan_that_they_have_not_seen(team, reviewer, admin, model):
    request = propose(reviewer, model)
    edit(admin, request, "Terms", goal="Do something else.")

    refused = reviewer.post(f"/requests/{request.id}/approve/", version=request.plan_version)

    assert ("has changed since you read it" in text_of(refused), Task.objects.count()) == (True, 0)


def test_a_new_plan_for_the_remainder_keeps_what_is_done_or_under_way(team, reviewer, model):
    request = start(reviewer, model)
    judge(reviewer, request, "Facts")
    judge(reviewer, request, "Draft", "reject", note="Too salesy.")
    model.script(plan(step(3, "Memo", "Research", after=[1])))

    act(reviewer, f"/requests/{request.id}/replan/", note="Try a memo.")

    told = prompt_of(calls(model, "planning")[-1])
    assert all(words in told for words in ("Result of Facts.", "Too salesy.", "Try a memo."))
    assert states_of(request) == {"Facts": "approved", "Terms": "in_review", "Memo": ""}
    act(reviewer, f"/requests/{request.id}/approve/")
    assert "Result of Facts." in piece_of(request, "Memo").task.brief
    assert finish(reviewer, request).state == "accepted"


@pytest.mark.parametrize("choice", ["keep-plan", "approve", "cancel"])
def test_the_plan_in_force_loses_nothing_until_a_new_one_is_approved(team, reviewer, model, choice):
    request = start(reviewer, model)
    rejected, before = piece_of(request, "Facts").task, step_of(request, "Draft").after
    judge(reviewer, request, "Facts", "reject", note="No.")
    model.script(plan(step(2, "Memo")), plan(step(2, "Letter")))
    for _ in range(2):
        act(reviewer, f"/requests/{request.id}/replan/")
    for page in map(reviewer.read, ("/", request.get_absolute_url())):
        assert "It replaces “Facts” (rejected), “Draft” (not started)." in page
        assert "Keep the earlier plan" in page

    act(reviewer, f"/requests/{request.id}/{choice}/")

    assert fresh(rejected).is_called_off == (choice != "keep-plan")
    refusal = "is cancelled" if choice == "cancel" else "no earlier plan"
    assert refusal in text_of(reviewer.post(f"/requests/{request.id}/keep-plan/"))
    if choice == "keep-plan":
        assert list(states_of(request).items()) == [
            ("Facts", "rejected"),
            ("Draft", ""),
            ("Terms", "in_review"),
        ]
        assert (fresh(request).state, step_of(request, "Draft").after) == ("running", before)


def test_a_new_plan_names_the_stuck_items_that_it_will_skip(team, reviewer, model):
    request = start(reviewer, model, plan(step(1, "Letter", for_each=["Oslo", "Lima"])))
    reviewer.judge(pieces_of(request, "Letter")[1].task, "reject", note="No.")
    model.script(plan(step(2, "Memo")))
    act(reviewer, f"/requests/{request.id}/replan/")

    assert "It replaces “Letter: Lima” (rejected)." in reviewer.read(request.get_absolute_url())
    act(reviewer, f"/requests/{request.id}/approve/")
    assert [piece.is_skipped for piece in pieces_of(request, "Letter")] == [False, True]


def test_cancelling_turns_a_new_plan_down_and_keeps_what_was_approved_meanwhile(team, reviewer, model):
    request = start(reviewer, model)
    facts = piece_of(request, "Facts").task
    judge(reviewer, request, "Facts", "reject", note="No.")
    model.script(plan(step(2, "Memo")))
    act(reviewer, f"/requests/{request.id}/replan/")
    act(reviewer, f"/verdicts/{facts.verdicts.get().id}/undo/")
    reviewer.judge(facts, "approve")
    page = reviewer.read(request.get_absolute_url())

    act(reviewer, f"/requests/{request.id}/cancel/")

    assert states_of(request) == {"Facts": "approved", "Draft": "", "Terms": "cancelled"}
    assert "It replaces “Facts”" not in page


def test_a_plan_is_hidden_from_a_requester_who_has_since_lost_its_workspaces(team, reviewer, admin, model):
    propose(reviewer, model)

    admin.submit(
        f"/settings/people/{reviewer.user.id}/",
        role="reviewer",
        is_active="on",
        workspaces=team["Writing"].id,
    )

    assert "Legal" not in reviewer.read("/")


def test_a_new_plan_locks_its_workspaces_in_the_one_order(team, reviewer, model, monkeypatch):
    first, _, last = sorted(team.values(), key=lambda workspace: workspace.id)
    request = propose(reviewer, model, plan(step(1, "Old", last.name)))
    reviewer.submit(f"/requests/{request.id}/replan/")
    model.script(plan(step(1, "New", first.name)))
    locked = []
    monkeypatch.setattr("supervision.requests.lifecycle.lock_workspace", locked.append)

    settle()

    assert locked[:2] == [first.id, last.id]


def test_a_skipped_step_stops_waiting_for_one_that_a_new_plan_replaces(team, reviewer, model):
    request = start(reviewer, model)
    judge(reviewer, request, "Facts", "reject", note="No.")
    act(reviewer, f"/steps/{step_of(request, 'Draft').id}/skip/")
    model.script(plan(step(3, "Memo")))

    act(reviewer, f"/requests/{request.id}/replan/")

    assert states_of(request) == {"Draft": "", "Terms": "in_review", "Memo": ""}
    assert (fresh(request).state_note, step_of(request, "Draft").after) == ("", [])


def test_an_invalid_new_plan_does_not_replace_the_steps_that_are_there(team, reviewer, model):
    request = propose(reviewer, model)
    model.script(*[plan(step(1, "A", "Nowhere"))] * 2)

    act(reviewer, f"/requests/{request.id}/replan/")

    assert list(states_of(request)) == ["Facts", "Draft", "Terms"]


@pytest.mark.slow
def test_the_prompts_for_a_plan_of_fifty_steps_stay_within_their_budget(team, admin, model):
    long = "日本語の長い文章 " * 400
    for number in range(14):
        admin.create_workspace(f"{number} {long}"[:80], long * 5)
        admin.submit("/settings/briefs/", lesson=f"{number} {long}")
    files = [SimpleUploadedFile(f"{number}{long}"[:150], b"x") for number in range(20)]
    steps = [
        step(n, f"{n} {long}"[:200].strip(), goal=long[:300], after=[n - 1] * (n > 25)) for n in range(1, 51)
    ]
    request = start(admin, model, plan(*steps), text=f"Write blog posts. {long * 50}", attachments=files)
    model.default = long
    for task in Task.objects.all():
        admin.judge(task, "edit", edited_text=long, this_task_only="on")
    model.script(plan(*steps), plan(*steps))

    act(admin, f"/requests/{request.id}/replan/", note=long)

    sizes = [estimate_tokens(prompt_of(body)) for body in calls(model, "planning")]
    assert (len(sizes), fresh(request).steps.filter(dropped_at=None).count()) == (3, 50)
    assert max(sizes) <= PROMPT_TOKENS
