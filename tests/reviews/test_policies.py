"""Who reviews an output, by the workspace's policy and the task's own."""

import pytest

from reviews.jobs import judge_outputs
from tasks.models import Task
from tests.model_server import Reply
from tests.reviews.judge import checks, is_review, work_and_judge
from tests.team import fresh
from workspaces.models import Need


def add_task(admin, workspace, review):
    task = admin.add_task(workspace)
    Task.objects.filter(pk=task.pk).update(review=review)
    return task


def needs_review(task):
    return Need.objects.filter(subject_id=task.id, kind="review", role="reviewer").exists()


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
    assert not task.verdicts.exists()
    assert not workspace.memory.exists()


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
