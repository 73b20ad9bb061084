"""Takes the next trial, does one step of it under a lease, and handles failures. Real work goes first."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Now

from foundation.database.leases import claim_next, from_now, leased
from foundation.llm.budgets.reservations import OverBudget
from foundation.llm.calls import ModelAway, require_usable
from foundation.llm.models import BudgetWait, ChatModel, ModelCall
from foundation.llm.services import chosen_for, model_for
from foundation.llm.types import Failure, ModelError
from foundation.observability.spans import Span
from foundation.signals import wake
from reviews.models import Verdict
from reviews.replay.models import Replay, Trial, TrialQuerySet, Variant
from reviews.replay.plans import fingerprint_of
from reviews.replay.services import end_trials, finish_if_over
from reviews.replay.trials import Fields, Interrupted, TrialMeter, answer, check
from tasks.models import Run, Task
from tasks.queue import ready_workspaces
from workspaces.models import Workspace, lock_workspace

logger = logging.getLogger(__name__)
State = Trial.State

RETRY_SECONDS = (2, 10, 30)
MAX_ATTEMPTS = len(RETRY_SECONDS) + 1
LONGEST_WAIT_SECONDS = 120
BUDGET_SECONDS = 10
MOST_STRIKES = 3

# Each process has its own local server, where a second call would only queue ahead of real work.
_local_turn = threading.Lock()
_ON_LOCAL_MODEL = Q(state=Trial.State.PENDING, variant__model__source=ChatModel.Source.LOCAL) | Q(
    state=Trial.State.ANSWERED, replay__judge__source=ChatModel.Source.LOCAL
)


def run_next_trial() -> bool:
    has_turn = _local_turn.acquire(blocking=False)
    try:
        trial = claim_next_trial(may_be_local=has_turn)
        if trial is None:
            return False
        model = trial.replay.judge if trial.state == State.ANSWERED else trial.variant.model
        if has_turn and not (model and model.is_local):
            has_turn = False
            _local_turn.release()
        _run(trial, model)
        return True
    finally:
        if has_turn:
            _local_turn.release()


def _run(trial: Trial, model: ChatModel | None) -> None:
    def may_go_on() -> bool:
        return ours(trial).exists() and not (model and model.is_local and local_model_is_wanted())

    meter = TrialMeter(model, trial.replay.workspace_id, may_go_on) if model else None
    with (
        leased(ours(trial), "due_at", lambda: _hand_back(trial)),
        Span("trial", workspace_id=trial.replay.workspace_id, replay_id=trial.replay_id),
    ):
        result = _try(trial, meter)
    with _writing(trial, meter):
        if not ours(trial).exists():
            return
        if result is None:
            _hand_back(trial)
        elif isinstance(result, ModelError):
            _recover(trial, result)
        else:
            _set_strikes(trial, 0)
            due_at = Now() if result["state"] == State.ANSWERED else None
            ours(trial).update(**result, due_at=due_at, claims=trial.claims + 1, attempts=0)


def _try(trial: Trial, meter: TrialMeter | None) -> Fields | ModelError | None:
    """Do the trial's next step. Return the fields to store, its error, or None if it was interrupted."""
    try:
        if not ours(trial).exists():
            return None
        if meter is None or (
            trial.state == State.PENDING and fingerprint_of(meter.model) != trial.variant.model_mark
        ):
            return ModelError(Failure.SETUP, "The model was changed or removed during the replay.")
        if trial.attempts > MAX_ATTEMPTS:
            return ModelError(Failure.REJECTED, f"It was interrupted {MAX_ATTEMPTS} times.")
        if meter.model.state == ChatModel.State.FAULTY and not meter.model.is_down:
            # Not with the server's words, which may quote another workspace's task.
            return ModelError(Failure.PASSING, f"“{meter.model}” is not available. The Models page says why.")
        require_usable(meter.model)
        return check(trial, meter) if trial.state == State.ANSWERED else answer(trial, meter)
    except Interrupted:
        return None
    except ModelError as error:
        return error
    except (InterfaceError, OperationalError):
        raise  # Without the database, only the lease can put things right.
    except Exception:
        logger.exception("A trial of replay %s crashed", trial.replay_id)
        return ModelError(
            Failure.REJECTED, "AgentRQ hit an unexpected error. The worker's log has the details."
        )


@contextmanager
def _writing(trial: Trial, meter: TrialMeter | None) -> Iterator[None]:
    """Open the transaction that stores a step. What was spent is counted whatever has become of the trial."""
    replay, row = trial.replay, Trial.objects.filter(pk=trial.pk)
    with transaction.atomic():
        lock_workspace(replay.workspace_id)
        replay.refresh_from_db()
        if meter:
            row.update(
                spent_calls=F("spent_calls") + meter.calls,
                spent_tokens=F("spent_tokens") + meter.tokens,
                spent_dollars=F("spent_dollars") + meter.dollars,
                unpriced_calls=F("unpriced_calls") + meter.unpriced_calls,
            )
        yield
        Trial.objects.filter(task=trial.task_id, task__erased_at__isnull=False).erase()
        if replay.is_running:
            finish_if_over(replay)
        elif not replay.workspace.replays.running().exists():
            BudgetWait.objects.filter(
                workspace_id=replay.workspace_id, purpose=ModelCall.Purpose.REPLAY
            ).delete()


def _hand_back(trial: Trial, note: str = "", *, is_attempt: bool = False) -> None:
    attempts = trial.attempts - (not is_attempt)
    ours(trial).update(due_at=Now(), claims=trial.claims + 1, attempts=attempts, note=note)


