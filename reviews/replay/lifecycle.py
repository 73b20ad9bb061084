"""Starting and ending a replay."""

from django.db import transaction
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import Refused
from foundation.leases import from_now
from foundation.llm.models import BudgetWait, ModelCall
from foundation.news import wake
from reviews.models.replays import Replay, Trial, Trials, Variant
from reviews.replay.plans import Wish, plan_replay
from workspaces.models import Workspace, lock_workspace


@transaction.atomic
def start_replay(workspace: Workspace, wish: Wish, *, by: Actor) -> Replay:
    """For whoever may change the workspace's model: both spend money, and choose who reads its tasks."""
    by.require(Role.ADMIN, workspace.id)
    lock_workspace(workspace.id)
    workspace.refresh_from_db()
    if workspace.replays.running().exists():
        raise Refused("A replay is running in this workspace. Wait for it, or cancel it.")
    plan = plan_replay(workspace, wish, by=by)
    plan.replay.save()
    Variant.objects.bulk_create(plan.variants)
    trials = []
    for number, output in enumerate(plan.approved):
        # Each goes first in turn, since the later ones gain from a provider's cache.
        first = number % len(plan.variants)
        for variant in plan.variants[first:] + plan.variants[:first]:
            trials.append(Trial(replay=plan.replay, variant=variant, task=output.task, approved=output))
    Trial.objects.bulk_create(trials)
    plan.replay.trials.update(due_at=from_now(0))
    audit(
        by,
        "start_replay",
        plan.replay.id,
        tasks=len(plan.approved),
        models=[each.model_id for each in plan.variants],
    )
    wake("run_trials")
    return plan.replay


@transaction.atomic
def cancel_replay(replay: Replay, *, by: Actor) -> None:
    by.require(Role.ADMIN, replay.workspace_id)
    lock_workspace(replay.workspace_id)
    replay.refresh_from_db()
    if not replay.is_running:
        raise Refused(f"This replay is {replay.state} already.")
    call_off(replay.trials.all(), "The replay was cancelled.")
    _end(replay, Replay.State.CANCELLED)
    audit(by, "cancel_replay", replay.id)


def call_off(trials: Trials, reason: str) -> None:
    """Outputs that are written are kept. The caller holds the workspace's lock."""
    trials.open().filter(state=Trial.State.ANSWERED).update(state=Trial.State.DONE, due_at=None, note=reason)
    trials.open().update(state=Trial.State.SKIPPED, due_at=None, note=reason)


def finish_if_over(replay: Replay) -> None:
    """The caller holds the workspace's lock."""
    if not replay.trials.open().exists():
        _end(replay, Replay.State.FINISHED)


def _end(replay: Replay, state: Replay.State) -> None:
    Replay.objects.running().filter(pk=replay.pk).update(state=state, ended_at=timezone.now(), resume_at=None)
    BudgetWait.objects.filter(workspace_id=replay.workspace_id, purpose=ModelCall.Purpose.REPLAY).delete()
    replay.refresh_from_db()
