"""Finds what a verdict's comments can teach, and the comment from which a lesson came."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from foundation.text import sameness_key
from reviews.comments.models import Comment
from reviews.models import Verdict
from reviews.notes.code_comments import is_only_for_its_place, own_words
from reviews.notes.points import points_of
from reviews.quotations import without_quotes
from workspaces.memory.models import MemoryChange, MemoryItem, MemoryVersion


@dataclass(frozen=True)
class Remark:
    """A comment that teaches, and the words of it that are the reviewer's own."""

    comment: Comment
    words: str

    @property
    def is_on_code(self) -> bool:
        return bool(self.comment.path)

    def has_taught(self, first: MemoryVersion) -> bool:
        """Say whether a lesson's first wording is from this comment."""
        if self.is_on_code:
            return first.text == self.words and bool(first.paths and first.paths.matches(self.comment.path))
        return sameness_key(first.text) in self._points

    @cached_property
    def _points(self) -> set[str]:
        return {sameness_key(each.text) for each in points_of(self.words)}


def remarks_in(verdict: Verdict) -> list[Remark]:
    return [each for each in _meant_to_teach(verdict) if not is_only_for_its_place(each.words)]


def count_not_kept(verdict: Verdict) -> int:
    """Count the comments that were to teach, but would mean nothing anywhere else."""
    if not verdict.teaches or verdict.this_task_only:
        return 0
    return sum(is_only_for_its_place(each.words) for each in _meant_to_teach(verdict))


def remark_behind(note: MemoryItem, remarks: Sequence[Remark]) -> Remark | None:
    if not remarks:
        return None
    first = note.first_wording
    return next((each for each in remarks if each.has_taught(first)), None)


def notes_of(verdict: Verdict) -> list[MemoryItem]:
    """List the lessons as the verdict added them, also those that were then joined to another."""
    added = verdict.changes.filter(action=MemoryChange.Action.ADD, undone_at=None).values("item")
    notes = MemoryItem.objects.lessons().filter(pk__in=added)
    return list(notes.select_related("current", "joined_to__current").order_by("created_at"))


def _meant_to_teach(verdict: Verdict) -> list[Remark]:
    comments = verdict.comments.filter(teaches=True) if verdict.comment_count else ()
    return [Remark(each, _words_of(each, verdict)) for each in comments]


def _words_of(comment: Comment, verdict: Verdict) -> str:
    if comment.path:
        return own_words(comment.text, comment.quote)
    return without_quotes(comment.text, [verdict.output])
