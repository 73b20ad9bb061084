"""Works out where a text gets placeholders. The stored text is never changed."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from foundation.errors import Refused
from workspaces.privacy import ERASED
from workspaces.privacy.formats import DetailKind
from workspaces.privacy.identifiers import Identifier, SearchableText, details_in
from workspaces.shapes import Shape, ShapeKind

# Where a stretch of a text starts and ends, and what is given in its place. It holds nothing of the text.
Mask = tuple[int, int, str]

# Of an example's task: well over what a prompt is given, since placeholders may be shorter than details.
_TASK_CHARACTERS = 3000
_JSON_VALUE = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|-?\d[\d.eE+-]*')
# For what they say of a word. A detail is looked up in all of them.
_SOURCES_READ = 12
_LONGEST_CACHED = 20_000


@dataclass(frozen=True)
class _Part:
    """A stretch of an output: all of it, or one string or number of its JSON."""

    start: int
    end: int
    text: str
    # The name before a JSON value, which may say that it is an account number.
    label: str = ""
    form: str = "text"
    # For a JSON string, as the output spells it.
    source: str = ""

    def place(self, offset: int) -> int:
        """Turn a place in the label and the text into the same place in the output."""
        offset = max(offset - len(self.label), 0)
        if self.form != "string":
            return self.start + offset
        characters = re.findall(r"\\u[dD][89abAB]..\\u....|\\u....|\\.|.", self.source[1:-1], re.DOTALL)
        return self.start + 1 + sum(map(len, characters[:offset]))


@dataclass(frozen=True)
class Masker:
    """Works out the masks of texts and examples. Its methods raise `TooSlow`."""

    patterns: str
    shape: Shape
    # Whatever these say stays: the team's own words, and those of the task that is given the text.
    known: Sequence[SearchableText] = ()

    def knows(self, detail: Identifier) -> bool:
        if detail.words:
            return all(any(each.has_name(word) for each in self.known) for word in detail.words)
        return any(each.has(detail) for each in self.known)

    def text(self, text: str) -> str:
        return masked(text, self.masks(details_of((text,), self.patterns)[0]))

    def masks(self, details: Iterable[Identifier]) -> list[Mask]:
        hidden = self._hidden(details)
        names = _placeholders(hidden)
        return [(each.start, each.end, names[each.key]) for each in hidden]

    def example(self, task: str, output: str) -> tuple[list[Mask], list[Mask]] | None:
        """Return the masks of the task and of the output, or None if the output would lose its shape."""
        parts, start = self._parts(output), start_of(task)
        found = details_of((start, *(part.label + part.text for part in parts)), self.patterns)
        in_task, *in_parts = map(self._hidden, found)
        hidden = [
            (part, each)
            for part, some in zip(parts, in_parts, strict=True)
            for each in some
            if each.end > len(part.label)
        ]
        names = _placeholders([*in_task, *(each for _, each in hidden)])
        for_task = [(each.start, each.end, names[each.key]) for each in in_task]
        if start != task:
            for_task.append((len(start), len(task), " […]"))
        # A schema with a pattern or a length for a value may take stand-ins where it refuses placeholders.
        for spelled in (names, {}):
            masks = list(dict.fromkeys(_mask_in(part, each, spelled) for part, each in hidden))
            if not masks or self._fits(masked(output, masks)):
                return for_task, masks
        return None

    def _hidden(self, details: Iterable[Identifier]) -> list[Identifier]:
        return [each for each in details if each.is_placeholder or not self.knows(each)]

    def _fits(self, output: str) -> bool:
        try:
            return bool(self.shape.fit(output))
        except Refused:
            return False

    def _parts(self, output: str) -> list[_Part]:
        if output in self.shape.choices:
            return []
        if not _is_json(output) or (self.shape.kind != ShapeKind.JSON and output[:1] not in "{["):
            return [_Part(0, len(output), output)]
        parts, label = [], ""
        for match in _JSON_VALUE.finditer(output):
            source = match[1] or match[0]
            text = json.loads(source) if match[1] else source
            # The schema's own names and constants are nobody's details.
            if not (match[1] and source in self.shape.spec):
                form, start = "string" if match[1] else "number", match.start()
                parts.append(_Part(start, start + len(source), text, "" if match[2] else label, form, source))
            label = f"{text[:60].replace('_', ' ')}: " if match[2] else label
        return parts


def masked(text: str, masks: Iterable[Sequence[int | str]]) -> str:
    """Put the placeholders into a text. An erased text stays as it is."""
    if text == ERASED:
        return text
    pieces, place = [], 0
    for start, end, placeholder in masks:
        pieces += [text[place : int(start)], str(placeholder)]
        place = int(end)
    return "".join(pieces) + text[place:]


def start_of(task: str) -> str:
    """Return as much of an example's task as is ever given, up to the end of a word."""
    if len(task) <= _TASK_CHARACTERS:
        return task
    return task[: max(task.rfind(" ", 0, _TASK_CHARACTERS), _TASK_CHARACTERS - 100)]


def details_of(texts: tuple[str, ...], patterns: str) -> list[list[Identifier]]:
    """Find details with a cache, since the same examples come again and again. Do not change the result."""
    find = _remembered if sum(map(len, texts)) <= _LONGEST_CACHED else details_in
    return find(texts, patterns)


_remembered = lru_cache(maxsize=2000)(details_in)


def details_from(
    text: str, sources: Sequence[str], patterns: str, *, personal_only: Sequence[str] = ()
) -> list[Identifier]:
    """Find a text's details that the sources have too. Of `personal_only`, only people's count."""
    found, *_ = details_in([text, *map(start_of, sources[:_SOURCES_READ])], patterns)
    if not found:
        return []
    theirs = SearchableText(*sources)
    people = [each for one in personal_only for each in details_of((one,), patterns)[0] if each.is_personal]
    others = SearchableText(*(each.text for each in people))
    # "Ms Ann Lee" is the customer, though the task may only be signed "Ann".
    return [
        each
        for each in found
        if theirs.has(each)
        or others.has(each)
        or any(theirs.has_name(word) for word in each.words if len(word) > 1 and each.is_personal)
    ]


def without(text: str, details: Iterable[Identifier]) -> str:
    return masked(text, [(each.start, each.end, "\n") for each in details])


@lru_cache(maxsize=200)
def team_words(*texts: str) -> SearchableText:
    return SearchableText(*texts)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _placeholders(found: list[Identifier]) -> dict[str, str]:
    """Name each key's placeholder, numbered as they appear. "Ann" gets that of "Ann Lee"."""
    whole = {each.key: {word.lower() for word in each.words} for each in found if each.words}
    fullest = {word: key for key, words in reversed(whole.items()) if len(words) > 1 for word in words}
    names: dict[str, str] = {}
    counts: Counter[DetailKind] = Counter()
    for each in found:
        key = fullest.get(each.words[0].lower(), each.key) if len(each.words) == 1 else each.key
        if key not in names:
            counts[each.kind] += 1
            names[key] = f"[{each.kind}_{counts[each.kind]}]"
        names.setdefault(each.key, names[key])
    return names


def _mask_in(part: _Part, detail: Identifier, names: dict[str, str]) -> Mask:
    if part.form == "number":
        return part.start, part.end, "1".ljust(len(part.text), "0")
    text = detail.text[max(len(part.label) - detail.start, 0) :]
    stand_in = "".join(
        "0" if c.isdigit() else "X" if c.isupper() else "x" if c.isalpha() else c for c in text
    )
    return (
        part.place(detail.start),
        part.place(detail.end),
        names.get(detail.key) or json.dumps(stand_in)[1:-1],
    )
