import threading

import pytest

from tests.model_server import Reply
from tests.services import eventually
from tests.team import Person, distilled, fresh, in_background, learn, lessons_of, prompt_of, text_of, work


@pytest.mark.parametrize("kind", ["approve", "edit", "revise", "reject", "escalate"])
def test_undo_puts_the_output_back_in_review_and_takes_back_what_it_taught(workspace, reviewer, model, kind):
    task = reviewer.finished_task(workspace, "First task.")
    output_id = task.output_id
    reviewer.judge(task, kind, note="Be brief.", edited_text="Edited." * (kind == "edit"))

    response = reviewer.undo(task, follow=True)

    assert response.request["PATH_INFO"] == f"/review/{task.id}/"
    assert (fresh(task).state, task.output_id) == ("in_review", output_id)
    assert "no verdicts yet" in reviewer.read("/control/")
    learn()
    reviewer.finished_task(workspace, "Second task.")
    assert len(model.requests) == 2
    assert not any(text in prompt_of(model.requests[1]) for text in ("Be brief.", "First task."))


def test_undo_takes_back_a_lesson_that_the_model_has_since_reworded(workspace, reviewer, model):
    task = reviewer.finished_task(workspace)
    reviewer.judge(task, "reject", note="this reply is way too long")
    model.script(distilled("Do not write a long reply."))
    learn()
    assert lessons_of(workspace) == ["Do not write a long reply."]

    reviewer.undo(task)

    assert lessons_of(workspace) == []


@pytest.mark.postgres
def test_a_lesson_worded_while_its_verdict_is_undone_is_dropped(workspace, reviewer, model):
    task = reviewer.finished_task(workspace)
    reviewer.judge(task, "edit", edited_text="Finished, with kind regards.")
    hold = threading.Event()
    model.script(Reply(distilled("End with kind regards.", quote="kind regards"), hold=hold))
    learning = in_background(learn)
    eventually(lambda: len(model.requests) == 2)

    reviewer.undo(task)
    hold.set()
    learning.result()

    assert lessons_of(workspace) == []


def test_a_lesson_that_two_verdicts_taught_outlives_the_undo_of_one(workspace, reviewer):
    first, second = reviewer.finished_task(workspace), reviewer.finished_task(workspace)
    reviewer.judge(first, "reject", note="Be brief.")
    reviewer.judge(second, "reject", note="be brief.")

    reviewer.undo(first)
    assert lessons_of(workspace) == ["Be brief."]
    reviewer.undo(second)
    assert lessons_of(workspace) == []


def test_undo_takes_back_the_credit(workspace, reviewer):
    lesson = reviewer.teach(workspace, "Be brief.")
    task = reviewer.finished_task(workspace)
    reviewer.judge(task, "approve")
    assert fresh(lesson).times_approved == 1

    reviewer.undo(task)

    assert fresh(lesson).times_approved == 0


@pytest.mark.postgres
def test_undoing_a_revision_stops_its_run_and_withdraws_the_note(workspace, reviewer, model):
    task = reviewer.finished_task(workspace)
    reviewer.judge(task, "revise", note="A mistaken note.")
    model.script(Reply("Second", hold=threading.Event()))
    worker = in_background(work)
    eventually(lambda: len(model.requests) == 2)

    reviewer.undo(task)
    worker.result(60)

    assert task.outputs.count() == 1
    reviewer.judge(task, "revise", note="The right note.")
    work()
    assert "The right note." in prompt_of(model.requests[-1])
    assert "A mistaken note." not in prompt_of(model.requests[-1])


def test_it_is_too_late_once_the_worker_has_written_the_next_version(workspace, reviewer):
    task = reviewer.finished_task(workspace)
    reviewer.judge(task, "revise", note="Be brief.")
    work()

    assert "already written the next version" in text_of(reviewer.undo(task, follow=True))
    assert lessons_of(workspace) == ["Be brief."]


def test_it_is_too_late_once_work_that_learned_from_it_is_approved(workspace, reviewer):
    first = reviewer.finished_task(workspace, "First.")
    reviewer.judge(first, "approve")
    second = reviewer.finished_task(workspace, "Second.")
    reviewer.judge(second, "approve")

    assert "“Second.” was written with what this verdict taught" in text_of(reviewer.undo(first, follow=True))
    reviewer.undo(second)
    reviewer.undo(first)
    assert fresh(first).state == "in_review"
    assert "since retired" in reviewer.read(f"/review/{second.id}/")


def test_undoing_an_admins_decision_leaves_the_task_escalated(workspace, reviewer, admin):
    task = reviewer.finished_task(workspace)
    reviewer.judge(task, "escalate", note="Is this allowed?")
    admin.judge(task, "reject", note="No.")

    admin.undo(task)

    assert (fresh(task).state, task.state_note) == ("escalated", "Is this allowed?")


def test_only_its_author_or_an_admin_can_undo_a_verdict(workspace, reviewer, admin):
    task = reviewer.finished_task(workspace)
    reviewer.judge(task, "approve")

    assert Person("rosa", "reviewer").undo(task, follow=True).status_code == 403
    admin.undo(task)
    assert fresh(task).state == "in_review"


def test_a_revision_that_was_cancelled_can_still_be_undone(workspace, reviewer):
    task = reviewer.finished_task(workspace)
    reviewer.judge(task, "revise", note="Shorter.")
    reviewer.submit(f"/tasks/{task.id}/stop/")

    reviewer.undo(task)

    assert (fresh(task).state, lessons_of(workspace)) == ("in_review", [])


def test_undo_is_offered_only_while_it_is_possible_and_its_key_only_for_the_latest_verdict(
    workspace, reviewer
):
    first, second = reviewer.finished_task(workspace), reviewer.finished_task(workspace)
    reviewer.judge(first, "revise", note="Shorter.")
    assert b'data-key="u"' in reviewer.judge(second, "approve", follow=True).content

    page = reviewer.undo(second, follow=True).content
    assert (b"/undo/" in page, b'data-key="u"' in page) == (True, False)
    work()
    assert b"/undo/" not in reviewer.get("/").content


def test_undo_stays_within_the_chosen_workspace(workspace, reviewer):
    task = reviewer.finished_task(workspace)
    reviewer.judge(task, "approve")
    action = f"/verdicts/{task.verdicts.get().id}/undo/?workspace={workspace.id}"
    assert action.encode() in reviewer.get(f"/review/?workspace={workspace.id}").content

    assert reviewer.client.post(action)["Location"] == f"/review/{task.id}/?workspace={workspace.id}"
