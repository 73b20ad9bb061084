import threading

import pytest

from tasks.models import Run, Task
from tests.model_server import Reply
from tests.services import eventually
from tests.team import at_once, fresh, in_background, prompt_of, text_of, work


def briefs_in_order(model):
    return [request["messages"][-1]["content"] for request in model.requests]


def test_the_worker_gets_the_mission_title_brief_and_criteria(workspace, reviewer, model):
    reviewer.finished_task(
        workspace, "Explain <b>refunds</b> & {{ fees }}.", title="FAQ", criteria="Is short"
    )

    system, task = model.requests[0]["messages"]
    assert system["content"].startswith("Write the docs.")
    assert task["content"] == "FAQ\n\nExplain <b>refunds</b> & {{ fees }}.\n\nAcceptance criteria:\nIs short"


def test_urgent_tasks_go_first_and_equal_ones_in_order(workspace, reviewer, model):
    for brief, priority in [("Low", -1), ("First", 0), ("Urgent", 2), ("Second", 0)]:
        reviewer.add_task(workspace, brief, priority=priority)
    raised = reviewer.add_task(workspace, "Raised")
    reviewer.submit(f"/tasks/{raised.id}/priority/", priority=1)

    work()

    assert briefs_in_order(model) == ["Urgent", "Raised", "First", "Second", "Low"]


def test_workspaces_take_turns(workspace, admin, model):
    other = admin.create_workspace("Other")
    for place, brief in [(workspace, "A"), (workspace, "A"), (workspace, "A"), (other, "B"), (other, "B")]:
        admin.add_task(place, brief)

    work()

    assert "".join(briefs_in_order(model)) in ("ABABA", "BABAA")


def test_the_inbox_filters_and_searches(workspace, reviewer, model):
    model.script("A reply about zebras.")
    reviewer.finished_task(workspace, "About 100% wool.", title="Alpha")
    reviewer.add_task(workspace, "About cotton.", title="Beta", priority=2)

    def found(query):
        page = reviewer.read(f"/workspaces/{workspace.id}/?{query}")
        return [title for title in ("Alpha", "Beta") if title in page]

    assert found("state=open") == ["Alpha", "Beta"]
    assert found("state=queued") == found("priority=2") == found("q=COTTON+about") == ["Beta"]
    assert found("q=zebras") == found("q=%25") == ["Alpha"]
    assert found("q=%00&priority=x&page=-4") == []


def test_a_brief_over_the_limit_is_refused_and_kept(workspace, reviewer):
    response = reviewer.post("/tasks/new/", workspace=workspace.id, brief="y" * 200_001)

    assert "has 200,001 characters; the limit is 200,000" in text_of(response)
    assert "y" * 200_001 in text_of(response)
    assert not Task.objects.exists()


def test_a_paused_workspace_starts_nothing_and_says_so(workspace, admin):
    admin.submit("/control/pause/")
    task = admin.finished_task(workspace)
    assert task.state == "queued"
    assert "paused until an admin resumes it" in admin.read(f"/tasks/{task.id}/")

    admin.submit(f"/workspaces/{workspace.id}/pause/", resume="")
    work()

    assert fresh(task).state == "in_review"


def test_a_worker_stays_within_its_review_limit(workspace, admin):
    admin.configure(workspace, review_limit=1, runs_at_once=5)
    first, second = admin.finished_task(workspace), admin.finished_task(workspace)
    assert "Waiting for a reviewer" in admin.read(f"/tasks/{second.id}/")

    admin.judge(first, "approve")
    work()

    assert fresh(second).state == "in_review"


def test_no_more_tasks_run_at_once_than_the_workspace_allows(workspace, admin, model):
    admin.configure(workspace, runs_at_once=2)
    hold = threading.Event()
    model.default = Reply("Done.", hold=hold)
    for _ in range(6):
        admin.add_task(workspace)
    workers = [in_background(work) for _ in range(6)]

    eventually(lambda: sum(worker.done() for worker in workers) == 4 and len(model.requests) == 2)
    assert Run.objects.live().count() == 2
    hold.set()

    assert [worker.result(60) for worker in workers] == [None] * 6
    assert Task.objects.filter(state="in_review").count() == 6


@pytest.mark.postgres
def test_many_workers_do_each_task_once(workspace, admin, model):
    admin.configure(workspace, runs_at_once=8)
    for number in range(24):
        admin.add_task(workspace, f"Task {number}")

    at_once(*[work] * 8)

    assert sorted(briefs_in_order(model)) == sorted(f"Task {number}" for number in range(24))
    assert Run.objects.count() == Task.objects.filter(state="in_review").count() == 24


@pytest.fixture
def running(workspace, reviewer, model):
    """A task whose model has written "First try" and is waiting for `finish`."""
    hold = threading.Event()
    model.script(Reply("First try", hold=hold))
    task = reviewer.add_task(workspace)
    worker = in_background(work)
    eventually(lambda: "First try" in reviewer.read(f"/tasks/{task.id}/"))
    task.finish = lambda: (hold.set(), worker.result(60))
    yield task
    task.finish()


def test_the_control_room_shows_what_a_worker_is_writing(running, workspace, viewer):
    assert "Running" in viewer.read("/control/")
    assert "Write a greeting. First try" in viewer.read("/control/")
    assert "Transcript of Write a greeting." in viewer.read(f"/control/?open={workspace.id}")


def test_a_running_worker_reads_a_message_before_it_hands_in(running, reviewer, model):
    reviewer.submit(f"/tasks/{running.id}/", message="In French, please.")
    running.finish()

    assert [turn["content"] for turn in model.requests[1]["messages"][-2:]] == [
        "First try",
        "In French, please.",
    ]
    assert [output.text for output in running.outputs.all()] == ["Done."]


def test_a_stopped_run_hands_nothing_in_and_the_task_can_be_retried(running, reviewer, model):
    reviewer.submit(f"/tasks/{running.id}/stop/")
    running.finish()
    assert (fresh(running).state, running.outputs.count()) == ("cancelled", 0)

    reviewer.submit(f"/tasks/{running.id}/retry/")
    work()

    assert fresh(running).output.text == "Done."
    assert "First try" not in prompt_of(model.requests[1])


def test_an_illegal_move_names_both_states(workspace, reviewer):
    task = reviewer.finished_task(workspace)

    assert "cannot go from “In review” to “Cancelled”" in text_of(reviewer.post(f"/tasks/{task.id}/stop/"))


def test_a_message_that_comes_too_late_is_refused_and_kept(workspace, reviewer):
    task = reviewer.finished_task(workspace)

    page = text_of(reviewer.post(f"/tasks/{task.id}/", message="One more thing."))

    assert "send it back with Revise" in page
    assert "One more thing." in page
