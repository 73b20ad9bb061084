"""Real git repositories, and outputs that change them."""

import os
import subprocess

from foundation.git import Git
from tasks.code.branches import branch_for
from tasks.code.models import Change
from tasks.models import Output
from tests.team import fresh

_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
}


class Repo:
    def __init__(self, folder, files=None):
        """Open the repository in `folder`, or make one with `files` on main."""
        self.folder = folder
        if files is not None:
            folder.mkdir(parents=True, exist_ok=True)
            self.git("init", "--initial-branch=main")
            self.commit(files, "Start")

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.folder, env=_ENVIRONMENT, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode(errors="replace").strip()

    def commit(self, files, message="Change"):
        """Commit these contents by path, where None deletes, and return the commit."""
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def diff(self, old, new):
        return Git(self.folder, _ENVIRONMENT).diff(old, new)


def give_change(task, repo, files, after=None):
    """Commit `files` on the task's branch, as the change of its latest output."""
    earlier = after or fresh(task).changes.order_by("created_at").last()
    task, branch = fresh(task), earlier.branch if earlier else branch_for(task)
    repo.git("checkout", "-B", branch, earlier.commit if earlier else "main")
    commit, base = repo.commit(files, task.title), repo.git("merge-base", "main", branch)
    repo.git("checkout", "main")
    bundle = repo.folder / ".git" / "change.bundle"
    repo.git("bundle", "create", bundle, f"{base}..{branch}")
    change = Change.objects.create(
        task=task,
        branch=branch,
        base_branch="main",
        base=base,
        commit=commit,
        diff=repo.diff(base, commit),
        since=earlier.commit if earlier else "",
        diff_since=repo.diff(earlier.commit, commit) if earlier else "",
        bundle=bundle.read_bytes(),
    )
    Output.objects.filter(pk=task.output_id).update(change=change)
    return change
