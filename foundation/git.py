"""Runs git. `agentrq work` imports this too, so it loads no Django."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from foundation import limits
from foundation.text import one_line, storable

SECONDS = 120
_RECORD_BYTES = 1 << 20
_MOST_CONFLICTS = 100
# A diff must read the same whatever somebody's settings are, and run no program that they name.
_DIFF = (
    *("-c", "core.quotePath=false", "-c", "diff.suppressBlankEmpty=false", "diff-tree", "-r", "--patch"),
    *("--find-renames", "--full-index", "--no-ext-diff", "--no-textconv", "--no-color", "--unified=3"),
    *("--diff-algorithm=myers", "--indent-heuristic", "--ignore-submodules=none"),
)
# These would point git at another repository, as when we are started from a hook.
_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")

_NOT_IN_A_BRANCH = re.compile(
    r"[\x00-\x20\x7f~^:?*\[\\\ud800-\udfff]|\.\.|@\{|//|/\.|\.lock(/|$)|^[-./]|[./]$|^(@|HEAD)$|^refs/"
)


class GitError(Exception):
    """Git failed, took too long or is not installed. The message is fit to be shown."""


def is_branch_name(name: str) -> bool:
    """Whether git allows a branch this name, and could take it for nothing else."""
    return 0 < len(name) <= limits.BRANCH and not _NOT_IN_A_BRANCH.search(name)


def is_commit(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", text))


class TookTooLong(GitError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"Git did not finish within {seconds:.0f} seconds.")


def own_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATIONS}


def as_variables(settings: Mapping[str, str], *, after: int = 0) -> dict[str, str]:
    """Give git settings by its environment, which unlike its arguments other users cannot read.

    `after` is how many the environment has already.
    """
    variables = {"GIT_CONFIG_COUNT": str(after + len(settings))}
    for number, (key, value) in enumerate(settings.items(), after):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


@dataclass(frozen=True)
class Git:
    folder: Path
    environment: Mapping[str, str] = field(default_factory=own_environment, repr=False)

    def run(
        self,
        *arguments: str,
        given: bytes = b"",
        ok: Collection[int] = (0,),
        seconds: float = SECONDS,
        **variables: str,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a command with `given` as its input. Raises `GitError` for a status that is not `ok`."""
        return self._run(arguments, given, ok, seconds, variables, subprocess.PIPE)

    def _run(
        self,
        arguments: Iterable[str],
        given: bytes,
        ok: Collection[int],
        seconds: float,
        variables: Mapping[str, str],
        output: int | IO[bytes],
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            done = subprocess.run(
                ["git", "-C", str(self.folder), *arguments],
                input=given,
                stdout=output,
                stderr=subprocess.PIPE,
                env={**self.environment, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **variables},
                timeout=seconds,
                # With no terminal, ssh cannot stop to ask for a passphrase.
                start_new_session=True,
            )
        except FileNotFoundError:
            raise GitError("Git is not installed.") from None
        except subprocess.TimeoutExpired:
            raise TookTooLong(seconds) from None
        if done.returncode not in ok:
            raise GitError(f"Git says: {one_line(_text(done.stderr or done.stdout or b''), 500)}")
        return done

    def text(self, *arguments: str, given: bytes = b"", **variables: str) -> str:
        """Return what a command prints, without its last line end."""
        return _text(self._run(arguments, given, (0,), SECONDS, variables, subprocess.PIPE).stdout).rstrip(
            "\n"
        )

    def records(
        self,
        *arguments: str,
        end: bytes = b"\n",
        ok: Collection[int] = (0,),
        seconds: float = SECONDS,
        **variables: str,
    ) -> Iterator[bytes]:
        """Yield what a command prints as it comes, in bounded memory: a very long record is cut short.

        Closing the iterator stops git. An error that git goes on after also raises `GitError`, at the end.
        """
        with tempfile.TemporaryFile() as complaints:
            try:
                process = subprocess.Popen(
                    ["git", "-C", str(self.folder), *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=complaints,
                    env={**self.environment, "LC_ALL": "C", **variables},
                )
            except FileNotFoundError:
                raise GitError("Git is not installed.") from None
            is_late = threading.Event()

            def stop() -> None:
                is_late.set()
                process.kill()

            with process:
                (timer := threading.Timer(seconds, stop)).start()
                try:
                    assert process.stdout
                    rest = b""
                    while chunk := os.read(process.stdout.fileno(), 1 << 16):
                        first, *others = chunk.split(end)
                        *whole, rest = rest + first if len(rest) < _RECORD_BYTES else rest, *others
                        yield from whole
                    process.wait()
                finally:
                    timer.cancel()
                    process.kill()
            if is_late.is_set():
                raise TookTooLong(seconds)
            complaints.seek(0)
            said = _text(complaints.read(4000))
            if process.returncode not in ok or "error: " in said:
                raise GitError(f"Git says: {one_line(said, 500)}")

    def commit_of(self, name: str) -> str:
        """Return the commit that a name stands for, or nothing if there is none."""
        asked = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        return self.run(*asked, ok=(0, 1)).stdout.decode().strip()

    def is_ancestor(self, commit: str, of: str) -> bool:
        return self.run("merge-base", "--is-ancestor", commit, of, ok=(0, 1)).returncode == 0

    def tree_of(self, commit: str) -> str:
        return self.text("rev-parse", f"{commit}^{{tree}}")

    def merged(self, one: str, other: str) -> tuple[str, list[str]]:
        """Merge two commits in memory, and return the tree and the conflicts.

        Both are empty for unrelated commits, and before git 2.38.
        """
        asked = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", one, other)
        tree, *paths = self.run(*asked, ok=(0, 1, 128, 129)).stdout.rstrip(b"\0").split(b"\0")
        return _text(tree), list(map(_text, paths))

    def is_merged(self, commit: str, into: str) -> bool:
        """Whether a commit has nothing left to bring, also if it was squashed or rebased."""
        return self.is_ancestor(commit, into) or self.merged(commit, into) == (self.tree_of(into), [])

    def drift(self, commit: str, tip: str) -> tuple[int, list[str]]:
        """Return by how many commits a base branch has moved on, and the paths that conflict."""
        behind = int(self.text("rev-list", "--count", f"{commit}..{tip}"))
        if not behind or self.is_ancestor(commit, tip):
            return 0, []
        return behind, self.merged(commit, tip)[1][:_MOST_CONFLICTS]

    def diff(self, old: str, new: str) -> str:
        """Return a diff. One that is far over `limits.DIFF` is cut off, but is still over it."""
        with tempfile.TemporaryFile() as diff:
            self._run((*_DIFF, old, new), b"", (0,), SECONDS, {}, diff)
            diff.seek(0)
            # A character has up to four bytes.
            return _text(diff.read(4 * limits.DIFF + 1))

    def diff_since(self, before: str, base: str, commit: str) -> str:
        """Return what is new in a commit since an earlier one, without what a merge of `base` brought in."""
        if not self.is_ancestor(base, before):
            before = self.merged(before, base)[0] or before
        return self.diff(before, commit)

    def generated(self, paths: Iterable[str]) -> list[str]:
        """Keep the paths that the attributes in the index mark as generated."""
        asked = ("check-attr", "--cached", "--stdin", "-z", "linguist-generated")
        said = list(map(_text, self.run(*asked, given="\0".join(paths).encode()).stdout.split(b"\0")))
        return [path for path, value in zip(said[::3], said[2::3], strict=False) if value in ("set", "true")]

    def bundle(self, base: str, commit: str, branch: str) -> bytes:
        """Write what `git bundle create` would, without needing the branch to exist.

        One that is over `limits.BUNDLE_BYTES` is cut off just past that, since it will not be kept.
        """
        version = "# v2 git bundle" if len(commit) == 40 else "# v3 git bundle\n@object-format=sha256"
        header = f"{version}\n-{base} \n{commit} refs/heads/{branch}\n\n"
        packing = ("pack-objects", "--stdout", "--thin", "--delta-base-offset", "--quiet")
        with tempfile.TemporaryFile() as pack:
            self._run(packing, f"{commit}\n^{base}\n".encode(), (0,), SECONDS, {}, pack)
            pack.seek(0)
            return header.encode() + pack.read(limits.BUNDLE_BYTES)


def _text(printed: bytes) -> str:
    return storable(printed.decode(errors="replace"))
