"""Cuts a diff into files and parts, so that any part can be shown later without reading the others."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from foundation.diffs import HUNK, DiffFile, Line, files_of

# A part ends at the first unchanged line after so many, so that what was replaced stays beside its successor.
PART_LINES = 150
_MOST_LINES = 3 * PART_LINES
_MOST_CHARACTERS = 100_000
_LOCK_FILE = re.compile(
    r".*\.(lock|lockb|lockfile)|.*[-.]lock\.(json|ya?ml|hcl|toml)|go\.(work\.)?sum|npm-shrinkwrap\.json"
    r"|Package\.resolved"
)
_GENERATED = re.compile(
    r".*(\.min\.(m?js|css)|\.(m?js|css)\.map|\.pb\.(go|cc|h)|_pb2(_grpc)?\.pyi?|\.g\.dart)"
)
_MINIFIED_LINE = 1000


@dataclass(frozen=True, slots=True)
class Run:
    """Lines that follow each other: a hunk, or as much of one as a part holds."""

    # Its place in the diff's text.
    start: int
    end: int
    old: range
    new: range
    # The hunk's first line, or "" where this goes on from the part before.
    heading: str

    def lines(self, text: str) -> list[Line]:
        """Read its own stretch of the diff. A line keeps its carriage return, and git's remark is a line."""
        lines, old, new = [], self.old.start, self.new.start
        for row in text.removesuffix("\n").split("\n"):
            sign = row[:1] or " "
            has_old, has_new = sign in " -", sign in " +"
            lines.append(Line(sign, old if has_old else None, new if has_new else None, row[1:]))
            old, new = old + has_old, new + has_new
        return lines


@dataclass
class Part:
    number: int
    runs: list[Run] = field(default_factory=list)
    size: int = 0

    @property
    def old(self) -> range:
        return range(self.runs[0].old.start, self.runs[-1].old.stop)

    @property
    def new(self) -> range:
        return range(self.runs[0].new.start, self.runs[-1].new.stop)

    def has(self, side: str, line: int | None) -> bool:
        return line is not None and any(line in getattr(run, side) for run in self.runs)


@dataclass(frozen=True)
class File:
    number: int
    facts: DiffFile
    parts: list[Part]
    added: int
    removed: int
    # Of its name and its changes.
    digest: str
    # "lock file", "generated" or "minified" for what nobody wrote by hand.
    origin: str

    @property
    def path(self) -> str:
        return self.facts.path

    def part_with(self, side: str, line: int | None) -> Part | None:
        return next((part for part in self.parts if part.has(side, line)), None)


@dataclass(frozen=True)
class Outline:
    files: list[File]
    by_path: dict[str, File]
    added: int
    removed: int


def outline_of(diff: str) -> Outline:
    files = [_file(diff, number, facts) for number, facts in enumerate(files_of(diff))]
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    return Outline(files, {file.path: file for file in files}, added, removed)


def _file(diff: str, number: int, facts: DiffFile) -> File:
    parts = _parts(diff, facts)
    runs = [run for part in parts for run in part.runs]
    added, removed = (sum(diff.count(f"\n{sign}", run.start - 1, run.end) for run in runs) for sign in "+-")
    # Without the lines' numbers and the blobs' names, whose length depends on the clone.
    content = "".join(diff[run.start : run.end] for run in runs) or diff[facts.start : facts.end]
    digest = hashlib.sha256(f"{facts.old_path}\0{facts.path}\0{facts.mode}\0{content}".encode()).hexdigest()
    origin = _origin(PurePosixPath(facts.path).name, len(content) // (sum(part.size for part in parts) or 1))
    return File(number, facts, parts, added, removed, digest, origin)


def _origin(name: str, mean_length: int) -> str:
    if _LOCK_FILE.fullmatch(name):
        return "lock file"
    if _GENERATED.fullmatch(name):
        return "generated"
    return "minified" if mean_length > _MINIFIED_LINE and name.endswith((".js", ".mjs", ".css")) else ""


def _parts(diff: str, facts: DiffFile) -> list[Part]:
    parts = [Part(0)]
    at = start = part_start = facts.start
    old = new = first_old = first_new = old_end = new_end = 0
    heading, is_in_hunk = "", False

    def end_run() -> None:
        if is_in_hunk and at > start:
            parts[-1].runs.append(Run(start, at, range(first_old, old), range(first_new, new), heading))

    for row in diff[facts.start : facts.end].removesuffix("\n").split("\n"):
        sign = row[:1]
        if sign == "@" and (header := HUNK.match(row)):
            end_run()
            old, new = first_old, first_new = int(header[1]), int(header[3])
            old_end, new_end = old + int(header[2] or 1), new + int(header[4] or 1)
            start, heading, is_in_hunk = at + len(row) + 1, row.removesuffix("\r"), True
        elif is_in_hunk and _is_after_hunk(row, is_complete=old >= old_end and new >= new_end):
            end_run()
            is_in_hunk = False
        elif is_in_hunk and sign != "\\":
            size = parts[-1].size
            is_full = size >= _MOST_LINES or (size and at - part_start > _MOST_CHARACTERS)
            if is_full or (size >= PART_LINES and (sign == " " or not old_end or not new_end)):
                end_run()
                heading = heading if at == start else ""
                start, part_start, first_old, first_new = at, at, old, new
                parts.append(Part(len(parts)))
            parts[-1].size += 1
            old, new = old + (sign != "+"), new + (sign != "-")
        at += len(row) + 1
    end_run()
    return parts if parts[0].runs else []


def _is_after_hunk(row: str, *, is_complete: bool) -> bool:
    """Whether a mailed patch's signature or next message starts here. A mailer may have emptied a line."""
    return is_complete if row in ("", "-- ") else row[0] not in "+- \\"
