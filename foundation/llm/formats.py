"""The forms that an answer can be required to have."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress

from foundation.llm.json_text import candidates, fenced_blocks, laid_out, parse_json
from foundation.llm.schemas import mismatch, parse_schema, validator_for
from foundation.llm.types import InvalidAnswer, Json
from foundation.text import one_line

__all__ = ["ChoiceFormat", "JsonFormat", "parse_schema"]

_MOST_CANDIDATES = 20
_MOST_WRAPPINGS = 8
_CLOSERS = dict(zip("\"'`*_“\u2018«", "\"'`*_”\u2019»", strict=True))


class ChoiceFormat:
    """One of a list of choices."""

    def __init__(self, choices: Sequence[str]) -> None:
        self.choices = tuple(dict.fromkeys(choices))

    @property
    def schema(self) -> Json:
        return {
            "type": "object",
            "properties": {"answer": {"type": "string", "enum": list(self.choices)}},
            "required": ["answer"],
            "additionalProperties": False,
        }

    def read(self, text: str) -> str:
        text = text.strip()
        if (choice := self._choice_in(text)) is not None:
            return choice
        named = {self._choice_in(answer) for answer in _stated_answers(text)}
        if len(named) == 1 and (choice := named.pop()) is not None:
            return choice
        raise InvalidAnswer(f"The answer must be exactly one of: {one_line(', '.join(self.choices), 1000)}.")

    def write(self, answer: str) -> str:
        return json.dumps({"answer": answer}, ensure_ascii=False)

    def _choice_in(self, text: str) -> str | None:
        for bare in _unwrapped(text):
            if bare in self.choices:
                return bare
            folded = bare.casefold()
            similar = [choice for choice in self.choices if choice.casefold() == folded]
            if len(similar) == 1:
                return similar[0]
        return None


class JsonFormat:
    """A JSON value that is valid under a schema from `parse_schema`."""

    def __init__(self, schema: Json) -> None:
        self.schema = schema
        self._validator = validator_for(schema)

    def read(self, text: str) -> str:
        text = text.strip()
        problems = []
        for candidate in candidates(text)[:_MOST_CANDIDATES]:
            try:
                value = parse_json(candidate)
            except ValueError as error:
                problems.append(f"The answer is not valid JSON: {error}.")
                continue
            # A model may repeat the schema before it answers.
            if value == self.schema and candidate != text and value:
                continue
            if not (problem := mismatch(self._validator, value)):
                return laid_out(candidate)
            problems.append(problem)
        raise InvalidAnswer(problems[0] if problems else "The answer holds no JSON.")

    def write(self, answer: str) -> str:
        return answer


def _unwrapped(text: str) -> Iterator[str]:
    """The text with one wrapping after another taken off, since a choice may itself end in one."""
    for _ in range(_MOST_WRAPPINGS):
        yield text
        if text.startswith("```") and text.endswith("```") and len(blocks := fenced_blocks(text)) == 1:
            text = blocks[0]
        elif len(text) > 1 and _CLOSERS.get(text[0]) == text[-1]:
            text = text[1:-1].strip()
        elif text.endswith((".", "!", "。")):
            text = text[:-1]
        else:
            return


def _stated_answers(text: str) -> Iterator[str]:
    for candidate in candidates(text)[:_MOST_CANDIDATES]:
        with suppress(ValueError):
            match parse_json(candidate):
                case {"answer": str(answer)}:
                    yield answer.strip()
                case {"answer": int() | float() as answer}:
                    yield json.dumps(answer)
                case str(answer) if candidate == text:
                    yield answer
