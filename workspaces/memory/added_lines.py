"""A change as checks read it: the lines that it adds, file by file."""

import re
import time
from bisect import bisect_right
from functools import cached_property, lru_cache
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

import regex

from foundation.diffs import DiffFile, files_of, lines_of
from workspaces.memory.paths import Paths

SECONDS_A_CHECK = 1.0
SECONDS_FOR_ALL_CHECKS = 5.0
_ADDED = re.compile(r"\n\+([^\n]*)")
_NAME, _COMPARISON = r"[\w$]", r"[=!<>]"


@lru_cache(maxsize=4096)
def literally(code: str) -> regex.Pattern[str]:
    """Match code as it is written, apart from spacing. `print(` is not in `pprint(`, nor `==` in `===`."""
    pieces = code.split()
    pattern = regex.escape(pieces[0])
    for before, piece in pairwise(pieces):
        is_needed = re.fullmatch(_NAME * 2, before[-1] + piece[0])
        pattern += r"[ \t]" + ("++" if is_needed else "*+") + regex.escape(piece)
    for signs in (_NAME, _COMPARISON):
        pattern = f"(?<!{signs}){pattern}" if re.match(signs, pieces[0]) else pattern
        pattern = f"{pattern}(?!{signs})" if re.match(signs, pieces[-1][-1]) else pattern
    return regex.compile(pattern)


class _Selection(NamedTuple):
    """Some files, all that they gain as one text, and where each starts in it."""

    files: list[DiffFile]
    text: str
    starts: list[int]


class AddedLines:
    """Reads a file of a diff only if a check is for it, and numbers its lines only if one fails there."""

    def __init__(self, diff: str) -> None:
        self._diff = diff
        self._selections: dict[Paths, _Selection] = {}
        self._numbers: dict[int, list[int]] = {}
        self._seconds_left = SECONDS_FOR_ALL_CHECKS

    def files_in(self, paths: Paths) -> list[DiffFile]:
        """List the matching files that gain lines."""
        return self._selection(paths).files

    def find(self, pattern: regex.Pattern[str], paths: Paths, most: int) -> list[tuple[str, int, str]]:
        """List the first matches, each as its file, its line and its text. Raises `TimeoutError`."""
        if self._seconds_left <= 0:
            raise TimeoutError
        selection, started = self._selection(paths), time.thread_time()
        try:
            matches = pattern.finditer(selection.text, timeout=min(SECONDS_A_CHECK, self._seconds_left))
            found = list(islice(matches, most)) if selection.files else []
        except MemoryError:
            raise TimeoutError from None
        finally:
            self._seconds_left -= time.thread_time() - started
        return [(*self._place(selection, match.start()), match[0]) for match in found]

    @cached_property
    def _files(self) -> list[DiffFile]:
        return [file for file in files_of(self._diff) if file.added]

    def _selection(self, paths: Paths) -> _Selection:
        if paths not in self._selections:
            files = [file for file in self._files if paths.matches(file.path)]
            texts = list(map(self._added_to, files))
            starts = list(accumulate((len(text) + 1 for text in texts[:-1]), initial=0))
            self._selections[paths] = _Selection(files, "\n".join(texts), starts)
        return self._selections[paths]

    def _added_to(self, file: DiffFile) -> str:
        lines = _ADDED.findall(self._diff, self._diff.find("\n@@ ", file.start, file.end), file.end)
        return "\n".join(lines).replace("\r\n", "\n").removesuffix("\r")

    def _place(self, selection: _Selection, offset: int) -> tuple[str, int]:
        at = bisect_right(selection.starts, offset) - 1
        file, count = selection.files[at], selection.text.count("\n", selection.starts[at], offset)
        if file.start not in self._numbers:
            added = (line for line in lines_of(self._diff, file) if line.sign == "+")
            self._numbers[file.start] = [line.new or 0 for line in added]
        numbers = self._numbers[file.start]
        # A diff that an agent sent may have lines outside any hunk.
        return file.path, numbers[count] if count < len(numbers) else 0
