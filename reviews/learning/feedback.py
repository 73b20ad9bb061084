"""Turns a correction into lessons: one for each point of the note, with a check if the verdict proves one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.differences import differences
from foundation.llm.similarity.words import content_words
from foundation.text import sameness_key
from reviews.learning.comments import Remark, notes_of, remark_behind, remarks_in
from reviews.learning.repeats import join, repeated_by, situation_after_repeat
from reviews.models import Verdict
from reviews.notes.cues import cue
from reviews.notes.points import Point, points_of
from reviews.notes.proposing import Proposal, checks_for, same_rule, tightened
from tasks.agent.prompt import task_text
from tasks.checks.models import CheckResult
from tasks.privacy.masked_memory import material_of
from workspaces.memory import conflicts, refinements
from workspaces.memory.checked_text import CheckedText, Phrase, Words
from workspaces.memory.checks import Check
from workspaces.memory.clashes import opposed
from workspaces.memory.models import LIKE_ITS_TASKS, MemoryChange, MemoryItem
from workspaces.memory.paths import paths_in
from workspaces.memory.services import add_lesson
from workspaces.privacy.identifiers import PLACEHOLDER, TooSlow
from workspaces.privacy.masking import details_from
from workspaces.shapes import ShapeKind

Action = MemoryChange.Action
_ONLY = cue(r"only|just (?:for|when|if)|keep [^.]{1,30} for")
_ELSEWHERE = cue(r"(?:is|are|'s) (?:just |only )?(?:meant )?for")
_NO_LONGER = cue(r"no longer|any ?more|from now on|never|stop")
_THE_DESCRIPTION = cue(r"descri\w+|summar\w+|write.?up|explanation|repl(?:y|ies)|answers?|reports?")
_FIRST_USES = 3
# What an edit that changes an opening or a closing would say, had it a note.
_UNSAID = {"opens": Point("Change the greeting."), "closes": Point("Change the sign-off.")}


@dataclass(frozen=True)
class Feedback:
    """A verdict that found fault with an output, and the verdict that has the text which put it right."""

    verdict: Verdict
    # The same verdict for an edit, a later one for a revision, one on another task after a rejection, and
    # None while there is no such text.
    approval: Verdict | None
    # The comment that is being read, if it is not the note.
    remark: Remark | None = None

    @property
    def before(self) -> str:
        return self.verdict.output.text

    @property
    def after(self) -> str:
        return (self.approval.edited_output or self.approval.output).text if self.approval else ""

    @cached_property
    def task(self) -> str:
        return task_text(self.verdict.task)

    @property
    def quoted(self) -> list[str]:
        """List the passages of the output that the note quotes."""
        if self.remark:
            return list(filter(None, map(str.strip, self.remark.comment.quote.splitlines())))
        own = set(self.verdict.own_words.splitlines())
        lines = (line for line in self.verdict.note.splitlines() if line not in own)
        return [passage for line in lines if (passage := line.strip().lstrip(">").strip())]

    @property
    def is_one_task(self) -> bool:
        return bool(self.approval and self.approval.task_id == self.verdict.task_id)

    @property
    def can_prove(self) -> bool:
        """Whether it can prove a check. In a tag or a field, the words that change are one task's answer."""
        return bool(self.after) and self.verdict.output.shape_kind == ShapeKind.TEXT

    def proposals(self, points: Sequence[Point], candidates: Sequence[Check] = ()) -> list[Proposal | None]:
        if not (points and self.can_prove):
            return [None] * len(points)
        found = checks_for(
            points, self.before, self.after, task=self.task, quoted=self.quoted, candidates=candidates
        )
        return [
            each if each and self.suits_other_tasks(each.check) and self._is_meant(each, point) else None
            for point, each in zip(points, found, strict=True)
        ]

    def _is_meant(self, proposal: Proposal, point: Point) -> bool:
        """Say whether a check can be trusted. Another task's output differs in much that nobody asked for."""
        said, check = Words(point.text), proposal.check
        if self._may_be_about_code and not _THE_DESCRIPTION.search(point.text):
            return False
        if check.kind.startswith("never") and self._is_out_of_place(point, check):
            return False
        is_named = not check.phrases or any(said.has(Phrase(each)) for each in check.phrases)
        return self.is_one_task or (is_named and (proposal.is_general or bool(point.when)))

    @property
    def _may_be_about_code(self) -> bool:
        """A change's description differs after any revision, which says nothing of its wording."""
        is_on_text = self.verdict.edited_output_id or (self.remark and self.remark.comment.quote)
        return bool(self.verdict.output.change_id) and not is_on_text

    def _is_out_of_place(self, point: Point, ban: Check) -> bool:
        """Say whether the words are wrong for this task alone, and right in another situation."""
        if _ELSEWHERE.search(point.text) or (point.when and _ONLY.search(point.text)):
            return True
        scoped = self.verdict.workspace.memory.lessons().active().checked().exclude(current__when="")
        return not point.when and any(
            (wanted := item.current.lesson_check)
            and opposed(ban, wanted)
            and not _NO_LONGER.search(point.text)
            for item in scoped.select_related("current").defer("current__embedding")
        )

    def suits_other_tasks(self, check: Check) -> bool:
        """Say whether a check holds neither a detail of this task nor its whole answer."""
        wholes = {Words(self.before).bare, Words(self.after).bare}
        if any(Words(each).bare in wholes or PLACEHOLDER.search(each) for each in check.texts):
            return False
        return not self.has_details(check.plain_words)

    def has_details(self, words: str) -> bool:
        """Say whether words have a detail from the task, its files, its messages or its tools."""
        try:
            return bool(words and details_from(words, self._material, self.verdict.workspace.mask_patterns))
        except TooSlow:
            return True

    @cached_property
    def _material(self) -> list[str]:
        return material_of(self.verdict.task, until=self.verdict.created_at)

    def swaps(self, old: Check, new: Check) -> bool:
        """Say whether the words that `new` asks for were put where those of `old` stood."""
        if not (self.is_one_task and old.wants_words and new.wants_words and self.breaks(old)):
            return False
        return any(
            (gone.change, come.change) == ("removed", "added")
            and _shares_a_word(gone.text, old.phrases)
            and _shares_a_word(come.text, new.phrases)
            for gone, come in pairwise(differences(self.before, self.after))
        )

    def breaks(self, check: Check) -> bool:
        """Say whether the output passed a check that the approved text fails."""
        before, after = self._read
        return bool(self.after) and bool(check.passes(before)) and check.passes(after) is False

    def keeps(self, check: Check | None) -> bool:
        return bool(check and self.after and check.passes(self._read[1]))

    @cached_property
    def _read(self) -> tuple[CheckedText, CheckedText]:
        return CheckedText(self.before, self.task), CheckedText(self.after, self.task)


