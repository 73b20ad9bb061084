"""Runs the commands of docs/recipes/pull-request.md as they are written there, but for the port."""

import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import pytest

from tests.product import AGENTRQ, Process
from tests.services import eventually, free_port, program

pytestmark = pytest.mark.standalone
CHECKOUT = Path(__file__).parents[2]
PAGE = (CHECKOUT / "docs/recipes/pull-request.md").read_text()
MAKE_TOKEN, SEND_DIFF, START_RECEIVER, WAIT_INSTEAD = re.findall(r"```sh\n(.+?)```", PAGE, re.DOTALL)
SHELL_CODE = '$(touch ran) `touch ran` "; touch ran'
COMMENTS = "/repos/acme/shop/issues/12/comments"


class CodeHost(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(lambda: self.server.comments)

    def do_POST(self):
        comment = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(lambda: self.server.comments.append(comment) or comment)

    def answer(self, act):
        is_known = (self.path.partition("?")[0], self.headers["Authorization"]) == (
            COMMENTS,
            "Bearer ghp_test",
        )
        self.send_response(200 if is_known else 404)
        self.end_headers()
        self.wfile.write(json.dumps(act() if is_known else {}).encode())


@pytest.fixture
def code_host():
    with ThreadingHTTPServer(("127.0.0.1", 0), CodeHost) as server:
        server.comments = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def bash(script):
    return [program("bash"), "-eo", "pipefail", "-c", script]


def run(script, folder, environment):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
    result = subprocess.run(bash(script), cwd=folder, env=environment, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.slow
def test_three_pushes_get_one_approved_comment(installation, model_server, code_host, tmp_path):
    program("git")
    path = {"PATH": f"{Path(AGENTRQ).parent}{os.pathsep}{os.environ['PATH']}"}
    installation.environment |= path | {"AGENTRQ_UNDO_SECONDS": "1"}
    admin, port = installation.start().first_admin(), str(free_port())
    admin.create_workspace("Backend review", "Review diffs.")
    model_server.default = lambda body: f"{re.findall('retries = .', str(body))[-1]} is few. {SHELL_CODE}"

    ci = installation.environment | {
        "AGENTRQ_DATA_DIR": str(tmp_path / "none"),
        "AGENTRQ_URL": installation.url,
        "AGENTRQ_TOKEN": run(MAKE_TOKEN, tmp_path, installation.environment),
        "REPOSITORY": "acme/shop",
        "BASE": "main",
        "PR_NUMBER": "12",
        "PR_TITLE": f"--retry {SHELL_CODE}",
        "PR_URL": "https://code.example.com/acme/shop/pull/12",
        "GIT_CONFIG_GLOBAL": os.devnull,
    }
    commit = "git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m Change"
    run(f"git init -q -b main origin; cd origin; {commit}; git clone -q . ../shop", tmp_path, ci)
    shop = tmp_path / "shop"

    def push(retries):
        (shop / "shop.py").write_text(f"retries = {retries}  # {SHELL_CODE}\n")
        return run(f"git add shop.py; {commit}; git rev-parse HEAD", shop, ci)

    def start(script, folder, environment):
        installation.processes.append(Process(bash(f'cd "{folder}"; {script}'), environment, tmp_path))
        return installation.processes[-1]

    hook = {"name": "Reviews", "url": f"http://127.0.0.1:{port}/", "events": "task.approved"}
    secrets = {
        "WEBHOOK_SECRET": re.search(
            r"whsec_[^<]+", admin.submit("/integrations/webhooks/", **hook, follow=True).text
        )[0],
        "GITHUB_TOKEN": "ghp_test",
        "GITHUB_API_URL": f"http://127.0.0.1:{code_host.server_port}",
    }
    receiver = start(START_RECEIVER.replace("8100", port), CHECKOUT, installation.environment | secrets)

    push(1)
    waiting = start(WAIT_INSTEAD, shop, ci)
    waiting.wait_for("Submitted the task")
    sent = [(push(retries), run(SEND_DIFF, shop, ci)) for retries in (2, 3)]
    assert waiting.popen.wait(60) == 7
    assert "Superseded" in admin.read(f"/tasks/{sent[0][1]}/")
    head, task_id = sent[1]
    receiver.wait_for("Listening")
    admin.judge(task_id, "approve")

    (comment,) = eventually(lambda: code_host.comments)
    assert comment["body"].endswith(f"-->\nReview of {head}:\n\nretries = 3 is few. {SHELL_CODE}")

    webhook = re.search(r"/integrations/webhooks/\w{11}/", admin.read("/integrations/webhooks/"))[0]
    delivery = re.search(r"/integrations/webhooks/deliveries/\w{11}/", admin.read(webhook))[0]
    admin.wait_for(delivery, "Posted.")
    admin.submit(delivery)
    admin.wait_for(delivery, "already posted")
    assert httpx2.post(hook["url"], json={"type": "task.approved"}, trust_env=False).status_code == 401
    assert len(code_host.comments) == 1

    waiting = start(WAIT_INSTEAD, shop, ci | {"PR_NUMBER": "13", "REPOSITORY": "acme/other"})
    admin.judge(waiting.wait_for(r"(?<=/tasks/)\w{11}"), "edit", edited_text="Ready.")
    assert waiting.popen.wait(60) == 0
    assert (shop / "review.md").read_text() == "Ready.\n"

    here = installation.run("ask", "--workspace", "backend-review", "--wait", "output", stdin="retries = 4")
    assert here.stdout == f"retries = 4 is few. {SHELL_CODE}\n"
    assert f"{installation.url}/tasks/" in here.stderr
    assert "No AgentRQ server" not in here.stderr
    assert not [each for each in (shop / "ran", CHECKOUT / "ran", tmp_path / "none") if each.exists()]
