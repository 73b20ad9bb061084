"""Rewrites a server's schema in the plain form that every model's API takes.

The result accepts whatever the original does, and the server checks the rest. Patterns are left out, since
Python may not read them, or may take minutes over one.
"""

import json
from contextlib import suppress
from typing import Any

from foundation.llm.pieces import as_object, as_objects
from foundation.llm.schemas import parse_schema
from foundation.llm.types import Json
from foundation.text import one_line

DEPTHS = (8, 4, 2, 1)
MOST_NODES = 2000
DESCRIPTION = 500
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


class _TooLarge(ValueError):
    pass


def plain_parameters(schema: Json) -> str:
    """As JSON text. A schema that is too large loses its deepest levels."""
    for depth in DEPTHS:
        with suppress(ValueError, RecursionError):
            text = json.dumps(_Rewriter(schema).parameters(depth), ensure_ascii=False)
            parse_schema(text)
            return text
    return json.dumps({"type": "object", "properties": {}})


class _Rewriter:
    def __init__(self, root: Json) -> None:
        self._root, self._nodes = root, 0

    def parameters(self, depth: int) -> Json:
        """APIs refuse alternatives at the top, so their properties become optional ones."""
        plain = self._plain(self._root, depth)
        properties: Json = {}
        for each in [*plain.get("anyOf", ()), plain]:
            for name, value in each.get("properties", {}).items():
                is_disputed = each is not plain and properties.get(name, value) != value
                properties[name] = {"anyOf": [properties[name], value]} if is_disputed else value
        required = {"required": plain["required"]} if "required" in plain else {}
        return {"type": "object", "properties": properties, **required}

    def _plain(self, schema: Any, depth: int) -> Json:
        schema = self._flat(schema, ())
        plain = _own_keywords(schema)
        if plain.get("type") == "array" or "array" in plain.get("type", ()):
            # OpenAI refuses an array without it.
            has_items = depth and "prefixItems" not in schema
            plain["items"] = self._plain(schema.get("items"), depth - 1) if has_items else {}
        if depth and (properties := as_object(schema.get("properties"))):
            plain["properties"] = {name: self._plain(each, depth - 1) for name, each in properties.items()}
            if required := [name for name in properties if name in _as_list(schema.get("required"))]:
                plain["required"] = required
        if depth and (options := as_objects(schema.get("anyOf") or schema.get("oneOf"))):
            plain["anyOf"] = [self._plain(each, depth - 1) for each in options]
        return plain

    def _flat(self, schema: Any, followed: tuple[str, ...]) -> Json:
        """With what its `$ref` and its `allOf` say merged in."""
        self._nodes += 1
        if self._nodes > MOST_NODES:
            raise _TooLarge
        schema = as_object(schema)
        parts = [self._flat(each, followed) for each in as_objects(schema.get("allOf"))]
        if isinstance(reference := schema.get("$ref"), str) and reference not in followed:
            parts.append(self._flat(self._target(reference), (*followed, reference)))
        flat: Json = {}
        for part in [*parts, schema]:
            properties = as_object(flat.get("properties")) | as_object(part.get("properties"))
            required = _as_list(flat.get("required")) + _as_list(part.get("required"))
            flat |= part | {"properties": properties, "required": required}
        return flat

    def _target(self, reference: str) -> Any:
        """Nothing is fetched: a remote reference allows any value."""
        origin, *path = reference.split("/")
        target: Any = self._root if origin == "#" else None
        for step in path:
            target = as_object(target).get(step.replace("~1", "/").replace("~0", "~"))
        return target


def _own_keywords(schema: Json) -> Json:
    plain: Json = {}
    types = _as_list(schema.get("type")) or [schema.get("type")]
    if all(each in _TYPES for each in types):
        types = list(dict.fromkeys([*types, "null"] if schema.get("nullable") is True else types))
        plain["type"] = types[0] if len(types) == 1 else types
    if isinstance(description := schema.get("description"), str):
        plain["description"] = one_line(description, DESCRIPTION)
    if values := [schema["const"]] if "const" in schema else _as_list(schema.get("enum")):
        plain["enum"] = values
    if "default" in schema:
        plain["default"] = schema["default"]
    return plain | {name: schema[name] for name in _BOUNDS if _is_bound(name, schema.get(name))}


def _is_bound(name: str, value: Any) -> bool:
    return type(value) in (int, float) if name.endswith("imum") else type(value) is int and value >= 0


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
