import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from foundation.accounts.actors import COMMAND_LINE
from reviews.jobs import judge_outputs
from reviews.judge.services import release_next_output
from tasks.checks.schemas import checks_for_worker, checks_of
from tasks.models import Event
from tests.agentrq.api.client import Caller
from tests.reviews.judge.scripted_judge import checks, needs_review
from tests.tasks.checks.lessons import FINE, SORRY, checked, no_apologies, signs_off
from tests.team import fresh, work
from tests.workspaces.supervisor import call
from workspaces.memory.checks import Check
from workspaces.memory.services import reword


@pytest.fixture
def failing(admin, workspace, model):
    no_apologies(workspace), signs_off(workspace)
    model.default = SORRY
    return admin.finished_task(workspace)


def test_every_page_with_the_output_says_what_it_breaks(admin, failing):
    for path in ("/", "/review/list/", f"/review/{failing.id}/", f"/tasks/{failing.id}/"):
        assert "Breaks a lesson: Do not apologise. It says “sorry”." in admin.read(path)
    page = admin.read(f"/tasks/{failing.id}/")
    assert "Keeps 1 lesson" in page
    assert "Best of 3 tries · trying again took 30 tokens" in page
    assert page.count("A try before review") == 2


def test_the_review_page_says_what_was_caught(admin, workspace, model):
    no_apologies(workspace)
    model.script(SORRY, FINE)

    page = admin.read(f"/review/{admin.finished_task(workspace).id}/")

    assert "Caught and put right: Do not apologise." in page
    assert "Breaks" not in page


def test_a_task_has_its_checks_over_mcp_and_rest_also_once_it_is_edited(admin, workspace, failing):
    admin.judge(failing, "edit", edited_text=FINE, this_task_only="on")
    expected = {
        "lessonId": workspace.memory.get(current__text="Do not apologise.").id,
        "lesson": "Do not apologise.",
        "check": "Never says “sorry”",
        "passed": False,
        "wasCaught": True,
        "wasMended": False,
    }

    assert call("getTask", taskId=failing.id)["task"]["checks"][0] == expected
    assert call("listTasks", workspaceId=workspace.id)["tasks"][0]["checks"][0] == expected
    for caller in (Caller("boss"), Caller("worker", workspace)):
        assert caller.get(f"/tasks/{failing.id}")["checks"][0] == expected


def test_a_worker_sees_a_lesson_masked_and_a_token_that_only_submits_sees_none(admin, workspace, model):
    call("updateWorkspace", id=workspace.id, examples="masked")
    source = admin.finished_task(workspace, "I am ann@example.com.")
    checked(workspace, "Do not apologise, as to ann@example.com.", kind="never", phrases=["sorry"])
    workspace.memory.update(source_task_id=source.id, source="verdict")
    submitter = Caller("ci", is_submit_only=True)
    task_id = submitter.post("/tasks", workspace=workspace.id, brief="Where is it?")["id"]
    model.script(SORRY, FINE)
    work()

    (seen,) = Caller("worker", workspace).get(f"/tasks/{task_id}")["checks"]

    assert seen["lesson"].startswith("Do not apologise, as to [")
    assert "ann@example.com" not in model.requests[-1]["messages"][-1]["content"]
    assert submitter.get(f"/tasks/{task_id}")["checks"] == []


def test_an_old_sign_off_is_mended_without_another_try(admin, workspace, model):
    reword(signs_off(workspace), "Cheer.", by=COMMAND_LINE, check=Check(kind="closes", phrases=("Cheers",)))
    model.script(FINE)

    task = admin.finished_task(workspace)

    assert (task.output.text, task.output.extra_tries) == ("It ships today. Cheers", 0)
    assert "Mended: Cheer." in admin.read(f"/review/{task.id}/")


def test_lists_take_no_more_queries_for_more_failures(admin, workspace, failing):
    def count():
        with CaptureQueriesContext(connection) as queries:
            admin.read("/"), admin.read("/review/list/")
            call("listTasks", workspaceId=workspace.id), call("listReviewQueue")
        return len(queries)

    count()
    few = count()
    admin.finished_task(workspace), admin.finished_task(workspace)

    assert count() == few


