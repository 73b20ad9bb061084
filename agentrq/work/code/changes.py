"""A commit as the server stores it: its diffs and its bundle, sent and fetched in pieces that fit."""

import base64
import re
import tempfile
from pathlib import Path

from agentrq.work.code.project import Project, off_loop
from agentrq.work.code.worktree import Commit, Worktree
from agentrq.work.connection import Connection
from agentrq.work.errors import TaskFailed
from foundation import limits
from foundation.diffs import files_of, lines_of
from foundation.git import GitError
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
        record, git = self._worktree.record, self._worktree.git
        generated = await off_loop(lambda: git.generated(file.path for file in files_of(self.diff)))
        diff_since = await off_loop(self._since, start)
        bundle = await off_loop(git.bundle, self.commit.base, self.commit.id, record.branch)
        has_bundle = len(bundle) <= limits.BUNDLE_BYTES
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
        if has_bundle:
            pieces.append({"part": "bundle", "text": base64.b64encode(bundle).decode()})
        for piece in pieces:
            request = AddToChange.model_validate({"task_id": task_id, "change_id": change_id, **piece})
            await connection.request(request, Done)
        too_large = (
            f"The commits are over {limits.BUNDLE_BYTES // 1_000_000} MB, so the server has only their diff. "
            f"Push {record.branch} yourself, from {self._worktree.project.top}."
        )
        return change_id, [] if has_bundle else [too_large]

    def _since(self, start: Start) -> str | None:
        git = self._worktree.git
        if not (start.since and git.commit_of(start.since)):
            return None
        diff = git.diff_since(start.since, self.commit.base, self.commit.id)
        return diff if len(diff) <= limits.DIFF else None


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
