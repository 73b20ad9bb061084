"""What tasks have left in memory, and its removal. The rows stay, since runs and prompts point at them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Replace
from django.utils import timezone

from foundation.accounts.actors import Actor
from foundation.errors import Refused
from reviews.comments.models import Comment
from reviews.models import Verdict
from reviews.notes.code_comments import own_words
from reviews.notes.points import points_of
from supervision.proposals.models import Carried
from tasks.external.activity import MEMORY_TOOLS
from tasks.models import Event, Output, Run, Task
from tasks.privacy.masked_memory import as_given, from_its_task
from workspaces.memory.conflicts import restore_replaced
from workspaces.memory.models import Conflict, ImportPreview, MemoryChange, MemoryItem, MemoryVersion
from workspaces.memory.refinements import is_refinement
from workspaces.memory.services import set_active
from workspaces.memory.transfer.services import LIFETIME, entries_of
from workspaces.needs.models import Need
from workspaces.privacy import ERASED
from workspaces.privacy.identifiers import TooSlow, identifiers_in
from workspaces.privacy.masking import details_from

Action = MemoryChange.Action
REASON = "The task that it came from was erased"
# A lesson that has this many words in a row of the task quotes it.
QUOTE_WORDS = 6
# A shorter text may be the same as another by chance.
SHORTEST_COPY = 20
_PLACEHOLDER = re.compile(r"\[[A-Z]+_\d+\]")


@dataclass(frozen=True)
class TaughtMemory:
    """What the tasks taught, with all copies."""

    examples: list[MemoryItem]
    # A reviewer's note as written, one that quotes the task or has its identifiers, or one not in use.
    lessons: list[MemoryItem]
    # Put in other words by a model or a person.
    general_lessons: list[MemoryItem]

    @property
    def items(self) -> list[MemoryItem]:
        return [*self.examples, *self.lessons, *self.general_lessons]

    def going(self, *, general_too: bool) -> list[MemoryItem]:
        return self.items if general_too else [*self.examples, *self.lessons]

    def returning(self, *, general_too: bool = False) -> list[MemoryItem]:
        """List the older lessons that come back into use, since what replaced them goes."""
        gone = self.going(general_too=general_too)
        ended = [item for item in gone if _was_in_use(item, gone) and not _stand_in_for(item, gone)]
        return list(dict.fromkeys(older for item in ended for older in _replaced_by(item, gone)))


def memory_of(tasks: Sequence[Task]) -> TaughtMemory:
    ids = [task.id for task in tasks]
    taught = MemoryItem.objects.filter(source_task_id__in=ids).values_list("id", flat=True)
    family = with_copies({*taught, *_reworded_by(tasks)}, tasks)
    items = MemoryItem.objects.filter(pk__in=family).exclude(current__text=ERASED).select_related("current")
    found = list(items.order_by("created_at"))
    lessons = [item for item in found if item.is_lesson]
    general = _general(lessons, tasks)
    return TaughtMemory(
        [item for item in found if not item.is_lesson],
        [item for item in lessons if item not in general],
        general,
    )


def _reworded_by(tasks: Sequence[Task]) -> set[str]:
    """Find what their verdicts reworded. A new check or situation counts only if it has their details."""
    changes = MemoryChange.objects.filter(verdicts__task__in=tasks, action=Action.REWORD)
    return {
        change.item_id
        for change in changes.select_related("version", "previous")
        if not is_refinement(change) or _has_details(_words_in_terms(change.version), tasks)
    }


def _has_details(terms: str, tasks: Sequence[Task]) -> bool:
    if not terms:
        return False
    given = [*(f"{task.title}\n\n{task.brief}" for task in tasks), *_said_in(tasks)]
    try:
        return bool(details_from(terms, given, _patterns_of(tasks)))
    except TooSlow:
        return True


def _said_in(tasks: Sequence[Task]) -> list[str]:
    talk = Event.objects.filter(task__in=tasks, kind__in=(Event.Kind.QUESTION, Event.Kind.MESSAGE))
    return list(talk.values_list("text", flat=True))


def _patterns_of(tasks: Sequence[Task]) -> str:
    return "\n".join({task.workspace.mask_patterns for task in tasks})


def erase_memory(memory: TaughtMemory, tasks: Sequence[Task], *, general_too: bool, by: Actor) -> None:
    """Blank and retire what the tasks taught. The workspaces must be locked."""
    gone = memory.going(general_too=general_too)
    kept = [item for item in memory.items if item not in gone]
    wordings = MemoryVersion.objects.filter(Q(item__in=gone) | Q(item__in=kept, current_of=None))
    versions = list(wordings.exclude(text=ERASED))
    _erase_previews(memory, [*(version.text for version in versions), *(task.brief for task in tasks)])
    _replace_lessons(gone, by)
    _erase_agents_searches(memory.items)
    for version in versions:
        _erase_search_results(version)
        blank = {"text": ERASED, "output": version.output and ERASED, "embedding": None, "embedded_with": ""}
        MemoryVersion.objects.filter(pk=version.pk).update(
            **blank, when="", check_json="", redacted_at=timezone.now()
        )
    MemoryChange.objects.filter(item__in=memory.items).update(reason="")
    MemoryChange.objects.filter(verdicts__task__in=tasks).update(reason="")
    # Otherwise undoing the rewording would make the blank a lesson.
    MemoryChange.objects.filter(item__in=kept, previous__in=versions).update(previous=None)
    MemoryItem.objects.filter(pk__in=[item.id for item in kept]).change()
    _retire(gone, by)


def _replace_lessons(gone: list[MemoryItem], by: Actor) -> None:
    """Put in a lesson's place the same note from another verdict, or else what the lesson had replaced."""
    replacements = Conflict.objects.filter(state=Conflict.State.REPLACED)
    lessons = [item for item in gone if item.is_lesson]
    for lesson in lessons:
        if later := replacements.filter(older=lesson).first():
            replacements.filter(newer=lesson).update(newer=later.newer_id)
    replacements.filter(older__in=lessons).update(state=Conflict.State.GONE)
    for lesson in (each for each in lessons if _was_in_use(each, gone)):
        # The admin of a merged workspace may still erase, but no longer change its memory.
        with suppress(Refused):
            if stand_in := _stand_in_for(lesson, gone):
                set_active(stand_in, True, by=by, reason="The lesson that it had joined was erased")
                lesson.conflicts.update(newer=stand_in)
            else:
                restore_replaced(lesson, by, Conflict.State.GONE)


