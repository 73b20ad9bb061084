"""One branch's worktree: making it, bringing it up to date, committing what is in it, and removing it."""

import fcntl
import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import IO

from agentrq.work.code.private import RAW, Private, rows_in, staged
from agentrq.work.code.project import Project, paths_in
from agentrq.work.errors import TaskFailed
from foundation.git import GitError
from tasks.external.protocol import Start

CHECKOUT_SECONDS = 1800
_SUBMODULE = "160000"


@dataclass
class Record:
    """What is kept beside a worktree, for the next run."""

    # Empty for a review, which has none.
    branch: str = ""
    base_branch: str = ""
    is_pushed: bool = False
    tasks: list[str] = field(default_factory=list)
    # The last commit that was handed in, which the branch never drops, and that commit's base.
    floor: str = ""
    base: str = ""
    # A commit of ours that was not handed in, which the next one replaces.
    draft: str = ""
    # The paths in which a merge since `floor` had conflicts.
    conflicts: list[str] = field(default_factory=list)
    # The task that has worked in it and not handed that in.
    unfinished_by: str = ""
    # By task, the branch to which its unfinished work went when another task took the worktree.
    set_aside: dict[str, str] = field(default_factory=dict)
    # Until it is checked out, or prepared, nothing in it is an agent's work.
    is_checked_out: bool = False
    is_prepared: bool = False
    # While tests run: the tree that the files are put back to.
    before_tests: str = ""
    private: Private = field(default_factory=Private)


@dataclass(frozen=True)
class Commit:
    id: str
    base: str
    # What a reviewer should know to be missing from it.
    notes: list[str]


