"""The files that a lesson is for, where its `when` is a list of patterns such as `src/**/*.py, *.sql`."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath

from foundation import limits

EVERY_FILE = "**"
# A star, a folder, or a file in a folder. "Refunds/returns" and "Node.js" are situations like any other.
_PATTERN = re.compile(r"\*+|\S*(?:\*\.|\.\*|\*/|/\S*\*)\S*|\S+/|\S*/[^\s/]*\.\w+")
# Beside a pattern, "Makefile" and "setup.py" are files too.
_FILE = re.compile(r"[\w-]*(?:\.[\w-]+)+|[A-Z]\w*file")
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_LISTED = re.compile(r"(?:\{[^{}\s]*\}|[^\s,])+")
_NOT_IN_A_PATTERN = re.compile(r"[\s,*]|^!")


@dataclass(frozen=True)
class Paths:
    """Patterns that match as in `.gitignore`: `*` stays in one folder, a bare name is in any, and `!`
    leaves files out."""

    patterns: tuple[str, ...]

    def __str__(self) -> str:
        return ", ".join(self.patterns)

    def matches(self, path: str) -> bool:
        names = path.split("/")
        fitting = (each for each in reversed(self.patterns) if _matches(_segments(each), names))
        last = next(fitting, None)
        return all(each.startswith("!") for each in self.patterns) if last is None else last[0] != "!"

    def widened_to(self, path: str) -> "Paths":
        """Take in another file: its kind in every folder if the kind is here, or else its own place."""
        if self.matches(path):
            return self
        kind = _kind_of(path)
        others = tuple(each for each in self.patterns if not each.endswith(f"/{kind}"))
        wider = Paths((*others, *(around(path) if others == self.patterns else of_its_kind(path)).patterns))
        return wider if len(str(wider)) <= limits.WHEN else Paths((EVERY_FILE,))


@lru_cache(maxsize=4096)
def paths_in(when: str) -> Paths | None:
    """Read a lesson's `when` as patterns. None if it names a situation in words."""
    patterns = tuple(each for listed in _LISTED.findall(when) for each in _spelled_out(listed))
    others = [each for each in patterns if not _PATTERN.fullmatch(each)]
    are_files = len(others) < len(patterns) and all(_FILE.fullmatch(each.lstrip("!")) for each in others)
    return Paths(patterns) if are_files else None


def around(path: str) -> Paths:
    """Choose the files that a remark on this one is for: those of its kind in its top folder."""
    top, is_in_folder, _ = path.partition("/")
    pattern = f"{_literal(top)}/**/{_kind_of(path)}"
    return Paths((pattern,)) if is_in_folder and len(pattern) <= limits.WHEN else of_its_kind(path)


def of_its_kind(path: str) -> Paths:
    kind = _kind_of(path)
    pattern = kind if kind.startswith("*") else f"**/{kind}"
    return Paths((pattern if len(pattern) <= limits.WHEN else EVERY_FILE,))


def _spelled_out(pattern: str) -> list[str]:
    """Turn `*.{js,ts}` into its two patterns."""
    if not (choice := _CHOICE.search(pattern)):
        return [pattern]
    return [pattern.replace(choice[0], each, 1) for each in choice[1].split(",")]


def _kind_of(path: str) -> str:
    """Such as `*.py`, or `Makefile` for a name without an ending."""
    file = PurePosixPath(path)
    return f"*{_literal(file.suffix)}" if file.suffix else _literal(file.name)


def _literal(name: str) -> str:
    return _NOT_IN_A_PATTERN.sub("?", name)


@lru_cache(maxsize=4096)
def _segments(pattern: str) -> tuple[str, ...]:
    pattern = pattern.removeprefix("!")
    anchored = pattern if "/" in pattern.rstrip("/") else f"**/{pattern}"
    whole = anchored.removeprefix("./").lstrip("/") + ("**" if pattern.endswith("/") else "")
    # Brackets are part of many a file's name, as in `pages/[id].tsx`.
    return tuple(whole.replace("[", "[[]").split("/"))


def _matches(segments: tuple[str, ...], names: list[str]) -> bool:
    """Keep every count of names that the segments so far can stand for, so that nothing is tried twice."""
    reached = {0}
    for segment in segments:
        if segment == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], segment)}
        if not reached:
            return False
    return len(names) in reached
