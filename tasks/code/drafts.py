"""The files as the built-in agent sees them: its start, with the base merged in, and its own edits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from foundation import limits
from foundation.diffs import files_of
from foundation.errors import Refused
from foundation.git import Git
from foundation.text import one_line
from tasks.code.models import Change, Edit
from tasks.code.starts import Start
from tasks.code.trees import Tree
from tasks.models import Task

NO_TESTS = "The built-in worker runs no code, so the tests were not run."


@dataclass
class Draft:
    start: Start
    # Before the worker's edits, and after them.
    unedited: Tree
    tree: Tree
    # The paths that the merge could not settle, and what git says of those.
    conflicts: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def at(cls, start: Start, git: Git) -> Self:
        if not start.merges:
            tree = Tree(git, git.tree_of(start.commit))
            return cls(start, tree, tree)
        asked = ("merge-tree", "--write-tree", "-z", "--name-only", start.commit, start.base)
        done = git.run(*asked, ok=(0, 1))
        listed, _, messages = done.stdout.decode(errors="replace").partition("\0\0")
        tree_id, *conflicts = listed.rstrip("\0").split("\0")
        remarks = [
            one_line(each, 500).replace(start.commit, "your branch").replace(start.base, start.base_branch)
            for each in messages.split("\0")
            if re.match(r"CONFLICT \((?!content\)|add/add\)).*\): |warning: Cannot merge binary", each)
        ]
        return cls(start, Tree(git, tree_id), Tree(git, tree_id), conflicts, remarks)

    @property
    def git(self) -> Git:
        return self.tree.git

    def apply(self, edits: Sequence[Edit]) -> None:
        self.tree = self.tree.edited(edits)

    def changed(self, since: str) -> list[tuple[str, str]]:
        """List the paths that differ from a commit or a tree, each after git's letter for how."""
        asked = ("diff-tree", "-r", "-z", "--name-status", since, self.tree.id)
        said = self.git.run(*asked).stdout.decode(errors="replace").split("\0")
        return list(zip(said[::2], said[1::2], strict=False))

    def with_markers(self, tree: Tree) -> list[str]:
        """List the files that hold markers of this merge, also under another name or only in part."""
        if not self.conflicts:
            return []
        start = self.start
        paths = sorted({*self.conflicts, *(path for _, path in self.changed(self.unedited.id))})
        found = set(self._count(f"^(<<<<<<<+ {start.commit}|>>>>>>>+ {start.base})", tree.id, paths))
        # A file may have such a line of its own, as under a heading.
        now, ours, theirs = (
            self._count("^=======\r?$", each, self.conflicts) for each in (tree.id, start.commit, start.base)
        )
        return sorted(found | {path for path in now if now[path] > ours.get(path, 0) + theirs.get(path, 0)})

    def as_change(self, task: Task) -> Change | None:
        """Commit the draft, and return its unsaved change. None if there is nothing to commit."""
        start, git = self.start, self.git
        if self.tree == self.unedited and not start.merges:
            return None
        parents = ["-p", start.commit, *["-p", start.base] * start.merges]
        commit = git.text("commit-tree", *parents, self.tree.id, given=self._message(task).encode())
        diff, bundle = git.diff(start.base, commit), git.bundle(start.base, commit, start.branch)
        since = start.since and git.commit_of(start.since)
        diff_since = since and git.diff_since(since, start.base, commit)
        if max(len(diff), len(diff_since)) > limits.DIFF or len(bundle) > limits.BUNDLE_BYTES:
            raise Refused("The change is too large to review. Ask for it in several tasks.")
        command = task.workspace.test_command
        return Change(
            task=task,
            branch=start.branch,
            base_branch=start.base_branch,
            base=start.base,
            commit=commit,
            diff=diff,
            generated=self.tree.generated([file.path for file in files_of(diff)]),
            since=since,
            diff_since=diff_since,
            bundle=bundle,
            test_command=command,
            test_output=NO_TESTS if command else "",
        )

    def _message(self, task: Task) -> str:
        is_revision = self.start.change_id and task.output_id
        if self.start.merges and is_revision:
            return f"Merge {self.start.base_branch} into {self.start.branch}\n"
        return f"{'Revise: ' if is_revision else ''}{one_line(task.title, limits.TITLE)}\n"

    def _count(self, pattern: str, tree: str, paths: Sequence[str]) -> dict[str, int]:
        asked = ("--literal-pathspecs", "grep", "-c", "-z", "-a", "-E", "-e", pattern, tree, "--", *paths)
        said = self.git.run(*asked, ok=(0, 1)).stdout.decode(errors="replace")
        return {path: int(count) for path, count in re.findall(rf"{tree}:([^\0]*)\0(\d+)\n", said)}
