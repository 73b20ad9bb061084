import re

import pytest

from foundation.accounts.actors import SYSTEM
from foundation.errors import Refused
from reviews.models import Verdict
from tasks.lifecycle import add_output
from tasks.models import Output
from tests.team import at_once, fresh, lessons_of, text_of, work
from tests.workspaces.supervisor import call

LIST = "/review/list/"

pytestmark = pytest.mark.usefixtures("opening_every_page")


def finished(person, workspace, count):
    added = [person.add_task(workspace, f"Task {number}.") for number in range(count)]
    work()
    return [fresh(task) for task in added]


def judge(person, tasks, kind, **fields):
    return person.post(LIST, output_id=[task.output_id for task in tasks], kind=kind, **fields)


def undo_path(response):
    return re.search(r"/review/batches/\w+/undo/", response.content.decode())[0]


def states(tasks):
    return [fresh(task).state for task in tasks]


def test_one_reason_rejects_a_selection_teaches_one_lesson_and_is_undone_at_once(workspace, reviewer):
    tasks = finished(reviewer, workspace, 3)
    refused = judge(reviewer, tasks, "reject")
    assert "The reason cannot be empty" in text_of(refused)
    assert refused.content.count(b" checked>") == 3

    page = judge(reviewer, tasks, "reject", note="Too dull.")

    assert "Rejected: 3 outputs." in text_of(page)
    assert (lessons_of(workspace), workspace.memory.get().times_taught) == (["Too dull."], 1)
    reviewer.submit(undo_path(page))
    assert (states(tasks), lessons_of(workspace)) == (["in_review"] * 3, [])


def test_a_batch_says_what_it_left_out_and_why(workspace, reviewer, admin):
    _, changed, judged, taken, empty, escalated = tasks = finished(reviewer, workspace, 6)
    add_output(fresh(changed), Output(text="Closing words."), by=SYSTEM)
    admin.judge(judged, "approve")
    admin.judge(escalated, "escalate")
    admin.get(f"/review/{taken.id}/")
    Output.objects.filter(task=empty).update(text="")
    changed.output_id = changed.outputs.get(version=1).id

    told = text_of(judge(reviewer, tasks, "approve", note="A draft for Reject."))

    assert "Approved: 1 output. 5 left out" in told
    for account in (
        "Task 1. · There is a newer version",
        "Task 2. · ada was first",
        "Task 3. · ada has it open",
        "Task 4. · It is empty",
        "Task 5. · It is waiting for an admin",
    ):
        assert account in told
    assert lessons_of(workspace) == []


def test_a_borrowed_identifier_is_shown_everywhere_and_never_approved_in_bulk(workspace, reviewer, model):
    model.default = lambda body: "We wrote to ann@example.com."
    reviewer.judge(reviewer.finished_task(workspace, "Answer ann@example.com."), "approve")
    task = reviewer.finished_task(workspace, "Answer Bob.")

    for path in ("/", "/control/", "/review/", LIST):
        assert "may hold somebody else's details" in reviewer.read(path)
    assert "ann@example.com" in call("listReviewQueue")["outputs"][0]["borrowedIdentifiers"][0]
    assert b" checked>" not in reviewer.get(f"{LIST}?all=1").content
    assert "Approved: 0 outputs. 1 left out" in text_of(judge(reviewer, [task], "approve"))
    assert "Rejected: 1 output." in text_of(judge(reviewer, [task], "reject", note="Wrong customer."))


@pytest.mark.postgres
def test_two_batches_at_once_judge_each_output_once(workspace, reviewer, admin):
    tasks = finished(admin, workspace, 1) + finished(admin, admin.create_workspace("Other"), 1)

    pages = at_once(lambda: judge(admin, tasks, "approve"), lambda: judge(reviewer, tasks[::-1], "approve"))

    assert sorted(text_of(page).count("was first") for page in pages) == [0, 2]
    assert Verdict.objects.count() == 2


def test_undoing_a_batch_keeps_what_other_work_was_built_on(workspace, reviewer):
    tasks = finished(reviewer, workspace, 2)
    page = judge(reviewer, tasks, "approve")
    Output.objects.filter(task=tasks[0]).update(is_used=True)

    assert "1 undone, 1 not. “Task 0.”: Too late" in text_of(reviewer.post(undo_path(page)))
    assert states(tasks) == ["approved", "in_review"]


def test_a_batch_has_a_limit_and_needs_the_right(workspace, admin, reviewer, viewer, outsider):
    tasks = finished(admin, workspace, 2)

    assert "Task 0." not in viewer.read(f"{LIST}?q=task+1.")
    assert judge(viewer, tasks, "approve").status_code == 403
    assert judge(outsider, tasks, "approve").status_code == 404
    assert "Select at least one" in text_of(judge(reviewer, [], "approve"))
    assert "only be approved or rejected" in text_of(judge(reviewer, tasks, "revise"))
    assert "the limit is 50" in text_of(reviewer.post(LIST, output_id=list(range(51)), kind="approve"))
    path = undo_path(judge(admin, tasks, "approve"))
    assert {person.post(path).status_code for person in (reviewer, viewer, outsider)} == {404}


def test_a_supervisor_agent_reviews_and_undoes_a_selection(workspace, reviewer):
    tasks = finished(reviewer, workspace, 3)
    reviewer.get("/review/")
    listed = call("listReviewQueue")["outputs"]
    seen = [{"taskId": each["taskId"], "version": each["version"]} for each in listed]
    assert listed[0]["reservedBy"] == "ravi"
    with pytest.raises(Refused, match="no such output"):
        call("reviewTasks", outputs=[*seen, seen[0] | {"version": 9}], verdict="approve")

    batch = call("reviewTasks", outputs=seen, verdict="reject", note="Too dull.")

    assert batch["judgedTaskIds"] == [task.id for task in tasks[1:]]
    assert ([each["reason"] for each in batch["leftOut"]], len(batch["lessons"])) == (["taken"], 1)
    assert call("undoReviews", batchId=batch["batchId"]) == {"undone": 2, "kept": []}
