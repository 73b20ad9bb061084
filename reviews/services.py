"""Judging an output, and taking a judgement back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import audit
from foundation.differences import edit_size
from foundation.errors import NotAllowed, Refused, checked_text
from foundation.llm.models import BudgetWait, ModelCall
from foundation.prompts import render_prompt
from foundation.text import tidy
from reviews.comments.services import NewComment, comments_for, return_to_drafts, send_with
from reviews.comments.wording import with_comments
from reviews.learning.services import approval_built_on, learn_from, unlearn
from reviews.models import Verdict
from reviews.quotations import without_quotes
from reviews.sampling.services import follow_verdict
from reviews.scorecards.queries import update_scorecard
from tasks import lifecycle
from tasks.files.services import files_of_output
from tasks.models import Event, Output, Task
from tasks.states import JUDGED, Move, State

Kind = Verdict.Kind
_MOVES = {
    Kind.APPROVE: Move.APPROVE,
    Kind.EDIT: Move.APPROVE,
    Kind.REVISE: Move.REVISE,
    Kind.REJECT: Move.REJECT,
    Kind.ESCALATE: Move.ESCALATE,
}
_INTERIM = (Kind.REVISE, Kind.ESCALATE)


class TooLate(Refused):
    """Somebody else was first, or the output is no longer the task's latest."""


class HasDrafts(Refused):
    """An approval would pass over comments that were written for the worker."""


@dataclass(frozen=True)
class Judgement:
    kind: Verdict.Kind
    note: str = ""
    edited_text: str = ""
    cause: Verdict.Cause = Verdict.Cause.WORKER
    this_task_only: bool = False
    comments: Sequence[NewComment] = ()
    # A revision that has the base branch merged in. Its note teaches nothing.
    updates_base: bool = False


def record_verdict(
    output: Output,
    judgement: Judgement,
    *,
    by: Actor,
    overrules: bool = False,
    own_words: str | None = None,
    takes_drafts: bool = True,
    was_approved: bool = False,
    stops_at_drafts: bool = False,
) -> Verdict:
    """Judge an output, and learn from the verdict. Approving it with a changed text is an edit.

    The person's drafts on this output go with it, beside the judgement's own comments.
    With `stops_at_drafts`, comments keep it from being approved.
    `overrules` replaces a supervisor's verdict or an unreviewed pass, and sets aside the versions since.
    A batch gives the note's `own_words`, since it may quote any of its outputs.
    If it `was_approved`, an admin has settled any escalation.
    """
    task = output.task
    by.require(Role.REVIEWER, task.workspace_id)
    if is_own(output, by):
        raise NotAllowed("An agent cannot judge its own output.")
    note = _checked_note(judgement)
    own_words = "" if judgement.updates_base else own_words
    with lifecycle.changing(task):
        comments = comments_for(output, judgement.comments, by=by, takes_drafts=takes_drafts)
        if judgement.kind in (Kind.REVISE, Kind.REJECT) and not (note or comments):
            raise Refused("The note cannot be empty.", field="note")
        cause = Verdict.Cause.MOVED_BASE if judgement.updates_base and not comments else judgement.cause
        standing = standing_verdicts(task)
        if (overrules or _outranks(by, output, standing)) and can_overrule(task, output, standing):
            _set_aside(task, _verdicts_since(output, standing), by)
            standing = standing_verdicts(task)
        _check_open(task, output, standing, by, is_settled=was_approved)
        if stops_at_drafts and comments and judgement.kind in (Kind.APPROVE, Kind.EDIT):
            raise HasDrafts(
                f"You have {len(comments)} unsent comment{'s' * (len(comments) > 1)}, and only Revise "
                "has the worker act on comments. To approve all the same, press again."
            )
        edited = _edited_output(task, output, judgement, by)
        kind = Kind.EDIT if edited else Kind.APPROVE if judgement.kind == Kind.EDIT else judgement.kind
        if kind == Kind.APPROVE:
            _check_approvable(task, output)
        if kind == Kind.REVISE:
            lifecycle.check_worker_is_there(task)
        lifecycle.move(task, _MOVES[kind], note=note if kind == Kind.ESCALATE else "")
        event_kind = Event.Kind.REVISION if kind == Kind.REVISE else Event.Kind.VERDICT
        facts: dict[str, object] = {"verdict": kind, "version": output.version, "cause": cause}
        if kind == Kind.REVISE:
            facts["files"] = [file.filename for file in files_of_output(output)]
            flags = {"has_change": bool(output.change_id), "updates_base": judgement.updates_base}
            facts |= {name: True for name, is_set in flags.items() if is_set}
        said, places = with_comments(note, comments)
        event = lifecycle.append_event(task, event_kind, said, by=by, output=edited, **facts, **places)
        verdict = Verdict.objects.create(
            workspace_id=task.workspace_id,
            task=task,
            output=output,
            edited_output=edited,
            kind=kind,
            cause=cause,
            note=note,
            comment_count=len(comments),
            own_words=without_quotes(note, [output]) if own_words is None else own_words,
            this_task_only=judgement.this_task_only,
            seq=event.seq,
            is_first=cause != Verdict.Cause.MOVED_BASE and _is_first(output, kind, standing),
            worked_at=output.run.started_at if output.run else output.created_at,
            edit_size=edit_size(output.text, edited.text) if edited else None,
            **by.signature,
        )
        send_with(verdict, comments)
        learn_from(verdict, [verdict, *standing], by)
        if verdict.is_first:
            update_scorecard(task.workspace_id)
        follow_verdict(verdict)
        audit(by, "record_verdict", task.id, verdict=verdict.id, kind=kind)
        lifecycle.task_span(
            "verdict", task, {"agentrq.verdict": str(kind), "agentrq.by": str(by.kind)}
        ).end_on_commit()
    return verdict


