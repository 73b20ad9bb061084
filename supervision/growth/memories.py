"""What a merge or a split would do to lessons."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from foundation.llm.similarity import content_words
from reviews.lesson_pairs import Relation, may_contradict, relation
from supervision.growth.space import Space
from supervision.growth.work import texts_of, work_of
from supervision.models import Proposal
from workspaces.models import MemoryItem, Workspace

_COMPARED = 8
_SAME_SUBJECT = 0.5
# How much more like the kind of task a lesson must be than like the workspace's other tasks.
_NEARER = 0.1
_LESSONS_READ = 300


class Fate(StrEnum):
    ADDED = "added"
    JOINED = "joined"
    CONFLICTS = "conflicts"
    # Both stay, for a person to look at.
    MAY_CONFLICT = "may_conflict"


@dataclass(frozen=True)
class Meeting:
    """An incoming lesson, and the one that it meets in the workspace."""

    lesson: MemoryItem
    fate: Fate = Fate.ADDED
    met: MemoryItem | None = None


def lessons_in(workspace: Workspace) -> list[MemoryItem]:
    return list(workspace.memory.lessons().active().select_related("current").order_by("created_at"))


def meetings(incoming: Sequence[MemoryItem], present: Sequence[MemoryItem]) -> list[Meeting]:
    words = [content_words(item.current.text) for item in present]
    same = {item.current.text.casefold(): item for item in present}
    places: dict[str, list[int]] = defaultdict(list)
    for place, own in enumerate(words):
        for word in own:
            places[word].append(place)

    def meeting(lesson: MemoryItem) -> Meeting:
        if twin := same.get(lesson.current.text.casefold()):
            return Meeting(lesson, Fate.JOINED, twin)
        ours = content_words(lesson.current.text)
        shared = Counter(place for word in ours for place in places.get(word, ()))
        overlaps = sorted(
            ((count / len(ours | words[place]), place) for place, count in shared.items()), reverse=True
        )
        return _meeting(lesson, [(present[place], overlap) for overlap, place in overlaps[:_COMPARED]])

    return list(map(meeting, incoming))


def _meeting(lesson: MemoryItem, nearest: Sequence[tuple[MemoryItem, float]]) -> Meeting:
    text = lesson.current.text
    for met, _ in nearest:
        if (found := relation(text, met.current.text)) == Relation.REPEATS:
            return Meeting(lesson, Fate.JOINED, met)
        if Relation.CONTRADICTS in (found, relation(met.current.text, text)):
            return Meeting(lesson, Fate.CONFLICTS, met)
    for met, overlap in nearest:
        if overlap >= _SAME_SUBJECT and may_contradict(text, met.current.text):
            return Meeting(lesson, Fate.MAY_CONFLICT, met)
    return Meeting(lesson)


def meetings_in_merge(proposal: Proposal) -> list[Meeting]:
    if proposal.kind != Proposal.Kind.MERGE or not (proposal.workspace and proposal.other):
        return []
    return meetings(lessons_in(proposal.other), lessons_in(proposal.workspace))


def lessons_for(workspace: Workspace, task_ids: Sequence[str], space: Space) -> list[str]:
    """The ids of those that such tasks taught or that are about them, and of those that every task gets."""
    lessons, kind = lessons_in(workspace), space.stored(texts_of(task_ids))
    rest = [task for task in work_of(workspace, space).tasks if task.id not in task_ids]
    chosen = {item.id for item in lessons if item.is_pinned or item.source_task_id in task_ids}
    texts = [space.passing(item.current.text, item.id) for item in lessons[-_LESSONS_READ:]]
    if texts and kind and rest:
        likeness = space.likeness(texts, [*kind, *rest])
        leads = likeness[:, : len(kind)].mean(axis=1) - likeness[:, len(kind) :].mean(axis=1)
        chosen |= {text.id for text, lead in zip(texts, leads, strict=True) if lead >= _NEARER}
    return [item.id for item in lessons if item.id in chosen]
