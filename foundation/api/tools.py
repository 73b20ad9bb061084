"""Turns a plain function into an MCP tool: its signature gives the schemas, its docstring the description."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, get_args, get_type_hints

from django.dispatch import Signal
from pydantic import BaseModel, ValidationError, create_model
from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from foundation.api.schemas import JsonModel, refuse_unknown
from foundation.errors import NotAllowed, Refused
from foundation.llm.types import Json
from foundation.text import did_you_mean, one_line

F = TypeVar("F", bound=Callable[..., Any])
PROBLEMS_SHOWN = 5
ALL_GROUPS = "all"
# A pointer to a shorter text would save nothing.
SHORTEST_REPEAT = 60
# Gemini CLI adds this argument to every tool, to order its own calls.
_CLIENTS_OWN = "wait_for_previous"


class Caller(Protocol):
    """The agent that calls a tool."""

    @property
    def is_read_only(self) -> bool: ...


@dataclass(frozen=True)
class LiteralText:
    """A text that clients match literally, with the same facts as data."""

    text: str
    data: JsonModel


@dataclass(frozen=True)
class ModelText:
    """A text for a model, which gets it in pages."""

    text: str
    # Opens the first page. Unlike the text, it may change while the pages are read.
    heading: str = ""
    # The tool that gives the next page, and the arguments to add, if the same call would not.
    read_with: tuple[str, Json] | None = None


@dataclass(frozen=True)
class Image:
    data: bytes
    mime_type: str


@dataclass(frozen=True)
class ByClient:
    """An answer that is spelled in one way for a program, and in another for a model."""

    for_program: Callable[[], str | JsonModel | LiteralText]
    for_model: Callable[[], ModelText | Image]


@dataclass(frozen=True)
class Wait:
    """No answer yet. `check` is called until it gives one, or else `give_up` after `seconds`."""

    seconds: float
    check: Callable[[], "ToolResult | None"]
    give_up: Callable[[], "ToolResult"]


ToolResult = str | JsonModel | LiteralText | ByClient


@dataclass(frozen=True)
class Tool:
    name: str
    function: Callable[..., ToolResult | Wait]
    arguments: type[JsonModel]
    result: type[JsonModel] | None
    is_read_only: bool
    is_destructive: bool
    # The argument with which a tool that changes things only reads, and so can be called for each page.
    page_key: str = ""
    # Its calls run one after another.
    is_queued: bool = False
    group: str = ""

    @property
    def has_pages(self) -> bool:
        return self.is_read_only or bool(self.page_key)

    @property
    def is_list(self) -> bool:
        return self.is_read_only and {"limit", "offset"} <= set(self.arguments.model_fields)

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @property
    def input_schema(self) -> Json:
        return _schema_of(self.arguments)

    @property
    def output_schema(self) -> Json | None:
        return _schema_of(self.result) if self.result else None

    def call(self, agent: Caller, arguments: Json) -> ToolResult | Wait:
        if agent.is_read_only and not self.is_read_only:
            raise NotAllowed(f"This token is read-only, and {self.name} changes things.")
        ours = {name: value for name, value in arguments.items() if name != _CLIENTS_OWN}
        refuse_unknown(self.arguments, ours, "argument")
        given = {name: value for name, value in ours.items() if value is not None}
        try:
            return self.function(agent, **dict(self.arguments.model_validate(given)))
        except ValidationError as error:
            if error.title != self.arguments.__name__:
                raise
            problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
            raise Refused(
                f"Fix the arguments and call again. {'; '.join(problems[:PROBLEMS_SHOWN])}"
            ) from None


@dataclass
class Toolbox:
    """The tools of one feature, or of a whole tier."""

    # The name by which an address asks for these tools. Without one, they are always listed.
    group: str = ""
    tools: dict[str, Tool] = field(default_factory=dict)
    listed_by_default: Collection[str] = ()

    def tool(
        self,
        *,
        name: str = "",
        read_only: bool = False,
        destructive: bool = False,
        result: type[JsonModel] | None = None,
        page_key: str = "",
        queued: bool = False,
        keywords: type[BaseModel] | None = None,
    ) -> Callable[[F], F]:
        """Register a function as a tool. It takes the calling agent, then the tool's arguments.

        `get_task` becomes getTask. The fields of `keywords` are further arguments, which it takes with `**`.
        """

        def register(function: F) -> F:
            hints = get_type_hints(function, include_extras=True)
            _, *parameters = inspect.signature(function).parameters.values()
            fields: Any = {
                p.name: (hints[p.name], ... if p.default is p.empty else p.default)
                for p in parameters
                if p.kind != p.VAR_KEYWORD
            }
            if keywords:
                fields |= {name: (each.annotation, each) for name, each in keywords.model_fields.items()}
            returned = get_args(hints["return"]) or [hints["return"]]
            wire = result or next((kind for kind in returned if issubclass(kind, JsonModel)), None)
            key = name or to_camel(function.__name__)
            arguments = create_model(f"{key}Arguments", __base__=JsonModel, **fields)
            self.tools[key] = Tool(
                key, function, arguments, wire, read_only, destructive, page_key, queued, self.group
            )
            return function

        return register

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(tool.group for tool in self.tools.values() if tool.group))

    def listed(self, groups: Collection[str] = ()) -> list[Tool]:
        """Return the default tools and those of these groups. Refuse a group that does not exist."""
        known = [ALL_GROUPS, *self.groups]
        for name in groups:
            if name not in known:
                advice = f"{did_you_mean(name, known)} In the address, tools takes: {', '.join(known)}."
                raise Refused(f"There is no group of tools “{one_line(name, 40)}”.{advice}")
        return [
            tool
            for tool in self.tools.values()
            if ALL_GROUPS in groups or tool.group in ("", *groups) or tool.name in self.listed_by_default
        ]


def without_repeats(data: Json, above: str = "") -> Json:
    """Replace each long text that came earlier, or stands in `above`, with a pointer to it."""
    places: dict[str, str] = {}

    def visit(value: Any, place: str) -> Any:
        if isinstance(value, dict):
            return {key: visit(each, f"{place}.{key}".lstrip(".")) for key, each in value.items()}
        if isinstance(value, list):
            return [visit(each, f"{place}[{index}]") for index, each in enumerate(value)]
        if not isinstance(value, str) or len(value) < SHORTEST_REPEAT:
            return value
        if value in above:
            return f"{value[:30]}… [whole above]"
        first = places.setdefault(value, place)
        return value if first == place else f"[same as {first}]"

    return dict(visit(data, ""))


def _schema_of(model: type[JsonModel]) -> Json:
    """Make a JSON schema with its references written out, since not every client follows them."""
    schema = model.model_json_schema(schema_generator=_PlainSchema)
    definitions = schema.pop("$defs", {})

    def written_out(node: Any) -> Any:
        if isinstance(node, dict):
            target = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
            return {key: written_out(value) for key, value in (target | node).items() if key != "$ref"}
        return list(map(written_out, node)) if isinstance(node, list) else node

    return dict(written_out(schema))


class _PlainSchema(GenerateJsonSchema):
    """Leaves out titles and "or null", which cost tokens and which some models' APIs refuse."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {
            key: value for key, value in described.items() if key != "default" or value not in (None, "", [])
        }

    def field_is_required(self, field: Any, total: bool) -> bool:
        return field["schema"]["type"] != "nullable" and super().field_is_required(field, total)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}


# Sent with the `results` that were made from `rows`, for higher apps to fill in what only they know.
completing = Signal()
