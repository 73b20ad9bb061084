"""Runs git. `agentrq work` imports this too, so it loads no Django."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from foundation import limits
from foundation.text import one_line, storable

SECONDS = 120
_RECORD_BYTES = 1 << 20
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
        try:
            done = subprocess.run(
                ["git", "-C", str(self.folder), *arguments],
                input=given,
                capture_output=True,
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
            raise GitError(f"Git says: {one_line(_text(done.stderr or done.stdout), 500)}")
        return done

    def text(self, *arguments: str, given: bytes = b"", **variables: str) -> str:
        """Return what a command prints, without its last line end."""
        return _text(self.run(*arguments, given=given, ok=(0,), seconds=SECONDS, **variables).stdout).rstrip(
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

    def diff(self, old: str, new: str) -> str:
        return _text(self.run(*_DIFF, old, new).stdout)

    def bundle(self, base: str, commit: str, branch: str) -> bytes:
        """Write what `git bundle create` would, without needing the branch to exist."""
        version = "# v2 git bundle" if len(commit) == 40 else "# v3 git bundle\n@object-format=sha256"
        header = f"{version}\n-{base} \n{commit} refs/heads/{branch}\n\n"
        packing = ("pack-objects", "--stdout", "--thin", "--delta-base-offset", "--quiet")
        return header.encode() + self.run(*packing, given=f"{commit}\n^{base}\n".encode()).stdout


def _text(printed: bytes) -> str:
    return storable(printed.decode(errors="replace"))
