"""Who reviews an output, by the workspace's policy and the task's own."""

import pytest

from reviews.jobs import judge_outputs
from tasks.models import Task
from tests.model_server import Reply
from tests.reviews.judge.scripted_judge import after, checks, is_review, needs_review, work_and_judge
from tests.team import fresh


def add_task(admin, workspace, review):
    task = admin.add_task(workspace)
    Task.objects.filter(pk=task.pk).update(review=review)
    return task


@pytest.mark.parametrize(
    ("policy", "review", "is_checked", "state"),
    [
        ("person", "usual", False, "in_review"),
        ("person", "person", False, "in_review"),
        ("person", "unattended", False, "approved"),
        ("supervisor_first", "usual", True, "in_review"),
        ("supervisor_first", "person", True, "in_review"),
        ("supervisor_first", "unattended", True, "approved"),
        ("supervisor", "usual", True, "approved"),
        ("supervisor", "person", True, "in_review"),
        ("supervisor", "unattended", True, "approved"),
    ],
)
def test_good_work_ends_where_the_policies_say(admin, workspace, model, policy, review, is_checked, state):
    admin.configure(workspace, review_policy=policy)
    task = add_task(admin, workspace, review)
    model.script("Hello.", checks())

    work_and_judge()

    assert fresh(task).state == state
    assert any(map(is_review, model.requests)) == is_checked
    assert needs_review(task) == (state == "in_review")
    assert not task.awaits_judge


def test_an_unreviewed_pass_is_marked_and_counts_for_nothing(admin, workspace):
    task = add_task(admin, workspace, "unattended")

    work_and_judge()

    assert "Passed on without review" in admin.read(f"/tasks/{task.id}/")
    assert "Passed unreviewed" in admin.read(f"/tasks/{task.id}/")
    assert task.title in admin.read(f"/workspaces/{workspace.id}/?state=unreviewed")
    assert not task.verdicts.exists()
    assert not workspace.memory.exists()

    assert "Nobody has reviewed this" in admin.read(f"/review/{task.id}/")
    admin.judge(task, "approve")

    assert fresh(task).get_state_display() == "Approved"
    assert workspace.memory.examples().active().exists()


@pytest.mark.parametrize("policy", ["person", "supervisor"])
def test_an_incomplete_output_always_stops_for_a_person(admin, workspace, model, policy):
    admin.configure(workspace, review_policy=policy)
    task = add_task(admin, workspace, "unattended")
    model.script(Reply("Hel", finish_reason="length"))

    work_and_judge()

    assert needs_review(task)
    assert not any(map(is_review, model.requests))


@pytest.mark.parametrize("policy", ["person", "supervisor"])
def test_what_a_person_sent_back_returns_to_a_person(admin, reviewer, workspace, model, policy):
    admin.configure(workspace, review_policy=policy)
    task = admin.finished_task(workspace)
    Task.objects.filter(pk=task.pk).update(review="unattended")
    reviewer.judge(task, "revise", note="Warmer.")
    judge_outputs()

    work_and_judge()

    assert fresh(task).output.version == 2
    assert needs_review(task)
    assert not any(map(is_review, model.requests))


def test_an_output_that_waits_for_the_judge_says_so_and_a_person_may_go_first(reviewer, supervised, model):
    task = reviewer.finished_task(supervised)

    assert task.title not in reviewer.read("/")
    assert "1 output is with the supervisor" in reviewer.read("/review/")
    for path in (f"/tasks/{task.id}/", f"/workspaces/{supervised.id}/"):
        assert "With the supervisor" in reviewer.read(path)
    assert "You can judge it first" in reviewer.read(f"/review/{task.id}/")

    reviewer.judge(task, "reject", note="No.")
    judge_outputs()

    assert fresh(task).state == "rejected"
    assert not any(map(is_review, model.requests))


@pytest.mark.parametrize("is_during_the_call", [False, True])
@pytest.mark.parametrize("change", ["policy", "archive"])
def test_a_workspace_that_stops_using_the_judge_hands_its_outputs_to_a_person(
    admin, supervised, model, change, is_during_the_call
):
    def stop():
        if change == "policy":
            admin.configure(supervised, review_policy="person")
        else:
            admin.submit(f"/workspaces/{supervised.id}/archive/")

    task = admin.finished_task(supervised)
    if is_during_the_call:
        model.script(after(stop, checks()))
    else:
        stop()

    judge_outputs()

    assert fresh(task).state == "in_review"
    assert needs_review(task)


def test_pausing_a_workspace_leaves_no_output_stranded(admin, supervised, model):
    task = admin.finished_task(supervised)
    admin.submit(f"/workspaces/{supervised.id}/pause/")
    model.script(checks())

    judge_outputs()

    assert fresh(task).state == "approved"
