"""What becomes of a task when its model or its process fails."""

import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from foundation.llm.models import ChatModel
from tasks.models import Run, Task
from tests.model_server import Chunks, Error, Reply, chunk
from tests.services import eventually, free_port
from tests.team import fresh, in_background, prompt_of, work
from workspaces.needs.models import Need

pytestmark = pytest.mark.postgres


def let_time_pass():
    past = timezone.now() - timedelta(seconds=1)
    Task.objects.exclude(resume_at=None).update(resume_at=past)
    ChatModel.objects.exclude(busy_until=None).update(busy_until=past)
    ChatModel.objects.exclude(check_at=None).update(check_at=past)
    work()


def test_a_rate_limit_is_waited_out_without_a_run_and_holds_the_others_back(workspace, reviewer, model):
    model.script(Error(429, "Slow down.", headers={"Retry-After": "600"}))
    first, second = reviewer.finished_task(workspace), reviewer.finished_task(workspace)

    assert (first.state, second.state, len(model.requests)) == ("waiting", "queued", 1)
    assert not Run.objects.live().exists()
    assert round((first.resume_at - first.state_changed_at).total_seconds(), -1) == 600
    assert "Slow down." in reviewer.read(f"/tasks/{first.id}/")
    assert "rate limit" in reviewer.read(f"/tasks/{second.id}/")
    let_time_pass()
    assert (fresh(first).state, fresh(second).state) == ("in_review", "in_review")


@pytest.mark.parametrize(
    "failure",
    [
        Error(503),
        Chunks([chunk(content="Partial")], broken=True),
        Chunks([chunk(content="Partial"), {"error": {"message": "Overloaded"}}]),
        Reply("Partial", hold=threading.Event()),
    ],
    ids=["5xx", "closed early", "error in the stream", "stall"],
)
def test_a_broken_attempt_is_retried_and_its_text_is_never_handed_in(
    workspace, reviewer, model, settings, failure
):
    settings.MODEL_TIMEOUT_SECONDS = 0.5
    model.script(failure)
    task = reviewer.finished_task(workspace)
    assert (task.state, len(model.requests)) == ("waiting", 1)

    settings.MODEL_TIMEOUT_SECONDS = 60
    let_time_pass()

    assert [output.text for output in task.outputs.all()] == ["Done."]


def test_after_five_attempts_a_person_is_asked_and_can_retry(workspace, reviewer, model):
    model.default = lambda body: Error(500, "Boom.") if "greeting" in prompt_of(body) else "OK"
    task = reviewer.finished_task(workspace)
    for _ in range(8):
        let_time_pass()
    assert (fresh(task).state, task.runs.count()) == ("failed", 5)
    assert "Gave up after 5 attempts" in reviewer.read("/")

    model.default = "Done."
    reviewer.submit(f"/tasks/{task.id}/retry/")
    work()

    assert fresh(task).state == "in_review"


@pytest.mark.parametrize(
    "error",
    [
        Error(401, "Incorrect API key provided."),
        Error(404, "The model `test-model` does not exist.", code="model_not_found"),
        Error(429, "You exceeded your current quota.", code="insufficient_quota"),
    ],
    ids=["key", "model", "balance"],
)
def test_a_fault_of_set_up_gives_one_notice_and_tasks_resume_once_it_is_fixed(workspace, admin, model, error):
    model.default = error
    tasks = [admin.finished_task(workspace) for _ in range(3)]

    assert ([task.state for task in tasks], len(model.requests)) == (["queued"] * 3, 1)
    assert admin.read("/").count(ChatModel.objects.get().state_note) == 1
    assert error.message in admin.read(tasks[0].get_absolute_url())
    assert b'href="/settings/models/"' in admin.get("/").content.partition(b"is not working")[2]
    model.default = "Done."
    admin.submit(f"/settings/models/{ChatModel.objects.get().id}/check/")
    work()
    assert [fresh(task).state for task in tasks] == ["in_review"] * 3
    assert not Need.objects.filter(kind="model").exists()


def test_work_resumes_by_itself_when_an_unreachable_server_is_back(workspace, admin, model):
    ChatModel.objects.update(base_url=f"http://127.0.0.1:{free_port()}/v1")
    task = admin.finished_task(workspace)
    for _ in range(6):
        let_time_pass()
    assert fresh(task).state == "queued"
    assert "is not working" in admin.read("/")

    ChatModel.objects.update(base_url=model.url)
    let_time_pass()

    assert fresh(task).state == "in_review"


def test_without_a_model_tasks_wait_and_the_admin_is_asked_for_one(admin):
    task = admin.finished_task(admin.create_workspace())

    assert "Waiting for an admin to choose a model" in admin.read(f"/tasks/{task.id}/")
    assert "No model is chosen" in admin.read("/")


def test_a_context_that_is_too_long_loses_examples_and_then_says_so(workspace, reviewer, model):
    reviewer.judge(reviewer.finished_task(workspace, "An earlier greeting."), "approve")
    model.default = Error(
        400, "This model's maximum context length is 8 tokens.", code="context_length_exceeded"
    )

    task = reviewer.finished_task(workspace, "A new greeting.")

    last = prompt_of(model.requests[-1])
    assert "An earlier greeting." in prompt_of(model.requests[1])
    assert ("An earlier greeting." in last, "Write the docs." in last, "A new greeting." in last) == (0, 1, 1)
    assert task.state == "failed"
    assert "too long for the context" in reviewer.read("/")


def test_a_run_whose_lease_ran_out_is_replaced_and_its_late_answer_refused(workspace, reviewer, model):
    hold = threading.Event()
    model.script(Reply("Late.", hold=hold), "In time.")
    task = reviewer.add_task(workspace)
    slow = in_background(work)
    eventually(lambda: model.requests)

    Run.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
    work()
    hold.set()
    slow.result(60)

    assert [output.text for output in task.outputs.all()] == ["In time."]


def test_a_task_that_the_server_always_refuses_does_not_hold_up_the_others(workspace, reviewer, model):
    model.default = lambda body: Error(403, "Blocked.") if "DROP TABLE" in prompt_of(body) else "Done."
    refused, other = reviewer.add_task(workspace, "DROP TABLE"), reviewer.add_task(workspace)

    for _ in range(5):
        let_time_pass()

    assert (fresh(refused).state, fresh(other).state) == ("failed", "in_review")


def test_rate_limits_do_not_use_up_the_attempts_for_other_failures(workspace, reviewer, model):
    model.script(*[Error(429)] * 6, Error(500))
    task = reviewer.add_task(workspace)

    for _ in range(8):
        let_time_pass()

    assert fresh(task).state == "in_review"


def test_a_server_error_that_quotes_a_task_is_not_shown_in_another_workspace(
    workspace, admin, outsider, model
):
    model.default = Error(403, "Blocked: the Okafor contract.")
    admin.finished_task(workspace)
    elsewhere = outsider.user.memberships.get().workspace
    task = outsider.finished_task(elsewhere)

    for path in ("/", "/control/", f"/tasks/{task.id}/", f"/workspaces/{elsewhere.id}/"):
        assert "Okafor" not in outsider.read(path)
