"""What a worktree has only to make it work, and no commit may: copies, and what the set-up leaves."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from agentrq.work.code.project import as_input, paths_in
from agentrq.work.task import FOLDER_PREFIX
from foundation.git import Git

# With more copies than this, as of a folder of packages, their contents are no secrets to look for.
_FILES_HASHED = 200
RAW = ("-z", "--raw", "--no-renames", "--no-abbrev")


@dataclass
class Private:
    # From the top of the worktree. Those of folders end in a slash.
    paths: set[str] = field(default_factory=set)
    # The contents of the copies, which stay private under another name.
    blobs: set[str] = field(default_factory=set)
    # By path, what the set-up did to a tracked file.
    patches: dict[str, str] = field(default_factory=dict)

    def copy_in(self, git: Git, source: Path, paths: list[str]) -> None:
        if not paths:
            return
        entries = (line.partition("\t") for line in paths_in(git.run("ls-files", "-z", "--stage").stdout))
        tracked = {path: facts.split()[1] for facts, _, path in entries}
        wanted = {path for path in paths if path not in tracked}
        for path in wanted:
            original, copy = source / path, git.folder / path
            # The branch may have a link in the way.
            if not copy.parent.resolve().is_relative_to(git.folder):
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.endswith("/"):
                shutil.copytree(original, copy, symlinks=True, dirs_exist_ok=True)
                continue
            copy.unlink(missing_ok=True)
            would_break = original.is_file() and os.path.relpath(original.resolve(), source) not in wanted
            shutil.copy2(original, copy, follow_symlinks=would_break)
        self.paths |= wanted
        files = [path for path in wanted if (source / path).is_file() and (source / path).stat().st_size]
        if 0 < len(files) <= _FILES_HASHED:
            blobs = git.text("hash-object", "--", *(str(source / path) for path in files)).split()
            # A copy may be the same as a tracked sample, such as .env.example.
            self.blobs |= set(blobs).difference(tracked.values())

    def add_leavings(self, git: Git, base: str) -> None:
        """Take in all that differs from the index, before any agent has worked on that."""
        options = ("--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
        self.patches = {}
        if not git.commit_of("MERGE_HEAD"):
            git.run("reset", "--quiet")
        # The base branch may have come to track one.
        self.paths.difference_update(paths_in(git.run("ls-tree", "-r", "-z", "--name-only", base).stdout))
        for line in paths_in(git.run("status", "--porcelain", "-z", *options).stdout):
            state, path = line[:2], line[3:]
            if state[0] in "?!":
                self.paths.add(path)
            elif state[0] not in "UD" and state[1] in "MDT":
                self.patches[path] = os.fsdecode(git.run("diff-files", "--binary", "--", path).stdout)

    def holds(self, path: str, blob: str) -> bool:
        parts = path.split("/")
        folders = ("/".join(parts[:end]) + "/" for end in range(1, len(parts) + 1))
        is_ours = any(part.startswith(FOLDER_PREFIX) for part in parts)
        return is_ours or path in self.paths or blob in self.blobs or not self.paths.isdisjoint(folders)

    def tree_without(self, git: Git, reference: str) -> tuple[str, list[str]]:
        """Write the worktree's files as a tree, with the private ones as in the commit `reference`.

        Also returns the paths that were left out only for holding a copy's contents.
        """
        with staged(git) as index:
            for patch in self.patches.values():
                undo = ("apply", "--cached", "--reverse", "--whitespace=nowarn")
                # It fails where the agent has changed the same lines, which are then its own.
                index.run(*undo, given=os.fsencode(patch), ok=(0, 1, 128))
            rows = rows_in(index.run("diff-index", "--cached", *RAW, reference).stdout)
            private = [row for row in rows if self.holds(row.path, row.blob)]
            entries = [f"{row.old_mode} {row.old_blob}\t{row.path}" for row in private]
            index.run("update-index", "-z", "--index-info", given=as_input(entries))
            return index.text("write-tree"), [row.path for row in private if not self.holds(row.path, "")]


@dataclass(frozen=True)
class Row:
    """One file in a diff of git's raw form."""

    old_mode: str
    mode: str
    old_blob: str
    blob: str
    path: str


def rows_in(printed: bytes) -> Iterator[Row]:
    fields = iter(paths_in(printed))
    for facts, path in zip(fields, fields, strict=True):
        # A merge has a mode and a blob for each parent.
        *words, _ = facts.lstrip(":").split()
        modes, blobs = words[: len(words) // 2], words[len(words) // 2 :]
        yield Row(modes[0], modes[-1], blobs[0], blobs[-1], path)


@contextmanager
def staged(git: Git) -> Iterator[Git]:
    """Stage the whole worktree in a copy of its index, and give a git that uses the copy."""
    own = git.folder / git.text("rev-parse", "--git-path", "index")
    with tempfile.TemporaryDirectory(prefix="agentrq-index-") as folder:
        copy = Path(folder, "index")
        if own.exists():
            # With its time, by which git tells which files it must read again.
            shutil.copy2(own, copy)
        index = replace(git, environment={**git.environment, "GIT_INDEX_FILE": str(copy)})
        index.run("add", "--all")
        yield index
