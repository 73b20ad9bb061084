"""Reads and changes git's trees as objects. A path only names an entry, so none leads to the disk."""

import re
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from foundation import limits
from foundation.errors import Refused
from foundation.git import Git
from foundation.text import one_line
from tasks.code.models import Edit

FILE, FOLDER, LINK, SUBMODULE = "100644", "040000", "120000", "160000"
_NAME_BYTES = 255
# Also as Windows and macOS read a name, since people check the branch out there.
_GITS_OWN = re.compile(r"(?:\.git|git~1)[. ]*(?::.*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    mode: str
    id: str
    path: str


def checked_path(path: str, *, may_be_root: bool = False) -> str:
    """Tidy a path as a model wrote it, and refuse one that git or a later checkout must not be given."""
    names = [name for name in path.split("/") if name not in ("", ".")]
    if not (names or may_be_root):
        raise Refused("Give a file's path from the top of the repository, such as src/app.py.")
    if ".." in names or "\\" in path or re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", path):
        raise Refused("A path starts at the top of the repository, parts its names by /, and has no “..”.")
    if len(path.encode()) > limits.CODE_PATH_BYTES or any(len(name.encode()) > _NAME_BYTES for name in names):
        raise Refused("That path is too long.")
    seen = ("".join(sign for sign in name if unicodedata.category(sign) != "Cf") for name in names)
    if any(map(_GITS_OWN.fullmatch, seen)):
        raise Refused("Git's own folder is not part of the repository's files.")
    return "/".join(names)


@dataclass(frozen=True)
class Tree:
    git: Git
    id: str

    def entry(self, path: str) -> Entry | None:
        return next((each for each in self._listed("--", path) if each.path == path), None)

    def children(self, folder: str) -> Iterator[Entry]:
        return self._listed(*(["--", f"{folder}/"] if folder else []))

    def files(self, under: str = "") -> Iterator[Entry]:
        return self._listed("-r", *(["--", under] if under else []))

    def content(self, entry: Entry) -> bytes:
        if (size := int(self.git.text("cat-file", "-s", entry.id))) > limits.CODE_FILE_BYTES:
            raise Refused(
                f"{one_line(entry.path, 200)} has {size:,} bytes; the limit is {limits.CODE_FILE_BYTES:,}."
            )
        return self.git.run("cat-file", "blob", entry.id).stdout

    def edited(self, edits: Sequence[Edit]) -> "Tree":
        if not edits:
            return self
        lines = []
        # Deletions first, since a file may take the place of a folder.
        for edit in sorted(edits, key=lambda each: bool(each.mode)):
            blob = "0" * len(self.id)
            if edit.mode:
                blob = self.git.text("hash-object", "-w", "--stdin", given=bytes(edit.content))
            lines.append(f"{edit.mode or 0} {blob}\t{edit.path}\0")
        with self._index() as git:
            git.run("update-index", "-z", "--index-info", given="".join(lines).encode())
            return Tree(self.git, git.text("write-tree"))

    def generated(self, paths: Sequence[str]) -> list[str]:
        """Keep the paths that the tree's own attributes mark as generated."""
        with self._index() as git:
            return git.generated(paths)

    def _listed(self, *arguments: str) -> Iterator[Entry]:
        for record in self.git.records(
            "--literal-pathspecs", "ls-tree", "-z", self.id, *arguments, end=b"\0"
        ):
            facts, _, path = record.decode(errors="replace").partition("\t")
            mode, _, object_id = facts.split()
            yield Entry(mode, object_id, path)

    @contextmanager
    def _index(self) -> Iterator[Git]:
        with tempfile.TemporaryDirectory(dir=self.git.folder) as folder:
            git = Git(self.git.folder, {**self.git.environment, "GIT_INDEX_FILE": str(Path(folder, "index"))})
            git.run("read-tree", self.id)
            yield git
