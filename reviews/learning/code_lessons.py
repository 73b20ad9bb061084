"""Turns comments on code into lessons for files, and gives them the checks that an approved change proves."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial

from foundation.accounts.actors import Actor
from foundation.errors import Refused
from foundation.text import sameness_key
from reviews.learning.comments import Remark, notes_of, remark_behind, remarks_in
from reviews.learning.feedback import Feedback
from reviews.learning.repeats import comparable_in, join
from reviews.models import Verdict
from reviews.notes.code_comments import forbidden_in
from tasks.checks.code import faults_in
from tasks.code.models import Change
from workspaces.memory import conflicts, refinements
from workspaces.memory.added_lines import AddedLines, literally
from workspaces.memory.code_checks import CodeCheck
from workspaces.memory.models import MemoryChange, MemoryItem, MemoryVersion
from workspaces.memory.paths import EVERY_FILE, Paths, around, of_its_kind
from workspaces.memory.services import add_lesson

_ANYWHERE = Paths((EVERY_FILE,))


def keep_comments_on_code(verdict: Verdict, remarks: Sequence[Remark], by: Actor) -> bool:
    """Keep each as a lesson for files like its own. Return whether that leaves one for a model to word."""
    if not remarks:
        return False
    known, is_new = _by_words(verdict), False
    for remark in remarks:
        path, same = remark.comment.path, known.setdefault(sameness_key(remark.words), [])
        # Said of several lines in one review, it has been taught once.
        if any(each.item.source_task_id == verdict.task_id and _covers(each.item, path) for each in same):
            continue
        added = add_lesson(
            verdict.workspace,
            remark.words,
            when=str(around(path)),
            by=by,
            task_id=verdict.task_id,
            is_provisional=True,
        )
        verdict.changes.add(added)
        if not any(_joins(verdict, added.item, each, path, by) for each in same):
            same.append(added.item.current)
            is_new = True
    return is_new


def _by_words(verdict: Verdict) -> dict[str, list[MemoryVersion]]:
    """Index the lessons that a comment may repeat, also by the words from which a model reworded them."""
    versions = MemoryVersion.objects.filter(item__in=comparable_in(verdict.workspace))
    found: dict[str, list[MemoryVersion]] = {}
    for each in (
        versions.select_related("item__current").defer("embedding").order_by("-item__is_active", "-id")
    ):
        if each.id == each.item.current_id or not each.item.is_edited:
            found.setdefault(sameness_key(each.text), []).append(each)
    return found


def _covers(lesson: MemoryItem, path: str) -> bool:
    paths = lesson.current.paths
    return paths.matches(path) if paths else not lesson.current.when


def _joins(verdict: Verdict, note: MemoryItem, same: MemoryVersion, path: str, by: Actor) -> bool:
    """Join a note to the lesson that it repeats, if that is for its file or may be widened to it."""
    lesson = same.item
    paths, is_covered = lesson.current.paths, _covers(lesson, path)
    if not (is_covered or (paths and _may_widen(lesson))):
        return False
    join(verdict, note, lesson.current if same.text == lesson.current.text else same, by)
    if paths and not is_covered:
        when, check = str(paths.widened_to(path)), lesson.current.lesson_check
        reason = "It was taught again in another place"
        verdict.changes.add(
            refinements.refine(lesson, when=when, check=check, by=by, reason=reason, note=note)
        )
    return True


def _may_widen(lesson: MemoryItem) -> bool:
    """Files that a person has chosen stay as they are."""
    by_hand = lesson.changes.filter(action=MemoryChange.Action.REWORD, undone_at=None, verdicts=None)
    return not lesson.is_protected and refinements.may_refine(lesson) and not by_hand.exists()


def prove_checks(verdict: Verdict, approval: Verdict, by: Actor) -> None:
    """Give the verdict's lessons the bans that its change fails and the approved one passes."""
    before, after = verdict.output.change, approval.output.change
    if not (before and after) or before.id == after.id:
        return
    proof, remarks = _Proof(Feedback(verdict, approval), before, after), remarks_in(verdict)
    for note in notes_of(verdict):
        lesson = note.joined_to or note
        lesson.refresh_from_db()
        is_open = (lesson.is_active or lesson.is_suggested) and not lesson.current.check_json
        if is_open and refinements.may_refine(lesson):
            proof.try_on(lesson, note, remark_behind(note, remarks), by)