def _was_in_use(item: MemoryItem, gone: list[MemoryItem]) -> bool:
    """Say whether a lesson is in use, or all the parts that stand in its place go too."""
    if item.is_active or not item.is_lesson:
        return item.is_lesson
    made = MemoryChange.objects.filter(other=item, action=Action.PART, undone_at=None, item__is_active=True)
    parts = set(made.values_list("item", flat=True))
    return bool(parts) and parts <= {each.id for each in gone}


def _stand_in_for(lesson: MemoryItem, gone: list[MemoryItem]) -> MemoryItem | None:
    taught = lesson.changes.filter(action=Action.REINFORCE, undone_at=None).values("other")
    notes = lesson.joined.filter(pk__in=taught).exclude(pk__in=[item.id for item in gone])
    return notes.exclude(current__text=ERASED).order_by("created_at").last()


def _replaced_by(lesson: MemoryItem, gone: list[MemoryItem]) -> Iterator[MemoryItem]:
    for conflict in lesson.conflicts.filter(state=Conflict.State.REPLACED).select_related("older__current"):
        if (older := conflict.older) in gone or not older.times_taught:
            yield from _replaced_by(older, gone)
        elif not (older.is_active or older.is_erased):
            yield older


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
    notes = list(Verdict.objects.filter(task__in=tasks).exclude(note="").values_list("note", flat=True))
    for text, quote in Comment.objects.filter(output__task__in=tasks).values_list("text", "quote"):
        notes += filter(None, [text, own_words(text, quote)])
    outputs = Output.objects.filter(task__in=tasks).values_list("text", flat=True)
    text = "\n\n".join([*(f"{task.title}\n\n{task.brief}" for task in tasks), *_said_in(tasks), *outputs])
    terms = {lesson: _words_in_terms(lesson.current) for lesson in in_use}
    texts = ["\n\n".join([text, *notes]), *(f"{each.current.text}\n{terms[each]}" for each in in_use)]
    try:
        own, *found = identifiers_in(texts, _patterns_of(tasks))
    except TooSlow:
        return []
    keys, words = {each.key for each in own}, _words(text)

    written = {_words(each) for note in notes for each in (note, *(one.text for one in points_of(note)))}

    def quotes(some: str) -> bool:
        plain = _words(some).split()
        runs = (plain[start : start + QUOTE_WORDS] for start in range(len(plain) - QUOTE_WORDS + 1))
        return any(f" {' '.join(run)} " in words for run in runs)

    def is_general(lesson: MemoryItem) -> bool:
        is_note = any(each in _words(lesson.current.text) for each in written)
        return not (is_note or quotes(lesson.current.text) or quotes(terms[lesson]))

    return [
        lesson
        for lesson, some in zip(in_use, found, strict=True)
        if is_general(lesson)
        and (lesson.is_edited or lesson.source != MemoryItem.Source.ANSWER)
        and not _has_details(terms[lesson], tasks)
        and keys.isdisjoint(each.key for each in some)
        # Without its task, nothing would tell masking that a name in it is a customer's.
        and not from_its_task(lesson.current, "")
    ]


