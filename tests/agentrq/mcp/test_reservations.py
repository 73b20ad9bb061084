"""Who has a task, and what happens when they go quiet."""

from datetime import timedelta

import pytest
from django.utils import timezone

from foundation.accounts.actors import SYSTEM
from tasks.external import reservations
from tasks.models import Run, Task
from tasks.services import NewTask, create_task
from tests.agentrq.mcp.agents import Failed
from tests.services import eventually
from tests.team import at_once, fresh, in_background, work
from workspaces.tokens.models import AgentSession


@pytest.fixture
def silence(monkeypatch):
    """Lets this many seconds pass with no sign of life, in a process that has long been up."""
    monkeypatch.setattr(reservations, "_started_at", float("-inf"))

    def pass_time(seconds):
        for run in Run.objects.live():
            Run.objects.filter(pk=run.pk).update(lease_until=run.lease_until - timedelta(seconds=seconds))
        work()

    return pass_time


@pytest.mark.slow
@pytest.mark.postgres
def test_eight_agents_draining_200_tasks_do_each_exactly_once(outside, connect, url_for):
    """Four have a token each, and four share one."""
    ids = [create_task(outside, NewTask(f"Task {number}"), by=SYSTEM).id for number in range(200)]
    urls = [url_for(outside, f"bot {number}") for number in range(5)]

    def drain(agent):
        done = []
        while task := agent.next_task():
            agent.text("submitOutput", taskId=task["id"], text=f"Did {task['body']}")
            done.append(task["id"])
        return done

    agents = [connect(url) for url in urls + [urls[-1]] * 3]
    shares = at_once(*(lambda agent=agent: drain(agent) for agent in agents))

    assert sorted(task_id for share in shares for task_id in share) == sorted(ids)
    assert all(shares)
    assert Run.objects.count() == Task.objects.filter(state="in_review", output__version=1).count() == 200


def test_a_reserved_task_is_closed_to_other_tokens(outside, admin, worker, connect, url_for):
    task, rival = admin.add_task(outside), connect(url_for(outside, "rival"))
    worker.next_task()

    assert rival.next_task() is None
    with pytest.raises(Failed, match="with another agent"):
        rival.text("reply", chatId=task.id, text="Mine!")
    assert "Given to bot" in admin.read(f"/tasks/{task.id}/")


def test_a_gateway_and_its_agent_share_a_task_and_only_one_can_start_it(outside, admin, worker, connect):
    gateway, agent, another = worker, connect(worker.url), connect(worker.url)
    task = admin.add_task(outside)
    gateway.next_task()

    agent.text("updateTaskStatus", taskId=task.id, status="ongoing")
    with pytest.raises(Failed, match="already started"):
        another.text("updateTaskStatus", taskId=task.id, status="ongoing")
    agent.text("reply", chatId=task.id, text="Nearly.")
    agent.text("updateTaskStatus", taskId=task.id, status="completed")
    gateway.text("reply", chatId=task.id, text="The result.")

    assert [output.text for output in task.outputs.order_by("version")] == ["Nearly.", "The result."]
    assert task.runs.count() == 1


@pytest.mark.postgres
def test_get_task_waits_for_work(outside, admin, worker):
    assert worker.next_task(waitSeconds=0.3) is None
    waiting = in_background(lambda: worker.next_task(waitSeconds=60))

    task = admin.add_task(outside)

    assert waiting.result(60)["id"] == task.id


def test_pausing_and_the_limit_on_runs_hold_for_outside_agents(outside, admin, worker):
    admin.configure(outside, runner="external", runs_at_once=1)
    first, second = admin.add_task(outside), admin.add_task(outside)
    admin.submit(f"/workspaces/{outside.id}/pause/")
    assert worker.next_task() is None
    admin.submit(f"/workspaces/{outside.id}/pause/", resume="")

    assert (worker.start_next(), worker.next_task()) == (first.id, None)
    with pytest.raises(Failed, match="as many tasks in hand"):
        worker.text("updateTaskStatus", taskId=second.id, status="ongoing")


def test_a_reservation_that_is_never_started_goes_back_and_late_writes_are_refused(
    outside, admin, worker, connect, url_for, silence
):
    task = admin.add_task(outside)
    worker.next_task()

    silence(61)

    with pytest.raises(Failed, match="too late"):
        worker.text("submitOutput", taskId=task.id, text="Late.")
    assert connect(url_for(outside, "rival")).next_task()["id"] == task.id


def test_a_gateway_that_never_starts_its_task_is_not_given_it_for_ever(outside, admin, worker):
    task = admin.add_task(outside)

    given = [worker.next_task() for _ in range(12)]

    assert (given[0]["id"], given[1]["id"], given[-1]) == (task.id, task.id, None)
    assert "did not start it" in admin.read("/")


def test_a_connected_agent_keeps_its_task_and_one_that_has_gone_loses_it(
    outside, admin, worker, silence, settings
):
    settings.AGENT_TIMEOUT_SECONDS = 3
    task = admin.add_task(outside)
    worker.start_next()
    worker.listen()
    for _ in range(2):
        Run.objects.update(lease_until=timezone.now() - timedelta(hours=5))
        eventually(lambda: Run.objects.get().lease_until > timezone.now())
        silence(0)
    assert fresh(task).state == "running"

    worker.hang_up()
    eventually(lambda: not AgentSession.objects.streaming().exists())
    silence(4)

    assert fresh(task).state == "queued"
    with pytest.raises(Failed, match="too late"):
        worker.text("reply", chatId=task.id, text="Late.")


def test_an_agent_without_a_stream_is_given_longer_between_calls(outside, admin, worker, silence):
    task = admin.add_task(outside)
    worker.start_next()

    silence(500)
    assert fresh(task).state == "running"
    silence(110)
    assert fresh(task).state == "queued"


@pytest.mark.parametrize(("client", "state"), [("a gateway", "running"), ("agentrq work", "queued")])
def test_only_a_client_that_does_not_check_in_may_be_silent_while_it_awaits_a_permission(
    outside, admin, connect, url_for, silence, client, state
):
    task, worker = admin.add_task(outside), connect(url_for(outside), client_name=client)
    worker.start_next()
    worker.ask_permission()

    silence(61)

    assert fresh(task).state == state


def test_after_a_restart_agents_get_time_to_reconnect(outside, admin, worker, silence, monkeypatch):
    task = admin.add_task(outside)
    worker.start_next()
    monkeypatch.setattr(reservations, "_started_at", float("inf"))

    silence(100_000)

    worker.text("submitOutput", taskId=task.id, text="Still mine.")
    assert fresh(task).state == "in_review"
