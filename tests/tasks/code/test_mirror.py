import shutil

import pytest

from foundation.accounts.actors import SYSTEM
from foundation.git import GitError
from tasks.code.mirror import Mirror, PushRefused
from tasks.code.services import connect_repository
from tests.repositories import Repo, give_change


def test_a_change_is_pushed_only_forward_and_only_to_our_branches(admin, workspace, origin, tmp_path):
    origin.git("clone", ".", tmp_path / "clone")
    change = give_change(admin.finished_task(workspace), Repo(tmp_path / "clone"), {"shop.py": "price = 2\n"})
    mirror = Mirror(connect_repository(workspace, str(origin.folder), by=SYSTEM))
    for name in ("pre-receive", "reference-transaction"):
        (hook := origin.folder / ".git/hooks" / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        hook.chmod(0o755)

    mirror.take(change)
    mirror.push(change.commit, change.branch)

    assert origin.git("rev-parse", change.branch) == change.commit
    assert not (tmp_path / "ran").exists()
    with pytest.raises(PushRefused, match="nothing is pushed by force"):
        mirror.push(change.base, change.branch)
    for branch in ("main", "release", "agentrq/../main", "agentrq/a:refs/heads/main"):
        with pytest.raises(GitError):
            mirror.push(change.commit, branch)
    origin.git("checkout", "-b", "agentrq/trunk")
    with pytest.raises(PushRefused, match="default branch"):
        mirror.push(change.commit, "agentrq/trunk")
    assert origin.git("rev-parse", "main", "agentrq/trunk").split() == [change.base] * 2


@pytest.mark.parametrize("damage", ["gone", "objects", "config", "lock"])
def test_a_damaged_mirror_is_rebuilt(workspace, origin, damage):
    mirror = Mirror(connect_repository(workspace, str(origin.folder), by=SYSTEM))
    mirror.fetch()
    if damage == "gone":
        shutil.rmtree(mirror.folder)
    elif damage == "objects":
        for folder in mirror.folder.glob("git/objects/??"):
            shutil.rmtree(folder)
    else:
        (mirror.folder / "git" / {"config": "config", "lock": "refs/heads/main.lock"}[damage]).write_text("[")
    newer = origin.commit({"tax.py": "rate = 2\n"})

    assert mirror.fetch() == newer
    assert mirror.git.text("show", f"{newer}:shop.py") == "price = 1\ntax = 2"
