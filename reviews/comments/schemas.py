"""Comments as MCP and REST take and return them."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from foundation.api.schemas import Input, Schema
from reviews.comments.services import NewComment

Side = Literal["new", "old"]


class CommentInfo(Schema):
    id: str
    text: str
    path: Annotated[str | None, Field(description="Null for a passage of the text.")]
    side: Side
    first_line: int | None
    last_line: int | None
    quote: str
    teaches: bool


class GivenComment(Input):
    text: str
    path: Annotated[str, Field(description="A file of the task's change.")] = ""
    side: Annotated[Side, Field(description='"old" numbers the lines as they were before.')] = "new"
    first_line: int | None = None
    last_line: int | None = None
    quote: Annotated[str, Field(description="Without a path: the passage of the text that is meant.")] = ""
    teaches: Annotated[bool, Field(description="It becomes a lesson.")] = True


def new_comments(given: Iterable[GivenComment] | None) -> list[NewComment]:
    return [NewComment(**each.model_dump()) for each in given or ()]