def _words_in_terms(lesson: MemoryVersion) -> str:
    check = lesson.lesson_check
    return f"{lesson.when}\n{check.plain_words if check else ''}".strip()


def _words(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"\w+", text.casefold())))


def _erase_search_results(version: MemoryVersion) -> None:
    """Erase a lesson from the transcripts into which a worker's search, or a failed check, has copied it."""
    if not version.output:
        kinds = (Event.Kind.TOOL_RESULT, Event.Kind.LONG_RESULT)
        results = Event.objects.filter(task__runs__recalled=version, kind__in=kinds)
        masks = version.runs.filter(task__events__kind__in=kinds).values_list("masks", flat=True)
        for text in {as_given([version], each)[0].as_told for each in masks}:
            results.update(text=Replace("text", Value(f"- {text}"), Value(f"- {ERASED}")))
        retries = Event.objects.filter(task__runs__recalled=version, kind=Event.Kind.RETRY).only("data")
        naming = [each.pk for each in retries if version.id in each.data.get("lessons", ())]
        Event.objects.filter(pk__in=naming).update(text=ERASED)


def _erase_agents_searches(items: list[MemoryItem]) -> None:
    """Erase coding agents' memory searches since then, whose steps do not record what they found."""
    if not items:
        return
    runs = Run.objects.filter(workspace__in={item.workspace_id for item in items}, token__isnull=False)
    since = min(item.created_at for item in items)
    steps = Event.objects.filter(task__in=runs.exclude(ended_at__lt=since).values("task"))
    steps.filter(kind=Event.Kind.PROGRESS, data__title__iregex=MEMORY_TOOLS).update(text=ERASED)


def _erase_previews(memory: TaughtMemory, texts: list[str]) -> None:
    ImportPreview.objects.filter(created_at__lte=timezone.now() - LIFETIME).delete()
    ids, long = {item.id for item in memory.items}, [text for text in texts if len(text) >= SHORTEST_COPY]
    for preview in ImportPreview.objects.iterator(1):
        if any(
            entry.origin in ids
            or entry.text in texts
            or any(text in f"{entry.text} {entry.when} {entry.check_json}" for text in long)
            for entry in entries_of(preview)
        ):
            preview.delete()


def with_copies(item_ids: set[str], tasks: Sequence[Task]) -> set[str]:
    """Add the ids of all that descends from these items, and of examples imported with a task's brief."""
    briefs = [task.brief for task in tasks if len(task.brief) >= SHORTEST_COPY]
    found: set[str] = set()
    new = item_ids.union(_of_unknown_origin().filter(text__in=briefs).values_list("item", flat=True))
    while new:
        found |= new
        imported = MemoryItem.objects.filter(origin_id__in=new).values_list("id", flat=True)
        carried = Carried.objects.filter(original__in=new, is_copy=True).values_list("item", flat=True)
        parts = MemoryChange.objects.filter(other__in=new, action=Action.PART).values_list("item", flat=True)
        new = {*imported, *carried, *parts, *_look_alikes(new)} - found
    return found


def _of_unknown_origin() -> QuerySet[MemoryVersion]:
    return MemoryVersion.objects.filter(item__source=MemoryItem.Source.IMPORT, item__origin_id="")


def _look_alikes(item_ids: set[str]) -> Iterator[str]:
    """Find imported copies that name no origin by their words, though either was masked."""
    versions = MemoryVersion.objects.filter(item__in=item_ids).exclude(text=ERASED)
    ours = list(versions.values_list("text", "output", "item__created_at"))
    if not ours:
        return
    texts = {text for text, _, _ in ours}
    could_be = Q(text__in=texts) | Q(text__contains="_1]")
    for text in filter(_PLACEHOLDER.search, texts):
        could_be |= Q(text__contains=max(_PLACEHOLDER.split(text), key=len)[:100])
    theirs = _of_unknown_origin().filter(could_be).values_list("item", "text", "output", "item__created_at")
    for item_id, text, output, imported_at in theirs.iterator():
        if any(
            _is_same(text, our_text)
            and _is_same(*(re.sub(r"\s", "", each) for each in (output, our_output)))
            # A rule that was there first is no copy.
            and (output or imported_at >= made_at)
            for our_text, our_output, made_at in ours
        ):
            yield item_id


def _is_same(one: str, other: str) -> bool:
    return one == other or _is_masked_form(one, other) or _is_masked_form(other, one)


def _is_masked_form(masked: str, whole: str) -> bool:
    first, *parts = _PLACEHOLDER.split(masked)
    if not (parts and whole.startswith(first) and whole.endswith(parts[-1])):
        return False
    place = len(first)
    for part in parts:
        if (found := whole.find(part, place + 1)) < 0:
            return False
        place = found + len(part)
    return any(character.isalpha() for character in "".join([first, *parts]))
