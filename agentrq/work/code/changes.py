"""A commit as the server stores it: its diffs and its bundle, sent and fetched in pieces that fit."""

import base64
import re
import tempfile
from pathlib import Path

from agentrq.work.code.project import Project, as_input, off_loop, paths_in
from agentrq.work.code.worktree import Commit, Worktree
from agentrq.work.connection import Connection
from agentrq.work.errors import TaskFailed
from foundation import limits
from foundation.diffs import files_of, lines_of
from foundation.git import Git, GitError
from tasks.external import protocol
from tasks.external.protocol import PATHS_A_CHANGE, AddToChange, BeginChange, Done, Start

# Even as escapes in JSON, so many characters fit in a request.
PIECE = 1_000_000


class Change:
    """Making one runs git, so it belongs off the event loop."""

    def __init__(self, worktree: Worktree, commit: Commit, secret: str) -> None:
        self._worktree, self.commit, self._secret = worktree, commit, secret
        self.diff = worktree.git.diff(commit.base, commit.id)
        self.tests_passed: bool | None = None
        self.test_output = ""
        if len(self.diff) > limits.DIFF:
            raise self.failure(f"The diff has {len(self.diff):,} characters; the limit is {limits.DIFF:,}.")
        if secret in self.diff and re.search(rf"^\+.*{re.escape(secret)}", self.diff, re.MULTILINE):
            raise self.failure("The change holds this worker's token.")

    def failure(self, cause: str) -> TaskFailed:
        record, folder = self._worktree.record, self._worktree.folder
        return TaskFailed(f"{cause} The work is kept on the branch {record.branch}, in {folder}.")

    def unresolved(self) -> list[str]:
        """List the files to which a merge has added conflict markers."""
        record = self._worktree.record
        if self.commit.base == record.base and not record.conflicts:
            return []
        return [
            file.path
            for file in files_of(self.diff)
            if any(
                line.sign == "+" and line.text.startswith(("<<<<<<< ", ">>>>>>> "))
                for line in lines_of(self.diff, file)
            )
        ]

    async def send(self, connection: Connection, task_id: str, start: Start) -> tuple[str, list[str]]:
        """Store it on the server. Returns its id, and what to tell people."""
        record = self._worktree.record
        generated, diff_since, bundle = await off_loop(
            lambda: (self._generated(), self._since(start), self._bundle())
        )
        beginning = BeginChange(
            task_id=task_id,
            branch=record.branch,
            base_branch=record.base_branch,
            base=self.commit.base,
            commit=self.commit.id,
            since="" if diff_since is None else start.since,
            generated=generated[:PATHS_A_CHANGE],
            test_command=start.test_command,
            tests_passed=self.tests_passed,
            test_output=self.test_output,
        )
        change_id = (await connection.request(beginning, protocol.ChangeId)).id
        # The connection would mask it in each piece, and so shift the next.
        diff, diff_since = (each.replace(self._secret, "[token]") for each in (self.diff, diff_since or ""))
        pieces = [
            {"part": part, "offset": offset, "text": text[offset : offset + PIECE]}
            for part, text in (("diff", diff), ("diff_since", diff_since))
            for offset in range(0, len(text), PIECE)
        ]
        if bundle:
            pieces.append({"part": "bundle", "text": base64.b64encode(bundle).decode()})
        for piece in pieces:
            request = AddToChange.model_validate({"task_id": task_id, "change_id": change_id, **piece})
            await connection.request(request, Done)
        too_large = (
            f"The commits are over {limits.BUNDLE_BYTES // 1_000_000} MB, so the server has only their diff. "
            f"Push {record.branch} yourself, from {self._worktree.project.top}."
        )
        return change_id, [] if bundle else [too_large]

    def _generated(self) -> list[str]:
        paths = as_input([file.path for file in files_of(self.diff)])
        asked = ("check-attr", "-z", "--cached", "--stdin", "linguist-generated")
        fields = self._worktree.git.run(*asked, given=paths).stdout.decode(errors="replace").split("\0")
        return [
            path for path, value in zip(fields[::3], fields[2::3], strict=False) if value in ("set", "true")
        ]

    def _since(self, start: Start) -> str | None:
        """Return what is new since the change before, without what a merge of the base brought in."""
        git, before = self._worktree.git, start.since
        if not (before and git.commit_of(before)):
            return None
        if not git.is_ancestor(self.commit.base, before):
            before = merged(git, before, self.commit.base)[0] or before
        diff = git.diff(before, self.commit.id)
        return diff if len(diff) <= limits.DIFF else None

    def _bundle(self) -> bytes:
        commits = f"{self.commit.base}..refs/heads/{self._worktree.record.branch}"
        with tempfile.TemporaryDirectory(prefix="agentrq-bundle-") as folder:
            file = Path(folder, "bundle")
            self._worktree.git.run("bundle", "create", "--quiet", str(file), commits)
            return file.read_bytes() if file.stat().st_size <= limits.BUNDLE_BYTES else b""


async def fetch_commits(connection: Connection, project: Project, task_id: str, start: Start) -> None:
    """Make the commit that a task goes on from present, though it was made on another computer."""
    if not start.commit or await off_loop(project.git.commit_of, start.commit) != "":
        return
    request = protocol.GetBundle(task_id=task_id, change_id=start.change_id)
    bundle = await connection.request(request, protocol.Bundle)
    await off_loop(_take, project, base64.b64decode(bundle.data), start)


def _take(project: Project, bundle: bytes, start: Start) -> None:
    problem = "The server has only its diff."
    if bundle:
        with tempfile.NamedTemporaryFile(prefix="agentrq-bundle-") as file:
            Path(file.name).write_bytes(bundle)
            try:
                project.git.run("bundle", "unbundle", file.name)
            except GitError as error:
                problem = str(error)
    if not project.git.commit_of(start.commit):
        project.fetch(start.branch)
    if not project.git.commit_of(start.commit):
        raise TaskFailed(
            f"This task goes on from commit {start.commit}, which is not in {project.top}. {problem} "
            "Fetch it there, and retry the task."
        )


def merged(git: Git, one: str, other: str) -> tuple[str, list[str]]:
    """Merge two commits in memory, and return the tree and the conflicts. Before git 2.38 there are none."""
    asked = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", one, other)
    tree, *paths = paths_in(git.run(*asked, ok=(0, 1, 128, 129)).stdout) or [""]
    return tree, paths
