"""What a verdict teaches at once, in its own transaction. `distiller` refines it later."""

import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from foundation.accounts.actors import SUPERVISOR, Actor
from foundation.errors import Refused
from foundation.signals import wake
from foundation.text import sameness_key
from reviews.learning.code_lessons import keep_comments_on_code, prove_checks
from reviews.learning.comments import remarks_in
from reviews.learning.feedback import complete_checks, keep_feedback, notes_settled_by
from reviews.learning.overruling import unweigh_checks, weigh_checks
from reviews.learning.questions import questioner
from reviews.learning.repeats import join, same_words
from reviews.models import Verdict
from tasks.agent.prompt import task_text
from tasks.files.text import with_files
from tasks.models import Event, Task
from tasks.privacy.masked_memory import identifiers_of
from workspaces.memory import conflicts, refinements
from workspaces.memory import services as memory
from workspaces.memory.history import needs_approval
from workspaces.memory.models import Conflict, MemoryChange, MemoryItem, MemoryVersion
from workspaces.memory.paths import around
from workspaces.models import lock_workspace

logger = logging.getLogger(__name__)
Action = MemoryChange.Action
# Well short of the workspace's limit, which the worker's own suggestions share.
MOST_JUDGE_SUGGESTIONS = 5
EXAMPLE_FILE_CHARACTERS = 1_200
VERDICTS_READ = 500
MOST_OFFERED = 9
MOST_FREQUENT = 6


@dataclass(frozen=True)
class Taught:
    item: MemoryItem
    # False where the verdict only strengthened an older lesson.
    is_new: bool
    # What was joined to that lesson, and whether the run had been given the lesson.
    note: MemoryItem | None
    was_recalled: bool | None
    conflicts: list[Conflict]
    # The verdict only gave an older lesson its check, or changed that or its situation.
    is_refined: bool = False

    @property
    def has_replaced(self) -> bool:
        return any(each.state == Conflict.State.REPLACED for each in self.conflicts)

    @property
    def identifiers(self) -> list[str]:
        return identifiers_of(self.item)


def learn_from(verdict: Verdict, standing: list[Verdict], by: Actor) -> None:
    if not verdict.teaches:
        return
    _count_against_recalled(verdict, 1)
    is_usual = not is_one_off(standing)
    if verdict.approves and is_usual:
        _keep_example(verdict, by)
    settled = notes_settled_by(verdict, standing) if verdict.approves else []
    if settled or verdict.own_words or verdict.edited_output_id or verdict.comment_count:
        try:
            _keep_lessons(verdict, settled, by)
        except Exception:
            # No wording of a note may cost a reviewer their verdict.
            logger.exception("The feedback of verdict %s could not be read", verdict.id)
            _keep_as_written(verdict, by)
    if not verdict.this_task_only:
        weigh_checks(verdict, counts_against=is_usual)


@transaction.atomic
def _keep_lessons(verdict: Verdict, settled: list[Verdict], by: Actor) -> None:
    for each in settled if verdict.output.change_id else ():
        prove_checks(each, verdict, by)
    needs_questions = complete_checks(verdict, settled, by) and bool(questioner())
    if verdict.this_task_only:
        return
    remarks = remarks_in(verdict)
    needs_words = keep_feedback(verdict, [each for each in remarks if not each.is_on_code], by)
    needs_words |= keep_comments_on_code(verdict, [each for each in remarks if each.is_on_code], by)
    if needs_words or needs_questions:
        Verdict.objects.filter(pk=verdict.pk).update(distil_at=Now())
        wake("distil_verdicts")


def _keep_as_written(verdict: Verdict, by: Actor) -> None:
    if verdict.this_task_only:
        return
    if note := verdict.own_words:
        verdict.changes.add(memory.add_lesson(verdict.workspace, note, by=by, task_id=verdict.task_id))
    for remark in remarks_in(verdict):
        when = str(around(remark.comment.path)) if remark.is_on_code else ""
        added = memory.add_lesson(verdict.workspace, remark.words, when=when, by=by, task_id=verdict.task_id)
        verdict.changes.add(added)


def learn_from_judge(verdict: Verdict, lesson: str) -> None:
    """Keep what the judge's verdict teaches. Its words rest on untrusted output, so by default they wait for
    a person: a lesson as a suggestion, and an example until somebody confirms the approval."""
    standing = Verdict.objects.standing().filter(task=verdict.task_id)
    if verdict.approves and verdict.workspace.learns_from_judge and not is_one_off(standing):
        _keep_example(verdict, SUPERVISOR)
    if lesson:
        _keep_judges_lesson(verdict, lesson)


def _keep_judges_lesson(verdict: Verdict, lesson: str) -> None:
    workspace = verdict.workspace
    same = same_words(lesson, workspace.memory.lessons().filter(joined_to=None))
    # It neither strengthens a lesson in use nor brings back one that a person has dismissed or retired.
    if same and not (same.item.is_suggested and needs_approval(workspace.id)):
        return
    if same or workspace.learns_from_judge:
        change = memory.add_lesson(workspace, lesson, by=SUPERVISOR, task_id=verdict.task_id)
        verdict.changes.add(change)
        if same:
            join(verdict, change.item, same, SUPERVISOR)
    elif workspace.memory.filter(is_suggested=True, by_id=SUPERVISOR.id).count() < MOST_JUDGE_SUGGESTIONS:
        with suppress(Refused):
            item = memory.suggest_lesson(workspace, lesson, by=SUPERVISOR, task_id=verdict.task_id)
            verdict.changes.add(item.changes.earliest("id"))


