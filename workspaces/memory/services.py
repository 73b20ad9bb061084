"""Every change to a workspace's memory: small, logged with its cause, and reversible."""

from datetime import datetime
from types import EllipsisType

from django.db import transaction
from django.db.models import Max, Q
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import SUPERVISOR, SYSTEM, Actor, Role
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused, checked_text
from foundation.text import tidy
from workspaces.memory import conflicts, refinements
from workspaces.memory.checks import Check
from workspaces.memory.code_checks import refuse_unless_for_code
from workspaces.memory.history import (
    changing,
    log,
    may_approve,
    needs_approval,
    refuse_if_merged,
    require_approver,
    require_wording,
    start_waiting,
    stop_waiting,
)
from workspaces.memory.models import Conflict, MemoryChange, MemoryItem, MemoryVersion
from workspaces.models import Workspace, lock_workspace, pulse_of
from workspaces.shapes import Shape

Action = MemoryChange.Action
MAX_SUGGESTIONS = 50
EXAMPLE_TASK_LIMIT = limits.BRIEF + limits.CRITERIA + 2 * limits.TITLE


def add_lesson(
    workspace: Workspace,
    text: str,
    *,
    by: Actor,
    when: str = "",
    check: Check | None = None,
    task_id: str = "",
    is_provisional: bool = False,
) -> MemoryChange:
    """Add a lesson: from a verdict on the task `task_id`, or else as an instruction. Where lessons need
    approval, only an admin's instruction is in use at once."""
    item = MemoryItem(kind=MemoryItem.Kind.LESSON, is_provisional=is_provisional)
    return _add(workspace, item, checked_lesson(text, when, check), by, task_id)


def add_answer(
    workspace: Workspace, text: str, *, by: Actor, task_id: str, answered_at: datetime, is_edited: bool
) -> MemoryChange:
    """Add a lesson from an answer on a task. Where lessons need approval, it waits as a verdict's does."""
    item = MemoryItem(kind=MemoryItem.Kind.LESSON, source=MemoryItem.Source.ANSWER)
    item.answered_at, item.is_edited = answered_at, is_edited
    return _add(workspace, item, checked_lesson(text), by, task_id)


@transaction.atomic
def teach(
    workspace: Workspace,
    text: str,
    *,
    by: Actor,
    output: str = "",
    when: str = "",
    check: Check | None = None,
) -> MemoryItem:
    """Give an instruction or, with an `output`, an example. If a lesson has that check and situation already,
    the instruction is joined to it, and it is returned. One whose check it opposes is replaced."""
    if output:
        _refuse_for_example(when, check)
        return add_example(workspace, text, output, by=by).item
    item = add_lesson(workspace, text, by=by, when=when, check=check and Check.given(check)).item
    if twin := _twin_of(item):
        item = conflicts.join(item, twin.current, by=by).item
        if item.check_is_resting and may_approve(workspace.id, by):
            with changing(item, by):
                item.check_is_resting = False
    conflicts.replace_opposed(item, by)
    return item


def _twin_of(lesson: MemoryItem) -> MemoryItem | None:
    if not (key := lesson.current.rule_key):
        return None
    live = Q(is_active=True) | Q(is_suggested=True) if lesson.is_suggested else Q(is_active=True)
    others = lesson.workspace.memory.lessons().checked().filter(live).exclude(pk=lesson.pk)
    others = others.select_related("current").defer("current__embedding").order_by("-is_active")
    return next((each for each in others if each.current.rule_key == key), None)


@transaction.atomic
def add_example(
    workspace: Workspace, task: str, output: str, *, by: Actor, task_id: str = ""
) -> MemoryChange:
    by.require(Role.REVIEWER, workspace.id)
    lock_workspace(workspace.id)
    workspace.refresh_from_db(fields=["keeps_examples"])
    if not workspace.keeps_examples:
        raise Refused("This workspace keeps no examples. An admin can turn them on in its settings.")
    version = checked_example(workspace.shape, task, output)
    return _add(workspace, MemoryItem(kind=MemoryItem.Kind.EXAMPLE), version, by, task_id)


@transaction.atomic
def suggest_lesson(workspace: Workspace, text: str, *, by: Actor, task_id: str = "") -> MemoryItem:
    """Suggest a lesson. It waits in "Needs you", and is in no prompt until it is accepted."""
    by.require(Role.VIEWER, workspace.id)
    text = checked_text(text, "lesson", limits.NOTE)
    lock_workspace(workspace.id)
    waiting = workspace.memory.filter(is_suggested=True)
    if same := waiting.filter(current__text=text).first():
        return same
    if waiting.filter(source=MemoryItem.Source.SUGGESTION).count() >= MAX_SUGGESTIONS:
        raise Refused(
            f"{MAX_SUGGESTIONS} suggestions are waiting already. Suggest more once they are decided."
        )
    item = MemoryItem(workspace=workspace, kind=MemoryItem.Kind.LESSON, source=MemoryItem.Source.SUGGESTION)
    start_waiting(item)
    _store(workspace, item, MemoryVersion(text=text), by, task_id)
    log(item, Action.SUGGEST, by)
    return item


