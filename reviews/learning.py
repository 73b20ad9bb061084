"""What a verdict teaches at once, in its own transaction. `distilling` refines it later."""

from contextlib import suppress
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Now

from foundation.accounts.actors import SUPERVISOR, Actor
from foundation.errors import Refused
from foundation.news import wake
from reviews import placing
from reviews.models import Verdict, Verdicts
from tasks.agent.prompt import task_text
from tasks.file_texts import with_files
from tasks.lesson_details import identifiers_of
from tasks.models import Event, Task
from workspaces.memory import changes, conflicts
from workspaces.memory.examples import EXAMPLE_TASK_LIMIT
from workspaces.memory.history import needs_approval
from workspaces.models import MemoryChange, MemoryItem, MemoryVersion, lock_workspace
from workspaces.models.memory import Conflict

Action = MemoryChange.Action
# Well short of the workspace's limit, which the worker's own suggestions share.
MOST_JUDGE_SUGGESTIONS = 5
EXAMPLE_FILE_CHARACTERS = 1_200


@dataclass(frozen=True)
class Taught:
    item: MemoryItem
    # False where the verdict only strengthened an older lesson.
    is_new: bool
    # What was joined to that lesson, and whether the run had been given the lesson.
    note: MemoryItem | None
    was_recalled: bool | None
    conflicts: list[Conflict]

    @property
    def identifiers(self) -> list[str]:
        return identifiers_of(self.item)


def learn_from(verdict: Verdict, by: Actor) -> None:
    if not verdict.teaches:
        return
    _count_against_recalled(verdict, 1)
    if verdict.approves:
        _keep_example(verdict, by)
    if verdict.this_task_only or not (verdict.own_words or verdict.edited_output):
        return
    if verdict.own_words and _keep_note(verdict, by).joined_to_id:
        return
    Verdict.objects.filter(pk=verdict.pk).update(distil_at=Now())
    wake("distil_verdicts")


def learn_from_judge(verdict: Verdict, lesson: str) -> None:
    """The judge's words rest on untrusted output, so by default they wait for a person: a lesson as a
    suggestion, and an example until somebody confirms the approval."""
    workspace = verdict.workspace
    if verdict.approves and workspace.learns_from_judge:
        _keep_example(verdict, SUPERVISOR)
    if lesson:
        _keep_judges_lesson(verdict, lesson)


def _keep_judges_lesson(verdict: Verdict, lesson: str) -> None:
    workspace = verdict.workspace
    same = placing.same_words(lesson, workspace.memory.lessons().filter(joined_to=None))
    # It neither strengthens a lesson in use nor brings back one that a person has dismissed or retired.
    if same and not (same.item.is_suggested and needs_approval(workspace.id)):
        return
    if same or workspace.learns_from_judge:
        change = changes.add_lesson(workspace, lesson, by=SUPERVISOR, task_id=verdict.task_id)
    elif (suggested := _suggest(verdict, lesson)) is None:
        return
    else:
        change = suggested
    verdict.changes.add(change)
    if same:
        placing.join(verdict, change.item, same, SUPERVISOR)


def unlearn(verdict: Verdict, by: Actor) -> None:
    if verdict.teaches:
        _count_against_recalled(verdict, -1)
    # A rewording is left: the lesson goes anyway, unless other verdicts have taught it in those words.
    for change in verdict.changes.filter(undone_at=None).order_by("-id"):
        if change.action in (Action.ADD, Action.REINFORCE, Action.ECHO):
            changes.undo_change(change, by=by)
        elif change.action == Action.SUGGEST and change.item.is_suggested and change.item.times_taught == 1:
            changes.decide_suggestion(change.item, False, by=by)


def taught_by(verdict: Verdict) -> list[Taught]:
    standing = MemoryChange.objects.filter(verdicts=verdict.id, undone_at=None, item__joined_to=None)
    teachings = standing.filter(action__in=(Action.ADD, Action.REINFORCE))
    made = list(teachings.select_related("item__current", "other__current"))
    new_lessons = [change.item for change in made if change.action == Action.ADD and change.item.is_lesson]
    opposed = conflicts.conflicts_of(new_lessons)
    return [
        Taught(each.item, each.action == Action.ADD, each.other, each.was_recalled, opposed[each.item_id])
        for each in made
    ]


