"""Writes memory as JSON or Markdown, and reads a file in either format, or a style guide, into entries.

In Markdown every line of a text is quoted, so no text can pass for structure.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from foundation.errors import Refused
from foundation.ids import ID_PATTERN
from foundation.text import one_line, storable, tidy, with_plain_line_ends
from workspaces.memory.checks import Check
from workspaces.memory.models import LIKE_ITS_TASKS, MemoryItem, MemoryVersion
from workspaces.memory.transfer.style_guides import guide_in, refuse_unless_prose, rules_in

FILE_BYTES = 10_000_000
ENTRIES_A_FILE = 5_000
STYLE_GUIDE_CHARACTERS = 200_000
STYLE_GUIDE_LINES = 6_000
FORMAT = "agentrq-memory"
# Version 1 had no origins, situations or checks.
VERSION = 2
MARK = re.compile(r"^[ \t]*<!--\s?agentrq-memory,\sversion\s([0-9]{1,9})\s?-->", re.MULTILINE | re.IGNORECASE)
_HEADING = re.compile(r"#+ ?(lesson|example)(?: \d+)?( \(pinned\))?(?: #+)?")
_ORIGIN = re.compile(rf"\s*<!--\s?origin:\s({ID_PATTERN})\s?-->\s*")
_TERM = re.compile(r"\s*(when|check|resting check) ?:(.*)", re.IGNORECASE)
_QUOTE = re.compile(r"\s*>[ \xa0]?")
_JSON_START = re.compile(r'\s*(\{\s*["\'}]|\[\s*[{"])')
_LEADING_COMMENTS = re.compile(r"(?:\s*//.*)*")
_OPENING_FENCE = re.compile(r"\s*(`{3,})(?:json|markdown|md) *(?=\n)", re.IGNORECASE)
_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n(?:(?:#.*\n|\n)*[\w\"'-]+ ?[:=].*\n(?:.*\n)*?)??(\1|\.\.\.)[ \t]*(\n|\Z)"
)


@dataclass(frozen=True)
class Entry:
    # A lesson's text, or an example's task.
    text: str
    # None for a lesson.
    output: str | None = None
    is_pinned: bool = False
    # The id of the item that was first exported, through however many imports since.
    origin: str = field(default="", compare=False)
    when: str = ""
    check_json: str = ""
    is_resting: bool = False

    @classmethod
    def of(cls, item: MemoryItem) -> "Entry":
        version = item.current
        output = None if item.is_lesson else version.output
        terms = version.when, version.check_json, item.check_is_resting and bool(version.check_json)
        return cls(version.text, output, item.is_pinned, item.origin_id or item.id, *terms)

    @property
    def version(self) -> MemoryVersion:
        """Make its first version, unsaved."""
        return MemoryVersion(
            text=self.text, output=self.output or "", when=self.when, check_json=self.check_json
        )

    @property
    def is_lesson(self) -> bool:
        return self.output is None

    @property
    def needs_situation(self) -> bool:
        return self.when == LIKE_ITS_TASKS and not self.is_pinned

    @property
    def words(self) -> tuple[str, str]:
        return self.text, self.output or ""

    @property
    def identity(self) -> tuple[str, str, str]:
        """The same words for another situation are another lesson."""
        return *self.words, self.when


def refuse_if_large(size: int) -> None:
    if size > FILE_BYTES:
        raise Refused(f"The file has {size:,} bytes; the limit is {FILE_BYTES:,}. Split it.")


def read_file(data: bytes, name: str = "") -> list[Entry]:
    refuse_if_large(len(data))
    return _read(guide_in(name, data))


def read_text(text: str) -> list[Entry]:
    refuse_if_large(len(text.encode(errors="replace")))
    return _read(text)


def _read(text: str) -> list[Entry]:
    text = with_plain_line_ends(storable(text)).lstrip("\ufeff")
    entries = list(islice(_entries_in(text), ENTRIES_A_FILE + 1))
    if len(entries) > ENTRIES_A_FILE:
        raise Refused(f"The file has more than {ENTRIES_A_FILE:,} lessons and examples. Split it.")
    if not entries:
        raise Refused("The file has no lessons or examples.")
    return [
        replace(entry, text=tidy(entry.text), output=entry.output and tidy(entry.output)) for entry in entries
    ]


def _entries_in(text: str) -> Iterable[Entry]:
    text = _unfenced(text)
    uncommented = _LEADING_COMMENTS.sub(lambda comments: "\n" * comments[0].count("\n"), text, count=1)
    if _JSON_START.match(uncommented):
        return read_json(uncommented)
    front_matter = _FRONT_MATTER.match(text[:STYLE_GUIDE_CHARACTERS])
    start = front_matter.end() if front_matter else 0
    mark = MARK.search(text, start)
    if mark and not text[start : mark.start()].strip():
        return read_markdown(text, mark)
    lines = text.rstrip().count("\n") + 1
    for size, limit, unit in (
        (len(text), STYLE_GUIDE_CHARACTERS, "characters"),
        (lines, STYLE_GUIDE_LINES, "lines"),
    ):
        if size > limit:
            raise Refused(f"The style guide has {size:,} {unit}; the limit is {limit:,}. Split it.")
    refuse_unless_prose(text)
    return map(Entry, rules_in(text[start:]))


def _unfenced(text: str) -> str:
    """Strip the code fence that a file copied from a chat often has around it."""
    fence = _OPENING_FENCE.match(text)
    if fence and text.rstrip().endswith(f"\n{fence[1]}"):
        return text[fence.end() :].rstrip().removesuffix(fence[1])
    return text


def write_json(name: str, entries: Sequence[Entry]) -> str:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "workspace": name,
        "lessons": [{"text": e.text, **_terms(e), **_marks(e)} for e in entries if e.is_lesson],
        "examples": [{"task": e.text, "output": e.output, **_marks(e)} for e in entries if not e.is_lesson],
    }
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def _terms(entry: Entry) -> dict[str, Any]:
    terms = {"when": entry.when, "check": json.loads(entry.check_json or "null"), "resting": entry.is_resting}
    return {name: value for name, value in terms.items() if value}


def _with_terms(entry: Entry, place: str, when: object, check: object, is_resting: object) -> Entry:
    if not isinstance(when, str | None):
        raise Refused(f'{place}: "when" must be a string.')
    if not isinstance(check, dict | None):
        raise Refused(
            f'{place}: a check must be an object, such as {{"kind": "never", "phrases": ["sorry"]}}.'
        )
    version = MemoryVersion()
    try:
        version.lesson_check = None if check is None else Check.given(check)
    except Refused as refusal:
        raise Refused(f"{place}: {refusal}") from None
    when = " ".join(storable(when or "").split())
    return replace(entry, when=when, check_json=version.check_json, is_resting=bool(check and is_resting))


def _marks(entry: Entry) -> dict[str, Any]:
    return {"pinned": entry.is_pinned} | ({"origin": entry.origin} if entry.origin else {})


def read_json(text: str) -> list[Entry]:
    document = _parsed(text)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise Refused(f'This JSON is not an export of memory: it lacks "format": "{FORMAT}".')
    _check_version(document.get("version"))
    _refuse_unknown(document, "The export", "format", "version", "workspace", "lessons", "examples")
    return _entries(document, "lesson", "text") + _entries(document, "example", "task", "output")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise Refused(f"Line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise Refused("This JSON is nested too deeply, or has a number that is too long.") from None


def _entries(document: dict[str, Any], kind: str, *fields: str) -> list[Entry]:
    rows = document.get(f"{kind}s") or []
    if not isinstance(rows, list):
        raise Refused(f'"{kind}s" must be a list.')
    return [_entry(row, f"{kind.capitalize()} {number}", fields) for number, row in enumerate(rows, 1)]


def _entry(row: Any, place: str, fields: Sequence[str]) -> Entry:
    for name in fields:
        if not isinstance(row, dict) or not isinstance(row.get(name), str):
            raise Refused(f'{place} needs a string called "{name}".')
    terms = () if "output" in fields else ("when", "check", "resting")
    _refuse_unknown(row, place, *fields, *terms, "pinned", "origin")
    for name in ("pinned", "resting"):
        if not isinstance(row.get(name), bool | None):
            raise Refused(f'{place}: "{name}" must be true or false.')
    origin = row.get("origin") or ""
    if not (isinstance(origin, str) and re.fullmatch(f"({ID_PATTERN})?", origin)):
        raise Refused(f'{place}: "origin" must be the id that the export gave it, or be left out.')
    entry = Entry(row[fields[0]], row.get("output"), bool(row.get("pinned")), origin)
    return _with_terms(entry, place, *map(row.get, terms)) if terms else entry


def _refuse_unknown(row: dict[str, Any], place: str, *known: str) -> None:
    """Refuse an unknown key. A misspelt one would otherwise lose a pin, or every example."""
    for name in row:
        if name not in known:
            raise Refused(
                f"{place} has the unknown key {one_line(json.dumps(name), 40)}. It takes: {', '.join(known)}."
            )


def write_markdown(name: str, entries: Sequence[Entry]) -> str:
    blocks = [f"<!-- agentrq-memory, version {VERSION} -->", f"# Memory of {' '.join(name.split())}"]
    for number, entry in enumerate((entry for entry in entries if entry.is_lesson), 1):
        blocks += [_heading("Lesson", number, entry), _quoted(entry.text)]
        if entry.when:
            blocks.append(f"When: {entry.when}")
        if entry.check_json:
            blocks.append(f"{'Resting check' if entry.is_resting else 'Check'}: `{entry.check_json}`")
    for number, entry in enumerate((entry for entry in entries if not entry.is_lesson), 1):
        task, output = map(_quoted, entry.words)
        blocks += [_heading("Example", number, entry), "Task:", task, "Output:", output]
    return "\n\n".join(blocks) + "\n"


def _heading(kind: str, number: int, entry: Entry) -> str:
    heading = f"## {kind} {number}{' (pinned)' if entry.is_pinned else ''}"
    return f"{heading}\n<!-- origin: {entry.origin} -->" if entry.origin else heading


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))


@dataclass
class _Section:
    line: int
    is_lesson: bool
    is_pinned: bool
    origin: str = ""
    # The lines of the text and then, in an example, of the output.
    parts: list[list[str]] = field(default_factory=lambda: [[]])
    when: str | None = None
    check: Any = None
    is_resting: bool = False

    def takes(self, line: str, number: int) -> bool:
        """Read a line that gives its origin, situation or check. Say whether the line did."""
        if origin := _ORIGIN.fullmatch(line):
            self.origin = origin[1]
        elif self.is_lesson and (term := _TERM.fullmatch(line)):
            self._add_term(term[1].lower(), term[2], number)
        else:
            return False
        return True

    def _add_term(self, name: str, value: str, line: int) -> None:
        if (self.when if name == "when" else self.check) is not None:
            raise Refused(f"Line {line}: a lesson has only one “{name.split()[-1].capitalize()}:”.")
        if name == "when":
            self.when = value
            return
        try:
            self.check, self.is_resting = json.loads(value.strip().strip("`")), name != "check"
        except (RecursionError, ValueError):
            raise Refused(f"The check at line {line} is not valid JSON on one line.") from None

    def entry(self) -> Entry:
        text, *output = ("\n".join(part) for part in self.parts)
        if not self.is_lesson and not output:
            raise Refused(f"The example at line {self.line} has no “Output:”.")
        entry = Entry(text, output[0] if output else None, self.is_pinned, self.origin)
        return _with_terms(entry, f"The lesson at line {self.line}", self.when, self.check, self.is_resting)


def _check_version(version: object) -> None:
    if version not in range(1, VERSION + 1):
        shown = one_line(json.dumps(version), 20)
        raise Refused(f"This export has format version {shown}, and this AgentRQ reads up to {VERSION}.")


def read_markdown(text: str, mark: re.Match[str]) -> Iterator[Entry]:
    _check_version(int(mark[1]))
    section, follows_gap = None, False
    for number, line in enumerate(text[mark.end() :].split("\n"), text.count("\n", 0, mark.end()) + 1):
        words = " ".join(line.lower().split())
        if section and (quote := _QUOTE.match(line)):
            section.parts[-1] += [""] * follows_gap + [line[quote.end() :]]
        elif section and section.takes(line, number):
            pass
        elif heading := _HEADING.fullmatch(words):
            if section:
                yield section.entry()
            section = _Section(number, heading[1] == "lesson", bool(heading[2]))
        elif section and not section.is_lesson and len(section.parts) == 1 and words in ("task:", "output:"):
            if words == "output:":
                section.parts.append([])
        elif words and (section or not words.startswith("# ")):
            raise Refused(
                f"Line {number} (“{one_line(line, 40)}”) does not fit an export. "
                "Each line of a text begins with “>”, "
                "under “## Lesson”, or under “## Example” and then “Task:” or “Output:”."
            )
        follows_gap = not words
    if section:
        yield section.entry()