def decide_suggestion(item: MemoryItem, is_accepted: bool, *, by: Actor, version_id: int = 0) -> MemoryChange:
    """Accept or dismiss a suggestion. `version_id` is the wording seen. Accepting replaces nothing, since a
    model may have found a conflict only after it was shown."""
    with changing(item, by):
        if not item.is_suggested:
            raise Refused("This is not a suggestion that is waiting for a decision.")
        stop_waiting(item, is_active=is_accepted)
        if not is_accepted:
            conflicts.restore_replaced(item, by, Conflict.State.OLDER_KEPT)
            return log(item, Action.DISMISS, by)
        require_approver(item.workspace_id, by)
        require_wording(item, version_id)
        conflicts.note_restored(item)
        conflicts.pass_to_waiting(item)
        return log(item, Action.ACCEPT, by)


@transaction.atomic
def set_standing_note(workspace: Workspace, text: str, *, by: Actor, version_id: int = 0) -> None:
    """Keep one pinned lesson equal to `text`; an empty text retires it. `version_id` is the wording seen."""
    lock_workspace(workspace.id)
    item = workspace.memory.active().filter(source=MemoryItem.Source.STANDING_NOTE).first()
    if item:
        require_wording(item, version_id)
    elif version_id:
        raise Refused("It has been retired since you saw it. Read the workspace again first.")
    if item and not text.strip():
        set_active(item, False, by=by)
    elif item and item.current.text != tidy(text):
        reword(item, text, by=by)
    elif not item and text.strip():
        item = MemoryItem(kind=MemoryItem.Kind.LESSON, source=MemoryItem.Source.STANDING_NOTE, is_pinned=True)
        _add(workspace, item, MemoryVersion(text=checked_text(text, "lesson", limits.NOTE)), by, "")


def is_approved(item: MemoryItem) -> bool:
    """Say whether it is a lesson in use, or a replaced one, which a reviewer may bring back unapproved."""
    return item.is_lesson and (item.is_active or conflicts.is_replaced(item))


def reword(
    item: MemoryItem,
    text: str,
    *,
    by: Actor,
    output: str = "",
    when: str | None = None,
    check: Check | EllipsisType | None = ...,
    reason: str = "",
) -> MemoryChange:
    """Give an item a new version. A lesson keeps its `when` and `check` unless given; None drops a check."""
    with changing(item, by):
        _refuse_if_automatic(item, by)
        if item.is_erased:
            raise Refused(f"This {item.kind} was erased with its task, so it cannot be reworded.")
        if is_approved(item):
            require_approver(item.workspace_id, by)
        if item.is_lesson:
            when = item.current.when if when is None else when
            version = checked_lesson(text, when, item.current.lesson_check if check is ... else check)
        else:
            version = checked_example(item.workspace.shape, text, output)
        previous = item.current
        if previous.code_check and not version.paths and version.check_json == previous.check_json:
            # It would go on to read descriptions, and never fail again.
            raise Refused(
                "Its check reads code, so name the files: ** for all, or such as src/api/, **/setup.py. "
                "Otherwise drop the check.",
                field="when",
            )
        version.item = item
        version.save()
        item.current = version
        if by in (SYSTEM, SUPERVISOR):
            # Of a lesson that waits, only the wording that is approved may reach a worker.
            note = item.note or previous
            item.note = note if item.is_active and note.text != version.text else None
            return log(item, Action.REWORD, by, reason, previous=previous)
        if _wake_check(item, previous) and version.text == previous.text:
            if previous.paths and previous.when != version.when:
                # The note would go on naming the old files.
                item.note = None
            # Of two checks that clash, the later stands.
            retaught_at = timezone.now() if version.check_json else None
            return log(item, Action.REWORD, by, reason, previous=previous, retaught_at=retaught_at)
        item.is_edited, item.note = True, None
        return log(item, Action.REWORD, by, reason, previous=previous, retaught_at=timezone.now())


