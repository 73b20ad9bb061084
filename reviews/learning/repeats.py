"""Finds the lesson that a note repeats, and records that it had to be said again."""

from django.db.models import F, Q, QuerySet

from foundation.accounts.actors import Actor
from foundation.llm.similarity.words import content_words
from foundation.text import sameness_key
from reviews.models import Verdict
from reviews.notes.proposing import same_rule
from tasks.agent.prompt import task_text
from tasks.checks.models import CheckResult
from workspaces.memory import conflicts
from workspaces.memory.checked_text import CheckedText
from workspaces.memory.clashes import supersedes
from workspaces.memory.conflicts import is_same_situation
from workspaces.memory.history import needs_approval
from workspaces.memory.models import (
    LIKE_ITS_TASKS,
    MemoryChange,
    MemoryItem,
    MemoryItemQuerySet,
    MemoryVersion,
)
from workspaces.models import Workspace

Action = MemoryChange.Action
APPROVALS_TRIED = 15
_VERDICTS_READ = 100
_INTO_USE = (Action.ADD, Action.ACCEPT, Action.RESTORE, Action.RETURN)


def repeated_by(verdict: Verdict, note: MemoryItem) -> MemoryVersion | None:
    """Find the lesson that has a new note's words, or else its check and its situation."""
    others, check = comparable_in(verdict.workspace).exclude(pk=note.pk), note.current.lesson_check
    if (same := same_words(note.current.text, others)) and not _is_led_elsewhere(note.current, same.item):
        # "Wrong sign-off" may come with another edit than it did before.
        its_check = same.item.current.lesson_check
        if not (check and its_check and supersedes(check, its_check)):
            return same
    if not check:
        return None
    checked = others.checked().select_related("current__item").defer("current__embedding")
    for lesson in checked.order_by("-is_active", "created_at"):
        its_check = lesson.current.lesson_check
        if (
            its_check
            and not lesson.current.paths
            and same_rule(its_check, check)
            and _covers(verdict, lesson, note)
        ):
            return lesson.current
    return None


def _is_led_elsewhere(note: MemoryVersion, lesson: MemoryItem) -> bool:
    """Say whether a lead-in such as "For refunds:" gives a lesson's words another situation, or the lesson
    is only for some files."""
    if lesson.current.paths:
        return True
    if LIKE_ITS_TASKS in (note.when, lesson.current.when) or note.when.casefold() in note.text.casefold():
        return False
    return not is_same_situation(note.when, lesson.current.when)


def _covers(verdict: Verdict, lesson: MemoryItem, note: MemoryItem) -> bool:
    """Say whether one lesson can serve the situations of both."""
    old, new = lesson.current, note.current
    if is_same_situation(old.when, new.when):
        return True
    # Or what is forbidden in one situation would come to be forbidden in the other.
    if old.lesson_check and new.lesson_check and old.lesson_check.kind.startswith("never"):
        return old.lesson_check.key == new.lesson_check.key and (not old.when or was_checked(verdict, lesson))
    return (
        not {old.when, new.when}.isdisjoint(("", LIKE_ITS_TASKS))
        or bool(content_words(old.when) & content_words(new.when))
        or was_checked(verdict, lesson)
    )


def situation_after_repeat(verdict: Verdict, lesson: MemoryItem, note: MemoryItem) -> str:
    """Work out the `when` of a lesson that a note repeats. It widens only on a task that it had missed."""
    old, new = lesson.current, note.current
    if not old.check_json:
        return old.when or new.when
    if not old.when or not new.check_json:
        return old.when
    if new.when not in ("", LIKE_ITS_TASKS):
        return new.when if old.when == LIKE_ITS_TASKS else old.when
    if was_checked(verdict, lesson):
        return old.when
    if old.when != LIKE_ITS_TASKS and lesson.first_wording.when not in ("", LIKE_ITS_TASKS):
        # The reviewer named its situation, and need not do so every time.
        return "" if not new.when and _was_recalled(verdict, lesson) is False else old.when
    return "" if not new.when or _is_wanted_everywhere(lesson) else old.when


def _is_wanted_everywhere(lesson: MemoryItem) -> bool:
    """Say whether nothing has been approved without it. Approvals from before it take one more repeat."""
    failing = [verdict for verdict, passes in approved_under(lesson.current) if not passes]
    return not failing or (lesson.times_taught > 1 and failing[0].created_at < lesson.created_at)


def approved_under(lesson: MemoryVersion) -> list[tuple[Verdict, bool]]:
    """Run a lesson's check on the outputs that people last approved, newest first."""
    if lesson.paths or not (check := lesson.lesson_check):
        return []
    latest = (
        Verdict.objects.deliberate().filter(workspace=lesson.item.workspace_id).values("pk")[:_VERDICTS_READ]
    )
    approvals = Verdict.objects.on_the_worker().approvals().filter(pk__in=latest, task__erased_at=None)
    found = approvals.filter(this_task_only=False).select_related("task", "output", "edited_output")
    results = [
        (each, check.passes(CheckedText((each.edited_output or each.output).text, task_text(each.task))))
        for each in found[:APPROVALS_TRIED]
    ]
    return [(verdict, passes) for verdict, passes in results if passes is not None]


def comparable_in(workspace: Workspace) -> MemoryItemQuerySet:
    """Find the lessons that a note may repeat. One that waits counts only where the note must wait too."""
    waiting = Q(is_suggested=True) if needs_approval(workspace.id) else Q()
    return workspace.memory.lessons().filter(Q(is_active=True) | waiting)


def same_words(text: str, lessons: QuerySet[MemoryItem]) -> MemoryVersion | None:
    """Find the lesson that has this text, or that a model has reworded from it."""
    key = sameness_key(text)
    versions = MemoryVersion.objects.filter(
        Q(item__is_edited=False) | Q(item__current=F("pk")), item__in=lessons
    )
    rows = versions.order_by("-item__is_active", "-id").values_list("id", "text")
    found = next((pk for pk, words in rows if sameness_key(words) == key), None)
    return MemoryVersion.objects.select_related("item").get(pk=found) if found else None


def join(verdict: Verdict, note: MemoryItem, same: MemoryVersion, by: Actor) -> None:
    verdict.changes.add(conflicts.join(note, same, by=by, was_recalled=_was_recalled(verdict, same.item)))


def echo(verdict: Verdict, note: MemoryItem | None, lesson: MemoryItem) -> None:
    verdict.changes.add(conflicts.echo(note, lesson, was_recalled=_was_recalled(verdict, lesson)))


def _was_recalled(verdict: Verdict, lesson: MemoryItem) -> bool | None:
    """Whether the run had the lesson. None if no fault: the output is approved, or older than the lesson."""
    run = verdict.output.run
    if run is None or verdict.kind == Verdict.Kind.APPROVE or verdict.is_automatic:
        return None
    if run.recalled.filter(item=lesson).exists() or was_checked(verdict, lesson):
        return True
    came_later = lesson.changes.filter(action__in=_INTO_USE, created_at__gt=run.started_at)
    return False if lesson.is_active and not came_later.exists() else None


def was_checked(verdict: Verdict, lesson: MemoryItem) -> bool:
    """Whether the lesson's check was run on the output, which shows that the task was in its situation."""
    return CheckResult.objects.filter(output=verdict.output_id, lesson__item=lesson).exists()