def test_a_batch_approval_leaves_a_failure_out_until_its_check_rests(workspace, failing):
    def approve():
        return call("reviewTasks", outputs=[{"taskId": failing.id, "version": 1}], verdict="approve")

    assert approve()["leftOut"][0]["reason"] == "breaks_lesson"
    workspace.memory.update(check_is_resting=True)
    assert approve()["judgedTaskIds"] == [failing.id]


def test_the_judge_cannot_approve_a_failure(admin, workspace, model):
    admin.configure(workspace, review_policy="supervisor")
    no_apologies(workspace)
    model.script(SORRY, SORRY, SORRY, checks())
    task = admin.finished_task(workspace)

    judge_outputs()

    assert needs_review(task)
    assert "breaks a lesson" in fresh(task).state_note


@pytest.mark.parametrize(("text", "state"), [(SORRY, "in_review"), (FINE, "approved")])
def test_a_step_that_needs_no_person_still_stops_at_a_failure(admin, workspace, model, text, state):
    no_apologies(workspace)
    model.default = text
    task = admin.add_task(workspace)
    workspace.tasks.update(review="unattended")
    work()

    release_next_output()

    assert fresh(task).state == state


def test_a_lesson_that_is_taught_while_an_output_waits_holds_it_for_a_person(admin, workspace, model):
    model.default = SORRY
    task = admin.add_task(workspace)
    workspace.tasks.update(review="unattended")
    work()
    no_apologies(workspace)

    release_next_output()

    assert "breaks a lesson" in fresh(task).state_note
    batch = call("reviewTasks", outputs=[{"taskId": task.id, "version": 1}], verdict="approve")
    assert batch["leftOut"][0]["reason"] == "breaks_lesson"
    assert "Do not apologise. It says “sorry”. taught since" in admin.read(f"/review/{task.id}/")


@pytest.mark.parametrize(("phrase", "is_held"), [("alas", False), ("late", True), ("sorry", True)])
def test_a_waiting_output_is_held_by_a_check_as_it_is_now(workspace, failing, phrase, is_held):
    lesson = workspace.memory.get(current__text="Do not apologise.")
    reword(lesson, "Do not lament.", by=COMMAND_LINE, check=Check(kind="never", phrases=(phrase,)))

    batch = call("reviewTasks", outputs=[{"taskId": failing.id, "version": 1}], verdict="approve")

    assert bool(batch.get("leftOut")) == is_held


def test_a_lesson_taught_while_an_output_waits_is_among_its_checks(admin, workspace, model):
    model.script(SORRY, FINE)
    broken, kept = admin.finished_task(workspace), admin.finished_task(workspace)
    lesson = no_apologies(workspace)

    found = [call("getTask", taskId=each.id)["task"].get("checks", []) for each in (broken, kept)]

    assert [[(each["lessonId"], each["passed"]) for each in some] for some in found] == [
        [(lesson.id, False)],
        [],
    ]
    assert [each.lesson_id for each in checks_for_worker(fresh(broken))] == [lesson.id]
    assert list(map(len, checks_of([fresh(kept), fresh(broken)]))) == [0, 1]


def test_an_erasure_reaches_tries_and_a_lessons_words_in_what_a_worker_was_told(admin, workspace, model):
    source = admin.finished_task(workspace)
    lesson = no_apologies(workspace)
    workspace.memory.update(source_task_id=source.id, source="verdict")
    model.script("Sorry, zebra.", FINE)
    task = admin.finished_task(workspace)

    call("eraseTask", taskId=source.id, generalLessons=True)

    assert fresh(lesson).is_erased
    assert not Event.objects.filter(text__regex="Do not apologise|Never say|It says").exists()
    assert "apologise" not in admin.read(f"/tasks/{task.id}/")
    call("eraseTask", taskId=task.id)
    assert not Event.objects.filter(text__contains="zebra").exists()