@transaction.atomic
def amend(
    item: MemoryItem,
    *,
    text: str | None,
    output: str | None,
    when: str | None = None,
    lesson_check: Check | EllipsisType | None = ...,
    is_pinned: bool | None = None,
    by: Actor,
    check: VersionCheck = any_version,
    version_id: int = 0,
) -> None:
    """Reword or pin an item. What is None or unchanged stays as it is now, with its record, but a
    `lesson_check` of None drops the check.

    A form gives its `check`, and a program the `version_id` that it read.
    """
    by.require(Role.REVIEWER, item.workspace_id)
    if item.is_lesson and output is not None:
        raise Refused("A lesson has no output.", field="output")
    if not item.is_lesson:
        _refuse_for_example(when, isinstance(lesson_check, Check))
    if isinstance(lesson_check, Check):
        Check.given(lesson_check)
    lock_workspace(item.workspace_id)
    item.refresh_from_db()
    check()
    require_wording(item, version_id)
    old = item.current
    text = old.text if text is None else text
    output = old.output if output is None else output
    when = old.when if when is None else " ".join(when.split())
    lesson_check = old.lesson_check if lesson_check is ... else lesson_check
    is_reworded = (tidy(text), tidy(output)) != (tidy(old.text), tidy(old.output))
    if is_reworded or (when, lesson_check) != (old.when, old.lesson_check):
        reword(item, text, output=output, when=when, check=lesson_check, by=by)
        if item.current.terms != old.terms and (item.is_active or item.is_suggested):
            conflicts.replace_opposed(item, by)
    if is_pinned not in (None, item.is_pinned):
        set_pinned(item, bool(is_pinned), by=by)


def set_active(item: MemoryItem, is_active: bool, *, by: Actor, reason: str = "") -> MemoryChange:
    """Retire or restore an item. Restoring a note that was joined to a lesson separates the two."""
    with changing(item, by):
        if item.is_suggested:
            raise Refused("This is a suggestion. Accept or dismiss it first.")
        if item.is_active == is_active:
            raise Refused(f"This {item.kind} is already {'in use' if is_active else 'retired'}.")
        _refuse_if_automatic(item, by)
        if is_active:
            return _restore(item, by, reason)
        item.is_active = False
        return log(item, Action.RETIRE, by, reason)


def set_pinned(item: MemoryItem, is_pinned: bool, *, by: Actor) -> MemoryChange:
    with changing(item, by):
        if item.is_pinned == is_pinned:
            raise Refused(f"This {item.kind} is already {'pinned' if is_pinned else 'unpinned'}.")
        item.is_pinned = is_pinned
        return log(item, Action.PIN if is_pinned else Action.UNPIN, by)


def mark_kept(item: MemoryItem, *, by: Actor, reason: str) -> MemoryChange:
    with changing(item, by):
        return log(item, Action.KEEP, by, reason)


@transaction.atomic
def undo_change(change: MemoryChange, *, by: Actor) -> None:
    """Reverse this change alone; what was done to the item since is kept."""
    item = change.item
    refinements.take_back_for(change, by=by)
    with changing(item, by, is_last_word=change.action not in (Action.REINFORCE, Action.ECHO)):
        if not MemoryChange.objects.filter(pk=change.pk, undone_at=None).update(undone_at=timezone.now()):
            raise Refused("This change has already been undone.")
        if item.is_lesson and change.action in (Action.REWORD, Action.RETIRE, Action.SPLIT):
            require_approver(item.workspace_id, by)
        match change.action:
            case Action.ADD | Action.REINFORCE:
                _unteach(item, by)
            case Action.REWORD:
                _unword(item, change, by)
            case Action.RETIRE | Action.RESTORE if not (
                item.is_suggested or item.joined_to_id or item.is_erased
            ):
                item.is_active = change.action == Action.RETIRE
                if item.is_active:
                    _stand_alone(item)
            case Action.SPLIT:
                _unsplit(item, by)
            case Action.PIN | Action.UNPIN:
                item.is_pinned = change.action == Action.UNPIN
            case Action.KEEP | Action.ECHO:
                pass
            case _:
                raise Refused("To reverse this, retire or restore the lesson.")
        standing = item.changes.filter(undone_at=None, retaught_at__gt=item.created_at)
        item.retaught_at = standing.aggregate(last=Max("retaught_at"))["last"]
        audit(by, "undo_memory_change", item.id, change=change.id)


@transaction.atomic
def _add(
    workspace: Workspace, item: MemoryItem, version: MemoryVersion, by: Actor, task_id: str
) -> MemoryChange:
    by.require(Role.REVIEWER, workspace.id)
    lock_workspace(workspace.id)
    item.source = item.source or (MemoryItem.Source.VERDICT if task_id else MemoryItem.Source.INSTRUCTION)
    if item.is_lesson and (task_id or not by.is_admin) and needs_approval(workspace.id):
        item.workspace = workspace
        start_waiting(item)
    _store(workspace, item, version, by, task_id)
    return log(item, Action.ADD, by)


