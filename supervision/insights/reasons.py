"""The reasons that reviewers give most often, grouped by their words and by the lessons that they taught."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from foundation.text import sameness_key
from reviews.comments.queries import or_first_comment
from reviews.models import Verdict
from supervision.insights.queries import Period, Reviewers
from workspaces.memory.models import MemoryChange, MemoryItem

VERDICTS_READ = 1000
MOST_SHOWN = 10
_CORRECTIONS = (Verdict.Kind.EDIT, Verdict.Kind.REVISE, Verdict.Kind.REJECT)
_CAUSES: dict[str, str] = {
    Verdict.Cause.BRIEF: "The brief was at fault",
    Verdict.Cause.WRONG_WORKER: "It went to the wrong worker",
}


@dataclass(frozen=True)
class _Correction:
    verdict_id: str
    task_id: str
    cause: str
    note: str
    lesson_id: str = ""
    lesson: str = ""


@dataclass(frozen=True)
class Reason:
    # The commonest wording, and the others.
    text: str
    also: list[str]
    lesson_id: str
    # Newest first. Any of them names the reason in a link.
    verdict_ids: list[str]
    task_ids: frozenset[str]


def reasons_for(workspace_id: str, period: Period, who: Reviewers) -> tuple[list[Reason], bool]:
    """Return the reasons, the commonest first, and whether there were more than `VERDICTS_READ` verdicts."""
    verdicts = Verdict.objects.standing().filter(
        period.holds(), who.signed, workspace=workspace_id, kind__in=_CORRECTIONS
    )
    latest = verdicts.order_by("-created_at", "id").values_list(
        "id", "task_id", "cause", or_first_comment("own_words")
    )
    rows = list(latest[: VERDICTS_READ + 1])
    lessons = _lessons_taught([row[0] for row in rows])
    said = [
        _Correction(pk, task_id, cause, note, *lessons.get(pk, ()))
        for pk, task_id, cause, note in rows[:VERDICTS_READ]
    ]
    reasons = [_reason(group) for group in _grouped(said)]
    return sorted(reasons, key=lambda reason: -len(reason.task_ids)), len(rows) > VERDICTS_READ


def _lessons_taught(verdict_ids: list[str]) -> dict[str, tuple[str, str]]:
    """Find each verdict's last lesson only, so that a note with two points does not join two reasons."""
    changes = MemoryChange.objects.filter(
        verdicts__in=verdict_ids,
        undone_at=None,
        action__in=(MemoryChange.Action.ADD, MemoryChange.Action.REINFORCE, MemoryChange.Action.ECHO),
        item__kind=MemoryItem.Kind.LESSON,
    )
    rows = changes.order_by("id").values_list("verdicts", "item_id", "item__current__text")
    return {verdict_id: (item_id, text) for verdict_id, item_id, text in rows}


def _grouped(said: list[_Correction]) -> Iterable[list[_Correction]]:
    parents: dict[Hashable, Hashable] = {}

    def root(mark: Hashable) -> Hashable:
        while parents.setdefault(mark, mark) != mark:
            mark = parents[mark]
        return mark

    marks = {each: _marks(each) for each in said}
    for found in marks.values():
        for mark in found[1:]:
            parents[root(mark)] = root(found[0])
    groups = defaultdict(list)
    for each, found in marks.items():
        if found:
            groups[root(found[0])].append(each)
    return groups.values()


def _marks(said: _Correction) -> list[tuple[str, str]]:
    """List what identifies a verdict's reason. Verdicts that share a mark give the same reason."""
    if said.cause in _CAUSES:
        return [("cause", said.cause)]
    marks = [("note", sameness_key(said.note)), ("lesson", said.lesson_id)]
    return [mark for mark in marks if mark[1]]


def _reason(group: list[_Correction]) -> Reason:
    notes = [note for note, _ in Counter(each.note for each in group if each.note).most_common()]
    lessons = Counter((each.lesson_id, each.lesson) for each in group if each.lesson_id).most_common(1)
    lesson_id, lesson = lessons[0][0] if lessons else ("", "")
    text, *also = [_CAUSES[group[0].cause], *notes] if group[0].cause in _CAUSES else notes or [lesson]
    verdict_ids = [each.verdict_id for each in group]
    return Reason(text, also, lesson_id, verdict_ids, frozenset(each.task_id for each in group))
