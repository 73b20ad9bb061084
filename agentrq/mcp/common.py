"""What the REST API spells as the tools do. Importing it loads no tool."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from agentrq.mcp.toolbox import From, Schema, Wire
from foundation.errors import Refused
from foundation.llm.types import Json
from foundation.statistics import Rate
from workspaces.shapes import Shape, ShapeKind

PriorityName = Literal["low", "normal", "high", "urgent"]
Runner = Annotated[
    Literal["builtin", "external"], Field(description='"external" is an agent that connects over MCP.')
]
ReviewPolicy = Annotated[
    Literal["person", "supervisor_first", "supervisor"],
    Field(description="Who reviews its outputs. The supervisor here is AgentRQ's built-in judge."),
]


class OutputShape(Wire):
    """With neither field, the output is free text."""

    choices: list[str] | None = None
    json_schema: Json | None = None

    @classmethod
    def of(cls, shape: Shape) -> "OutputShape":
        schema = json.loads(shape.spec) if shape.kind == ShapeKind.JSON else None
        return cls(choices=shape.choices or None, json_schema=schema)

    def shape(self) -> Shape:
        if self.choices is not None and self.json_schema is not None:
            raise Refused("Give outputShape either choices or jsonSchema, not both.")
        if self.json_schema is not None:
            return Shape(ShapeKind.JSON, json.dumps(self.json_schema, indent=2, ensure_ascii=False))
        return Shape() if self.choices is None else Shape(ShapeKind.CHOICE, "\n".join(self.choices))


class Share(Schema):
    rate: Annotated[float, From("share")]
    count: int
    sample_size: Annotated[int, From("out_of")]

    @classmethod
    def of(cls, rate: Rate | None) -> "Share | None":
        return cls.read(rate) if rate else None


class SpendInfo(Schema):
    calls: int
    tokens: int
    cached_tokens: int
    dollars: Annotated[float | None, Field(description="Absent when the price of any call is unknown.")] = (
        None
    )

    @classmethod
    def read(cls, row: Any, **given: Any) -> Self:
        return super().read(row, dollars=None if row.unpriced_calls else float(row.cost), **given)
