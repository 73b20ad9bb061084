"""Works out which lessons apply to a task. Call it outside a transaction, or it goes by words alone."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import combinations

from django.db import connection
from django.db.models import F, QuerySet
from django.db.models.functions import Left

from foundation.database.leases import release_connection
from foundation.database.prepared import prepared
from foundation.llm.similarity.embeddings import embedder
from tasks.agent.prompt import task_text as text_of_task
from tasks.checks.models import CheckResult
from tasks.checks.situations import Likeness, Place, Situation
from tasks.files.models import Attachment
from tasks.files.text import with_files
from tasks.models import Event, Task
from workspaces.memory.checks import stored_check
from workspaces.memory.clashes import opposed
from workspaces.memory.models import LIKE_ITS_TASKS, Conflict, MemoryItem, MemoryVersion
from workspaces.memory.recall import general_first, governing_lessons
from workspaces.models import Workspace

# The workspace's latest tasks, which show how alike its tasks are anyway.
OTHER_TASKS = 24
# For each lesson, of the tasks that taught it and of those on which it was overruled.
TASKS_A_LESSON = 4
CHARACTERS_READ = 8000


def checked_on(task: Task) -> list[MemoryVersion]:
    """List the lessons whose checks apply to a task, oldest first, with their items. Resting ones are too."""
    if not _having_checks(task.workspace_id).exists():
        return []
    return Scopes(task.workspace).checked_on(task)


def scope_text(task: Task) -> str:
    """Write a task as its scopes are judged: with the start of its files."""
    return with_files(text_of_task(task), task, is_quick=True)


class Scopes:
    """A workspace's lessons as they are now, for placing a few tasks. `without` leaves items out by id."""

    def __init__(self, workspace: Workspace, without: Collection[str] = ()) -> None:
        self._workspace, self._without = workspace, without
        # Those with a situation, a check or a conflict, oldest first.
        self.lessons = governing_lessons(workspace, without)
        self._places: dict[tuple[str, int], Place] = {}

    def place(self, lesson: MemoryVersion, task_text: str) -> Place:
        if not lesson.when:
            return Place.INSIDE
        # Nobody knows beforehand which files a task will change. `code.py` runs the checks of such lessons.
        if lesson.paths:
            return Place.UNSURE
        if (key := (task_text, lesson.id)) not in self._places:
            likeness, situations = self._evidence
            self._places[key] = likeness.place(_start_of(task_text), situations[lesson.item_id])
        return self._places[key]

    def checked(self, task_text: str) -> list[MemoryVersion]:
        """List the lessons whose checks apply to a task, less those that another one overrides there."""
        checked = [each for each in self.lessons if each.check_json and not each.paths]
        if not checked:
            return []
        disputed = {older for newer, older in self._disputes if self.place(newer, task_text) != Place.OUTSIDE}
        checked = [each for each in checked if each.item_id not in disputed]
        inside = {each.id for each in checked if self.place(each, task_text) == Place.INSIDE}
        # Nothing can tell when such a lesson applies, so a check against it would always overrule it.
        untold = {each.id for each in checked if not _named(each).is_topic}
        clashes = _clashes(
            tuple(each.check_json for each in self.lessons if each.check_json and not each.paths)
        )
        contested = {check for check, _ in clashes}
        standing: list[MemoryVersion] = []
        # The strongest first: those for one situation, and then the later.
        for lesson in reversed(general_first(checked)):
            if lesson.id in inside or lesson.id in untold:
                rivals = (each for each in standing if each.id in inside or not lesson.when)
                opposing = (each for each in rivals if (each.check_json, lesson.check_json) in clashes)
                if lesson.check_json not in contested or all(each.item.check_is_resting for each in opposing):
                    standing.append(lesson)
        inside &= {each.id for each in standing}
        return [each for each in checked if each.id in inside]

    def checked_on(self, task: Task) -> list[MemoryVersion]:
        return self.checked(scope_text(task) if any(each.when for each in self.lessons) else "")

    def left_out(self, task_text: str) -> set[str]:
        """Find the checked lessons to keep from a task, by id: a small model obeys them everywhere."""
        return {
            each.item_id
            for each in self.lessons
            if each.check_json and not each.item.is_pinned and self.place(each, task_text) == Place.OUTSIDE
        } | {each.item_id for each in self.lessons if not each.item.is_pinned and self.is_lost(each)}

    def is_lost(self, lesson: MemoryVersion) -> bool:
        """Say whether only its tasks showed its situation, and they are erased or were left by an import."""
        return lesson.when == LIKE_ITS_TASKS and not self._evidence[1][lesson.item_id].taught_by

    @cached_property
    def _disputes(self) -> list[tuple[MemoryVersion, str]]:
        """The checked lessons that have an open conflict, each with the id of the older side. A conflict
        with an unchecked one is only a model's opinion."""
        newer = {each.item_id: each for each in self.lessons if each.check_json}
        conflicts = Conflict.objects.filter(newer__workspace=self._workspace, state=Conflict.State.OPEN)
        return [(newer[one], older) for one, older in conflicts.values_list("newer", "older") if one in newer]

    @cached_property
    def _evidence(self) -> tuple[Likeness, dict[str, Situation]]:
        """Tasks are read afresh, so that no copy of one outlives its erasure."""
        scoped = [each for each in self.lessons if each.when and not each.paths]
        ids = [each.item_id for each in scoped]
        notes = (
            MemoryItem.objects.filter(joined_to__in=ids).exclude(pk__in=self._without).order_by("-created_at")
        )
        sources = [(each.item_id, each.item.source_task_id) for each in scoped]
        taught = _first_of_each([*sources, *notes.values_list("joined_to", "source_task_id")])
        results = CheckResult.objects.filter(
            lesson__item__in=ids, is_overruled=True, lesson__check_json=F("lesson__item__current__check_json")
        )
        overruled = _first_of_each(results.order_by("-id").values_list("lesson__item", "output__task"))
        latest = list(
            self._workspace.tasks.order_by("-created_at").values_list("id", flat=True)[:OTHER_TASKS]
        )
        texts = _texts_of({each for some in (latest, *taught.values(), *overruled.values()) for each in some})

        def read(task_ids: Sequence[str]) -> list[str]:
            return [texts[each] for each in task_ids if each in texts]

        situations = {
            each.item_id: Situation(
                _named(each).name, read(taught[each.item_id]), read(overruled[each.item_id])
            )
            for each in scoped
        }
        if connection.in_atomic_block:
            return Likeness(read(latest), None), situations
        release_connection()
        return Likeness(read(latest), embedder()), situations