class Worktree:
    """Hold its lock to use it. Its methods run git, so they belong off the event loop."""

    def __init__(self, project: Project, name: str) -> None:
        self.project, self.folder = project, project.worktrees / name
        self.git = replace(project.git, folder=self.folder)
        self.record = Record()
        self._record_file, self._lock_file = (project.worktrees / f"{name}.{end}" for end in ("json", "lock"))
        self._lock: IO[str] | None = None

    @classmethod
    def for_task(cls, project: Project, task_id: str, start: Start) -> "Worktree":
        name = f"review-{task_id}" if start.is_review else start.branch.partition("/")[2]
        is_plain = re.fullmatch(r"[A-Za-z0-9][\w-]{0,80}", name)
        return cls(project, name if is_plain else hashlib.sha256(name.encode()).hexdigest()[:16])

    @classmethod
    def all_of(cls, project: Project) -> list["Worktree"]:
        found = [cls(project, path.stem) for path in sorted(project.worktrees.glob("*.json"))]
        for each in found:
            each._load()
        return [each for each in found if each.record.tasks]

    def try_lock(self) -> bool:
        """Take it for ourselves, unless a task of this or another process has it."""
        file = self._lock_file.open("a")
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Whoever had it may have removed the file.
            if os.path.samestat(os.fstat(file.fileno()), self._lock_file.stat()):
                self._lock = file
                self._load()
                return True
        file.close()
        return False

    def unlock(self) -> None:
        if self._lock:
            if not self._record_file.exists():
                self._lock_file.unlink(missing_ok=True)
            self._lock.close()
            self._lock = None

    def save(self) -> None:
        new = self._record_file.with_suffix(".new")
        new.write_text(json.dumps(asdict(self.record), default=sorted))
        new.replace(self._record_file)

    @property
    def base_tip(self) -> str:
        """Return the latest commit of its base branch, which may have been deleted since."""
        record = self.record
        if record.base_branch:
            with suppress(TaskFailed):
                return self.project.tip_of(record.base_branch, is_pushed=record.is_pushed)
        return record.base

    def open(self, task_id: str, start: Start) -> list[str]:
        """Make it if need be, on a branch that has the commit `start` names. Returns what to tell people."""
        record = self.record
        if not record.floor:
            self._begin(start)
        record.is_pushed = start.is_pushed
        record.tasks = [*(each for each in record.tasks if each != task_id), task_id]
        if not (self.folder / ".git").exists():
            record.is_checked_out = record.is_prepared = False
            self.save()
            self._add()
        # An agent that was killed may have left it, and none runs now.
        (self.folder / self.git.text("rev-parse", "--git-path", "index.lock")).unlink(missing_ok=True)
        if not record.is_checked_out:
            self.git.run("reset", "--hard", "--quiet", seconds=CHECKOUT_SECONDS)
            record.is_checked_out, record.before_tests = True, ""
        self.undo_tests()
        notes = self._catch_up(task_id, start) if start.commit else []
        record.unfinished_by = task_id
        self.save()
        return notes

    def begin_preparing(self) -> None:
        """Fill in the submodules that the checkout has, from there, and copy the person's files."""
        project = self.project
        listing = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
        for line in paths_in(self.git.run(*listing, ok=(0, 1, 128)).stdout):
            key, _, path = line.partition("\n")
            if (project.top / path / ".git").exists():
                settings = (
                    f"{key.removesuffix('.path')}.url={project.top / path}",
                    "protocol.file.allow=always",
                )
                try:
                    options = [part for each in settings for part in ("-c", each)]
                    self.git.run(*options, "submodule", "update", "--checkout", "--", path)
                except GitError as error:
                    project.console.say_once(f"Tasks may lack the submodule {path}. {error}")
        if self.record.branch:
            self.record.private.copy_in(self.git, project.top, project.files_to_copy())
        self.save()

    def end_preparing(self) -> None:
        self.record.private.add_leavings(self.git, self._base_of(self._heads()))
        self.record.is_prepared = True
        self.save()

    def merge_base_branch(self, message: str, secret: str) -> None:
        """Merge the base branch in. With conflicts, the merge is left for the agent to finish."""
        record, tip = self.record, self.base_tip
        if self.git.commit_of("MERGE_HEAD") or self.git.is_ancestor(tip, "HEAD"):
            return
        if record.is_prepared:
            self.commit(message, secret)
        self._reset_to("HEAD")
        plainly = ("--ff", "--commit", "--no-squash", "--no-edit", "--no-gpg-sign", "--no-verify-signatures")
        title = f"Merge {record.base_branch} into {record.branch}"
        merged = self.git.run("merge", *plainly, "--no-autostash", "-m", title, tip, ok=(0, 1, 2, 128))
        unmerged = paths_in(self.git.run("ls-files", "-z", "--unmerged").stdout)
        record.conflicts = sorted({row.partition("\t")[2] for row in unmerged})
        self.save()
        if merged.returncode and not record.conflicts:
            said = (merged.stderr or merged.stdout).decode(errors="replace").strip()
            raise TaskFailed(f"{record.base_branch} could not be merged in. Git says: {said}")

    def commit(self, message: str, secret: str) -> Commit:
        """Put all that is in the worktree on its branch. The agent's own commits stay if they are fit to."""
        record, git = self.record, self.git
        heads = self._heads()
        base = self._base_of(heads)
        tree, copies = record.private.tree_without(git, record.floor if base == record.base else base)
        if heads[:1] == [record.draft] and record.draft != record.floor and tree != git.tree_of(record.draft):
            heads[:1] = git.text("rev-parse", f"{record.draft}^@").split()
        if not (heads and git.is_ancestor(record.floor, heads[0]) and self._are_fit(heads, base, secret)):
            heads = git.text("merge-base", "--independent", record.floor, base).split()
        commit = heads[0]
        if len(heads) > 1 or tree != git.tree_of(commit):
            parents = [part for head in heads for part in ("-p", head)]
            commit = record.draft = git.text(
                "commit-tree", "--no-gpg-sign", *parents, tree, given=message.encode()
            )
        notes = [f"{path} is left out of the change: it is the same as a copied file." for path in copies]
        notes += [
            f"What was changed inside the submodule {path} is not in the change." for path in self._edited()
        ]
        notes += [
            f"{row.path} is a repository of its own, so its files are not in the change."
            for row in rows_in(git.run("diff-tree", "-r", *RAW, base, commit).stdout)
            if row.mode == _SUBMODULE != row.old_mode
        ]
        tip = git.commit_of(f"refs/heads/{record.branch}")
        # The agent has left the branch, and with it some commits of its own.
        if tip and git.text("branch", "--show-current") != record.branch and not git.is_ancestor(tip, commit):
            notes += self._keep_aside(tip)
        self._point_at(commit)
        self.save()
        return Commit(commit, base, notes)

    def note_handed_in(self, commit: Commit | None) -> None:
        """Hear that the server has taken a result, with this commit if it has a change."""
        record = self.record
        if commit:
            record.floor, record.base, record.conflicts = commit.id, commit.base, []
        record.set_aside.pop(record.unfinished_by, None)
        record.unfinished_by = ""
        self.save()

    def begin_tests(self) -> None:
        with staged(self.git) as index:
            self.record.before_tests = index.text("write-tree")
        self.save()

    def undo_tests(self) -> None:
        """Put back every file that the tests changed, and remove those that they left, unless ignored."""
        if self.record.before_tests:
            with staged(self.git) as index:
                index.run("read-tree", "--reset", "-u", self.record.before_tests)
            self.git.run("reset", "--quiet")
            self.record.before_tests = ""
            self.save()

    def remove(self, secret: str) -> bool:
        """Remove it, unless it has work that its branch lacks. A branch with nothing of its own goes too."""
        record, shared = self.record, self.project.git
        tip = shared.commit_of(f"refs/heads/{record.branch}") if record.branch else record.floor
        if (self.folder / ".git").exists():
            self.undo_tests()
            if record.is_prepared and self._has_more_than(tip, secret):
                return False
        elif self.folder.exists():
            return False
        with self.project.locked("worktrees"):
            shared.run("worktree", "remove", "--force", "--force", str(self.folder), ok=(0, 128))
            if self.folder.exists():
                return False
            if (
                record.branch
                and tip
                and any(shared.is_ancestor(tip, of) for of in (record.base, self.base_tip))
            ):
                shared.run("branch", "--delete", "--force", record.branch, ok=(0, 1))
        self._record_file.unlink()
        return True

    def _load(self) -> None:
        self.record = Record()
        with suppress(FileNotFoundError, ValueError):
            facts = json.loads(self._record_file.read_text())
            private = facts.pop("private")
            kept = Private(set(private["paths"]), set(private["blobs"]), private["patches"])
            self.record = Record(**facts, private=kept)

    def _begin(self, start: Start) -> None:
        record, project = self.record, self.project
        if self.folder.exists():
            raise TaskFailed(
                f"{self._record_file} is missing or damaged, so what is work in {self.folder} is not known. "
                "Save what you need from that folder, delete it, and retry the task."
            )
        record.branch = "" if start.is_review else start.branch
        record.base_branch = start.base_branch or project.base_branch
        tip = start.base or project.tip_of(record.base_branch, is_pushed=start.is_pushed)
        earlier = project.git.commit_of(f"refs/heads/{record.branch}") if record.branch else ""
        record.floor = earlier or start.commit or tip
        record.base = project.git.text("merge-base", tip, record.floor)

    def _add(self) -> None:
        record, shared, folder = self.record, self.project.git, str(self.folder)
        with self.project.locked("worktrees"):
            if not self.folder.exists():
                # Git still knows one that was deleted by hand.
                shared.run("worktree", "remove", "--force", folder, ok=(0, 128))
            if not record.branch:
                what = ["--detach", folder, record.floor]
            elif shared.commit_of(f"refs/heads/{record.branch}"):
                self._check_branch_is_free()
                what = [folder, record.branch]
            else:
                what = ["--no-track", "-b", record.branch, folder, record.floor]
            shared.run("worktree", "add", "--quiet", "--no-checkout", *what)

    def _check_branch_is_free(self) -> None:
        branch = self.record.branch
        place = self.project.git.text("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
        if place and Path(place).resolve() != self.folder:
            raise TaskFailed(
                f"The branch {branch} is checked out in {place}. Switch to another there, and retry the task."
            )

    def _catch_up(self, task_id: str, start: Start) -> list[str]:
        """Go on from where the server says the branch stands, without what other tasks have left on it.

        That commit may have been handed in elsewhere, or just before a crash.
        """
        record, git, notes = self.record, self.git, []
        other = "" if record.unfinished_by == task_id else record.unfinished_by
        beyond = git.text("rev-list", "HEAD", "--not", start.commit, "--").split()
        is_foreign = bool(other) or not set(beyond).isdisjoint(start.rejected)
        if not is_foreign and git.is_ancestor(start.commit, record.floor):
            return []
        if is_foreign or not git.is_ancestor(start.commit, "HEAD"):
            own = self.commit("Unfinished work", "").id if record.is_prepared else git.commit_of("HEAD")
            if not git.is_ancestor(own, start.commit):
                notes = self._keep_aside(own)
                if other:
                    record.set_aside[other] = self._name_for_keeping(own)
            if own != start.commit or not record.is_prepared:
                self._reset_to(start.commit)
            record.conflicts = []
        record.floor, record.base = start.commit, start.base
        return notes

    def _reset_to(self, commit: str) -> None:
        """Check a commit out afresh. All work has been committed, and the set-up's is done again."""
        self.record.is_prepared = False
        self.save()
        self.git.run("reset", "--hard", "--quiet", commit, seconds=CHECKOUT_SECONDS)
        # A file that the set-up left would stop a merge which brings one of that name.
        self.git.run("clean", "--force", "-d", "--quiet", seconds=CHECKOUT_SECONDS)

    def _name_for_keeping(self, commit: str) -> str:
        return f"{self.record.branch}-kept-{commit[:7]}"

    def _keep_aside(self, commit: str) -> list[str]:
        name = self._name_for_keeping(commit)
        self.git.run("update-ref", f"refs/heads/{name}", commit)
        return [f"Work that is no part of this change is kept on the branch {name}."]

    def _point_at(self, commit: str) -> None:
        """Make a commit the branch's and the worktree's, and leave the files as they are."""
        name = f"refs/heads/{self.record.branch}"
        self._check_branch_is_free()
        self.git.run("rebase", "--quit", ok=(0, 1, 128))
        self.git.run("update-ref", "-m", "agentrq work", name, commit)
        self.git.run("symbolic-ref", "HEAD", name)
        self.git.run("reset", "--quiet")

    def _heads(self) -> list[str]:
        return list(filter(None, map(self.git.commit_of, ("HEAD", "MERGE_HEAD"))))

    def _base_of(self, heads: list[str]) -> str:
        """Find the latest commit of the base branch that the work includes. It never moves back."""
        record = self.record
        found = (
            self.git.run("merge-base", self.base_tip, record.floor, *heads, ok=(0, 1)).stdout.decode().strip()
        )
        return found if found and self.git.is_ancestor(record.base, found) else record.base

    def _are_fit(self, heads: list[str], base: str, secret: str) -> bool:
        """Whether none of the new commits holds anything private."""
        private, git = self.record.private, self.git
        commits = git.run("rev-list", *heads, "--not", self.record.floor, base, "--").stdout
        if not commits:
            return True
        # Of a merge, this shows only what neither side had.
        each = ("diff-tree", "--stdin", "-r", "--root", "-c")
        if (
            secret
            and secret.encode() in git.run(*each, "--patch", "--text", "--pretty=raw", given=commits).stdout
        ):
            return False
        rows = rows_in(git.run(*each, "--no-commit-id", *RAW, given=commits).stdout)
        return not any(private.holds(row.path, row.blob) or row.path in private.patches for row in rows)

    def _has_more_than(self, tip: str, secret: str) -> bool:
        record, head = self.record, self.git.commit_of("HEAD")
        if not (
            tip and head and self.git.is_ancestor(head, tip) and self._are_fit([tip], record.base, secret)
        ):
            return True
        # The commits of a repository inside it are nowhere else.
        rows = rows_in(self.git.run("diff-tree", "-r", *RAW, record.base, head).stdout)
        if self._edited() or any(row.mode == _SUBMODULE for row in rows):
            return True
        return record.private.tree_without(self.git, head)[0] != self.git.tree_of(head)

    def _edited(self) -> list[str]:
        """List the submodules that have uncommitted changes."""
        if not (self.folder / ".gitmodules").exists():
            return []
        status = ("status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none")
        rows = [line.split(" ", 8) for line in paths_in(self.git.run(*status).stdout) if line[0] == "1"]
        return [row[8] for row in rows if row[2][0] == "S" and row[2][2:] != ".."]
