"""Asks a server for its tools, in the background, so that an admin can choose among them."""

import hashlib
import json
import logging
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from foundation import limits
from foundation.accounts.actors import SYSTEM
from foundation.database.leases import claim_next, leased, release_connection
from foundation.errors import Refused
from foundation.llm.formats import parse_schema
from foundation.llm.json_text import as_object, as_objects
from foundation.llm.types import Json
from foundation.text import one_line, storable
from tasks.tools.servers.sessions import ServerFailed, ServerTarget, connect
from tasks.tools.services import apply_mode
from workspaces.models import lock_workspace
from workspaces.tools.models import ServerTool, ToolMode, ToolServer

if TYPE_CHECKING:
    from mcp.types import Tool


logger = logging.getLogger(__name__)
NAME = 64
# What the strictest of the models' APIs takes.
DESCRIPTION = 1024
_LISTED = ("remote_name", "description", "parameters", "claims_read_only")
DEPTHS = (8, 4, 2, 1)
MOST_NODES = 2000
FIELD_DESCRIPTION = 500
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


def servers_to_list() -> QuerySet[ToolServer]:
    return ToolServer.objects.filter(list_at__lte=Now())


def list_next_server() -> bool:
    if server := claim_next(servers_to_list().order_by("list_at"), "list_at", count=["listing"]):
        _list(server)
    return server is not None


def _list(server: ToolServer) -> None:
    ours = ToolServer.objects.filter(pk=server.pk, listing=server.listing).exclude(list_at=None)
    tools, problem = [], ""
    with leased(ours, "list_at") as lost:
        try:
            release_connection()
            with closing(connect(ServerTarget.of(server), lost)) as connection:
                tools = _rows(server, connection.list_tools())
        except (ServerFailed, Refused) as error:
            problem = str(error)
        except Exception:
            # Otherwise it would be tried again for ever, each time its lease ran out.
            logger.exception("Listing the tools of server %s crashed", server.id)
            problem = "AgentRQ hit an unexpected error. The worker's log has the details."
        if lost.is_set():
            return
    with transaction.atomic():
        lock_workspace(server.workspace_id)
        state = ToolServer.State.FAULTY if problem else ToolServer.State.READY
        note = problem
        if len(tools) > limits.TOOLS_A_SERVER:
            note = f"Only its first {limits.TOOLS_A_SERVER} tools are listed."
        if ours.update(state=state, state_note=note, list_at=None) and not problem:
            _store(server, tools[: limits.TOOLS_A_SERVER])


def _rows(server: ToolServer, tools: Sequence["Tool"]) -> list[ServerTool]:
    rows = (
        ServerTool(
            server=server,
            name=safe_name(server.name, tool.name),
            remote_name=storable(tool.name),
            description=(tool.description or tool.title or "").strip()[:DESCRIPTION],
            parameters=plain_parameters(tool.input_schema),
            claims_read_only=bool(tool.annotations and tool.annotations.read_only_hint),
        )
        for tool in tools[: limits.TOOLS_A_SERVER + 1]
    )
    return list({row.name: row for row in rows}.values())


def safe_name(server_name: str, remote_name: str) -> str:
    """Name a tool as models' APIs allow. A changed name ends in a digest, to stay unique and the same."""
    name = f"{server_name}__{remote_name}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and len(name) <= NAME:
        return name
    return f"{safe[: NAME - 9]}_{hashlib.sha256(remote_name.encode()).hexdigest()[:8]}"


def _store(server: ToolServer, tools: Sequence[ServerTool]) -> None:
    """Save a server's tools. A known one keeps its mode, and a new one is denied until somebody chooses."""
    gone = server.tools.exclude(name__in=[tool.name for tool in tools])
    apply_mode(server.workspace, list(gone.values_list("name", flat=True)), ToolMode.DENY, by=SYSTEM)
    gone.delete()
    ServerTool.objects.bulk_create(
        tools, update_conflicts=True, unique_fields=["server", "name"], update_fields=_LISTED
    )


class _TooLarge(ValueError):
    pass


def plain_parameters(schema: Json) -> str:
    """Rewrite a schema in the plain form that every model's API takes, as JSON text.

    The result accepts whatever the original does, and the server checks the rest. If too large, it loses its
    deepest levels. Patterns are left out, since Python may not read them, or may take minutes over one.
    """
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
        """Rewrite the root. APIs refuse alternatives there, so their properties become optional ones."""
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
        """Merge into a schema what its `$ref` and its `allOf` say."""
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
        """Follow a reference. Nothing is fetched: a remote one allows any value."""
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
        plain["description"] = one_line(description, FIELD_DESCRIPTION)
    if values := [schema["const"]] if "const" in schema else _as_list(schema.get("enum")):
        plain["enum"] = values
    if "default" in schema:
        plain["default"] = schema["default"]
    return plain | {name: schema[name] for name in _BOUNDS if _is_bound(name, schema.get(name))}


def _is_bound(name: str, value: Any) -> bool:
    return type(value) in (int, float) if name.endswith("imum") else type(value) is int and value >= 0


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
