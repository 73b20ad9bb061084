import pytest

from reviews.models import Verdict
from tests.model_server import Reply
from tests.team import Person, at_once, fresh, lessons_of, prompt_of, text_of, work


def test_approving_ends_the_task_and_opens_the_next_output(workspace, reviewer):
    first, second = reviewer.finished_task(workspace, "One."), reviewer.finished_task(workspace, "Two.")

    response = reviewer.judge(first, "approve", follow=True)

    assert fresh(first).state == "approved"
    assert response.request["PATH_INFO"] == f"/review/{second.id}/"
    assert "Approved: One." in text_of(response)


def test_a_revision_gives_the_worker_its_output_and_the_note(workspace, reviewer, model):
    model.script("Hello there, friend.", "Hello there, customer.")
    task = reviewer.finished_task(workspace)

    reviewer.judge(task, "revise", note="Say customer.")
    work()

    earlier, note = model.requests[1]["messages"][-2:]
    assert earlier == {"role": "assistant", "content": "Hello there, friend."}
    assert "Say customer." in note["content"]
    page = reviewer.get(f"/review/{task.id}/").content.decode()
    assert "Hello there, <del>friend</del><ins>customer</ins>." in page


def test_an_edit_is_the_next_version_and_leaves_the_original_as_it_was(workspace, reviewer):
    task = reviewer.finished_task(workspace)

    reviewer.judge(task, "edit", edited_text="Line one.\r\nLine two.")

    versions = [(o.version, o.text, o.by_name) for o in task.outputs.order_by("version")]
    assert versions == [(1, "Done.", "Worker"), (2, "Line one.\nLine two.", "ravi")]
    assert fresh(task).state == "approved"


def test_an_edit_that_changes_nothing_is_a_plain_approval(workspace, reviewer, model):
    model.script("Line one.\nLine two.")
    task = reviewer.finished_task(workspace)

    reviewer.judge(task, "edit", edited_text="Line one.\r\nLine two.\r\n")

    assert Verdict.objects.get().kind == "approve"


@pytest.mark.parametrize("kind", ["revise", "reject"])
def test_sending_back_or_rejecting_needs_a_note(workspace, reviewer, kind):
    task = reviewer.finished_task(workspace)

    response = reviewer.judge(task, kind, note="  ", follow=True)

    assert (response.status_code, fresh(task).state) == (422, "in_review")
    assert "The note cannot be empty" in text_of(response)


def test_a_note_over_the_limit_is_refused_and_kept(workspace, reviewer):
    task = reviewer.finished_task(workspace)

    page = text_of(reviewer.judge(task, "reject", note="x" * 4001, follow=True))

    assert "has 4,001 characters; the limit is 4,000" in page
    assert "x" * 4001 in page


def test_only_an_admin_sees_and_decides_an_escalation(workspace, reviewer, admin):
    task = reviewer.finished_task(workspace, "Refund this.")

    reviewer.judge(task, "escalate", note="May we promise that?")

    assert "Refund this." not in reviewer.read("/").partition("Undo")[2]
    assert "May we promise that?" in admin.read("/")
    assert Person("rosa", "reviewer").judge(task, "approve", follow=True).status_code == 409
    admin.judge(task, "approve")
    assert fresh(task).state == "approved"
    assert lessons_of(workspace) == []


def test_the_second_reviewer_is_told_who_was_first_and_keeps_their_draft(workspace, reviewer, admin):
    task = reviewer.finished_task(workspace)
    seen = task.output_id
    reviewer.judge(task, "edit", edited_text="Better.")

    response = admin.judge(task, "revise", output_id=seen, note="My careful note.", follow=True)

    assert response.status_code == 409
    assert "ravi was first" in text_of(response)
    assert "My careful note." in text_of(response)
    assert Verdict.objects.count() == 1


def test_a_verdict_on_an_earlier_version_does_not_judge_the_next(workspace, reviewer, admin):
    task = reviewer.finished_task(workspace)
    seen = task.output_id
    reviewer.judge(task, "revise", note="Again.")
    work()

    assert admin.judge(task, "approve", output_id=seen, follow=True).status_code == 409
    assert fresh(task).state == "in_review"


@pytest.mark.postgres
def test_reviewers_who_press_at_once_give_one_verdict(workspace, admin):
    people = [Person(f"reviewer{number}", "reviewer") for number in range(4)]
    for round_number in range(3):
        task = admin.finished_task(workspace)
        fields = {"output_id": task.output_id}
        responses = at_once(
            *(
                lambda person=person, kind=kind, task=task, fields=fields: person.judge(
                    task,
                    kind,
                    note=f"Note by {person.user} on {task.id}.",
                    follow=True,
                    edited_text="Mine." * (kind == "edit"),
                    **fields,
                )
                for person, kind in zip(people, ["approve", "edit", "reject", "reject"], strict=True)
            )
        )

        assert sorted(response.status_code for response in responses) == [200, 409, 409, 409]
        assert task.verdicts.count() == 1
        assert len(lessons_of(workspace)) == round_number + 1


def test_a_fault_of_the_brief_teaches_nothing_and_does_not_count(workspace, reviewer, model):
    task = reviewer.finished_task(workspace)

    reviewer.judge(task, "revise", note="I meant the German site.", brief_at_fault="on")
    work()

    assert "I meant the German site." in prompt_of(model.requests[-1])
    assert not workspace.memory.exists()
    assert "no verdicts yet" in reviewer.read("/control/")


def test_the_revision_rate_comes_with_its_sample_size(workspace, reviewer):
    for kind in ("approve", "approve", "edit", "reject"):
        reviewer.judge(
            reviewer.finished_task(workspace), kind, note="Why.", edited_text="Other." * (kind == "edit")
        )

    assert "25% of 4 · 1 rejected" in reviewer.read("/control/")


def test_an_edit_is_never_dropped_from_a_verdict(workspace, reviewer):
    task = reviewer.finished_task(workspace)
    edit = {"output_id": task.output_id, "edited_text": "Corrected."}

    assert "can only be approved" in text_of(reviewer.judge(task, "reject", note="No.", **edit, follow=True))
    assert "can only be approved" in text_of(reviewer.post("/review/list/", kind="approve", **edit))
    reviewer.judge(task, "approve", **edit)

    assert (task.verdicts.get().kind, fresh(task).output.text) == ("edit", "Corrected.")
    assert workspace.memory.get().current.output == "Corrected."


def test_an_empty_answer_is_pointed_out_and_cannot_be_approved(workspace, reviewer, model):
    model.script("")
    task = reviewer.finished_task(workspace)

    assert task.output.problem
    assert task.output.problem in reviewer.read(f"/review/{task.id}/")
    assert "nothing here to approve" in text_of(reviewer.judge(task, "approve", follow=True))


def test_a_cut_off_output_is_marked_and_never_becomes_an_example(workspace, reviewer, model):
    model.script(Reply("It begins, and", finish_reason="length"))
    task = reviewer.finished_task(workspace)

    assert "cut off" in reviewer.read(f"/review/{task.id}/")
    reviewer.judge(task, "approve")
    assert (fresh(task).state, workspace.memory.count()) == ("approved", 0)
