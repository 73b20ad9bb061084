"""Puts placeholders where an example has identifiers."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from foundation import limits
from foundation.errors import Refused, checked_text
from foundation.llm.types import AnswerFormat, InvalidAnswer
from workspaces.models import Workspace
from workspaces.privacy.identifiers import Identifier, identifiers_in
from workspaces.privacy.patterns import checked_patterns
from workspaces.shapes import Shape, ShapeKind

_JSON_VALUE = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|-?\d[\d.eE+-]*')
_STAND_IN = re.compile(r"1?[0x\W_]+")


@dataclass(frozen=True)
class _Part:
    """A stretch of an output: all of it, or one string or number of its JSON."""

    start: int
    end: int
    text: str
    # The name before a JSON value, which may say that it is an account number.
    label: str = ""
    form: str = "text"


@dataclass(frozen=True)
class Masker:
    """Masking twice changes nothing, and masking again with more patterns equals masking once with them."""

    patterns: str
    shape: Shape
    # The keys of identifiers that are the workspace's own, such as its support address.
    spared: frozenset[str]

    @classmethod
    def of(cls, workspace: Workspace) -> "Masker":
        mission = workspace.missions.filter(version=workspace.mission_version).first()
        return cls.given(workspace.mask_patterns, workspace.shape, mission.text if mission else "")

    @classmethod
    def given(cls, patterns: str, shape: Shape, mission: str) -> "Masker":
        (own,) = identifiers_in([mission], patterns)
        return cls(patterns, shape, frozenset(each.key for each in own if not each.is_placeholder))

    def found_in(self, text: str) -> list[Identifier]:
        return [each for each in self._found([text])[0] if not each.is_placeholder]

    def example(self, task: str, output: str) -> tuple[str, str]:
        """Refuses an output that would lose the workspace's shape."""
        masked_task, masked_output = self.whatever_the_shape(task, output)
        if masked_output != output and not self._fits(masked_output):
            raise Refused(
                "With its identifiers masked, the output would not have the workspace's shape.",
                field="output",
            )
        return masked_task, masked_output

    def whatever_the_shape(self, task: str, output: str) -> tuple[str, str]:
        parts = self._parts(output)
        in_task, *in_parts = self._found([task, *(part.label + part.text for part in parts)])
        in_parts = [
            [each for each in found if each.end > len(part.label)]
            for part, found in zip(parts, in_parts, strict=True)
        ]
        names = _placeholders([in_task, *in_parts])
        masked = _rewritten(output, parts, in_parts, names)
        if masked != output and parts[0].form != "text" and not self._fits(masked):
            # The schema has a pattern or a length for the value.
            masked = _rewritten(output, parts, in_parts, {})
        return _replaced(task, in_task, names), masked

    @cached_property
    def _format(self) -> AnswerFormat | None:
        return self.shape.answer_format

    def _fits(self, output: str) -> bool:
        try:
            return not self._format or bool(self._format.read(output))
        except InvalidAnswer:
            return False

    def _found(self, texts: list[str]) -> list[list[Identifier]]:
        return [
            [each for each in found if each.key not in self.spared and not _STAND_IN.fullmatch(each.key)]
            for found in identifiers_in(texts, self.patterns)
        ]

    def _parts(self, output: str) -> list[_Part]:
        if output in self.shape.choices:
            return []
        if self.shape.kind != ShapeKind.JSON or not _is_json(output):
            return [_Part(0, len(output), output)]
        parts, label = [], ""
        for match in _JSON_VALUE.finditer(output):
            source = match[1] or match[0]
            text = json.loads(source) if match[1] else source
            # The schema's own names and constants are nobody's details.
            if not (match[1] and source in self.shape.spec):
                form, start = "string" if match[1] else "number", match.start()
                parts.append(_Part(start, start + len(source), text, "" if match[2] else label, form))
            label = f"{text[:60]}: " if match[2] else label
        return parts


def try_masking(workspace: Workspace, text: str, patterns: str) -> str:
    text = checked_text(text, "text", limits.MESSAGE, required=False)
    return Masker.given(checked_patterns(patterns), Shape(), workspace.mission.text).example(text, "")[0]


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _placeholders(found: list[list[Identifier]]) -> dict[str, str]:
    """By key, numbered in the order of appearance. Those of an earlier masking are numbered with them."""
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for each in (each for some in found for each in some):
        if each.key not in names:
            counts[each.kind] += 1
            names[each.key] = f"[{each.kind}_{counts[each.kind]}]"
    return names


def _rewritten(output: str, parts: list[_Part], found: list[list[Identifier]], names: dict[str, str]) -> str:
    pieces, place = [], 0
    for part, some in zip(parts, found, strict=True):
        if not some:
            continue
        text = _replaced(part.text, some, names, len(part.label))
        if part.form == "number":
            text = "1".ljust(len(part.text), "0")
        pieces += [
            output[place : part.start],
            json.dumps(text, ensure_ascii=False) if part.form == "string" else text,
        ]
        place = part.end
    return "".join(pieces) + output[place:]


def _replaced(text: str, found: list[Identifier], names: dict[str, str], shift: int = 0) -> str:
    pieces, place = [], 0
    for each in found:
        start, end = max(each.start - shift, 0), each.end - shift
        pieces += [text[place:start], names.get(each.key) or _stand_in(text[start:end])]
        place = end
    return "".join(pieces) + text[place:]


def _stand_in(text: str) -> str:
    return "".join("0" if c.isdigit() else "X" if c.isupper() else "x" if c.isalpha() else c for c in text)
