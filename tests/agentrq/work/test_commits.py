"""What a worktree's branch holds after an agent, or a person, has used git in their own way."""

import shutil

import pytest

from agentrq.work.code.project import Options, Project
from agentrq.work.code.worktree import Worktree
from agentrq.work.errors import Console, TaskFailed
from agentrq.work.process import Command
from tasks.external.protocol import Start
from tests.agentrq.work.coder import FILES
from tests.repositories import Repo

pytestmark = pytest.mark.standalone

BRANCH = "agentrq/mend"
TOKEN = "arq_secret"


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "project", FILES)


@pytest.fixture
def worktree(repo, tmp_path):
    """One that has handed in a commit which adds a.txt."""
    command = Command.checked(["true"], repo.folder, 1, secret=TOKEN)
    project = Project.around(command, Options(worktrees=tmp_path / "trees"), "id", Console())
    worktree = opened(Worktree(project, "mend"))
    (worktree.folder / "a.txt").write_text("a")
    worktree.note_handed_in(worktree.commit("Mend", TOKEN))
    return worktree


def opened(worktree, task_id="task", **start):
    worktree.open(task_id, Start(branch=BRANCH, **start))
    if not worktree.record.is_prepared:
        worktree.end_preparing()
    return worktree


def test_a_rebase_becomes_a_merge_and_the_token_leaves_the_history(repo, worktree):
    first, moved, agent = worktree.record.floor, repo.commit({"new.txt": "new"}), Repo(worktree.folder)
    agent.git("rebase", "main")

    merge = worktree.commit("Mend", TOKEN)
    assert (merge.base, set(repo.git("rev-parse", f"{BRANCH}^@").split())) == (moved, {first, moved})

    agent.commit({"url.txt": TOKEN})
    agent.commit({"url.txt": None, "b.txt": "b"})
    worktree.commit("Mend", TOKEN)
    assert TOKEN not in repo.git("log", "--patch", BRANCH)
    assert repo.git("diff", "--name-only", "main", BRANCH).split() == ["a.txt", "b.txt"]


def test_commits_that_the_agent_walked_away_from_are_kept(repo, worktree):
    first, agent = worktree.record.floor, Repo(worktree.folder)
    left = agent.commit({"b.txt": "b"})
    agent.git("switch", "--detach", "main")

    commit = worktree.commit("Mend", TOKEN)

    assert repo.git("rev-parse", f"{BRANCH}^", f"{BRANCH}-kept-{left[:7]}").split() == [first, left]
    assert f"{BRANCH}-kept-" in commit.notes[0]


@pytest.mark.parametrize("was_removed", [False, True])
def test_a_rejected_follow_up_leaves_the_branch_and_is_kept(repo, worktree, was_removed):
    start = {"commit": worktree.record.floor, "base": worktree.record.base}
    (opened(worktree, "second", **start).folder / "b.txt").write_text("b")
    worktree.note_handed_in(rejected := worktree.commit("More", TOKEN))
    if was_removed:
        assert worktree.remove(TOKEN)
        worktree = Worktree(worktree.project, "mend")

    opened(worktree, "third", **start, rejected=[rejected.id])

    assert worktree.commit("Other", TOKEN).id == start["commit"]
    assert repo.git("rev-parse", f"{BRANCH}-kept-{rejected.id[:7]}") == rejected.id


def test_a_task_does_not_hand_in_what_another_left_unfinished(repo, worktree):
    start = {"commit": worktree.record.floor, "base": worktree.record.base}
    (opened(worktree, "second", **start).folder / "half.txt").write_text("half")
    assert (opened(worktree, "second", **start).folder / "half.txt").exists()

    opened(worktree, "third", **start)

    assert worktree.commit("Other", TOKEN).id == start["commit"]
    assert repo.git("show", f"{worktree.record.set_aside['second']}:half.txt") == "half"


def test_a_file_that_the_set_up_left_gives_way_when_the_base_tracks_it(repo, worktree):
    (lock := worktree.folder / "uv.lock").write_text("left")
    worktree.end_preparing()
    repo.commit({"uv.lock": "theirs"})

    worktree.merge_base_branch("Mend", TOKEN)
    worktree.end_preparing()
    lock.write_text("edited")
    Repo(worktree.folder / "inner", {"x.txt": "x"})
    commit = worktree.commit("Mend", TOKEN)

    assert repo.git("show", f"{BRANCH}:uv.lock") == "edited"
    assert commit.notes == ["inner is a repository of its own, so its files are not in the change."]


def test_a_branch_that_the_person_has_checked_out_is_not_moved(repo, worktree):
    assert worktree.remove(TOKEN)
    repo.git("switch", BRANCH)

    with pytest.raises(TaskFailed, match="Switch to another"):
        opened(Worktree(worktree.project, "mend"))

    repo.git("switch", "main")
    again = opened(Worktree(worktree.project, "mend"))
    shutil.rmtree(again.folder)
    assert (opened(again).folder / "a.txt").read_text() == "a"


def test_uncommitted_work_outlives_its_task_and_a_lost_record(worktree):
    (worktree.folder / "app.py").write_text("half done")
    assert not worktree.remove(TOKEN)

    worktree.folder.with_suffix(".json").write_text("")
    again = Worktree(worktree.project, "mend")
    assert again.try_lock()
    assert not Worktree(worktree.project, "mend").try_lock()
    with pytest.raises(TaskFailed, match="missing or damaged"):
        opened(again)
    again.unlock()
    assert (worktree.folder / "app.py").read_text() == "half done"
