"""Which schemas a server can enforce strictly. OpenAI and Anthropic refuse a request with any other."""

from foundation.llm.pieces import as_object
from foundation.llm.types import Json

# Only keywords that every enforcing server knows, so that an invalid answer proves that one did not enforce.
_STRUCTURE = {"type", "properties", "required", "additionalProperties", "items", "enum", "anyOf", "$ref"}
_KEYWORDS = _STRUCTURE | {"$defs", "title", "description"}
_BEYOND_STRICT = {"oneOf", "allOf", "patternProperties", "prefixItems", "definitions", "if"}
_DEEPEST = 10


def qualifies_as_strict(schema: Json) -> bool:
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
