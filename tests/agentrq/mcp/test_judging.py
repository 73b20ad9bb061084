"""The built-in judge, with outside agents as workers and as supervisors."""

from datetime import timedelta

import pytest

from reviews.jobs import judge_outputs
from tasks.models import Task
from tests.agentrq.mcp.agents import Failed
from tests.reviews.judge.scripted_judge import after, checks, is_review, needs_review, output_of, reviewed
from tests.team import fresh


@pytest.fixture
def completed(admin, outside, worker, model, monkeypatch):
    """Its agent has said that it is done, and may still send its closing words."""
    monkeypatch.setattr("tasks.external.services.SETTLING", timedelta(hours=1))
    admin.configure(outside, review_policy="supervisor")
    task = admin.add_task(outside)
    worker.start_next()
    worker.text("reply", chatId=task.id, text="Working on it.")
    worker.text("updateTaskStatus", taskId=task.id, status="completed")
    return task


@pytest.mark.parametrize("policy", ["supervisor", "person"])
def test_automatic_review_waits_for_an_agents_closing_words(admin, outside, completed, worker, model, policy):
    Task.objects.update(review="unattended")
    admin.configure(outside, review_policy=policy)
    model.default = checks()
    judge_outputs()
    assert fresh(completed).awaits_judge

    worker.text("reply", chatId=completed.id, text="Hello, Ada.")
    judge_outputs()

    assert (fresh(completed).state, completed.output.text) == ("approved", "Hello, Ada.")


def test_a_version_that_arrives_during_the_call_is_judged_afresh(completed, worker, model):
    worker.text("reply", chatId=completed.id, text="Good.")
    model.script(
        after(lambda: worker.text("reply", chatId=completed.id, text="Bad."), checks()), checks("unmet")
    )

    judge_outputs()

    assert [output_of(body) for body in model.requests if is_review(body)] == ["Good.", "Bad."]
    assert [(verdict.kind, verdict.output.text) for verdict in completed.verdicts.all()] == [
        ("revise", "Bad.")
    ]
    assert "Not met" in worker.text("getTask")


def test_files_that_it_cannot_open_are_not_approved_unseen(completed, worker, model):
    file = {"filename": "report.txt", "mimeType": "text/plain", "data": "SGk="}
    worker.text("reply", chatId=completed.id, text="See the report.", attachments=[file])
    model.script(checks())

    judge_outputs()

    assert needs_review(completed)


def test_a_supervisor_agent_sets_the_policy_reads_the_checks_and_overrules(boss, admin, workspace, model):
    updated = boss.data("updateWorkspace", id=workspace.id, reviewPolicy="supervisor")["workspace"]
    assert updated["reviewPolicy"] == "supervisor"
    task = reviewed(admin, workspace, model, checks())

    events = boss.data("getTranscript", taskId=task.id)["events"]
    with pytest.raises(Failed, match="Supervisor was first"):
        boss.data("reviewTask", taskId=task.id, verdict="reject", note="No.")
    boss.data("reviewTask", taskId=task.id, verdict="reject", note="No.", overrules=True)

    assert [event["checks"][0]["quote"] for event in events if event["kind"] == "checks"] == ["Hello, Ada."]
    assert fresh(task).state == "rejected"
    assert boss.data("getScorecards")["judge"] == {"outcomes": {"passed": 1}}


def test_a_reviewer_overrules_an_agents_rejection_once_they_have_seen_it(boss, reviewer, workspace):
    task = reviewer.finished_task(workspace)
    boss.data("reviewTask", taskId=task.id, verdict="reject", note="No.")

    assert reviewer.judge(task, "approve", follow=True).status_code == 409
    assert b'name="overrule"' in reviewer.get(f"/review/{task.id}/").content
    reviewer.judge(task, "approve", overrule="on")

    assert fresh(task).state == "approved"
