"""A change as checks read it: the lines that it adds, file by file."""

import re
import time
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice, pairwise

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


class AddedLines:
    """Reads a file of a diff only if a check is for it, and numbers its lines only if one fails there."""

    def __init__(self, diff: str) -> None:
        self._diff = diff
        self._texts: dict[DiffFile, str] = {}
        self._numbers: dict[DiffFile, list[int]] = {}
        self._matching: dict[Paths, list[DiffFile]] = {}
        self._seconds_left = SECONDS_FOR_ALL_CHECKS

    def files_in(self, paths: Paths) -> list[DiffFile]:
        """List the matching files that gain lines."""
        if paths not in self._matching:
            self._matching[paths] = [file for file in self._files if paths.matches(file.path)]
        return self._matching[paths]

    def find(self, pattern: regex.Pattern[str], paths: Paths, most: int) -> list[tuple[str, int, str]]:
        """List the first matches, each as its file, its line and its text. Raises `TimeoutError`."""
        started = time.thread_time()
        try:
            deadline = started + min(SECONDS_A_CHECK, self._seconds_left)
            found = list(islice(self._matches(pattern, paths, deadline), most))
        except MemoryError:
            raise TimeoutError from None
        finally:
            self._seconds_left -= time.thread_time() - started
        return [(file.path, self._number(file, match.start()), match[0]) for file, match in found]

    def _matches(
        self, pattern: regex.Pattern[str], paths: Paths, deadline: float
    ) -> Iterator[tuple[DiffFile, regex.Match[str]]]:
        for file in self.files_in(paths):
            text = self._text(file)
            if (seconds := deadline - time.thread_time()) <= 0:
                raise TimeoutError
            yield from ((file, match) for match in pattern.finditer(text, timeout=seconds))

    @cached_property
    def _files(self) -> list[DiffFile]:
        return [file for file in files_of(self._diff) if file.added]

    def _text(self, file: DiffFile) -> str:
        if file not in self._texts:
            body = self._diff.find("\n@@ ", file.start, file.end)
            lines = _ADDED.findall(self._diff, body, file.end)
            self._texts[file] = "\n".join([*lines, ""]).replace("\r\n", "\n")[:-1]
        return self._texts[file]

    def _number(self, file: DiffFile, place: int) -> int:
        if file not in self._numbers:
            self._numbers[file] = [line.new or 0 for line in lines_of(self._diff, file) if line.sign == "+"]
        numbers = self._numbers[file]
        # A diff that an agent sent may have lines outside any hunk.
        return numbers[at] if (at := self._text(file).count("\n", 0, place)) < len(numbers) else 0
