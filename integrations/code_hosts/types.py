"""What a code host tells us, in the same form for each. All text in it is somebody else's, so only data."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from foundation.text import tidy

Text = Annotated[str, BeforeValidator(lambda text: tidy(text or ""))]
Side = Literal["old", "new"]


class Issue(BaseModel):
    number: int
    title: Text
    text: Text
    author: Text
    url: Text
    is_open: bool


class Head(BaseModel):
    """Where a pull request stands, without any of its words."""

    number: int
    commit: Annotated[str, BeforeValidator(lambda commit: commit or "")]
    is_draft: bool
    # It is from one of our own branches in this very repository, and not from a fork's.
    is_ours: bool
    created_at: datetime
    # It changes with each comment and review.
    stamp: str = ""


class PullRequest(Head, Issue):
    branch: Text
    base_branch: Text
    merged_at: datetime | None
    # Empty where the host does not say, as in its lists.
    merged_by: Text

    @property
    def is_merged(self) -> bool:
        return self.merged_at is not None


class Comment(BaseModel):
    """A comment in the conversation. On GitHub its id may also be that of a `LineComment` or a `Review`."""

    id: int
    author: Text
    text: Text
    url: Text
    created_at: datetime


class LineComment(Comment):
    review_id: int | None
    path: Text
    side: Side
    # As they were numbered when it was written. None if it is about the whole file.
    first_line: int | None
    last_line: int | None
    # The part of the diff that ends at `last_line`.
    hunk: Text


class Review(BaseModel):
    id: int
    author: Text
    text: Text
    url: Text
    # Only its author sees a pending one.
    state: Literal["pending", "commented", "approved", "changes_requested", "dismissed"]
    commit: Text
    submitted_at: datetime | None
    # None where the host does not say.
    comment_count: int | None


class NewLineComment(BaseModel):
    """A comment on lines of the new side."""

    path: str
    first_line: int
    last_line: int
    text: str
