"""Finds the lines that a comment is on."""

from foundation.diffs import DiffFile, files_of, lines_of
from reviews.comments.models import Comment
from tasks.code.models import Change

GAP = "…"
# Beside "old" and "new": the side of the change before, in what is new since.
BEFORE = "before"


class Places:
    """The lines of a change that a reviewer can have seen. Each file is read once."""

    def __init__(self, change: Change | None) -> None:
        self._change = change
        self._lines: dict[tuple[str, str], dict[int, str] | None] = {}

    def has_file(self, path: str) -> bool:
        return self._lines_of(path, Comment.Side.NEW) is not None

    def quote(self, path: str, side: str, first: int, last: int) -> str | None:
        """Give these lines, marking where the diff skips some. None unless it shows the first and last."""
        lines = self._lines_of(path, side) or {}
        if first not in lines or last not in lines:
            return None
        shown = sorted(number for number in lines if first <= number <= last)
        return "\n".join(lines[n] if n == first or n - 1 in lines else f"{GAP}\n{lines[n]}" for n in shown)

    def _lines_of(self, path: str, side: str) -> dict[int, str] | None:
        if (path, side) not in self._lines:
            self._lines[path, side] = self._read(path, side)
        return self._lines[path, side]

    def _read(self, path: str, side: str) -> dict[int, str] | None:
        if not (change := self._change):
            return None
        diffs: list[tuple[str, list[DiffFile]]] = [] if side == BEFORE else [(change.diff, change.files)]
        if side != Comment.Side.OLD:
            # What is new since the last review ends at the same commit, but starts from another.
            diffs.append((change.diff_since, files_of(change.diff_since)))
        found = [(diff, file) for diff, files in diffs for file in files if file.path == path]
        numbered = {
            number: line.text
            for diff, file in found
            for line in lines_of(diff, file)
            if (number := line.new if side == Comment.Side.NEW else line.old) is not None
        }
        return numbered if found else None