def feedback_in(verdict: Verdict) -> Feedback:
    """Pair a verdict with its edit, or with the approval that its task has had since."""
    if verdict.edited_output_id:
        return Feedback(verdict, verdict)
    later = Verdict.objects.standing().deliberate().approvals().filter(task=verdict.task_id)
    return Feedback(verdict, later.filter(seq__gt=verdict.seq).first())


def keep_feedback(verdict: Verdict, on_passages: Sequence[Remark], by: Actor) -> bool:
    """Keep what a note, an edit and comments on the text teach. Return whether that leaves something for a
    model to word."""
    feedback = Feedback(verdict, verdict if verdict.edited_output_id else None)
    if verdict.own_words:
        is_left = _keep_points(feedback, verdict.own_words, by)
    else:
        is_left = bool(feedback.approval) and not _keep_unsaid(feedback, by)
    said = {sameness_key(verdict.own_words)}
    for remark in on_passages:
        # Said of several passages, it has been taught once, unless each may have a check of its own.
        if (key := sameness_key(remark.words)) not in said or feedback.approval:
            is_left |= _keep_points(replace(feedback, remark=remark), remark.words, by)
        said.add(key)
    return is_left


def _keep_points(feedback: Feedback, words: str, by: Actor) -> bool:
    points = points_of(words)
    items = [
        keep_point(feedback, point, proposal, by, is_provisional=True)
        for point, proposal in zip(points, feedback.proposals(points), strict=True)
    ]
    replace_outdated(feedback, items, by)
    for point in points:
        is_named = point.when and not paths_in(point.when)
        if is_named and _ONLY.search(point.text) and not feedback.has_details(point.when):
            _narrow(feedback, point, by)
    return any(not item.joined_to_id for item in items)