def _store(workspace: Workspace, item: MemoryItem, version: MemoryVersion, by: Actor, task_id: str) -> None:
    refuse_if_merged(workspace.id, by)
    # The two rows point at each other; both databases check that only at commit.
    version.item_id = item.id
    version.save()
    item.workspace, item.current, item.source_task_id = workspace, version, task_id
    item.by_kind, item.by_id, item.by_name = by.kind, by.id, by.name
    item.stamp = pulse_of(workspace.id)
    item.save()


def _restore(item: MemoryItem, by: Actor, reason: str) -> MemoryChange:
    if item.is_erased:
        raise Refused(f"This {item.kind} was erased with its task, so it cannot be restored.")
    joins = MemoryChange.objects.filter(other=item, action=Action.REINFORCE, undone_at=None)
    if joined := joins.first():
        undo_change(joined, by=by)
    item.joined_to = None
    _stand_alone(item)
    if item.is_lesson and not may_approve(item.workspace_id, by):
        start_waiting(item)
        item.conflicts.filter(state=Conflict.State.OLDER_KEPT).update(state=Conflict.State.OPEN)
        return log(item, Action.HOLD, by, "Restoring it needs approval", retaught_at=timezone.now())
    item.is_active = True
    conflicts.note_restored(item)
    if item.changes.filter(action=Action.SPLIT, undone_at=None).update(undone_at=timezone.now()):
        _withdraw_parts(item, by)
    reason = reason or ("Separated from the lesson it had joined" if joined else "")
    return log(item, Action.RESTORE, by, reason, retaught_at=timezone.now())


def _unword(item: MemoryItem, change: MemoryChange, by: Actor) -> None:
    require_wording(item, change.version_id)
    if change.previous:
        undone, item.current = item.current, change.previous
        item.note = item.note if undone.text == item.current.text else None
        if _wake_check(item, undone):
            conflicts.undo_replacements(item, change, by)


def _unsplit(item: MemoryItem, by: Actor) -> None:
    if item.is_erased or not item.times_taught:
        raise Refused("What taught this lesson has been undone or erased since.")
    _withdraw_parts(item, by)
    item.is_active = True


def _withdraw_parts(whole: MemoryItem, by: Actor) -> None:
    """Take back the teachings that a split gave its parts. One that has been taught again since stays."""
    for made in MemoryChange.objects.filter(other=whole, action=Action.PART, undone_at=None):
        standing = made.item.changes.filter(undone_at=None)
        if standing.filter(action=Action.SPLIT).exists():
            raise Refused("One of its parts has been split again. Undo that first.")
        for teaching in standing.filter(pk__lt=made.pk):
            undo_change(teaching, by=by)
        standing.filter(pk=made.pk).update(undone_at=timezone.now())


def _stand_alone(item: MemoryItem) -> None:
    """Count a restored item as taught at least once, or the next undo would take it away."""
    item.times_taught = max(item.times_taught, 1)


def _unteach(item: MemoryItem, by: Actor) -> None:
    """Take back one teaching. A lesson that another verdict has also taught stays."""
    item.times_taught -= 1
    if not item.times_taught:
        stop_waiting(item, is_active=False)
        if not conflicts.is_replaced(item):
            conflicts.restore_replaced(item, by, Conflict.State.GONE)


def _wake_check(item: MemoryItem, before: MemoryVersion) -> bool:
    """End the rest of a check that a person has changed, or whose situation they have. Say if they have."""
    is_changed = (item.current.when, item.current.check_json) != (before.when, before.check_json)
    item.check_is_resting &= not is_changed
    return is_changed


def _refuse_for_example(when: str | None, check: object) -> None:
    if when or check:
        field = "when" if when else "check"
        raise Refused(f"An example takes no “{field}”. Only a lesson does.", field=field)


def _refuse_if_automatic(item: MemoryItem, by: Actor) -> None:
    if item.is_protected and by in (SYSTEM, SUPERVISOR):
        raise Refused(f"A pinned or person-written {item.kind} is never changed automatically.")


def checked_lesson(text: str, when: str = "", check: Check | None = None) -> MemoryVersion:
    when = checked_text(" ".join(when.split()), "when", limits.WHEN, required=False)
    version = MemoryVersion(text=checked_text(text, "lesson", limits.NOTE), when=when)
    if check and version.paths:
        refuse_unless_for_code(check)
    version.lesson_check = check
    return version


def checked_example(shape: Shape, task: str, output: str) -> MemoryVersion:
    task = checked_text(task, "task", EXAMPLE_TASK_LIMIT)
    output = shape.fit(checked_text(output, "output", limits.OUTPUT), field="output")
    return MemoryVersion(text=task, output=output)
