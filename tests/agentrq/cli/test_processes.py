"""The real command, on SQLite in one process and on PostgreSQL and Redis in three."""

import signal
import threading

import pytest

from tests.model_server import Reply
from tests.product import FROM_COLD
from tests.services import eventually
from tests.team import prompt_of

pytestmark = pytest.mark.standalone


def test_the_loop_runs(either_installation, model_server):
    either_installation.command = FROM_COLD
    admin = either_installation.start().first_admin()
    docs = admin.create_workspace()
    model_server.script("Hi.")
    first = admin.add_task(docs, "Greet a customer.")

    admin.judge(first, "revise", note="Always sign off as the Docs team.")
    admin.wait_for(f"/tasks/{first}/", "handed in version 2")
    admin.judge(first, "approve")
    admin.output_id(admin.add_task(docs, "Greet a supplier."))

    prompt = next(prompt_of(r) for r in model_server.requests if "Greet a supplier." in prompt_of(r))
    assert "Always sign off as the Docs team." in prompt
    assert "Greet a customer." in prompt
    assert "Greet a supplier." in admin.read("/tasks/export/?format=csv")
    assert admin.http.get("/static/js/live.js").headers["X-Content-Type-Options"] == "nosniff"
    assert admin.http.get("/healthz").json() == {"status": "ok"}
    assert not [process for process in either_installation.processes if "Traceback" in process.printed]


@pytest.mark.team_is_slow
def test_after_kill_9_in_mid_run_the_task_finishes_with_one_output(either_installation, model_server):
    either_installation.environment["AGENTRQ_LEASE_SECONDS"] = "3"
    admin = either_installation.start().first_admin()
    model_server.script(Reply("Half an ans", hold=threading.Event()), "The whole answer.")
    task = admin.add_task(admin.create_workspace(), "Write it.")
    admin.wait_for(f"/tasks/{task}/", "Half an ans")

    either_installation.kill()
    either_installation.start()

    page = admin.wait_for(f"/tasks/{task}/", "The whole answer.")
    assert page.count("handed in version") == 1
    assert "Half an ans" not in page
    assert "/setup/" not in either_installation.web.printed


@pytest.mark.team_is_slow
def test_ctrl_c_hands_the_running_task_back_without_waiting_for_the_model(either_installation, model_server):
    # With a lease this long, only a hand-back lets the task start again.
    either_installation.environment["AGENTRQ_LEASE_SECONDS"] = "3600"
    admin = either_installation.start().first_admin()
    model_server.script(Reply("Half an ans", hold=threading.Event(), keep_alive=False), "The whole answer.")
    task = admin.add_task(admin.create_workspace(), "Write it.")
    # Not for the draft, which a stream that falls silent so soon may never show.
    eventually(lambda: model_server.requests)

    assert {process.interrupt() for process in either_installation.processes} == {0}
    either_installation.start()

    assert admin.wait_for(f"/tasks/{task}/", "The whole answer.").count("handed in version") == 1
    assert not [process for process in either_installation.processes if "Traceback" in process.printed]


@pytest.mark.parametrize("either_installation", ["team"], indirect=True)
@pytest.mark.team_is_slow
def test_a_frozen_worker_loses_its_run_and_cannot_write_when_it_thaws(either_installation, model_server):
    either_installation.environment["AGENTRQ_LEASE_SECONDS"] = "3"
    admin = either_installation.start().first_admin()
    late = threading.Event()
    model_server.script(Reply("The late answer.", hold=late), "The second worker's answer.")
    task = admin.add_task(admin.create_workspace(), "Write it.")
    admin.wait_for(f"/tasks/{task}/", "The late answer.")

    either_installation.worker.popen.send_signal(signal.SIGSTOP)
    either_installation.spawn("worker")
    admin.wait_for(f"/tasks/{task}/", "handed in version 1")
    late.set()
    either_installation.worker.popen.send_signal(signal.SIGCONT)

    # The thawed worker records its call as it ends, and then has nothing more to write.
    page = eventually(lambda: "2 calls" in (page := admin.read(f"/tasks/{task}/")) and page)
    assert page.count("handed in version") == 1
    assert "The late answer." not in page