def _narrow(feedback: Feedback, point: Point, by: Actor) -> None:
    """Keep a lesson to the situation that a point such as "Only say that when…" names for its words."""
    lessons = feedback.verdict.workspace.memory.lessons().active().checked()
    for item in lessons.filter(current__when__in=("", LIKE_ITS_TASKS)).select_related("current"):
        check = item.current.lesson_check
        is_meant = check and content_words(point.text) & content_words(" ".join(check.phrases))
        if (
            check
            and is_meant
            and check.wants_words
            and feedback.breaks(check)
            and refinements.may_refine(item)
        ):
            when, reason = _situation(point.when, None), "A reviewer named its situation"
            feedback.verdict.changes.add(
                refinements.refine(item, when=when, check=check, by=by, reason=reason)
            )


def keep_point(
    feedback: Feedback, point: Point, proposal: Proposal | None, by: Actor, *, is_provisional: bool = False
) -> MemoryItem:
    """Add a lesson, and join it to the one that it repeats, if there is one."""
    verdict = feedback.verdict
    # What a text bears out is no check for files.
    proposal = None if paths_in(point.when) else proposal
    added = add_lesson(
        verdict.workspace,
        point.text,
        when=_situation(point.when, proposal),
        check=proposal.check if proposal else None,
        by=by,
        task_id=verdict.task_id,
        is_provisional=is_provisional,
    )
    verdict.changes.add(added)
    _join_if_repeat(feedback, added.item, by)
    return added.item


def notes_settled_by(approval: Verdict, standing: Iterable[Verdict]) -> list[Verdict]:
    """List the verdicts that had a note without an edit, and for which this approval has a text."""
    return [*filter(_asks_for_revision, standing), *_notes_that_got_no_version(approval)]


def complete_checks(approval: Verdict, settled: Iterable[Verdict], by: Actor) -> bool:
    """Give checks to the lessons of notes that came without an edit, now that a text is approved. Return
    whether one of this task's lessons is still without."""
    is_unfinished = False
    for verdict in settled:
        for remark, items in _by_remark(verdict, lessons_without_checks(verdict)).items():
            feedback = Feedback(verdict, approval, remark)
            for item, proposal in zip(items, feedback.proposals(list(map(point_of, items))), strict=True):
                if proposal:
                    give_check(feedback, item, proposal, by)
                is_unfinished |= feedback.is_one_task and not proposal
            replace_outdated(feedback, items, by)
    return is_unfinished


def _by_remark(verdict: Verdict, items: list[MemoryItem]) -> dict[Remark | None, list[MemoryItem]]:
    """Group lessons by the comment on a passage that taught them, or under None for the note."""
    remarks = remarks_in(verdict)
    notes = notes_of(verdict) if remarks else []
    behind = {note.joined_to_id or note.id: remark_behind(note, remarks) for note in reversed(notes)}
    groups: dict[Remark | None, list[MemoryItem]] = {}
    for item in items:
        if not ((remark := behind.get(item.id)) and remark.is_on_code):
            groups.setdefault(remark, []).append(item)
    return groups


def _asks_for_revision(verdict: Verdict) -> bool:
    has_words = bool(verdict.own_words or verdict.comment_count)
    return verdict.kind == Verdict.Kind.REVISE and verdict.teaches and has_words


def _notes_that_got_no_version(approval: Verdict) -> list[Verdict]:
    """Find the rejections and plain approvals whose lessons this output is among the first to follow."""
    if not (run_id := approval.output.run_id):
        return []
    new = (
        MemoryItem.objects.lessons()
        .active()
        .filter(
            current__runs=run_id,
            current__check_json="",
            times_approved__lte=_FIRST_USES,
            times_corrected__lte=_FIRST_USES,
        )
    )
    taught = Verdict.objects.on_the_worker().filter(changes__item__in=new, changes__action=Action.ADD)
    return list(taught.filter(kind__in=(Verdict.Kind.REJECT, Verdict.Kind.APPROVE)).distinct())


def point_of(item: MemoryItem) -> Point:
    """Return a lesson in its reviewer's own words."""
    return Point((item.current if item.is_edited else item.first_wording).text, item.current.when)


def give_check(feedback: Feedback, item: MemoryItem, proposal: Proposal, by: Actor) -> None:
    """Give a check to a lesson that was kept without one."""
    assert feedback.approval
    if item.current.check_json or not refinements.may_refine(item):
        return
    when = _situation(item.current.when, proposal)
    reason = "Its check fails the corrected output, and passes the approved one"
    change = refinements.refine(item, when=when, check=proposal.check, by=by, reason=reason)
    feedback.approval.changes.add(change)
    if item.source_task_id == feedback.verdict.task_id and item.times_taught == 1 and not item.is_protected:
        _join_if_repeat(feedback, item, by)


