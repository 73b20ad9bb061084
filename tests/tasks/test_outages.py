"""A provider's outage needs nobody, a fallback can stand in, and failures are retried together."""

from datetime import timedelta

import pytest
from django.utils import timezone

from foundation.llm.models import ChatModel
from supervision.requests.models import Request
from tasks.models import Task
from tests.foundation.llm.test_models import add_model
from tests.model_server import Error, ModelServer, Reply
from tests.reviews.judge.scripted_judge import checks, reviewed, skip_the_wait, work_and_judge
from tests.reviews.sampling.records import decide, earn, handed_in
from tests.supervision.requests.requester import MISSIONS, THREE_STEPS, ask, settle
from tests.tasks.test_recovery import let_time_pass
from tests.team import fresh, text_of, work
from tests.workspaces.supervisor import call
from workspaces.needs.models import Need

DOWN = Error(503, "Service unavailable.")


@pytest.fixture
def spare(admin, workspace):
    with ModelServer() as server:
        server.default = "From the spare."
        server.model = add_model(admin, server, name="spare")
        admin.configure(workspace, fallback_model=server.model.id)
        yield server


def states():
    return set(Task.objects.values_list("state", flat=True))


@pytest.mark.parametrize("error", [DOWN, Error(500), Error(429)], ids=["503", "500", "429"])
def test_work_waits_out_an_outage_of_any_length_and_goes_on_by_itself(workspace, admin, model, error):
    model.default = error
    tasks = [admin.add_task(workspace) for _ in range(5)]
    for _ in range(25):
        let_time_pass()

    assert states() == {"queued"}
    assert len(model.requests) < 25 + 2 * len(tasks)
    assert "Work goes on by itself when it is back" in admin.read(f"/tasks/{tasks[0].id}/")
    assert [need.kind for need in Need.objects.all()] == ["model"]
    assert ChatModel.objects.get().check_at < timezone.now() + timedelta(minutes=1)

    model.default = "Done."
    let_time_pass()
    work()

    assert states() == {"in_review"}
    assert not Need.objects.filter(kind="model").exists()


def test_one_task_that_the_server_cannot_answer_is_no_outage(workspace, admin, model):
    model.default = lambda body: Error(500) if "Poison" in str(body) else "Done."
    poison = admin.finished_task(workspace, "Poison.")
    for _ in range(5):
        let_time_pass()
        assert ChatModel.objects.get().state == "ready"
    assert (fresh(poison).state, admin.finished_task(workspace).state) == ("failed", "in_review")


@pytest.mark.parametrize(("error", "turns"), [(Error(500), 6), (Error(429), 21)], ids=["500", "429"])
def test_a_task_that_gets_further_between_errors_never_gives_up(workspace, admin, model, error, turns):
    writing = Reply(tool_calls=[("write_file", {"name": "a.txt", "content": "A"})])
    model.script(*[error, writing] * turns, "Written.")
    task = admin.finished_task(workspace)
    for _ in range(turns):
        let_time_pass()
    assert (fresh(task).state, task.runs.count()) == ("in_review", turns + 1)


def test_a_short_retry_after_that_does_not_help_gives_way_to_longer_waits(workspace, admin, model):
    limited = Error(429, headers={"Retry-After": "2"})
    model.default = lambda body: limited if "Large" in str(body) else "OK"
    task = admin.finished_task(workspace, "Large.")
    for _ in range(8):
        let_time_pass()
    waits = [event.text.rpartition(" in ")[2] for event in task.events.filter(kind="problem")]
    assert waits[:6] == ["2 s."] * 4 + ["45 s."] * 2


def test_the_planner_waits_out_an_outage(admin, model):
    for each in MISSIONS.items():
        admin.create_workspace(*each)
    model.default = DOWN
    request = ask(admin, "Launch it.", planning="always")
    for _ in range(8):
        Request.objects.update(think_at=timezone.now() - timedelta(seconds=1))
        settle()
    assert "Work goes on by itself" in admin.read(request.get_absolute_url())

    model.default = THREE_STEPS
    Request.objects.update(think_at=timezone.now() - timedelta(seconds=1))
    let_time_pass()
    settle()

    assert (fresh(request).state, request.steps.count()) == ("proposed", 3)


