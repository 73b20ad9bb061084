"""Writes a verdict's note and comments as the one text that its worker and the transcript get."""

from collections.abc import Sequence

from foundation import limits
from foundation.llm.types import Json
from foundation.text import abridged, fence_for, one_line
from reviews.comments.models import Comment


def with_comments(note: str, comments: Sequence[Comment]) -> tuple[str, Json]:
    """Return the text, and the facts for its event: `own` has where the reviewer's own words are in it."""
    if not comments:
        return note, {}
    # Many comments share the room, so that their quotations do not crowd out the task.
    room = min(limits.QUOTE, limits.COMMENTS_TEXT // len(comments))
    text, own = note, [[0, len(note)]]
    for number, comment in enumerate(comments, 1):
        parts = [text, f"Comment {number}{_place(comment)}:", _fenced(comment.quote, room), comment.text]
        text = "\n\n".join(filter(None, parts))
        own.append([len(text) - len(comment.text), len(text)])
    return text, {"comments": len(comments), "own": own}


def _place(comment: Comment) -> str:
    if not comment.path:
        return ", on this passage" if comment.quote else ""
    # A file's name may hold line ends and backticks.
    name = one_line(comment.path, limits.PATH)
    ticks, gap = fence_for(name, 1), " " * ("`" in name)
    return ", ".join(filter(None, [f", on {ticks}{gap}{name}{gap}{ticks}", comment.lines]))


def _fenced(quote: str, room: int) -> str:
    if not quote:
        return ""
    shown = quote if len(quote) <= room else abridged(quote, room // 4)
    fence = fence_for(shown)
    return f"{fence}\n{shown}\n{fence}"
