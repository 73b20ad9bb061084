"""The shape that a workspace's outputs must have."""

from dataclasses import dataclass
from functools import cached_property

from django.db import models

from foundation import limits
from foundation.errors import Refused, checked_text
from foundation.llm.formats import ChoiceFormat, JsonFormat, parse_schema
from foundation.llm.types import AnswerFormat, InvalidAnswer
from foundation.text import one_line


class ShapeKind(models.TextChoices):
    TEXT = "text", "Free text"
    CHOICE = "choice", "One of a list"
    JSON = "json", "JSON that fits a schema"


@dataclass(frozen=True)
class Shape:
    kind: ShapeKind = ShapeKind.TEXT
    spec: str = ""

    @property
    def choices(self) -> list[str]:
        return self.spec.split("\n") if self.kind == ShapeKind.CHOICE else []

    @cached_property
    def answer_format(self) -> AnswerFormat | None:
        match self.kind:
            case ShapeKind.TEXT:
                return None
            case ShapeKind.CHOICE:
                return ChoiceFormat(self.choices)
            case ShapeKind.JSON:
                return JsonFormat(parse_schema(self.spec))

    def fit(self, text: str, *, field: str | None = None) -> str:
        """Return the text in its clean form, or refuse it if it does not have this shape."""
        try:
            return self.answer_format.read(text) if self.answer_format else text
        except InvalidAnswer as error:
            raise Refused(f"This does not have the workspace's output shape. {error}", field=field) from error

    def misfit(self, text: str) -> str:
        """Say why the text, just as it is, does not have this shape. Empty if it does."""
        try:
            clean = self.fit(text)
        except Refused as refusal:
            return str(refusal)
        if clean == text or (self.kind == ShapeKind.JSON and "".join(clean.split()) == "".join(text.split())):
            return ""
        return f"This does not have the workspace's output shape. It should read: {one_line(clean, 200)}"


def checked_shape(shape: Shape) -> Shape:
    match shape.kind:
        case ShapeKind.TEXT:
            return Shape()
        case ShapeKind.CHOICE:
            return Shape(shape.kind, "\n".join(_checked_choices(shape.spec)))
        case ShapeKind.JSON:
            spec = checked_text(shape.spec, "schema", limits.SCHEMA)
            try:
                parse_schema(spec)
            except ValueError as error:
                raise Refused(str(error), field="schema") from None
            return Shape(shape.kind, spec)


def _checked_choices(spec: str) -> list[str]:
    spec = checked_text(spec, "choices", limits.CHOICES * (limits.CHOICE + 1), required=False)
    choices: dict[str, str] = {}
    for choice in filter(None, map(str.strip, spec.splitlines())):
        if len(choice) > limits.CHOICE:
            raise Refused(f"A choice can have {limits.CHOICE} characters at most.", field="choices")
        choices.setdefault(choice.casefold(), choice)
    if not 2 <= len(choices) <= limits.CHOICES:
        raise Refused(f"List between 2 and {limits.CHOICES} choices, one a line.", field="choices")
    return list(choices.values())