class _Proof:
    """A change that a verdict found fault with, and one that was approved."""

    def __init__(self, feedback: Feedback, before: Change, after: Change) -> None:
        self._feedback = feedback
        self._before, self._after = AddedLines(before.diff), AddedLines(after.diff)

    def try_on(self, lesson: MemoryItem, note: MemoryItem, remark: Remark | None, by: Actor) -> None:
        """Try what the lesson's words forbid. A note on the whole change may forbid code too."""
        paths, is_on_passage = lesson.current.paths, remark and remark.comment.quote and not remark.is_on_code
        if is_on_passage or (lesson.current.when and not paths):
            return
        wordings = [lesson.current.text, *([] if lesson.is_edited else [note.first_wording.text])]
        first_in = cache(partial(self._first_file_with, paths or _ANYWHERE))
        named = [
            each for words in wordings for each in forbidden_in(words, lambda code: bool(first_in(code)))
        ]
        if named:
            paths = paths or of_its_kind(first_in(named[0]))
            if proven := [each for each in dict.fromkeys(named) if self._bears_out(each, paths)]:
                self._give(lesson, CodeCheck(kind="never", phrases=tuple(proven)), paths, remark, by)

    def _first_file_with(self, paths: Paths, code: str) -> str:
        try:
            return next((path for path, _, _ in self._before.find(literally(code), paths, 1)), "")
        except TimeoutError:
            return ""

    def _bears_out(self, code: str, paths: Paths) -> bool:
        try:
            check = CodeCheck(kind="never", phrases=(code,))
        except Refused:
            return False
        # Another task's change proves nothing by leaving these files alone.
        if not (self._feedback.is_one_task or self._after.files_in(paths)):
            return False
        is_put_right = check.fault_in(self._before, paths) and check.fault_in(self._after, paths) == ""
        return bool(is_put_right) and not self._feedback.has_details(code)

    def _give(
        self, lesson: MemoryItem, check: CodeCheck, paths: Paths, remark: Remark | None, by: Actor
    ) -> None:
        verdict, approval = self._feedback.verdict, self._feedback.approval
        assert approval
        reason = "Its check fails the corrected change, and passes the approved one"
        approval.changes.add(refinements.refine(lesson, when=str(paths), check=check, by=by, reason=reason))
        is_its_own = lesson.source_task_id == verdict.task_id and lesson.times_taught == 1
        if remark and remark.is_on_code and is_its_own and not lesson.is_protected:
            twins = (each for each in self._checked if each.code_check and each.code_check.key == check.key)
            if any(_joins(verdict, lesson, each, remark.comment.path, by) for each in twins):
                return
        if older := list(self._reversed_by(lesson)):
            conflicts.replace_opposed(lesson, by, also=older)
        self._checked.append(lesson.current)

    def _reversed_by(self, lesson: MemoryItem) -> Iterator[str]:
        """Find the lessons that forbid what this one asks for, and what the approved change now adds."""
        assert self._feedback.approval
        named = [
            each
            for each in self._checked
            if (check := each.code_check)
            and check.kind == "never"
            and any(literally(code.rstrip("(") or code).search(lesson.current.text) for code in check.phrases)
        ]
        was_broken = faults_in(self._feedback.verdict.output, named)
        for each, fault in faults_in(self._feedback.approval.output, named).items():
            if fault and not was_broken.get(each):
                yield each.item_id

    @cached_property
    def _checked(self) -> list[MemoryVersion]:
        """The other lessons that have checks, oldest first."""
        items = comparable_in(self._feedback.verdict.workspace).checked()
        items = items.exclude(changes__verdicts=self._feedback.approval).select_related("current")
        return [item.current for item in items.order_by("-is_active", "created_at")]