@transaction.atomic
def discard(verdict: Verdict, item: MemoryItem, *, by: Actor) -> None:
    """Take back one thing that the verdict taught, and leave the verdict standing."""
    lock_workspace(verdict.workspace_id)
    change = verdict.changes.filter(item=item, undone_at=None).order_by("id").first()
    if change is None:
        raise Refused("This has already been discarded.")
    if change.action != Action.ADD:
        changes.undo_change(change, by=by)
    elif change.item.is_suggested:
        changes.decide_suggestion(item, False, by=by)
    else:
        changes.set_active(item, False, by=by, reason="Discarded after the verdict")
        conflicts.give_way(item, by, Conflict.State.OLDER_KEPT)


def approved_work_built_on(verdict: Verdict) -> Task | None:
    later = _approvals_built_on(verdict.id, verdict.task_id).first()
    return later.task if later else None


def is_one_off(verdict: Verdict) -> bool:
    """Whether the output was shaped by a wish that the worker is not meant to learn."""
    shaping = Verdict.objects.standing().filter(task=verdict.task_id).exclude(kind=Verdict.Kind.ESCALATE)
    return shaping.filter(Q(this_task_only=True) | ~Q(cause=Verdict.Cause.WORKER)).exists()


def _task_with_messages(task: Task) -> str:
    """Without its files and later messages, an example would teach the worker to make such facts up."""
    text = with_files(task_text(task), task, EXAMPLE_FILE_CHARACTERS, is_quick=True)
    messages = Event.objects.filter(task=task.id, kind=Event.Kind.MESSAGE)
    return "\n\n".join([text, *messages.exclude(text="").values_list("text", flat=True)])[:EXAMPLE_TASK_LIMIT]


def _count_against_recalled(verdict: Verdict, step: int) -> None:
    if run_id := verdict.output.run_id:
        counter = "times_approved" if verdict.kind == Verdict.Kind.APPROVE else "times_corrected"
        recalled = MemoryVersion.objects.filter(runs=run_id).values("item")
        MemoryItem.objects.filter(pk__in=recalled).update(**{counter: F(counter) + step})


def _keep_example(verdict: Verdict, by: Actor) -> None:
    output = verdict.edited_output or verdict.output
    # A cut-off answer or a refusal may be acceptable once, but must not be imitated.
    if not output.is_complete or is_one_off(verdict):
        return
    # Refused where examples are off, or the output's shape has changed since it was written.
    with suppress(Refused):
        task = verdict.task
        verdict.changes.add(
            changes.add_example(
                task.workspace, _task_with_messages(task), output.text, by=by, task_id=task.id
            )
        )


def _keep_note(verdict: Verdict, by: Actor) -> MemoryItem:
    workspace = verdict.task.workspace
    same = placing.same_words(verdict.own_words, placing.comparable_in(workspace))
    added = changes.add_lesson(
        workspace, verdict.own_words, by=by, task_id=verdict.task_id, is_provisional=True
    )
    verdict.changes.add(added)
    if same:
        placing.join(verdict, added.item, same, by)
    return added.item


def _suggest(verdict: Verdict, lesson: str) -> MemoryChange | None:
    workspace = verdict.workspace
    if workspace.memory.filter(is_suggested=True, by_id=SUPERVISOR.id).count() < MOST_JUDGE_SUGGESTIONS:
        with suppress(Refused):
            item = changes.suggest_lesson(workspace, lesson, by=SUPERVISOR, task_id=verdict.task_id)
            return item.changes.earliest("id")
    return None


def _approvals_built_on(verdict_id: str, task_id: str) -> Verdicts:
    added = MemoryChange.objects.filter(verdicts=verdict_id, action=Action.ADD).values("item")
    # The judge approves within seconds, which would leave no time to undo anything.
    approvals = (
        Verdict.objects.standing().deliberate().filter(kind__in=(Verdict.Kind.APPROVE, Verdict.Kind.EDIT))
    )
    return approvals.filter(output__run__recalled__item__in=added).exclude(task=task_id)