def unlearn(verdict: Verdict, by: Actor, *, keeps_lessons: bool = False) -> None:
    if verdict.teaches:
        _count_against_recalled(verdict, -1)
    # A rewording is left: the lesson goes anyway, unless other verdicts have taught it in those words.
    for change in verdict.changes.filter(undone_at=None).order_by("-id"):
        if keeps_lessons and change.item.is_lesson:
            continue
        if change.action in (Action.ADD, Action.REINFORCE, Action.ECHO):
            memory.undo_change(change, by=by)
        elif change.action == Action.SUGGEST and change.item.is_suggested and change.item.times_taught == 1:
            memory.decide_suggestion(change.item, False, by=by)
        elif change.action == Action.REWORD and refinements.is_refinement(change):
            refinements.take_back(change, by=by)
    unweigh_checks(verdict)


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


def refined_by(verdict: Verdict, besides: Iterable[Taught]) -> list[Taught]:
    """List the lessons whose checks the verdict gave or changed, as approving a revised version does."""
    changes = verdict.changes.filter(action=Action.REWORD, undone_at=None, item__joined_to=None)
    others = changes.exclude(item__in=[each.item for each in besides]).exclude(item__current__check_json="")
    found = others.select_related("item__current", "version", "previous").order_by("id")
    items = list(dict.fromkeys(each.item for each in found if each.changed_terms and each.item.is_active))
    opposed = conflicts.conflicts_of(items) if items else {}
    return [Taught(item, False, None, None, opposed[item.id], is_refined=True) for item in items]


@transaction.atomic
def discard_taught(verdict: Verdict, item: MemoryItem, *, by: Actor) -> None:
    """Take back one thing that the verdict taught, and leave the verdict standing."""
    lock_workspace(verdict.workspace_id)
    change = verdict.changes.filter(item=item, undone_at=None).order_by("id").first()
    if change is None:
        raise Refused("This has already been discarded.")
    if change.action != Action.ADD:
        memory.undo_change(change, by=by)
    elif change.item.is_suggested:
        memory.decide_suggestion(item, False, by=by)
    else:
        memory.set_active(item, False, by=by, reason="Discarded after the verdict")
        conflicts.restore_replaced(item, by, Conflict.State.OLDER_KEPT)


def approval_built_on(verdict: Verdict) -> Verdict | None:
    """Find an approval of another task whose worker was given what this verdict taught."""
    added = MemoryChange.objects.filter(verdicts=verdict.id, action=Action.ADD).values("item")
    # The judge approves within seconds, which would leave no time to undo anything.
    approvals = Verdict.objects.standing().deliberate().approvals()
    return approvals.filter(output__run__recalled__item__in=added).exclude(task=verdict.task_id).first()


def is_one_off(standing: Iterable[Verdict]) -> bool:
    """Whether a task's standing verdicts shaped its output by a wish that the worker is not to learn."""
    shaping = (each for each in standing if each.kind != Verdict.Kind.ESCALATE)
    usual = (Verdict.Cause.WORKER, Verdict.Cause.MOVED_BASE)
    return any(each.this_task_only or each.cause not in usual for each in shaping)


def _task_with_messages(task: Task) -> str:
    """Write an example's task with its files and messages, lest it teach the worker to make facts up."""
    text = with_files(task_text(task), task, EXAMPLE_FILE_CHARACTERS, is_quick=True)
    messages = Event.objects.filter(task=task.id, kind=Event.Kind.MESSAGE)
    return "\n\n".join([text, *messages.exclude(text="").values_list("text", flat=True)])[
        : memory.EXAMPLE_TASK_LIMIT
    ]


def _count_against_recalled(verdict: Verdict, step: int) -> None:
    if run_id := verdict.output.run_id:
        counter = "times_approved" if verdict.kind == Verdict.Kind.APPROVE else "times_corrected"
        recalled = MemoryVersion.objects.filter(runs=run_id).values("item")
        MemoryItem.objects.filter(pk__in=recalled).update(**{counter: F(counter) + step})


def _keep_example(verdict: Verdict, by: Actor) -> None:
    output = verdict.edited_output or verdict.output
    # A cut-off answer or a refusal may be acceptable once, but must not be imitated.
    if not output.is_complete:
        return
    # Shown a change's description as the whole answer, a model learns to claim work that it has not done.
    if output.change_id:
        return
    # Recalled for a task on the same subject, "now in French" would have that one answered in French.
    if verdict.task.needs_thread:
        return
    # Refused where examples are off, or the output's shape has changed since it was written.
    with suppress(Refused):
        task, text = verdict.task, _task_with_messages(verdict.task)
        verdict.changes.add(memory.add_example(task.workspace, text, output.text, by=by, task_id=task.id))


def usual_notes(workspace_id: str) -> list[str]:
    """List the notes to offer again: the most frequent, then the most recent, but none meant for one task."""
    latest = Verdict.objects.filter(workspace_id=workspace_id).values("pk")[:VERDICTS_READ]
    verdicts = Verdict.objects.on_the_worker().filter(
        pk__in=latest, kind__in=(Verdict.Kind.REVISE, Verdict.Kind.REJECT), this_task_only=False
    )
    wordings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for note in filter(None, verdicts.values_list("own_words", flat=True)):
        key = sameness_key(note)
        wordings.setdefault(key, note)
        counts[key] += 1
    frequent = [key for key, count in counts.most_common(MOST_FREQUENT) if count > 1]
    return [wordings[key] for key in dict.fromkeys([*frequent, *wordings])][:MOST_OFFERED]
