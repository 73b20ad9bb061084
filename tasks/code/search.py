"""Searches a tree with `git grep`.

Git reads plain files several times faster than its own objects. So each mirror keeps one export, which is
moved to the tree that is searched by writing only the files that differ.
"""

import re
import shutil
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from filelock import FileLock

from foundation.errors import Refused
from foundation.git import Git, GitError, TookTooLong
from tasks.code.trees import Tree

SECONDS = 20
EXPORT_SECONDS = 600
# How long a search waits for the export, before it reads the objects instead.
WAIT_SECONDS = 1
LINE_CHARACTERS = 240
_MATCH = re.compile(rb"([^\0]*)\0(\d+)\0(\d+)\0(.*)", re.DOTALL)


@dataclass(frozen=True)
class Match:
    path: str
    line: int
    text: str


def matches(
    tree: Tree, pattern: str, *, path: str = "", ignores_case: bool = False, may_export: bool = True
) -> Generator[Match, None, None]:
    """Yield the lines that match, as git finds them. Close it to stop git: nothing more is then read."""
    if re.search(r"[\n\0]", pattern):
        raise Refused("A pattern matches within one line.")
    options = ["grep", "-I", "-z", "--line-number", "--column", "--perl-regexp", *["-i"] * ignores_case]
    # As bytes, which is quicker and finds ASCII in any encoding, unless letters beyond it are sought.
    locale = "C" if pattern.isascii() else "C.UTF-8"
    with ExitStack() as stack:
        export = stack.enter_context(exported(tree)) if may_export else None
        arguments = [*options, "-e", pattern, *([] if export else [tree.id]), "--", *_pathspec(path)]
        try:
            for record in (export or tree.git).records(*arguments, ok=(0, 1), seconds=SECONDS, LC_ALL=locale):
                if found := _MATCH.match(record.removeprefix(f"{tree.id}:".encode())):
                    yield Match(_text(found[1]), int(found[2]), _around(found[4], int(found[3])))
        except TookTooLong:
            raise Refused(
                f"The search took over {SECONDS} seconds. Give a plainer pattern or a path."
            ) from None
        except GitError as error:
            if re.search(r"-e option, |pcre2_|Perl-compatible", str(error)):
                raise Refused(f"The pattern cannot be used. Escape ( [ . * + ? with \\. {error}") from None
            raise


@contextmanager
def exported(tree: Tree) -> Iterator[Git | None]:
    """Hold the mirror's export at this tree. None if it is busy, or cannot be made."""
    export = None
    with ExitStack() as stack:
        with suppress(GitError, OSError):
            stack.enter_context(FileLock(tree.git.folder / "export.lock").acquire(timeout=WAIT_SECONDS))
            export = _export(tree)
        yield export


def _export(tree: Tree) -> Git | None:
    folder = tree.git.folder / "export"
    files, mark = folder / "files", folder / "tree"
    places = {"GIT_WORK_TREE": str(files), "GIT_INDEX_FILE": str(folder / "index")}
    git = Git(files, {**tree.git.environment, **places})
    is_whole = mark.exists() and files.exists() and (folder / "index").exists()
    if is_whole and mark.read_text() == tree.id:
        return git
    # Where the disk takes README and Readme for one file, one of them would be lost.
    if (tree.git.folder / "GIT").exists():
        return None
    if is_whole:
        mark.unlink()
    else:
        shutil.rmtree(folder, ignore_errors=True)
        files.mkdir(parents=True)
    try:
        git.run("-c", "core.symlinks=false", "read-tree", "--reset", "-u", tree.id, seconds=EXPORT_SECONDS)
    except GitError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    mark.write_text(tree.id)
    return git


def _pathspec(path: str) -> list[str]:
    if "*" in path:
        return [":(top)" + re.sub(r"[\[?]", r"\\\g<0>", path)]
    return [f":(top,literal){path}"] if path else []


def _around(line: bytes, column: int) -> str:
    """Cut a long line down to the part with the match."""
    start = max(min(column, len(line)) - LINE_CHARACTERS // 2, 0) if len(line) > LINE_CHARACTERS else 0
    text = _text(line[start : start + 4 * LINE_CHARACTERS]).removesuffix("\r")
    return "…" * bool(start) + text[:LINE_CHARACTERS] + "…" * (len(text) > LINE_CHARACTERS)


def _text(printed: bytes) -> str:
    return printed.decode(errors="replace")
