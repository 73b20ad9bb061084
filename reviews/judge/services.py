"""Automatic review: takes the outputs that are due, and approves, sends back or hands over each."""

import logging
from typing import Any

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import SUPERVISOR
from foundation.database.leases import claim_next, from_now, leased
from foundation.errors import NotAllowed, Refused
from foundation.llm.budgets.reservations import OverBudget
from foundation.llm.calls import require_usable
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.services import model_for
from foundation.llm.types import Failure, ModelError
from foundation.prompts import render_prompt
from reviews.judge.assessment import assess, unchecked
from reviews.judge.models import Assessment, Result
from reviews.judge.queries import due_for_judge, due_without_judge
from reviews.learning.services import learn_from_judge
from reviews.models import Verdict
from reviews.sampling.selection import check_familiarity, pass_unreviewed, screen, why_never_automatic
from reviews.services import Judgement, record_verdict
from tasks import lifecycle
from tasks.lifecycle import Reviewer
from tasks.models import Event, Output, Task

logger = logging.getLogger(__name__)
Outcome = Assessment.Outcome

MOST_SEND_BACKS = 2
RETRY_SECONDS = (5, 15, 45)
MAX_ATTEMPTS = len(RETRY_SECONDS) + 1
LONGEST_WAIT_SECONDS = 120
UNREVIEWED = "Passed on without review, since this task does not stop for a person."


def release_next_output() -> bool:
    """Move on the next output that needs no model, so that it does not queue behind the judge's calls."""
    task = due_without_judge().order_by("judge_at").first()
    if task is None:
        return False
    familiar = check_familiarity(task)
    with lifecycle.changing(task):
        if due_without_judge().filter(pk=task.pk).exists():
            _go_on_without_judge(task, familiar)
    return True


def judge_next_output() -> bool:
    due = due_for_judge().exclude(output=None).select_related("workspace", "output").order_by("judge_at")
    task = claim_next(due, "judge_at", count=["judge_attempts"], same=["output_id"])
    if task is None or task.output is None:
        return False
    ours, output = _ours(task), task.output
    with leased(ours, "judge_at"):
        result = _try(task, output)
        has_passed = isinstance(result, Assessment) and result.outcome == Outcome.PASSED
        familiar = check_familiarity(task) if has_passed else None
    with lifecycle.changing(task):
        if not ours.exists():
            return True
        if isinstance(result, ModelError):
            _try_later(task, result)
        else:
            _settle(task, output, result, familiar)
    return True


def _ours(task: Task) -> QuerySet[Task]:
    """Match the task while we hold it: not after a verdict, a new version or another process's takeover."""
    return Task.objects.filter(
        pk=task.pk, output=task.output_id, judge_attempts=task.judge_attempts, judge_at__isnull=False
    )


def _try(task: Task, output: Output) -> Assessment | ModelError:
    """Assess the output, or return an error after which it is worth trying again."""
    try:
        with lifecycle.task_span("judge", task):
            return _assess(task, output)
    except ModelError as error:
        if not (error.can_retry or (isinstance(error, OverBudget) and not error.is_exhausted)):
            return unchecked(str(error))
        if task.judge_attempts >= MAX_ATTEMPTS and error.is_attempt:
            return unchecked(f"{error} Gave up after {MAX_ATTEMPTS} attempts.")
        return error
    except (InterfaceError, OperationalError):
        raise  # Without the database, only the lease can put things right.
    except Exception:
        logger.exception("The review of task %s crashed", task.id)
        return unchecked("AgentRQ hit an unexpected error. The worker's log has the details.")


def _assess(task: Task, output: Output) -> Assessment:
    if task.judge_attempts > MAX_ATTEMPTS:
        return unchecked(f"Its review was interrupted {MAX_ATTEMPTS} times.")
    if not output.is_complete:
        return unchecked("The output is incomplete.")
    if task.workspace.shape.misfit(output.text):
        return unchecked("The output shape has changed since this was written.")
    if _send_backs(task).filter(output__text=output.text).exists():
        return unchecked("The worker handed in the same output that was sent back.")
    model = model_for(ModelCall.Purpose.JUDGING)
    if model is None:
        return unchecked("There is no model for reviews.")
    if model.is_tiny:
        return unchecked(f"“{model}” is too small to review work. Choose a larger model for reviews.")
    if model.state == ChatModel.State.FAULTY and not model.is_down:
        raise ModelError(Failure.PASSING, f"“{model}” is not available.")
    require_usable(model)
    return assess(task, output, model)