def is_own(output: Output, by: Actor) -> bool:
    """Whether an agent wrote it. The command line did not, though it has no id, like the built-in agent."""
    return by.kind not in (ActorKind.PERSON, ActorKind.SYSTEM) and by.id == output.by_id


def undo_verdict(verdict: Verdict, *, by: Actor) -> None:
    """Put the output back in review, and take back what the verdict taught."""
    task = verdict.task
    is_anothers = verdict.by_id != by.id and not verdict.is_automatic
    by.require(Role.ADMIN if is_anothers else Role.REVIEWER, task.workspace_id)
    with lifecycle.changing(task):
        verdict.refresh_from_db()
        if reason := why_not_undo(verdict, task, standing_verdicts(task)):
            raise Refused(reason)
        _take_back(task, verdict, by)


def reconsider(task: Task, judgement: Judgement, *, by: Actor) -> Verdict:
    """Judge a task again that is approved or rejected already, even if other work has built on it."""
    by.require(Role.REVIEWER, task.workspace_id)
    with lifecycle.changing(task):
        output = task.output
        if task.state not in JUDGED or output is None:
            raise Refused(f"There is no verdict to change: the task is {task.get_state_display().lower()}.")
        if verdict := Verdict.objects.standing().filter(task=task).exclude(kind__in=_INTERIM).first():
            superseded = task.events.filter(kind=Event.Kind.OUTPUT, output=verdict.output).last()
            since = superseded.seq if superseded and verdict.edited_output_id else 0
            _take_back(task, verdict, by, is_replaced=True, since=since)
        else:
            lifecycle.move(task, Move.UNDO)
        if task.output_id != output.id:
            # The worker must go on from the reviewer's edit, not from its own earlier words.
            lifecycle.set_current_output(task, output)
            lifecycle.append_event(task, Event.Kind.OUTPUT, by=by, output=output)
        output.task = task
        return record_verdict(output, judgement, by=by)


