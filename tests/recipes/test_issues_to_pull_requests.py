"""Issues in a real Gitea become pull requests, by the real Claude Code on the scripted model."""

import json
import os
import re
import subprocess
import threading

import pytest

from tests.agentrq.mcp.outside import Server
from tests.agentrq.mcp.real_agents import real_agent
from tests.agentrq.work.work import Worker
from tests.model_server import Reply
from tests.product import Installation
from tests.repositories import Repo
from tests.services import eventually

pytestmark = pytest.mark.standalone

COMMENT = "Never use `print(` in the shop's code."
CLAUDE = ["claude", "-p", "--permission-mode", "acceptEdits"]
# The first row whose words are in the prompt applies: they, the file to write, and its text.
WORK = [
    ("shop/refund.py", "shop/refund.py", "def refund():\n    return 3\n"),
    ("Add refunds", "shop/refund.py", "def refund():\n    print('refund')\n"),
    (COMMENT, "shop/tax.py", "def tax():\n    return 1\n"),
    ("Add tax", "shop/tax.py", "def tax():\n    print('tax')\n    return 1\n"),
    ("Add postage", "shop/postage.py", "def postage():\n    return 2\n"),
]


class Coder:
    """Reads a file, writes it and says so. The first two tasks wait for each other."""

    def __init__(self):
        self.prompts, self._both = [], threading.Barrier(2, timeout=120)

    def __call__(self, request):
        prompt = json.dumps(request["messages"][0], ensure_ascii=False)
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        _, path, text = next(row for row in WORK if row[0] in prompt)
        folder = re.search(r"(/[^\s\"\\]+)/\.agentrq-task-", prompt)[1]
        if turn == 0:
            self.prompts.append(prompt)
            if len(self.prompts) <= 2:
                self._both.wait()
            return Reply(tool_calls=[("Read", {"file_path": f"{folder}/{path}"})])
        if turn == 1:
            return Reply(tool_calls=[("Write", {"file_path": f"{folder}/{path}", "content": text})])
        return f"Wrote {path}."


def test_two_issues_become_pull_requests_and_the_third_is_given_what_a_comment_taught(gitea, tmp_path):
    project, coder = gitea.new_project({"shop/__init__.py": "# The shop\n"}), Coder()
    subprocess.run(["git", "clone", "--quiet", project.url, tmp_path / "project"], check=True)
    numbers = [project.open_issue(title, labels=["agent"]) for title in ("Add tax", "Add postage")]
    (tmp_path / "server").mkdir()

    with Installation(
        tmp_path / "server", AGENTRQ_UNDO_SECONDS="0", AGENTRQ_HOST_POLL_SECONDS="1"
    ) as installation:
        server = Server(installation)
        workspace, admin = server.create_workspace("Shop", runsAtOnce=2), server.admin

        def in_review(title):
            def listed():
                tasks = server.call("listTasks", workspaceId=workspace.id)["tasks"]
                return next((task["id"] for task in tasks if title in task["title"]), None)

            return workspace.wait_for(eventually(listed), "in_review")

        admin.submit(tab := f"/workspaces/{workspace.id}/code/", url=project.url, token=gitea.bot.token)
        admin.submit(tab, url=project.url, host="gitea", after_approval="pull_request", issue_label="agent")
        variables = {
            "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
            "XDG_STATE_HOME": str(tmp_path / "state"),
        }
        with real_agent("claude", tmp_path) as model:
            model.default = coder
            with Worker(workspace, tmp_path, "--concurrency", "2", command=CLAUDE, **variables):
                tax, postage = in_review("Add tax"), in_review("Add postage")
                assert tax["change"]["branch"] != postage["change"]["branch"]
                assert [file["path"] for file in postage["change"]["files"]] == ["shop/postage.py"]

                place = f"/outputs/{admin.output_id(tax['id'])}/comments/?file=0&side=new"
                admin.submit(place, first_line=2, text=COMMENT, teaches="on")
                revised = workspace.revise(tax["id"], "")
                assert all(said in coder.prompts[-1] for said in ("shop/tax.py", "line 2", "print('tax')"))
                assert revised["change"]["branch"] == tax["change"]["branch"]
                assert project.branches() == ["main"]

                for task in (tax, postage):
                    admin.judge(task["id"], "approve")
                pulls = eventually(lambda: len(found := project.pull_requests()) == 2 and found)

                project.open_issue("Add refunds", labels=["agent"])
                refund = in_review("Add refunds")

    assert {(pull["head"]["ref"], pull["head"]["sha"]) for pull in pulls} == {
        (task["change"]["branch"], task["change"]["commit"]) for task in (revised, postage)
    }
    assert sorted(int(re.search(r"Closes #(\d+)", pull["body"])[1]) for pull in pulls) == numbers
    assert COMMENT in next(prompt for prompt in coder.prompts if "Add refunds" in prompt)
    assert [(check["passed"], check["wasCaught"]) for check in refund["checks"]] == [(True, True)]
    assert "print(" not in refund["change"]["diff"]
    assert Repo(tmp_path / "project").git("status", "--porcelain", "--branch") == "## main...origin/main"
