"""`agentrq work` in a git repository, against a real server."""

import os
from pathlib import Path

import pytest

from tests.agentrq.work.work import Worker
from tests.repositories import Repo
from tests.services import eventually

pytestmark = pytest.mark.standalone

FILES = {"app.py": "one\ntwo\nthree\n", ".gitignore": ".env\n", "lock.txt": "old\n"}
PRELUDE = """
def sh(line):
    return subprocess.run(line, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout
again = "Once " + "more" in prompt
"""


class Coder(Worker):
    """A worker whose home folder is empty, so that git knows no author."""

    def __init__(self, workspace, folder, *options, **more):
        home = {"HOME": str(folder / "home"), "XDG_STATE_HOME": "", "XDG_CONFIG_HOME": ""}
        super().__init__(workspace, folder, *options, **home, GIT_CONFIG_NOSYSTEM="1", **more)
        self.repo, self.home = Repo(self.folder), folder / "home"

    def give(self, code, **more):
        return super().give(PRELUDE + code, **more)

    def worktrees(self):
        return [path.parent for path in self.home.glob(".local/state/agentrq/worktrees/*/*/*/.git")]


def rest(workspace, path):
    server = workspace.server
    headers = {"Authorization": f"Bearer {server.supervisor_token}"}
    return server.admin.http.get(f"/api/v1{path}", headers=headers).json()


def paths(task):
    return [file["path"] for file in task["change"]["files"]]


@pytest.fixture
def workspace(product, tmp_path):
    return product.create_workspace(tmp_path.name, runsAtOnce=4)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "project", FILES)


def test_two_tasks_at_once_get_two_branches_and_the_checkout_stays_as_it_is(workspace, repo, tmp_path):
    repo.commit({".gitattributes": "*.min.js linguist-generated\n"})
    hook = repo.folder / ".git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/hooked\n")
    hook.chmod(0o755)
    (repo.folder / "app.py").write_text("mine\n")
    repo.git("add", "app.py")
    repo.git("config", "commit.gpgSign", "true")
    before = (repo.folder / ".git/index").read_bytes(), repo.git("rev-parse", "HEAD")
    meet = "mark('{0}/{1}'); wait_for('{0}/{2}')\n".format

    with Coder(workspace, tmp_path, "--concurrency", "2") as coder:
        first = coder.give(
            meet(tmp_path, "a", "b") + r"open('app.py', 'ab').write(b'four  \r\n'); print(prompt)"
        )
        second = coder.give(meet(tmp_path, "b", "a") + "sh('rm lock.txt; echo x > a.min.js')")
        first, second = (workspace.wait_for(each, "in_review") for each in (first, second))

        change = rest(workspace, f"/tasks/{first['id']}")["change"]
        assert change["branch"] == f"agentrq/a-letter-{first['id']}"
        assert (change["baseBranch"], change["base"]) == ("main", before[1])
        assert change["commit"] == repo.git("rev-parse", change["branch"])
        assert change["diff"].endswith(" three\n+four  \r\n")
        assert (change["filesChanged"], change["added"], change["removed"], change["tests"]) == (
            1,
            1,
            0,
            None,
        )
        assert "Do not push" in first["output"]
        assert paths(second) == ["a.min.js", "lock.txt"]
        assert "said nothing" in second["output"]
        assert ((repo.folder / ".git/index").read_bytes(), repo.git("rev-parse", "HEAD")) == before
        assert repo.git("status", "--porcelain") == "M  app.py"
        assert not (tmp_path / "hooked").exists()
        assert coder.printed.count("Tasks do not see what you have not committed") == 1

        unchanged = coder.finish("print('Nothing to do.')")
        assert "change" not in unchanged
        for task in (first, unchanged):
            workspace.server.admin.judge(task["id"], "approve")
        eventually(lambda: len(coder.worktrees()) == 1)
    branches = repo.git("branch", "--format=%(refname:short)").split()
    assert set(branches) == {"main", change["branch"], second["change"]["branch"]}