@prepared
def _having_checks(workspace_id: str) -> QuerySet[MemoryItem]:
    return MemoryItem.objects.filter(workspace=workspace_id).lessons().active().checked()


def _named(lesson: MemoryVersion) -> Situation:
    return Situation("" if lesson.when == LIKE_ITS_TASKS else lesson.when)


@lru_cache(maxsize=64)
def _clashes(checks: tuple[str, ...]) -> frozenset[tuple[str, str]]:
    """Find the pairs that cannot both be met, each both ways round. Every task meets the same checks."""
    pairs = [pair for pair in combinations(set(checks), 2) if opposed(*map(stored_check, pair))]
    return frozenset([*pairs, *((second, first) for first, second in pairs)])


def _first_of_each(pairs: Iterable[tuple[str, str]]) -> defaultdict[str, list[str]]:
    found: defaultdict[str, list[str]] = defaultdict(list)
    for item_id, task_id in dict.fromkeys(pairs):
        if task_id and len(found[item_id]) < TASKS_A_LESSON:
            found[item_id].append(task_id)
    return found


def _texts_of(task_ids: Collection[str]) -> dict[str, str]:
    files = Attachment.objects.filter(task__in=task_ids, event__kind=Event.Kind.CREATED)
    having_files = set(files.values_list("task", flat=True))
    # More than is kept, so that the start is the same as that of the whole.
    tasks = Task.objects.filter(pk__in=task_ids, erased_at=None)
    rows = tasks.values_list("id", "title", Left("brief", 2 * CHARACTERS_READ), "criteria")
    texts = {}
    for task_id, title, brief, criteria in rows:
        task = Task(id=task_id, title=title, brief=brief, criteria=criteria)
        texts[task_id] = _start_of(scope_text(task) if task_id in having_files else text_of_task(task))
    return texts


def _start_of(task_text: str) -> str:
    return task_text.strip()[:CHARACTERS_READ]
