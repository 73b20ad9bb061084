"""Memory as Markdown, written and read. Every line of a text is quoted, so no text can pass for structure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from foundation.errors import Refused
from foundation.ids import ID_PATTERN
from foundation.text import one_line
from workspaces.memory.entries import Entry

# Version 1 had no origins.
VERSION = 2
MARK = re.compile(r"^[ \t]*<!--\s?agentrq-memory,\sversion\s([0-9]{1,9})\s?-->", re.MULTILINE | re.IGNORECASE)
_HEADING = re.compile(r"#+ ?(lesson|example)(?: \d+)?( \(pinned\))?(?: #+)?")
_ORIGIN = re.compile(rf"\s*<!--\s?origin:\s({ID_PATTERN})\s?-->\s*")
_QUOTE = re.compile(r"\s*>[ \xa0]?")


def write(name: str, entries: Sequence[Entry]) -> str:
    blocks = [f"<!-- agentrq-memory, version {VERSION} -->", f"# Memory of {' '.join(name.split())}"]
    for number, entry in enumerate((entry for entry in entries if entry.is_lesson), 1):
        blocks += [_heading("Lesson", number, entry), _quoted(entry.text)]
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

    def entry(self) -> Entry:
        text, *output = ("\n".join(part) for part in self.parts)
        if not self.is_lesson and not output:
            raise Refused(f"The example at line {self.line} has no “Output:”.")
        return Entry(text, output[0] if output else None, self.is_pinned, self.origin)


def _check_version(version: int) -> None:
    if version not in range(1, VERSION + 1):
        raise Refused(f"This export has format version {version}, and this AgentRQ reads up to {VERSION}.")


def read(text: str, mark: re.Match[str]) -> Iterator[Entry]:
    _check_version(int(mark[1]))
    section, follows_gap = None, False
    for number, line in enumerate(text[mark.end() :].split("\n"), text.count("\n", 0, mark.end()) + 1):
        words = " ".join(line.lower().split())
        if section and (quote := _QUOTE.match(line)):
            section.parts[-1] += [""] * follows_gap + [line[quote.end() :]]
        elif section and (origin := _ORIGIN.fullmatch(line)):
            section.origin = origin[1]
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