def revise_approved(task: Task, judgement: Judgement, *, by: Actor) -> Verdict:
    """Send back approved work that has gone out. The lessons of its approval stay.

    A plain approval gives way, so that the first pass counts as what comes of it. An edit stands: it already
    counts as a correction.
    """
    by.require(Role.REVIEWER, task.workspace_id)
    with lifecycle.changing(task):
        if task.state != State.APPROVED or task.output is None:
            raise Refused(f"There is no approval to change: the task is {task.get_state_display().lower()}.")
        output = task.output
        if verdict := decision_on(output, standing_verdicts(task)):
            _take_back(task, verdict, by, is_replaced=True, keeps_lessons=True)
        else:
            lifecycle.move(task, Move.REOPEN)
        output.task = task
        return record_verdict(output, judgement, by=by, takes_drafts=False, was_approved=True)


def can_overrule(task: Task, output: Output, standing: list[Verdict]) -> bool:
    """Whether only supervisors have judged this version and later ones, and the task is not called off."""
    if task.state in (State.CANCELLED, State.REDIRECTED):
        return False
    verdicts = _verdicts_since(output, standing)
    if not verdicts:
        return task.is_unreviewed and task.output_id == output.id
    is_done_by_hand = task.state == State.APPROVED and not (task.is_unreviewed or verdicts[0].approves)
    return not is_done_by_hand and all(verdict.by_kind == ActorKind.SUPERVISOR for verdict in verdicts)


def decision_on(output: Output, standing: list[Verdict]) -> Verdict | None:
    """Pick the verdict on this version from its task's standing ones. An escalation decides nothing."""
    return next((v for v in standing if v.output_id == output.id and v.kind != Kind.ESCALATE), None)


def standing_verdicts(task: Task) -> list[Verdict]:
    """Return a task's verdicts that are not undone, newest first."""
    return list(Verdict.objects.standing().filter(task=task.id).order_by("-seq"))


def approval_of(task: Task) -> Verdict | None:
    """Find the verdict by which the task's current output is approved."""
    if task.state != State.APPROVED or task.erased_at:
        return None
    latest = next(iter(standing_verdicts(task)), None)
    return latest if latest and latest.approves and latest.has_decided(task) else None


def why_not_undo(verdict: Verdict, task: Task, standing: list[Verdict]) -> str:
    if verdict.undone_at:
        return "This verdict has already been undone."
    if task.is_withdrawn:
        return "Too late to undo: the task is no longer wanted."
    if task.state == State.REDIRECTED:
        return "Too late to undo: the task has been moved."
    if task.output_id != (verdict.edited_output_id or verdict.output_id):
        return "Too late to undo: the worker has already written the next version."
    if any(each.seq > verdict.seq for each in standing):
        return "Too late to undo: an admin has already decided."
    if task.state in JUDGED and task.is_sent:
        return "Too late to undo: the result was already sent to another system."
    if task.state == State.APPROVED and task.output and task.output.is_used:
        advice = "" if task.is_called_off else " If it is part of a request, revise it there."
        return f"Too late to undo: other work has been built on this output.{advice}"
    if later := approval_built_on(verdict):
        return (
            f"Too late to undo: “{later.task.title}” was written with what this verdict taught, and has been "
            "approved. You can still retire the lesson or example on the memory page."
        )
    return ""


def _checked_note(judgement: Judgement) -> str:
    note = checked_text(judgement.note, "note", limits.NOTE, required=False)
    if not judgement.updates_base:
        return note
    if judgement.kind != Kind.REVISE:
        raise Refused("Only a revision can bring a branch up to date.")
    return note or render_prompt("worker/update_base")


def _outranks(by: Actor, output: Output, standing: list[Verdict]) -> bool:
    """Whether they overrule without asking to: a person never loses a race to an automatic decision."""
    first = decision_on(output, standing)
    return by.kind == ActorKind.PERSON and (first is None or first.is_automatic)


