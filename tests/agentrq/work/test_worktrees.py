"""`agentrq work` in a git repository, against a real server."""

import sys
from functools import partial
from pathlib import Path

import pytest

from agentrq.work.code.project import Options, Project
from agentrq.work.errors import Console, Fatal
from agentrq.work.process import Command
from tests.agentrq.work.coder import FILES, Coder
from tests.agentrq.work.test_work_acp import AGENT
from tests.agentrq.work.work import COMMAND
from tests.repositories import Repo
from tests.services import eventually

pytestmark = pytest.mark.standalone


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


def test_copies_and_what_the_set_up_leaves_are_in_no_commit(workspace, repo, tmp_path):
    repo.commit({"sub/tool.py": "pass\n", ".worktreeinclude": "*.key\n"})
    (repo.folder / ".env").write_text("PASSWORD=hunter2\n")
    (repo.folder / "sub/my.key").write_text("hunter3\n")
    (repo.folder / "sub/agent.py").write_text(COMMAND)
    setup = "echo hunter4 > made.txt; echo hunter5 > ../lock.txt; echo ran >> $AGENTRQ_CHECKOUT/runs"
    options = ("--folder", repo.folder / "sub", "--copy", "../.env", "--setup", setup)
    code = """
sh("cat ../.env my.key made.txt && echo hunter6 > $AGENTRQ_ATTACHMENTS_DIR/a && cp ../.env moved")
sh("echo new >> tool.py; git add -f -A ..; git commit -qm All")
sh("git rm -q --cached ../.env; git commit -qm Less")
print(Path.cwd().name)
"""
    with Coder(workspace, tmp_path, *options, command=(sys.executable, "agent.py")) as coder:
        task = coder.finish(code)
        assert (task["output"], paths(task)) == ("sub", ["sub/tool.py"])
        task = workspace.revise(task["id"], "Once more.")

        assert "hunter" not in repo.git("log", "--patch", task["change"]["branch"])
        assert "sub/moved is left out of the change" in workspace.transcript(task["id"])
        assert (repo.folder / "sub/runs").read_text() == "ran\n"
        workspace.server.admin.judge(task["id"], "approve")
        eventually(lambda: not coder.worktrees())


def test_a_set_up_that_fails_says_why_and_runs_again_at_a_retry(workspace, repo, tmp_path):
    setup = "touch made.txt; cat $AGENTRQ_CHECKOUT/ready"
    with Coder(workspace, tmp_path, "--setup", setup) as coder:
        task = coder.finish("mark('new.txt'); print(1)", "failed")
        assert task["stateNote"].startswith("The set-up failed. The command exited with status 1.")
        assert "ready: No such file" in task["stateNote"]

        (repo.folder / "ready").touch()
        workspace.server.call("retryTask", taskId=task["id"])
        assert paths(workspace.wait_for(task["id"], "in_review")) == ["new.txt"]


def test_work_outlives_a_worker_that_is_killed(workspace, repo, tmp_path):
    code = """
if Path("half.txt").exists():
    mark("rest.txt")
else:
    mark("half.txt")
    mark(sh("git rev-parse --git-path index.lock").strip())
    mark(os.environ["AGENTRQ_CHECKOUT"] + "/begun")
    while True:
        print(".", flush=True)
        time.sleep(0.1)
"""
    with Coder(workspace, tmp_path) as coder:
        task_id = coder.give(code)
        coder.marked("begun")
        coder.kill()
    for tool in ("stopTask", "retryTask"):
        workspace.server.call(tool, taskId=task_id)

    with Coder(workspace, tmp_path):
        assert paths(workspace.wait_for(task_id, "in_review")) == ["half.txt", "rest.txt"]


def test_a_branch_goes_on_after_an_amend_on_another_computer_and_in_a_follow_up(workspace, repo, tmp_path):
    other = tmp_path / "other"
    repo.git("clone", ".", other / "project")
    code = """
if again:
    sh("git switch -qc mine; echo five >> app.py; git commit -qa --amend -m Amended")
else:
    sh("echo four >> app.py; git commit -qam 'Add four'")
print("Done.")
"""
    with Coder(workspace, tmp_path) as coder:
        first = coder.finish(code)
    task_id, branch = first["id"], first["change"]["branch"]
    assert repo.git("log", "-1", "--format=%s by %an", branch) == "Add four by AgentRQ"

    with Coder(workspace, other) as coder:
        second = workspace.revise(task_id, "Once more.")["change"]
        assert coder.repo.git("rev-parse", f"{branch}^") == first["change"]["commit"]
        assert (second["branch"], second["added"]) == (branch, 2)

    with Coder(workspace, tmp_path, "--concurrency", "2") as coder:
        alone = "assert not Path('busy').exists(); mark('busy'); time.sleep(0.3); os.remove('busy')\n"
        followers = [coder.give(f"{alone}mark('{name}'); print(1)", parentId=task_id) for name in "ab"]
        changes = [workspace.wait_for(each, "in_review")["change"] for each in followers]
        assert {each["branch"] for each in changes} == {branch}
        assert sorted(each["filesChanged"] for each in changes) == [2, 3]
        assert repo.git("show", f"{branch}:app.py").endswith("four\nfive")
        assert "change" not in coder.finish("print('It adds four.')", parentId=task_id)


