"""The person's checkout, which is only read, and what all the worktrees of its repository share."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from platformdirs.unix import Unix

from agentrq.work.errors import Console, Fatal, TaskFailed
from agentrq.work.process import Command
from foundation.git import Git, GitError, as_variables, is_branch_name, own_environment

T = TypeVar("T")
INCLUDE_FILE = ".worktreeinclude"
FETCH_SECONDS = 30
# How long a remote that did not answer is left alone.
FETCH_PAUSE = 120
# Our own commands run no hook, and leave nothing running in the background.
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.safecrlf": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
}
_IDENTITY = {"name": "AgentRQ", "email": "agentrq@localhost"}


@dataclass(frozen=True)
class Options:
    """The flags of `agentrq work` that are about worktrees."""

    base: str = ""
    setup: str = ""
    copy: list[str] = field(default_factory=list)
    allow_tests: list[str] = field(default_factory=list)
    worktrees: Path | None = None


class Project:
    def __init__(self, top: Path, command: Command, options: Options, url: str, console: Console) -> None:
        self.top, self.options, self.console = top, options, console
        self.subfolder = command.folder.relative_to(top)
        usable = own_environment()
        environment = {name: value for name, value in command.environment.items() if name in usable}
        environment |= _missing_identity(Git(top, environment))
        self._command = replace(command, environment=environment)
        settings = as_variables(_SETTINGS, after=int(environment.get("GIT_CONFIG_COUNT") or 0))
        self.git = Git(top, environment | settings | {"GIT_LITERAL_PATHSPECS": "1"})
        self.base_branch = options.base or self.git.text("branch", "--show-current")
        self._first_commit = self.git.commit_of("HEAD")
        self._copied = [self._checked_copy(path) for path in options.copy]
        self._fetched_until: dict[str, float] = {}
        shared = (top / self.git.text("rev-parse", "--git-common-dir")).resolve()
        root = (options.worktrees or Unix("agentrq").user_state_path / "worktrees").resolve()
        self._home = root / f"{top.name[:40]}-{hashlib.sha256(bytes(shared)).hexdigest()[:8]}"
        self.worktrees = self._home / url.rstrip("/").rpartition("/")[2]

    @classmethod
    def around(cls, command: Command, options: Options, url: str, console: Console) -> "Project | None":
        """Find the repository that the command's folder is part of, and check that tasks can work in it."""
        try:
            if top := _top_of(command.folder, console):
                project = cls(top, command, options, url, console)
                project._check()
                return project
        except GitError as error:
            raise Fatal(f"{error} To work without worktrees, add --in-place.") from None
        if options != Options():
            raise Fatal(
                "--base, --setup, --copy, --allow-tests and --worktrees need a folder that git tracks, "
                f"and {command.folder} is none."
            )
        return None

    def command_in(self, worktree: Path) -> Command:
        """Move the command to a worktree. A file that it names and only the checkout has is used there."""
        folder, own = worktree / self.subfolder, self._command.folder
        folder.mkdir(parents=True, exist_ok=True)

        def found(argument: str) -> str:
            flag, sign, path = argument.partition("=") if argument.startswith("-") else ("", "", argument)
            is_left_behind = os.path.isfile(own / path) and not os.path.exists(folder / path)  # noqa: PTH110, PTH113
            return f"{flag}{sign}{own / path}" if is_left_behind else argument

        program, *rest = self._command.arguments
        return replace(
            self._command,
            arguments=[found(program) if "/" in program else program, *map(found, rest)],
            folder=folder,
            environment=self._command.environment | {"PWD": str(folder), "AGENTRQ_CHECKOUT": str(own)},
        )

    def files_to_copy(self) -> list[str]:
        listing = ("ls-files", "-z", "--others")
        found = paths_in(self.git.run(*listing, "--", *self._copied).stdout) if self._copied else []
        if (self.top / INCLUDE_FILE).is_file():
            found += paths_in(self.git.run(*listing, "--ignored", f"--exclude-from={INCLUDE_FILE}").stdout)
        return sorted(set(found))

    def tip_of(self, branch: str, *, is_pushed: bool = False) -> str:
        """Return a base branch's latest commit, here or at its remote.

        Commits that are only here count unless the work `is_pushed`, since they would be pushed with it.
        """
        if not branch:
            return self._first_commit
        here, there = self.git.commit_of(f"refs/heads/{branch}"), self._remote_tip(branch)
        if not (here or there):
            raise TaskFailed(f"The base branch {branch} is neither in {self.top} nor at its remote.")
        if not (here and there) or self.git.is_ancestor(here, there):
            return there or here
        if is_pushed:
            self.console.say_once(f"Tasks do not see the commits on {branch} that you have not pushed.")
            return there
        if not self.git.is_ancestor(there, here):
            self.console.say_once(f"{branch} and its remote have diverged. Tasks start from yours.")
        return here

    def fetch(self, branch: str) -> None:
        """Fetch a branch to a name of our own, so that none of the person's names moves."""
        remote, asked_at = self._remote_of(branch) if branch else "", time.monotonic()
        if not remote:
            return
        quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
        names = f"+refs/heads/{branch}:refs/agentrq/remote/{branch}"
        with self.locked("fetch"):
            # Tasks that start together share one fetch.
            if asked_at < self._fetched_until.get(branch, 0):
                return
            self._fetched_until[branch] = time.monotonic()
            try:
                self.git.run("fetch", *quietly, "--", remote, names, seconds=FETCH_SECONDS)
            except GitError as error:
                if "couldn't find remote ref" not in str(error):
                    self._fetched_until[branch] = time.monotonic() + FETCH_PAUSE
                    self.console.say_once(
                        f"Could not fetch {branch}, so tasks start from what is here. {error}"
                    )

    @contextmanager
    def locked(self, purpose: str) -> Iterator[None]:
        """Take turns with other threads and processes. Git would fail rather than wait."""
        with (self._home / f"{purpose}.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _remote_of(self, branch: str) -> str:
        named = self.git.run("config", "--get", f"branch.{branch}.remote", ok=(0, 1)).stdout
        remote = os.fsdecode(named).strip() or "origin"
        return remote if remote in self.git.text("remote").split("\n") else ""

    def _remote_tip(self, branch: str) -> str:
        if not (remote := self._remote_of(branch)):
            return ""
        ours = self.git.commit_of(f"refs/agentrq/remote/{branch}")
        theirs = self.git.commit_of(f"refs/remotes/{remote}/{branch}")
        return theirs if not ours or (theirs and self.git.is_ancestor(ours, theirs)) else ours

    def _checked_copy(self, name: str) -> str:
        path = Path(os.path.normpath(self._command.folder / name))
        if not path.is_relative_to(self.top) or not path.exists():
            raise Fatal(f"--copy {name}: there is no such file or folder in {self.top}.")
        inside = str(path.relative_to(self.top))
        if not self.git.run("ls-files", "--others", "--directory", "--", inside).stdout:
            raise Fatal(f"--copy {name}: git tracks it, so each worktree has its committed version.")
        return inside

    def _check(self) -> None:
        if self.options.worktrees and self.worktrees.is_relative_to(self.top):
            raise Fatal(f"--worktrees must name a folder outside {self.top}.")
        try:
            self.worktrees.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The home folder itself may be the checkout.
            if self.worktrees.is_relative_to(self.top):
                (self._home / ".gitignore").write_text("*\n")
        except OSError as error:
            raise Fatal(f"Worktrees cannot be made ({error}). Name a folder with --worktrees.") from None
        if base := self.options.base:
            if is_branch_name(base):
                self.fetch(base)
            if not (
                is_branch_name(base) and (self.git.commit_of(f"refs/heads/{base}") or self._remote_tip(base))
            ):
                raise Fatal(f"--base {base}: there is no such branch. Give its name without the remote's.")
        start = self.base_branch or f"commit {self._first_commit[:10]}"
        self.console.say(f"Each task gets its own branch from {start}, and a worktree in {self.worktrees}.")
        if self.git.run("--no-optional-locks", "status", "--porcelain").stdout:
            self.console.say("Tasks do not see what you have not committed. --copy or --in-place lets them.")


async def off_loop(function: Callable[..., T], *arguments: object) -> T:
    """Run git's work in a thread. A cancel waits for it, so that no lock is let go while it still writes."""
    running = asyncio.ensure_future(asyncio.to_thread(function, *arguments))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise


def paths_in(printed: bytes) -> list[str]:
    """Split what git prints with -z."""
    return [os.fsdecode(path) for path in printed.split(b"\0") if path]


def as_input(paths: Sequence[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _top_of(folder: Path, console: Console) -> Path | None:
    if not any((each / ".git").exists() for each in (folder, *folder.parents)):
        return None
    if not shutil.which("git"):
        console.say("Git is not installed, so tasks work in the folder itself.")
        return None
    git = Git(folder)
    found = git.run("rev-parse", "--show-toplevel", ok=(0, 128))
    if b"not a git repository" in found.stderr:
        return None
    if found.returncode:
        raise GitError(f"Git says: {os.fsdecode(found.stderr).strip()}")
    top = Path(os.fsdecode(found.stdout).removesuffix("\n")).resolve()
    # Such as a folder below a home folder whose settings are kept in git.
    if not git.commit_of("HEAD") or (top != folder and not git.run("ls-tree", "HEAD").stdout):
        console.say("Nothing in this folder is committed, so tasks work in the folder itself.")
        return None
    return top


def _missing_identity(git: Git) -> dict[str, str]:
    """Name an author where git knows none, so that the agent can commit too."""
    return {
        variable: value
        for part, value in _IDENTITY.items()
        if not git.run("config", "--get", f"user.{part}", ok=(0, 1)).stdout.strip()
        for variable in (f"GIT_AUTHOR_{part.upper()}", f"GIT_COMMITTER_{part.upper()}")
        if variable not in git.environment
    }