def _verdicts_since(output: Output, standing: list[Verdict]) -> list[Verdict]:
    """Return the verdict on `output` and those after it, newest first."""
    first = decision_on(output, standing)
    return [each for each in standing if each.seq >= first.seq] if first else []


def _set_aside(task: Task, verdicts: list[Verdict], by: Actor) -> None:
    for verdict in verdicts:
        _take_back(task, verdict, by, is_replaced=True)
    if task.is_unreviewed:
        lifecycle.move(task, Move.UNDO)


def _take_back(
    task: Task,
    verdict: Verdict,
    by: Actor,
    *,
    is_replaced: bool = False,
    since: int = 0,
    keeps_lessons: bool = False,
) -> None:
    """Undo a verdict. The worker forgets the transcript from the verdict on, or from `since`."""
    verdict.undone_at, verdict.distil_at = timezone.now(), None
    verdict.save(update_fields=["undone_at", "distil_at"])
    BudgetWait.objects.filter(task_id=task.id, purpose=ModelCall.Purpose.LEARNING).delete()
    lifecycle.set_current_output(task, verdict.output)
    lifecycle.move(task, Move.REOPEN if is_replaced else Move.UNDO)
    if escalation := Verdict.objects.standing().filter(output=verdict.output_id).order_by("seq").last():
        lifecycle.move(task, Move.ESCALATE, note=escalation.note)
    facts: dict[str, Any] = {"verdict": verdict.kind, "taken_from": verdict.by_name if is_replaced else ""}
    lifecycle.append_event(task, Event.Kind.UNDO, by=by, since=since or verdict.seq, **facts)
    unlearn(verdict, by, keeps_lessons=keeps_lessons)
    if not keeps_lessons:
        return_to_drafts(verdict)
    update_scorecard(task.workspace_id)
    follow_verdict(verdict)
    audit(by, "undo_verdict", task.id, verdict=verdict.id)


def _check_open(task: Task, output: Output, standing: list[Verdict], by: Actor, *, is_settled: bool) -> None:
    first = next((each for each in standing if each.output_id == output.id), None)
    is_for_this_admin = (
        task.state == State.ESCALATED and task.output_id == output.id and (by.is_admin or is_settled)
    )
    if first and not is_for_this_admin:
        who = "You were" if first.by_id == by.id else f"{first.by_name} was"
        raise TooLate(f"{who} first: this version is already {Kind(first.kind).label.lower()}.")
    if task.output_id != output.id:
        raise TooLate("There is a newer version of this output.")


def _is_first(output: Output, kind: Verdict.Kind, standing: list[Verdict]) -> bool:
    """Whether this is the first-pass verdict. Approving a reviewer's edit again is no credit to a worker."""
    if kind == Kind.ESCALATE or (kind == Kind.APPROVE and output.run_id is None):
        return False
    return all(each.kind == Kind.ESCALATE or each.cause == Verdict.Cause.MOVED_BASE for each in standing)


def _edited_output(task: Task, output: Output, judgement: Judgement, by: Actor) -> Output | None:
    if judgement.kind != Kind.EDIT and not judgement.edited_text:
        return None
    if judgement.kind not in (Kind.APPROVE, Kind.EDIT):
        raise Refused(
            "An edited output can only be approved. Approve it, or discard the edit.", field="output"
        )
    text = checked_text(judgement.edited_text, "output", limits.OUTPUT)
    text = task.workspace.shape.fit(text, field="output")
    if text == tidy(output.text):
        return None
    edited = Output(text=text, shape_kind=task.workspace.shape_kind, change_id=output.change_id)
    return lifecycle.add_output(task, edited, by=by)


def _check_approvable(task: Task, output: Output) -> None:
    if not output.text:
        raise Refused("There is nothing here to approve. Write it with Edit, or send it back.")
    # The shape may have changed since the output was written.
    if misfit := task.workspace.shape.misfit(output.text):
        raise Refused(misfit)
