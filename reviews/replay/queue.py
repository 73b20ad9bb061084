"""Which trial may run next. Real work always goes first."""

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Now

from foundation.leases import lease_end
from foundation.llm.duties import chosen_for, model_for
from foundation.llm.models import BudgetWait, ChatModel, ModelCall
from foundation.news import wake
from reviews.models import Verdict
from reviews.models.replays import Replay, Trial, Trials
from reviews.replay.lifecycle import finish_if_over
from tasks.models import Run, Task
from tasks.queue import ready_workspaces
from workspaces.models import Workspace, lock_workspace

_ON_LOCAL_MODEL = Q(state=Trial.State.PENDING, variant__model__source=ChatModel.Source.LOCAL) | Q(
    state=Trial.State.ANSWERED, replay__judge__source=ChatModel.Source.LOCAL
)


def due_trials() -> Trials:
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
    while found := due.order_by("id").values_list("pk", "claims").first():
        pk, claims = found
        unclaimed = Trial.objects.filter(pk=pk, claims=claims, due_at__lte=Now())
        if unclaimed.update(due_at=lease_end(), claims=claims + 1, attempts=F("attempts") + 1):
            related = (
                "replay__workspace",
                "replay__mission",
                "replay__judge",
                "variant__model",
                "task",
                "approved",
            )
            return Trial.objects.select_related(*related).filter(pk=pk, claims=claims + 1).first()
    return None


def ours(trial: Trial) -> Trials:
    """Matches nothing once it is cancelled, erased, or taken over by another process."""
    return Trial.objects.open().filter(pk=trial.pk, claims=trial.claims, task__erased_at=None)


def local_model_is_wanted() -> bool:
    """By a task, a lesson or a review. It answers one call at a time, and local models share the cores."""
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
        (lessons.exists() and teacher in local)
        if teacher
        else lessons.filter(workspace__in=workspaces).exists()
    ):
        return True
    return (
        model_for(ModelCall.Purpose.JUDGING) in local and Task.objects.filter(judge_at__isnull=False).exists()
    )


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