def _recover(trial: Trial, error: ModelError) -> None:
    if isinstance(error, OverBudget):
        _hand_back(trial, str(error), is_attempt=error.is_attempt)
        _pause(trial.replay, error.retry_after or BUDGET_SECONDS)
    elif isinstance(error, ModelAway):
        _hand_back(trial, str(error))
        _pause(trial.replay, error.retry_after or RETRY_SECONDS[0])
    elif error.can_retry and trial.attempts < MAX_ATTEMPTS:
        _hand_back(trial, f"{error} Trying again.", is_attempt=True)
        _pause(trial.replay, error.retry_after or RETRY_SECONDS[trial.attempts - 1])
    elif trial.state == State.ANSWERED:
        ours(trial).update(state=State.DONE, due_at=None, note=f"Not judged. {error}")
        _count_failure(trial, error)
    else:
        ours(trial).update(state=State.FAILED, due_at=None, note=str(error))
        _count_failure(trial, error)


def _pause(replay: Replay, seconds: float) -> None:
    """Pause the whole replay, or each of its trials would run into the same thing."""
    Replay.objects.filter(pk=replay.pk).update(resume_at=from_now(min(seconds, LONGEST_WAIT_SECONDS)))


def _count_failure(trial: Trial, error: ModelError) -> None:
    """Give up on a model that keeps failing. A request that it refuses says nothing of the next."""
    if error.failure in (Failure.TOO_LONG, Failure.REJECTED):
        return
    replay, is_judge = trial.replay, trial.state == State.ANSWERED
    trial.variant.refresh_from_db(fields=["strikes"])
    strikes = 1 + (replay.judge_strikes if is_judge else trial.variant.strikes)
    _set_strikes(trial, strikes)
    if strikes < MOST_STRIKES and error.can_retry:
        return
    if is_judge:
        reason = f"The judge, “{replay.judge_name}”, stopped working during the replay."
        Replay.objects.filter(pk=replay.pk).update(judge=None, why_unjudged=reason)
        end_trials(replay.trials.filter(state=State.ANSWERED), f"Not judged. {reason}")
    else:
        # Without the baseline, there is nothing to compare the others with.
        rest = replay.trials if trial.variant.is_baseline else trial.variant.trials
        end_trials(
            rest.filter(state=State.PENDING), f"Not run, since “{trial.variant.model_name}” was failing."
        )


def _set_strikes(trial: Trial, strikes: int) -> None:
    if trial.state == State.ANSWERED:
        Replay.objects.filter(pk=trial.replay_id).update(judge_strikes=strikes)
    else:
        Variant.objects.filter(pk=trial.variant_id).update(strikes=strikes)


def due_trials() -> TrialQuerySet:
    return Trial.objects.filter(
        Q(replay__resume_at=None) | Q(replay__resume_at__lte=Now()),
        # A real task that waits for reserved room gets it before the next trial does.
        ~Exists(BudgetWait.objects.holding_up_a_queue()),
        due_at__lte=Now(),
        replay__workspace__is_paused=False,
        replay__workspace__archived_at=None,
    )


def claim_next_trial(*, may_be_local: bool) -> Trial | None:
    due = due_trials()
    if not may_be_local or local_model_is_wanted():
        due = due.exclude(_ON_LOCAL_MODEL)
    if (trial := claim_next(due.order_by("id"), "due_at", count=["claims", "attempts"])) is None:
        return None
    related = ("replay__workspace", "replay__mission", "replay__judge", "variant__model", "task", "approved")
    return Trial.objects.select_related(*related).filter(pk=trial.pk, claims=trial.claims).first()


def ours(trial: Trial) -> TrialQuerySet:
    """Match the trial until it is cancelled, erased, or taken over by another process."""
    return Trial.objects.open().filter(pk=trial.pk, claims=trial.claims, task__erased_at=None)


def local_model_is_wanted() -> bool:
    """Whether a task, a lesson or a review needs a local model. They share the cores, a call at a time."""
    local = list(ChatModel.objects.usable().filter(source=ChatModel.Source.LOCAL))
    if not local:
        return False
    by_default = Q(model=None) if any(model.is_default for model in local) else Q(pk__in=())
    workspaces = Workspace.objects.filter(Q(model__in=local) | by_default)
    if Run.objects.live().filter(token=None, workspace__in=workspaces).exists():
        return True
    if ready_workspaces().filter(pk__in=workspaces).exists():
        return True
    # One with a note is waiting for something else, perhaps for a long time.
    lessons = Verdict.objects.filter(distil_at__isnull=False, distil_note="")
    teacher = chosen_for(ModelCall.Purpose.LEARNING)
    if (
        (teacher in local and lessons.exists())
        if teacher
        else lessons.filter(workspace__in=workspaces).exists()
    ):
        return True
    is_judge_local = model_for(ModelCall.Purpose.JUDGING) in local
    return is_judge_local and Task.objects.filter(judge_at__isnull=False).exists()


def sweep() -> None:
    running = Replay.objects.running().order_by()
    if not running.exists():
        return
    # Erasing a task can end a replay's last trials.
    for replay in running.filter(~Exists(Trial.objects.open().filter(replay=OuterRef("pk")))):
        with transaction.atomic():
            lock_workspace(replay.workspace_id)
            finish_if_over(replay)
    if due_trials().exists():
        wake("run_trials")
