"""The real command is killed at each stage of a request."""

import re
import threading

import pytest

from tests.model_server import Reply
from tests.services import eventually
from tests.supervision.requests.requester import (
    MISSIONS,
    THREE_STEPS,
    acceptance_form,
    by_goal,
    calls,
    purpose_of,
)

pytestmark = pytest.mark.standalone


@pytest.mark.slow
def test_a_request_is_finished_with_no_step_done_twice(either_installation, model_server):
    installation = either_installation
    installation.environment["AGENTRQ_LEASE_SECONDS"] = "3"
    admin = installation.start().first_admin()
    workspaces = [admin.create_workspace(name, mission) for name, mission in MISSIONS.items()]
    model_server.default = lambda body: THREE_STEPS if purpose_of(body) == "planning" else by_goal(body)

    def crash():
        installation.kill()
        installation.start()

    def approve(count):
        def waiting():
            found = set(re.findall(r'action="/review/(\w{11})/"', admin.read(path)))
            return len(found) == count and found

        for task_id in eventually(waiting):
            admin.judge(task_id, "approve")

    model_server.script(Reply("Half a pl", hold=threading.Event()))
    path = admin.submit("/requests/new/", text="Launch.", planning="always", follow=True).url.path
    eventually(lambda: model_server.requests)
    crash()
    admin.wait_for(path, "Approve the plan")

    model_server.script(Reply("Half a res", hold=threading.Event()))
    admin.submit(f"{path}approve/")
    eventually(lambda: calls(model_server, "work"))
    crash()
    approve(2)
    crash()
    admin.wait_for(path, "Accept the answer")
    admin.submit(f"{path}accept/", **acceptance_form(admin.read(path)))

    story = admin.read(path)
    assert [
        story.count(words)
        for words in ("proposed a plan", "went to", "handed in version", "accepted the answer")
    ] == [1, 3, 3, 1]
    assert [
        len(set(re.findall(r"/(?:tasks|review)/(\w{11})/", admin.read(f"/workspaces/{each}/"))))
        for each in workspaces
    ] == [1, 1, 1]
    assert re.findall("Result of (\\w+)", admin.read(f"{path}answer.txt")) == ["Draft", "Terms"]
