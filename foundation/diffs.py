"""Reads the diffs that git writes: first where each file is, and a file's lines only when they are wanted."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Status = Literal["added", "deleted", "renamed", "changed"]
_FILE = re.compile(r"^diff --git ", re.MULTILINE)
HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_FACT = re.compile(
    r"^(---|\+\+\+|rename from|rename to|copy to|old mode|new mode|new file mode|deleted file mode) (.*)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class DiffFile:
    path: str
    # The same as `path`, unless it was renamed.
    old_path: str
    status: Status
    added: int
    removed: int
    is_binary: bool
    # Such as "100644 → 100755", if it changed.
    mode: str
    # Its part of the diff's text.
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Line:
    sign: str
    # Its number before and after. None on the side that lacks it.
    old: int | None
    new: int | None
    text: str


def files_of(diff: str) -> list[DiffFile]:
    starts = [match.start() for match in _FILE.finditer(diff)]
    return [_file(diff, start, end) for start, end in zip(starts, [*starts[1:], len(diff)], strict=False)]


def hunks_of(part: str) -> list[list[Line]]:
    """Read the lines of each hunk in one file's part of a diff."""
    hunks: list[list[Line]] = []
    old = new = 0
    # Not `splitlines`, which also splits at a form feed and the like.
    for row in part.split("\n"):
        sign, text = row[:1], row[1:].removesuffix("\r")
        if sign == "@" and (header := HUNK.match(row)):
            old, new = int(header[1]), int(header[3])
            hunks.append([])
        elif hunks and sign in ("+", "-", " "):
            hunks[-1].append(Line(sign, None if sign == "+" else old, None if sign == "-" else new, text))
            old, new = old + (sign != "+"), new + (sign != "-")
    return hunks


def lines_of(diff: str, file: DiffFile) -> Iterator[Line]:
    return (line for hunk in hunks_of(diff[file.start : file.end]) for line in hunk)


def _file(diff: str, start: int, end: int) -> DiffFile:
    body = diff.find("\n@@ ", start, end)
    head = diff[start : end if body < 0 else body]
    facts = {name: value.removesuffix("\r") for name, value in _FACT.findall(head)}
    named = [facts[side] for side in ("+++", "---") if facts.get(side, "/dev/null") != "/dev/null"]
    if moved := facts.get("rename to") or facts.get("copy to"):
        path = _unquoted(moved)
    else:
        path = _unquoted(named[0] if named else _second_name(head)).partition("/")[2]
    return DiffFile(
        path=path,
        old_path=_unquoted(facts["rename from"]) if "rename from" in facts else path,
        status=_status(facts),
        added=0 if body < 0 else diff.count("\n+", body, end),
        removed=0 if body < 0 else diff.count("\n-", body, end),
        is_binary="\nBinary files " in head or "\nGIT binary patch" in head,
        mode=f"{facts.get('old mode', '')} → {facts['new mode']}" if "new mode" in facts else "",
        start=start,
        end=end,
    )


def _status(facts: dict[str, str]) -> Status:
    if "new file mode" in facts or "copy to" in facts:
        return "added"
    if "deleted file mode" in facts:
        return "deleted"
    return "renamed" if "rename to" in facts else "changed"


def _second_name(head: str) -> str:
    """Take the name from "diff --git a/x b/x". It may hold spaces, but both are equally long."""
    names = head.partition("\n")[0].removeprefix("diff --git ").removesuffix("\r")
    return names[len(names) // 2 + 1 :]


def _unquoted(name: str) -> str:
    """Undo git's quoting of a name, and drop the tab that it puts after one with a space."""
    name = name.removesuffix("\t")
    if not (name.startswith('"') and name.endswith('"')):
        return name
    escaped = codecs.decode(name[1:-1].encode(errors="replace"), "unicode_escape", "replace")
    return escaped.encode("latin-1", "replace").decode(errors="replace").replace("\0", "\ufffd")
