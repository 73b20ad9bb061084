"""What tasks have left in memory, and its removal. The rows stay, since runs and prompts point at them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Replace
from django.utils import timezone

from foundation.accounts.actors import Actor
from foundation.errors import Refused
from reviews.models import Verdict
from supervision.models import Carried
from tasks.models import Event, Output, Task
from workspaces.memory.changes import set_active
from workspaces.memory.previews import LIFETIME
from workspaces.models import ImportPreview, MemoryChange, MemoryItem, MemoryVersion, Need
from workspaces.models.memory import Conflict
from workspaces.privacy import ERASED
from workspaces.privacy.identifiers import identifiers_in
from workspaces.privacy.patterns import TooSlow

Action = MemoryChange.Action
REASON = "The task that it came from was erased"
# A lesson that has this many words in a row of the task quotes it.
QUOTE_WORDS = 6
# A shorter text may be in another by chance.
SHORTEST_COPY = 20


@dataclass(frozen=True)
class Memory:
    # With copies that were exported and imported again.
    examples: list[MemoryItem]
    # A reviewer's note as written, one that quotes the task or has its identifiers, or one not in use.
    lessons: list[MemoryItem]
    # Put in other words by a model or a person.
    general_lessons: list[MemoryItem]

    @property
    def items(self) -> list[MemoryItem]:
        return [*self.examples, *self.lessons, *self.general_lessons]


def holders_of(tasks: Sequence[Task]) -> set[str]:
    """The ids of their own workspaces, and of those to which a merge or a split has copied what they
    taught."""
    copies = Carried.objects.filter(is_copy=True, item__source_task_id__in=[task.id for task in tasks])
    return {*(task.workspace_id for task in tasks), *copies.values_list("item__workspace", flat=True)}


def memory_of(tasks: Sequence[Task], by: Actor) -> Memory:
    ids = [task.id for task in tasks]
    worded = MemoryChange.objects.filter(verdicts__task__in=ids, action=Action.REWORD).values("item")
    items = MemoryItem.objects.exclude(current__text=ERASED).select_related("current").order_by("created_at")
    theirs = items.filter(workspace__in=holders_of(tasks))
    taught = list(theirs.filter(Q(source_task_id__in=ids) | Q(pk__in=worded)))
    lessons = [item for item in taught if item.is_lesson]
    general = _general(lessons, tasks)
    gone = [item for item in taught if item not in general]
    gone += _copies(gone, items.filter(by.scope(), source=MemoryItem.Source.IMPORT))
    return Memory(
        [item for item in gone if not item.is_lesson], [item for item in gone if item.is_lesson], general
    )


def erase_memory(memory: Memory, tasks: Sequence[Task], *, general_too: bool, by: Actor) -> None:
    """The workspaces must be locked."""
    ids = [task.id for task in tasks]
    kept = [] if general_too else memory.general_lessons
    gone = [item for item in memory.items if item not in kept]
    changes = MemoryChange.objects.filter(verdicts__task__in=ids)
    worded = changes.filter(action=Action.REWORD).values("version")
    earlier = Q(item__in=kept, current_of=None) & (Q(item__source_task_id__in=ids) | Q(pk__in=worded))
    versions = list(MemoryVersion.objects.filter(Q(item__in=gone) | earlier).exclude(text=ERASED))
    texts = [*(version.text for version in versions), *(task.brief for task in tasks)]
    _erase_previews(texts, by)
    for lesson in memory.lessons:
        _pass_on(lesson, gone, by)
    for version in versions:
        _erase_search_results(version)
        blank = {"text": ERASED, "output": version.output and ERASED, "embedding": None, "embedded_with": ""}
        MemoryVersion.objects.filter(pk=version.pk).update(**blank, redacted_at=timezone.now())
    MemoryChange.objects.filter(Q(item__in=memory.items) | Q(pk__in=changes)).update(reason="")
    # Otherwise undoing the rewording would make the blank a lesson.
    MemoryChange.objects.filter(item__in=kept, previous__in=versions).update(previous=None)
    _retire(gone, by)


def _pass_on(lesson: MemoryItem, gone: list[MemoryItem], by: Actor) -> None:
    """What other verdicts taught too goes on in the words of the latest of them."""
    taught = lesson.changes.filter(action=Action.REINFORCE, undone_at=None).values("other")
    notes = lesson.joined.filter(pk__in=taught).exclude(pk__in=[item.id for item in gone])
    if lesson.is_active and (heir := notes.exclude(current__text=ERASED).order_by("created_at").last()):
        # The admin of a merged workspace may still erase, but no longer change its memory.
        with suppress(Refused):
            set_active(heir, True, by=by, reason="The lesson that it had joined was erased")


def _retire(items: list[MemoryItem], by: Actor) -> None:
    ids = [item.id for item in items]
    off = {"is_active": False, "is_pinned": False, "is_suggested": False, "is_provisional": False}
    MemoryItem.objects.filter(pk__in=ids).change(**off)
    Need.objects.filter(subject_id__in=ids).delete()
    # Otherwise undoing the lesson that replaced it would bring it back.
    Conflict.objects.filter(older__in=ids).update(state=Conflict.State.GONE)
    MemoryChange.objects.bulk_create(
        MemoryChange(item=item, version=item.current, action=Action.RETIRE, reason=REASON, **by.signature)
        for item in items
    )


def _general(lessons: list[MemoryItem], tasks: Sequence[Task]) -> list[MemoryItem]:
    if not (in_use := [lesson for lesson in lessons if lesson.is_active]):
        return []
    notes = Verdict.objects.filter(task__in=tasks).exclude(note="").values_list("note", flat=True)
    said = Event.objects.filter(task__in=tasks, kind=Event.Kind.MESSAGE).values_list("text", flat=True)
    outputs = Output.objects.filter(task__in=tasks).values_list("text", flat=True)
    text = "\n\n".join([*(f"{task.title}\n\n{task.brief}" for task in tasks), *said, *outputs])
    texts = ["\n\n".join([text, *notes]), *(lesson.current.text for lesson in in_use)]
    try:
        own, *found = identifiers_in(texts, "\n".join({task.workspace.mask_patterns for task in tasks}))
    except TooSlow:
        return []
    keys, words = {each.key for each in own}, _words(text)

    def is_general(lesson: str) -> bool:
        plain = _words(lesson).split()
        runs = (plain[start : start + QUOTE_WORDS] for start in range(len(plain) - QUOTE_WORDS + 1))
        is_note = any(_words(note) in _words(lesson) for note in notes)
        return not is_note and not any(f" {' '.join(run)} " in words for run in runs)

    return [
        lesson
        for lesson, some in zip(in_use, found, strict=True)
        if is_general(lesson.current.text) and keys.isdisjoint(each.key for each in some)
    ]


def _words(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"\w+", text.casefold())))


def _copies(items: list[MemoryItem], imported: QuerySet[MemoryItem]) -> list[MemoryItem]:
    words = set(MemoryVersion.objects.filter(item__in=items).values_list("text", "output"))
    same = MemoryVersion.objects.filter(item__in=imported, text__in=[text for text, _ in words])
    ids = {pk for pk, text, output in same.values_list("item", "text", "output") if (text, output) in words}
    return list(imported.filter(pk__in=ids - {item.id for item in items}))


def _erase_search_results(version: MemoryVersion) -> None:
    """A worker's search copies lessons into its own task's transcript, where prompts only point at them."""
    if not version.output:
        kinds = (Event.Kind.TOOL_RESULT, Event.Kind.LONG_RESULT)
        results = Event.objects.filter(task__runs__recalled=version, kind__in=kinds)
        results.update(text=Replace("text", Value(f"- {version.text}"), Value(f"- {ERASED}")))


def _erase_previews(texts: list[str], by: Actor) -> None:
    ImportPreview.objects.filter(created_at__lte=timezone.now() - LIFETIME).delete()
    long = [text for text in texts if len(text) >= SHORTEST_COPY]
    for preview in ImportPreview.objects.filter(by.scope()).iterator(1):
        written = [entry["text"] for entry in preview.entries]
        if set(written).intersection(texts) or any(text in each for text in long for each in written):
            preview.delete()