def test_tests_run_only_as_allowed_and_go_back_to_the_agent_twice_at_most(workspace, repo, tmp_path):
    allowed = "env; touch left.txt; echo x >> lock.txt; grep -q fixed app.py"
    configure = partial(workspace.server.call, "updateWorkspace", id=workspace.id)
    configure(testCommand=allowed)
    count = f"open('{tmp_path}/runs', 'a').write('x'); open('app.py', 'a').write('more'); print('Done.')"

    with Coder(workspace, tmp_path, "--allow-tests", allowed, AGENTRQ_TOKEN=workspace.token) as coder:
        task = coder.finish(
            "mark('app.py', 'fixed' if 'tests ' + 'fail' in prompt else 'no'); print('Done.')"
        )
        tests = rest(workspace, f"/tasks/{task['id']}")["change"]["tests"]
        assert (tests["passed"], paths(task)) == (True, ["app.py"])
        assert "AGENTRQ_CHECKOUT" in tests["output"]
        assert "AGENTRQ_TOKEN" not in tests["output"]
        assert repo.git("rev-list", "--count", f"main..{task['change']['branch']}") == "1"

        tests = coder.finish(count)["change"]["tests"]
        assert (tests["passed"], (tmp_path / "runs").read_text()) == (False, "xxx")
        assert tests["output"].endswith("exited with status 1.")

        configure(testCommand=f"touch {tmp_path}/ran")
        tests = coder.finish(count)["change"]["tests"]
        assert ("passed" in tests, (tmp_path / "ran").exists()) == (False, False)
        assert tests["output"].startswith("Not run")
        coder.wait_for(f"add --allow-tests 'touch {tmp_path}/ran'")


def test_a_coding_agent_hears_of_failing_tests_and_revises_in_one_conversation(workspace, repo, tmp_path):
    repo.commit({".gitignore": "*.json\n"})
    workspace.server.call("updateWorkspace", id=workspace.id, testCommand="test -e 2.txt")
    options = ("--acp", "--allow-tests", "test -e 2.txt")

    with Coder(workspace, tmp_path, *options, command=AGENT) as coder:
        task = coder.finish("mark(f'{len(prompts)}.txt'); say(prompt)")
        assert task["output"].startswith("# The tests fail")
        assert (paths(task), task["change"]["tests"]["passed"]) == (["1.txt", "2.txt"], True)
        assert paths(workspace.revise(task["id"], "Once more.")) == ["1.txt", "2.txt", "3.txt"]


@pytest.mark.slow
def test_large_changes_and_work_that_cannot_be_handed_in(workspace, repo, tmp_path):
    (tmp_path / "token").write_text(workspace.token)
    with Coder(workspace, tmp_path) as coder:
        wide = "open('wide.txt', 'w').write(('語' * 99 + chr(10)) * 70_000)"
        task = coder.finish(f"{wide}; open('noise', 'wb').write(os.urandom(10_100_000)); print(1)")
        assert (task["change"]["isCutOff"], len(task["change"]["diff"])) == (True, 20_000)
        assert rest(workspace, f"/tasks/{task['id']}")["change"]["diff"].count("語") == 99 * 70_000
        assert "the server has only their diff" in workspace.transcript(task["id"])

        task = coder.finish("open('long.txt', 'w').write('x' * 10_000_001); print(1)", "failed")
        assert "the limit is 10,000,000. The work is kept on the branch" in task["stateNote"]
        assert repo.git("ls-tree", f"agentrq/a-letter-{task['id']}", "long.txt")

        task = coder.finish(f"sh('cp {tmp_path}/token .'); print(1)", "failed")
        assert "holds this worker's token" in task["stateNote"]

        task = coder.finish("mark('half.txt'); sys.exit(1)", "failed")
        workspace.server.call("stopTask", taskId=task["id"])
        coder.wait_for("it has unsaved work")
        assert any((each / "half.txt").exists() for each in coder.worktrees())


@pytest.mark.slow
def test_tasks_see_new_commits_of_the_remote_and_the_submodules(workspace, tmp_path):
    origin, library = Repo(tmp_path / "origin", FILES), Repo(tmp_path / "library", {"lib.py": "shelf\n"})
    local = ("-c", "protocol.file.allow=always")
    origin.git(*local, "submodule", "add", library.folder, "library")
    start = origin.commit({})
    origin.git(*local, "clone", "--recurse-submodules", ".", tmp_path / "project")
    library.folder.rename(tmp_path / "gone")

    with Coder(workspace, tmp_path) as coder:
        coder.wait_for("Waiting for tasks")
        newer = origin.commit({"news.txt": "news\n"})
        task = coder.finish("print(sh('cat news.txt library/lib.py; touch a library/b'))")

    assert (task["output"], task["change"]["base"], paths(task)) == ("news\nshelf", newer, ["a"])
    assert "inside the submodule library is not in the change" in workspace.transcript(task["id"])
    assert coder.repo.git("rev-parse", "main", "origin/main").split() == [start, start]
    assert coder.repo.git("status", "--porcelain") == ""


def test_in_place_works_in_the_checkout(workspace, repo, tmp_path):
    with Coder(workspace, tmp_path, "--in-place") as coder:
        assert "change" not in coder.finish("mark('new.txt'); print(1)")
    assert (repo.git("status", "--porcelain"), repo.git("branch")) == ("?? new.txt", "* main")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"base": "origin/main"}, "no such branch"),
        ({"copy": ["../elsewhere"]}, "no such file"),
        ({"copy": ["app.py"]}, "git tracks it"),
        ({"worktrees": Path("project/trees")}, "a folder outside"),
    ],
)
def test_a_flag_that_cannot_work_is_refused_at_the_start(repo, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "elsewhere").touch()
    command = Command.checked(["true"], repo.folder, 1, secret="arq_")

    with pytest.raises(Fatal, match=cause):
        Project.around(command, Options(**{"worktrees": tmp_path / "trees"} | options), "id", Console())
