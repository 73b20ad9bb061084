"""What a merge or a split would do to lessons."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from foundation.llm.similarity import content_words
from foundation.text import sameness_key
from supervision.growth.space import Space
from supervision.growth.work import texts_of, work_of
from supervision.models import Proposal
from workspaces.models import MemoryItem, Workspace

_SAME_SUBJECT = 0.5
# How much more like the kind of task a lesson must be than like the workspace's other tasks.
_NEARER = 0.1
_LESSONS_READ = 300


class Fate(StrEnum):
    ADDED = "added"
    JOINED = "joined"
    # They share most of their words. Both stay, unless a person chooses.
    MAY_CONFLICT = "may_conflict"


@dataclass(frozen=True)
class Meeting:
    """An incoming lesson, and the one that it meets in the workspace."""

    lesson: MemoryItem
    fate: Fate = Fate.ADDED
    met: MemoryItem | None = None


def lessons_in(workspace: Workspace) -> list[MemoryItem]:
    return list(workspace.memory.lessons().active().select_related("current").as_taught())


def meetings(incoming: Sequence[MemoryItem], present: Sequence[MemoryItem]) -> list[Meeting]:
    words = [content_words(item.current.text) for item in present]
    same = {sameness_key(item.current.text): item for item in present}
    places: dict[str, list[int]] = defaultdict(list)
    for place, own in enumerate(words):
        for word in own:
            places[word].append(place)

    def meeting(lesson: MemoryItem) -> Meeting:
        if twin := same.get(sameness_key(lesson.current.text)):
            return Meeting(lesson, Fate.JOINED, twin)
        ours = content_words(lesson.current.text)
        shared = Counter(place for word in ours for place in places.get(word, ()))
        overlap, place = max(
            ((count / len(ours | words[place]), place) for place, count in shared.items()), default=(0, 0)
        )
        return (
            Meeting(lesson, Fate.MAY_CONFLICT, present[place])
            if overlap >= _SAME_SUBJECT
            else Meeting(lesson)
        )

    return list(map(meeting, incoming))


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