def test_the_judge_waits_out_an_outage(admin, workspace, model):
    admin.configure(workspace, review_policy="supervisor")
    model.default = DOWN
    task = reviewed(admin, workspace, model)
    for _ in range(8):
        skip_the_wait()
        work_and_judge()
    assert fresh(task).awaits_judge

    model.script("OK", checks())
    let_time_pass()
    skip_the_wait()
    work_and_judge()

    assert fresh(task).state == "approved"


@pytest.mark.parametrize("error", [DOWN, Error(429), Error(401)], ids=["down", "rate-limited", "refused"])
def test_a_fallback_does_the_work_until_the_model_is_back(workspace, admin, model, spare, error):
    assert admin.finished_task(workspace).output.text == "Done."
    model.default = error
    task = admin.finished_task(workspace)
    for _ in range(3):
        let_time_pass()

    assert fresh(task).output.text == "From the spare."
    assert "so the fallback, spare, does the work" in admin.read(f"/tasks/{task.id}/")
    elsewhere = admin.finished_task(admin.create_workspace("Private"))
    assert elsewhere.output is None

    model.default = "Done."
    let_time_pass()
    assert admin.finished_task(workspace).output.text == "Done."


def test_the_task_that_met_a_long_rate_limit_goes_to_the_fallback_at_once(workspace, admin, model, spare):
    model.default = Error(429, headers={"Retry-After": "1800"})
    task = admin.finished_task(workspace)
    work()
    assert (fresh(task).state, len(model.requests)) == ("in_review", 1)
    assert fresh(task).output.text == "From the spare."


def test_a_task_waits_if_the_fallback_is_rate_limited_too(workspace, admin, model, spare):
    model.default = spare.default = Error(429, headers={"Retry-After": "1800"})
    task = admin.finished_task(workspace)
    work()
    work()
    assert (fresh(task).state, task.runs.count()) == ("waiting", 2)
    assert fresh(task).resume_at > timezone.now() + timedelta(minutes=20)


def test_a_fallback_has_not_earned_sampled_review(workspace, admin, model, spare):
    earn(admin, workspace)
    decide(admin, workspace, "start", share=20)
    model.default = Error(401)
    task = handed_in(admin, workspace)
    assert (task.state, task.state_note) == (
        "in_review",
        "A person must look: the fallback model wrote this.",
    )


def test_a_fallback_cannot_be_removed_while_it_is_named(workspace, admin, spare):
    assert "Choose another model first" in text_of(admin.post(f"/settings/models/{spare.model.id}/remove/"))
    assert call("getWorkspace", id=workspace.id)["workspace"]["fallbackModelId"] == spare.model.id
    call("updateWorkspace", id=workspace.id, fallbackModelId="")
    admin.submit(f"/settings/models/{spare.model.id}/remove/")
    assert ChatModel.objects.count() == 1


def test_the_failed_tasks_that_a_person_saw_are_retried_at_once(workspace, admin, outsider, viewer, model):
    model.default = Error(400, "No.")
    seen = [admin.finished_task(workspace) for _ in range(3)]
    assert "Retry all 3 failed tasks" in admin.read("/")
    assert "Retry all 3 failed tasks" in admin.read(workspace.get_absolute_url())
    until = seen[-1].state_changed_at.isoformat()
    later = admin.finished_task(workspace)

    assert viewer.post("/tasks/retry/", until=until).status_code == 403
    assert "Put 0 failed tasks" in text_of(
        outsider.post("/tasks/retry/", until=until, workspace=workspace.id)
    )
    assert "Put 3 failed tasks" in text_of(admin.post("/tasks/retry/", until=until))

    assert [fresh(task).state for task in (*seen, later)] == ["queued"] * 3 + ["failed"]
    assert call("retryFailedTasks") == {"count": 1}


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("remedy", ["test", "fallback"])
def test_a_long_retry_after_ends_when_a_model_can_do_the_work(workspace, admin, model, status, remedy):
    model.script(Error(status, headers={"Retry-After": "1800"}))
    task = admin.finished_task(workspace)
    work()
    assert (fresh(task).state, len(model.requests)) == ("waiting", 1)

    if remedy == "test":
        admin.submit(f"/settings/models/{ChatModel.objects.get().id}/check/")
    else:
        admin.configure(workspace, fallback_model=add_model(admin, model, name="spare").id)
    work()
    work()

    assert fresh(task).state == "in_review"
