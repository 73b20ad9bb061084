"""The forms that an answer can be required to have, and the checks of JSON schemas."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from jsonschema import Draft3Validator, Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from foundation import limits
from foundation.llm.json_text import as_object, as_objects, candidates, fenced_blocks, laid_out, parse_json
from foundation.llm.types import InvalidAnswer, Json
from foundation.text import one_line, storable

_MOST_CANDIDATES = 20
_MOST_WRAPPINGS = 8
_CLOSERS = dict(zip("\"'`*_“\u2018«", "\"'`*_”\u2019»", strict=True))
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_MOST_ERRORS = 20
# Only keywords that every enforcing server knows, so that an invalid answer proves that one did not enforce.
_STRUCTURE = {"type", "properties", "required", "additionalProperties", "items", "enum", "anyOf", "$ref"}
_KEYWORDS = _STRUCTURE | {"$defs", "title", "description"}
_BEYOND_STRICT = {"oneOf", "allOf", "patternProperties", "prefixItems", "definitions", "if"}
_DEEPEST = 10


class ChoiceFormat:
    """One of a list of choices."""

    def __init__(self, choices: Sequence[str]) -> None:
        self.choices = tuple(dict.fromkeys(choices))

    @property
    def schema(self) -> Json:
        return closed_object({"answer": {"type": "string", "enum": list(self.choices)}})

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
    """Take off one wrapping after another, and give each form, since a choice may itself end in one."""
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


def closed_object(properties: Json) -> Json:
    """Make the schema of an object that has all of these properties and no others."""
    required = list(properties)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def parse_schema(text: str) -> Json:
    """Parse and check a schema, fetching no reference. Raises ValueError with a sentence for its author."""
    if len(text) > limits.SCHEMA:
        raise ValueError(f"The schema is longer than {limits.SCHEMA:,} characters.")
    try:
        schema = parse_json(text)
    except ValueError as error:
        raise ValueError(f"The schema is not valid JSON: {error}.") from None
    if not isinstance(schema, dict):
        raise ValueError('The schema must be a JSON object, such as {"type": "object"}.')
    if not _is_storable(schema):
        raise ValueError("The schema holds a NUL or half of a surrogate pair, which cannot be stored.")
    _check_keywords(schema, _dialect(schema))
    try:
        TopologicalSorter(_same_value_graph(schema)).prepare()
    except CycleError:
        raise ValueError("A $ref in the schema leads back to itself without end.") from None
    return schema


def validator_for(schema: Json) -> Validator:
    dialect = validators.extend(_dialect(schema), {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]
    # Without a registry of our own, jsonschema downloads remote references.
    validator: Validator = dialect(schema, registry=Registry())
    return validator


def mismatch(validator: Validator, value: Any) -> str:
    """Say why the value does not fit the schema; empty if it does."""
    try:
        error = best_match(islice(validator.iter_errors(value), _MOST_ERRORS))
    except (Unresolvable, RecursionError, re.error):
        return "The schema has a $ref or a pattern that cannot be used."
    return f"The JSON does not fit the schema {_described(error)}." if error else ""


def _is_storable(value: object) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return all(_is_storable(item) for item in value)
    return not isinstance(value, str) or storable(value) == value


def _dialect(schema: Json) -> type[Validator]:
    if not isinstance(schema.get("$schema"), str):
        return Draft202012Validator
    with suppress(ValueError):
        dialect = validators.validator_for(schema, default=Draft202012Validator)
        if dialect is not Draft3Validator:
            return dialect
    raise ValueError("The $schema must name draft 4 of JSON Schema or a later one, or be left out.")


def _multiple_of(validator: Validator, step: float, value: Any, schema: Json) -> Iterator[ValidationError]:
    # In binary floating point, 19.99 is not a multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


def _described(error: ValidationError | SchemaError) -> str:
    # The message starts with the value, which may be long enough to crowd out the reason.
    value = repr(error.instance)
    message = error.message.replace(value, one_line(value, 80), 1)
    return storable(f"at {one_line(error.json_path, 200)}: {one_line(message, 400)}")


def _check_keywords(schema: Any, dialect: type[Validator]) -> None:
    try:
        dialect.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"This is not a valid JSON schema {_described(error)}.") from None
    except (OverflowError, RecursionError):
        raise ValueError("The schema has a pattern that is too large.") from None


def _same_value_graph(root: Json) -> dict[int, list[int]]:
    """Map each subschema to those that it applies to the same value. A cycle among them never ends."""
    dialect = _dialect(root)
    specification = specification_with(str(root.get("$schema")), default=DRAFT202012)
    graph: dict[int, list[int]] = {}
    pending: list[tuple[Any, Any]] = [
        (root, Registry().resolver_with_root(specification.create_resource(root)))
    ]
    while pending:
        schema, resolver = pending.pop()
        if not isinstance(schema, dict) or id(schema) in graph:
            continue
        targets = [_resolved(resolver, schema[name]) for name in _REFERENCES if name in schema]
        for target in targets:
            # A reference may point where the check of the whole schema did not look.
            if id(target.contents) not in graph:
                _check_keywords(target.contents, dialect)
            pending.append((target.contents, target.resolver))
        graph[id(schema)] = [id(each) for each in [*_combined(schema), *(t.contents for t in targets)]]
        for child in as_objects(list(specification.subresources_of(schema))):
            pending.append((child, resolver.in_subresource(specification.create_resource(child))))
    return graph


def _resolved(resolver: Any, reference: object) -> Any:
    try:
        return resolver.lookup(reference)
    except (Unresolvable, ValueError, TypeError, AttributeError):
        shown = storable(one_line(str(reference), 100))
    if shown.startswith("#"):
        raise ValueError(f"The $ref “{shown}” points at nothing in the schema.")
    raise ValueError(f"The $ref “{shown}” is remote, and is never fetched. Copy its target into $defs.")


def _combined(schema: Json) -> list[Json]:
    single = [schema.get(name) for name in ("not", "if", "then", "else")]
    listed = [each for name in ("allOf", "anyOf", "oneOf") for each in as_objects(schema.get(name))]
    dependent = as_object(schema.get("dependentSchemas")) | as_object(schema.get("dependencies"))
    return as_objects([*single, *listed, *dependent.values()])


def qualifies_as_strict(schema: Json) -> bool:
    """Whether a server can enforce it strictly. OpenAI and Anthropic refuse a request with any other."""
    return schema.get("type") == "object" and "anyOf" not in schema and _qualifies(schema, depth=1)


def _qualifies(schema: object, depth: int) -> bool:
    if not isinstance(schema, dict) or depth > _DEEPEST or not schema.keys() <= _KEYWORDS:
        return False
    if "$ref" in schema:
        return len(schema) == 1
    return _is_closed(schema) and all(_qualifies(child, depth + 1) for child in _children(schema))


def _is_closed(schema: Json) -> bool:
    declared = schema.get("type", [])
    types = [declared] if isinstance(declared, str) else declared
    if "array" in types and "items" not in schema:
        return False
    if "object" in types:
        all_required = "properties" in schema and set(schema.get("required", [])) == set(schema["properties"])
        return all_required and schema.get("additionalProperties") is False
    return bool(types or "anyOf" in schema)


def _children(schema: Json) -> list[object]:
    named = [*as_object(schema.get("properties")).values(), *as_object(schema.get("$defs")).values()]
    return [*named, *schema.get("anyOf", []), *([schema["items"]] if "items" in schema else [])]


def can_be_closed(schema: object, depth: int = 1) -> bool:
    """Whether Anthropic's strict form of the schema still allows every answer that somebody meant."""
    if not isinstance(schema, dict) or depth > _DEEPEST or schema.keys() & _BEYOND_STRICT:
        return False
    declared = schema.get("type", [])
    types = [declared] if isinstance(declared, str) else declared
    if "object" in types:
        named = as_object(schema.get("properties")).keys()
        if not named or schema.get("additionalProperties") or not named >= set(schema.get("required", [])):
            return False
    is_typed = bool(types or schema.keys() & {"anyOf", "$ref"}) and (
        "array" not in types or "items" in schema
    )
    return is_typed and all(can_be_closed(child, depth + 1) for child in _children(schema))