def _try_later(task: Task, error: ModelError) -> None:
    seconds = min(error.retry_after or RETRY_SECONDS[task.judge_attempts - 1], LONGEST_WAIT_SECONDS)
    _ours(task).update(
        judge_at=from_now(seconds),
        judge_attempts=task.judge_attempts - (not error.is_attempt),
        state_note=f"{lifecycle.AWAITING_JUDGE} {error} Trying again.",
    )


def _settle(task: Task, output: Output, assessment: Assessment, familiar: bool | None) -> None:
    reviewer = lifecycle.reviewer_of(task)
    if not reviewer.needs_judge:
        _go_on_without_judge(task, familiar)
        return
    is_spent = assessment.outcome == Outcome.FAILED and _send_backs(task).count() >= MOST_SEND_BACKS
    if is_spent:
        assessment.reason = f"It has sent this task back {MOST_SEND_BACKS} times already."
    _record(task, output, assessment)
    try:
        with transaction.atomic():
            if assessment.outcome == Outcome.PASSED:
                _go_on_after_pass(task, assessment, reviewer, familiar)
            elif assessment.outcome == Outcome.FAILED and not is_spent:
                _decide(output, Judgement(Verdict.Kind.REVISE, _revision_note(assessment)), assessment.lesson)
            else:
                lifecycle.ask_for_review(task, assessment.summary)
    except (Refused, NotAllowed) as refusal:
        task.refresh_from_db()
        assessment.reason = str(refusal)
        assessment.save(update_fields=["reason"])
        lifecycle.ask_for_review(task, assessment.summary)


def _go_on_after_pass(task: Task, assessment: Assessment, reviewer: Reviewer, familiar: bool | None) -> None:
    output = assessment.output
    if reviewer.is_sampled:
        screen(task, output, familiar)
    elif reviewer != Reviewer.JUDGE:
        lifecycle.ask_for_review(task, f"{assessment.summary} {lifecycle.why_not_sampled(task)}".strip())
    elif reason := why_never_automatic(output):
        raise Refused(reason)
    else:
        _decide(output, Judgement(Verdict.Kind.APPROVE))


def _record(task: Task, output: Output, assessment: Assessment) -> None:
    assessment.workspace_id, assessment.output, assessment.created_at = (
        task.workspace_id,
        output,
        timezone.now(),
    )
    assessment.save()
    facts: dict[str, Any] = {"version": output.version, "checks": assessment.checks}
    lifecycle.append_event(task, Event.Kind.CHECKS, assessment.summary, by=SUPERVISOR, **facts)


def _decide(output: Output, judgement: Judgement, lesson: str = "") -> None:
    learn_from_judge(record_verdict(output, judgement, by=SUPERVISOR), lesson)


def _revision_note(assessment: Assessment) -> str:
    unmet = [check for check in assessment.checks if check["result"] == Result.UNMET]
    return render_prompt("judging/revision", checks=unmet)[: limits.NOTE]


def _send_backs(task: Task) -> QuerySet[Verdict]:
    return Verdict.objects.automatic().filter(task=task, kind=Verdict.Kind.REVISE)


def _go_on_without_judge(task: Task, familiar: bool | None) -> None:
    reviewer, output = lifecycle.reviewer_of(task), task.output
    if output and reviewer == Reviewer.SAMPLE:
        screen(task, output, familiar)
    elif output is None or reviewer != Reviewer.NOBODY:
        lifecycle.ask_for_review(task)
    elif reason := why_never_automatic(output):
        lifecycle.ask_for_review(task, reason)
    else:
        pass_unreviewed(task, UNREVIEWED)
