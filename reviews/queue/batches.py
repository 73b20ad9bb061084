"""Approving or rejecting a selection at once, and taking all of it back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from django.db import models, transaction

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.errors import NotAllowed, Refused, checked_text
from foundation.text import tidy
from reviews.learning.services import taught_by
from reviews.models import Batch, Verdict, VerdictQuerySet
from reviews.queue.queries import borrowed_in
from reviews.quotations import without_quotes
from reviews.services import Judgement, decision_on, is_own, record_verdict, standing_verdicts, undo_verdict
from tasks.checks.results import is_held_back, late_failures
from tasks.models import Output, Task
from tasks.states import State
from workspaces.memory.models import MemoryItem
from workspaces.models import lock_workspace
from workspaces.needs.models import Need

MOST_A_BATCH = 50


class Reason(models.TextChoices):
    CHANGED = "changed", "There is a newer version than the one that you saw."
    TAKEN = "taken", "{who} has it open."
    JUDGED = "judged", "{who} was first."
    CLOSED = "closed", "It is no longer waiting for a verdict."
    ESCALATED = "escalated", "It is waiting for an admin."
    OWN = "own", "An agent cannot judge its own output."
    FLAGGED = "flagged", "It may hold another customer's details, so it must be reviewed by itself."
    BREAKS_LESSON = "breaks_lesson", "It breaks a lesson, so it must be reviewed by itself."
    CHANGES_CODE = "changes_code", "It changes code, so its diff must be reviewed by itself."
    UNAPPROVABLE = "unapprovable", "It is empty or has the wrong shape, so it cannot be approved as it is."


@dataclass(frozen=True)
class LeftOut:
    task_id: str
    reason: str
    who: str = ""

    @property
    def explanation(self) -> str:
        return Reason(self.reason).label.format(who=self.who)


@transaction.atomic
def review_batch(outputs: Sequence[Output], judgement: Judgement, *, by: Actor) -> Batch:
    """Judge the versions that the reviewer saw. Whatever cannot be judged is left out."""
    outputs = list(dict.fromkeys(outputs))
    _check(outputs, judgement, by)
    _lock(output.task.workspace_id for output in outputs)
    obstacles = {output: _obstacle(output, judgement, by) for output in outputs}
    clear = [output for output in outputs if not obstacles[output]]
    # One reason is one lesson in each workspace. The last verdict has it, since that is the one pages show.
    teaching = {output.task.workspace_id: output for output in clear}.values()
    silent = replace(judgement, this_task_only=True) if judgement.note else judgement
    own_words = without_quotes(tidy(judgement.note), outputs)
    batch = Batch(kind=judgement.kind, **by.signature)
    for output in clear:
        verdict = record_verdict(
            output,
            judgement if output in teaching else silent,
            by=by,
            own_words=own_words,
            takes_drafts=False,
        )
        batch.verdict_ids.append(verdict.id)
    batch.left_out = [[each.task_id, each.reason, each.who] for each in obstacles.values() if each]
    batch.save()
    audit(by, "review_batch", batch.id, kind=judgement.kind, judged=len(clear), left_out=len(batch.left_out))
    return batch


@transaction.atomic
def undo_batch(batch: Batch, *, by: Actor) -> tuple[int, list[tuple[Verdict, str]]]:
    """Undo the verdicts for which it is not too late. Return their number, and the others with why."""
    verdicts = list(verdicts_of(batch, by).standing().select_related("task"))
    if not verdicts:
        raise Refused("No verdict of this batch is left to undo.")
    _lock(verdict.workspace_id for verdict in verdicts)
    kept = []
    for verdict in verdicts:
        try:
            undo_verdict(verdict, by=by)
        except Refused as refusal:
            kept.append((verdict, str(refusal)))
    audit(by, "undo_batch", batch.id, kept=len(kept))
    return len(verdicts) - len(kept), kept


def batches_of(actor: Actor) -> models.QuerySet[Batch]:
    return Batch.objects.all() if actor.is_account_admin else Batch.objects.filter(by_id=actor.id)


def verdicts_of(batch: Batch, actor: Actor) -> VerdictQuerySet:
    return Verdict.objects.visible_to(actor).filter(pk__in=batch.verdict_ids).order_by("created_at")


def lessons_from(verdicts: Iterable[Verdict]) -> list[MemoryItem]:
    teaching = [each for each in verdicts if each.kind == Verdict.Kind.REJECT and not each.this_task_only]
    return [taught.item for verdict in teaching for taught in taught_by(verdict)]


def left_out_of(batch: Batch) -> list[LeftOut]:
    return [LeftOut(*each) for each in batch.left_out]


def check_size(count: int) -> None:
    if not count:
        raise Refused("Select at least one output.")
    if count > MOST_A_BATCH:
        raise Refused(f"That is {count:,} outputs; the limit is {MOST_A_BATCH} at once.")


def why_not_approve(output: Output) -> Reason | None:
    """Say what keeps an output out of every batch of approvals, whoever asks."""
    if not output.text or output.task.workspace.shape.misfit(output.text):
        return Reason.UNAPPROVABLE
    if output.change_id:
        return Reason.CHANGES_CODE
    if borrowed_in(output, output.task):
        return Reason.FLAGGED
    return Reason.BREAKS_LESSON if is_held_back(output) else None


def _check(outputs: Sequence[Output], judgement: Judgement, by: Actor) -> None:
    if not by.is_reviewer:
        raise NotAllowed(f"This needs the reviewer role, and yours is {by.role}.")
    check_size(len(outputs))
    for output in outputs:
        by.require(Role.REVIEWER, output.task.workspace_id)
    if judgement.kind not in (Verdict.Kind.APPROVE, Verdict.Kind.REJECT) or judgement.edited_text:
        raise Refused("A selection can only be approved or rejected.")
    checked_text(judgement.note, "reason", limits.NOTE, required=judgement.kind == Verdict.Kind.REJECT)


def _lock(workspace_ids: Iterable[str]) -> None:
    for workspace_id in sorted(set(workspace_ids)):
        lock_workspace(workspace_id)


def _obstacle(output: Output, judgement: Judgement, by: Actor) -> LeftOut | None:
    task = output.task = Task.objects.select_related("workspace").get(pk=output.task_id)
    if first := decision_on(output, standing_verdicts(task)):
        return LeftOut(task.id, Reason.JUDGED, first.by_name)
    if task.output_id != output.id:
        return LeftOut(task.id, Reason.CHANGED)
    if not task.awaits_verdict:
        return LeftOut(task.id, Reason.CLOSED)
    if task.state == State.ESCALATED and not by.is_admin:
        return LeftOut(task.id, Reason.ESCALATED)
    if is_own(output, by):
        return LeftOut(task.id, Reason.OWN)
    if taken := Need.objects.reserved().filter(subject_id=task.id).exclude(reserved_by_id=by.id).first():
        return LeftOut(task.id, Reason.TAKEN, taken.reserved_by_name)
    if judgement.kind != Verdict.Kind.APPROVE:
        return None
    reason = why_not_approve(output) or (Reason.BREAKS_LESSON if late_failures(output, task) else None)
    return LeftOut(task.id, reason) if reason else None
