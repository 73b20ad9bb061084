"""Runs `agentrq work` in a git repository for a test."""

from tests.agentrq.work.work import Worker
from tests.repositories import Repo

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