def replace_outdated(feedback: Feedback, items: Iterable[MemoryItem], by: Actor) -> None:
    """Let new lessons take the place of those whose checks they oppose."""
    checks = [
        (item, check) for item in items if not item.joined_to_id and (check := item.current.lesson_check)
    ]
    if not checks:
        return
    in_use = feedback.verdict.workspace.memory.lessons().active().checked()
    older = {each.id: each.current.lesson_check for each in in_use.select_related("current")}
    # "Sign as B" goes before "never as A", so that A can be mended into B.
    for item, check in sorted(checks, key=lambda pair: not pair[1].wants_words):
        swapped = [pk for pk, old in older.items() if old and feedback.swaps(old, check)]
        if item.is_active or item.is_suggested:
            conflicts.replace_opposed(item, by, also=swapped)


def _keep_unsaid(feedback: Feedback, by: Actor) -> bool:
    """Learn the opening or closing that an edit without a note has put in place of a checked one."""
    results = CheckResult.objects.filter(output=feedback.verdict.output_id, lesson__item__is_active=True)
    items = []
    for result in results.select_related("lesson").defer("lesson__embedding"):
        old = result.lesson.lesson_check
        if old and old.kind in _UNSAID and feedback.breaks(old):
            (new,) = feedback.proposals([_UNSAID[old.kind]])
            if new and new.check.kind == old.kind and feedback.swaps(old, new.check):
                point = Point(f"{new.check.as_order}.", result.lesson.when)
                items.append(keep_point(feedback, point, new, by))
    replace_outdated(feedback, items, by)
    return bool(items)


def _join_if_repeat(feedback: Feedback, note: MemoryItem, by: Actor) -> None:
    """Join a note to the lesson that it repeats, which gains whatever the repeat shows it to lack."""
    verdict = feedback.verdict
    if not (same := repeated_by(verdict, note)):
        return
    lesson = same.item
    when, check = situation_after_repeat(verdict, lesson, note), _check_after_repeat(feedback, lesson, note)
    # Masking hides only the details of a lesson's own task.
    if when != lesson.current.when and feedback.has_details(when):
        when = LIKE_ITS_TASKS
    join(verdict, note, same, by)
    is_changed = (when, check) != (lesson.current.when, lesson.current.lesson_check)
    if is_changed and refinements.may_refine(lesson):
        reason = "It had to be taught again"
        change = refinements.refine(lesson, when=when, check=check, by=by, reason=reason, note=note)
        (feedback.approval or verdict).changes.add(change)
        replace_outdated(feedback, [lesson], by)


def _check_after_repeat(feedback: Feedback, lesson: MemoryItem, note: MemoryItem) -> Check | None:
    old, new = lesson.current.lesson_check, note.current.lesson_check
    if not feedback.can_prove or (new and not old):
        return old or new
    point = Point(note.current.text, note.current.when)
    better = same_rule(old, new) if old and new else None
    better = better or tightened(old, point, feedback.before, feedback.after, task=feedback.task)
    is_sound = better and better.passes(CheckedText(feedback.after, feedback.task))
    return better if better and is_sound and feedback.suits_other_tasks(better) else old


def lessons_without_checks(verdict: Verdict) -> list[MemoryItem]:
    taught = verdict.changes.filter(action__in=(Action.ADD, Action.REINFORCE), undone_at=None)
    items = verdict.workspace.memory.filter(pk__in=taught.values("item"), current__check_json="").lessons()
    found = items.select_related("current").order_by("created_at")
    return [item for item in found if (item.is_active or item.is_suggested) and not item.current.paths]


def _situation(named: str, proposal: Proposal | None) -> str:
    """Choose a lesson's `when`. Words that are demanded of one task are not forced on unlike ones."""
    named = named if len(named) <= limits.WHEN else LIKE_ITS_TASKS
    return named or (LIKE_ITS_TASKS if proposal and not proposal.is_general else "")


def _shares_a_word(text: str, phrases: Iterable[str]) -> bool:
    return not set(Words(text).bare.split()).isdisjoint(Words(" ".join(phrases)).bare.split())
