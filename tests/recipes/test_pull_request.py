"""Runs the commands of docs/recipes/pull-request.md as they are written there."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.product import AGENTRQ, Process
from tests.services import program

pytestmark = pytest.mark.standalone
CHECKOUT = Path(__file__).parents[2]
PAGE = (CHECKOUT / "docs/recipes/pull-request.md").read_text()
MAKE_TOKEN, SEND_DIFF, WAIT_INSTEAD = re.findall(r"```sh\n(.+?)```", PAGE, re.DOTALL)
SHELL_CODE = '$(touch ran) `touch ran` "; touch ran'


def bash(script):
    return [program("bash"), "-eo", "pipefail", "-c", script]


def run(script, folder, environment):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
    result = subprocess.run(bash(script), cwd=folder, env=environment, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_three_pushes_get_one_review(installation, model_server, tmp_path):
    program("git")
    path = {"PATH": f"{Path(AGENTRQ).parent}{os.pathsep}{os.environ['PATH']}"}
    installation.environment |= path
    admin = installation.start().first_admin()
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

    push(1)
    waiting = start(WAIT_INSTEAD, shop, ci)
    waiting.wait_for("Submitted the task")
    sent = [(push(retries), run(SEND_DIFF, shop, ci)) for retries in (2, 3)]
    assert waiting.popen.wait(60) == 7
    assert "Superseded" in admin.read(f"/tasks/{sent[0][1]}/")
    head, task_id = sent[1]
    admin.wait_for(f"/tasks/{task_id}/", "retries = 3 is few.")
    assert head in admin.read(f"/tasks/{task_id}/")

    waiting = start(WAIT_INSTEAD, shop, ci | {"PR_NUMBER": "13", "REPOSITORY": "acme/other"})
    admin.judge(waiting.wait_for(r"(?<=/tasks/)\w{11}"), "edit", edited_text="Ready.")
    assert waiting.popen.wait(60) == 0
    assert (shop / "review.md").read_text() == "Ready.\n"

    here = installation.run("ask", "--workspace", "backend-review", "--wait", "output", stdin="retries = 4")
    assert here.stdout == f"retries = 4 is few. {SHELL_CODE}\n"
    assert f"{installation.url}/tasks/" in here.stderr
    assert "No AgentRQ server" not in here.stderr
    assert not [each for each in (shop / "ran", tmp_path / "none") if each.exists()]
