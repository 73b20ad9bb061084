"""Checks JSON schemas, and values against them. No reference is ever fetched."""

import re
from collections.abc import Iterator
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
from foundation.llm.json_text import parse_json
from foundation.llm.pieces import as_object, as_objects
from foundation.llm.types import Json
from foundation.text import one_line, storable

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_MOST_ERRORS = 20


def parse_schema(text: str) -> Json:
    """Raises ValueError with a sentence for the person who wrote the schema."""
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
    """Why the value does not fit the schema; empty if it does."""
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
    """For each subschema, those that it applies to the same value. A cycle among them never ends."""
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
