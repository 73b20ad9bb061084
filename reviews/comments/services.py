"""Writing comments as drafts, and sending them with a verdict."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from django.db.models import QuerySet

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.errors import NotFound, Refused, checked_text
from foundation.text import abridged, one_line, storable, tidy
from reviews.comments.models import Comment
from reviews.comments.places import BEFORE, Places
from reviews.models import Verdict
from reviews.quotations import is_passage_of
from tasks import lifecycle
from tasks.models import Output

_LAST_LINE = 999_999_999


@dataclass(frozen=True)
class NewComment:
    """A comment on lines of a file, on a whole file, or, without a path, on the passage in `quote`."""

    text: str
    path: str = ""
    side: str = Comment.Side.NEW
    first_line: int | None = None
    # The same as the first, unless given.
    last_line: int | None = None
    quote: str = ""
    teaches: bool = True
    # It was written on a code host, so it may be anywhere, keeps its quote, and is cut if it is too long.
    is_from_host: bool = False
    # It was written on what is new since the change before, whose old lines are not the base's.
    is_since: bool = False


def drafts_of(output: Output, by: Actor) -> QuerySet[Comment]:
    """Find this person's drafts. Nobody else sees them."""
    if not _has_drafts(by):
        return Comment.objects.none()
    return Comment.objects.filter(output=output.id, verdict=None, by_id=by.id)


def add_draft(output: Output, new: NewComment, *, by: Actor) -> Comment:
    """Keep a comment for this person's next verdict on the output. One that is sent twice is kept once."""
    by.require(Role.REVIEWER, output.task.workspace_id)
    if not _has_drafts(by):
        raise Refused("Only a person has drafts. Give the comments with the verdict.")
    comment = _placed(output, new, Places(output.change), by)
    with lifecycle.changing(output.task):
        if output.task.erased_at:
            raise Refused("This task has been erased.")
        drafts = list(drafts_of(output, by))
        if same := next((each for each in drafts if _key(each) == _key(comment)), None):
            return same
        _check_room([*drafts, comment])
        comment.save()
    return comment


def edit_draft(comment: Comment, text: str, *, by: Actor, teaches: bool | None = None) -> Comment:
    with _changing(comment, by) as drafts:
        comment.text = checked_text(text, "comment", limits.NOTE)
        _check_room([*drafts.exclude(pk=comment.pk), comment])
        comment.teaches = comment.teaches if teaches is None else teaches
        comment.save(update_fields=["text", "teaches"])
    return comment


def delete_draft(comment: Comment, *, by: Actor) -> None:
    with _changing(comment, by) as drafts:
        drafts.filter(pk=comment.pk).delete()


def comments_for(
    output: Output, given: Sequence[NewComment], *, by: Actor, takes_drafts: bool
) -> list[Comment]:
    """List what goes with a verdict, in the order of the files. The caller is `changing` the task."""
    _check_count(len(given))
    places = Places(output.change if given else None)
    drafts = drafts_of(output, by) if takes_drafts else ()
    unique = {_key(each): each for each in (*(_placed(output, new, places, by) for new in given), *drafts)}
    comments = sorted(unique.values(), key=lambda each: (each.path, each.first_line or 0))
    _check_room(comments)
    return comments


def send_with(verdict: Verdict, comments: Sequence[Comment]) -> None:
    for comment in comments:
        comment.verdict = verdict
        comment.save()


def return_to_drafts(verdict: Verdict) -> None:
    """Give a person back the comments of an undone verdict. An agent's stay with it, as its note does."""
    if verdict.comment_count and _has_drafts(verdict.signer):
        verdict.comments.update(verdict=None)
        verdict.comment_count = 0
        verdict.save(update_fields=["comment_count"])


def _has_drafts(by: Actor) -> bool:
    return by.kind == ActorKind.PERSON and bool(by.id)


@contextmanager
def _changing(comment: Comment, by: Actor) -> Iterator[QuerySet[Comment]]:
    """Lock the task of one of this person's drafts, and give all their drafts on its output."""
    if comment.by_id != by.id:
        raise NotFound("There is no such comment.")
    task = comment.output.task
    by.require(Role.REVIEWER, task.workspace_id)
    with lifecycle.changing(task):
        drafts = drafts_of(comment.output, by)
        if not drafts.filter(pk=comment.pk).exists():
            raise Refused("This comment is no longer a draft: it has been sent or deleted.")
        yield drafts


def _placed(output: Output, new: NewComment, places: Places, by: Actor) -> Comment:
    """Check a comment, and give it the words that it is about."""
    if new.side not in Comment.Side.values:
        raise Refused("A comment's side is “new” or “old”.", field="side")
    text = _cut(tidy(new.text), limits.NOTE) if new.is_from_host else new.text
    first, last = _lines(new)
    comment = Comment(
        output=output,
        path=storable(new.path)[: limits.PATH],
        side=new.side,
        first_line=first,
        last_line=last,
        text=checked_text(text, "comment", limits.NOTE),
        teaches=new.teaches,
        **by.signature,
    )
    side = BEFORE if new.is_since and new.side == Comment.Side.OLD else new.side
    found = places.quote(new.path, side, first, last) if first and last else ""
    if new.is_from_host:
        quote = new.quote or found or ""
    else:
        quote = _code(output, comment, found, places) if new.path else _passage(output, new.quote)
    comment.quote = _cut(storable(quote), limits.QUOTE)
    if side == BEFORE:
        # Their numbers would be read as the base's, so only the quotation says which they are.
        comment.first_line = comment.last_line = None
    return comment


def _lines(new: NewComment) -> tuple[int | None, int | None]:
    ends = [each for each in (new.first_line, new.last_line) if each is not None]
    is_sound = bool(new.path) and all(1 <= each <= _LAST_LINE for each in ends)
    if not ends or (new.is_from_host and not is_sound):
        return None, None
    if not is_sound:
        raise Refused("A comment on lines needs its file's path, and line numbers from 1.", field="path")
    return min(ends), max(ends)


def _code(output: Output, comment: Comment, found: str | None, places: Places) -> str:
    name = one_line(comment.path, 100)
    if not output.change_id:
        raise Refused("This output changes no files. Quote a passage of its text instead.", field="path")
    if not places.has_file(comment.path):
        raise Refused(f"“{name}” is not among the files of this change.", field="path")
    if found is None:
        raise Refused(f"The diff of “{name}” does not show {comment.lines}.", field="first_line")
    return found


def _passage(output: Output, quote: str) -> str:
    if not (quote := tidy(quote)):
        raise Refused("A comment needs a file's path, or a passage that it quotes.", field="quote")
    if not is_passage_of(quote, output):
        raise Refused(f"“{one_line(quote, 60)}” is not a passage of this output.", field="quote")
    return quote


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else abridged(text, limit // 4)


def _key(comment: Comment) -> tuple[object, ...]:
    return comment.path, comment.side, comment.first_line, comment.last_line, comment.quote, comment.text


def _check_count(count: int) -> None:
    if count > limits.COMMENTS:
        raise Refused(f"A verdict can have {limits.COMMENTS} comments at most.", field="comments")


def _check_room(comments: Sequence[Comment]) -> None:
    _check_count(len(comments))
    if (size := sum(len(each.text) for each in comments)) > limits.COMMENTS_TEXT:
        raise Refused(
            f"The comments have {size:,} characters together; the limit is {limits.COMMENTS_TEXT:,}.",
            field="comments",
        )
