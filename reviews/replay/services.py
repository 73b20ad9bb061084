"""Starts and ends a replay, and adopts one of its variants."""

from django.db import transaction
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.database.leases import from_now
from foundation.errors import Refused
from foundation.llm.models import BudgetWait, ModelCall
from foundation.signals import wake
from reviews.replay.models import Replay, Trial, TrialQuerySet, Variant
from reviews.replay.plans import ReplayOptions, fingerprint_of, plan_replay
from reviews.replay.reports import report_of
from workspaces.memory.services import set_active
from workspaces.models import Workspace, lock_workspace
from workspaces.services import configure_workspace, revise_mission

Kind = Variant.Kind
AGAIN = "Run a new replay."
KEEPS_MEMORY = (
    "A replay without memory does not show which lessons or examples do harm, so it retires none. "
    "Look at the lessons' records, or replay without one lesson."
)


@transaction.atomic
def start_replay(workspace: Workspace, options: ReplayOptions, *, by: Actor) -> Replay:
    """Start a replay. Like changing the model it needs an admin: both spend, and choose who reads tasks."""
    by.require(Role.ADMIN, workspace.id)
    lock_workspace(workspace.id)
    workspace.refresh_from_db()
    if workspace.replays.running().exists():
        raise Refused("A replay is running in this workspace. Wait for it, or cancel it.")
    plan = plan_replay(workspace, options, by=by)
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
    models = [each.model_id for each in plan.variants]
    audit(by, "start_replay", plan.replay.id, tasks=len(plan.approved), models=models)
    wake("run_trials")
    return plan.replay


@transaction.atomic
def cancel_replay(replay: Replay, *, by: Actor) -> None:
    by.require(Role.ADMIN, replay.workspace_id)
    lock_workspace(replay.workspace_id)
    replay.refresh_from_db()
    if not replay.is_running:
        raise Refused(f"This replay is {replay.state} already.")
    end_trials(replay.trials.all(), "The replay was cancelled.")
    _end(replay, Replay.State.CANCELLED)
    audit(by, "cancel_replay", replay.id)


def end_trials(trials: TrialQuerySet, reason: str) -> None:
    """End the open trials, and keep outputs that are written. The caller holds the workspace's lock."""
    trials.open().filter(state=Trial.State.ANSWERED).update(state=Trial.State.DONE, due_at=None, note=reason)
    trials.open().update(state=Trial.State.SKIPPED, due_at=None, note=reason)


def finish_if_over(replay: Replay) -> None:
    """Finish the replay if no trial is open. The caller holds the workspace's lock."""
    if not replay.trials.open().exists():
        _end(replay, Replay.State.FINISHED)


def _end(replay: Replay, state: Replay.State) -> None:
    Replay.objects.running().filter(pk=replay.pk).update(state=state, ended_at=timezone.now(), resume_at=None)
    BudgetWait.objects.filter(workspace_id=replay.workspace_id, purpose=ModelCall.Purpose.REPLAY).delete()
    replay.refresh_from_db()


@transaction.atomic
def adopt_variant(replay: Replay, variant: Variant | None, *, by: Actor) -> str:
    """Make a variant, or else the winner, the workspace's setup. Return what was changed."""
    by.require(Role.ADMIN, replay.workspace_id)
    lock_workspace(replay.workspace_id)
    replay.refresh_from_db()
    replay.workspace.refresh_from_db()
    report = report_of(replay)
    column = next(
        (each for each in report.columns if each.variant == variant), None if variant else report.winner
    )
    if replay.is_running:
        raise Refused("This replay is still running.")
    if column is None:
        raise Refused(f"There is no winning variant to adopt. {report.conclusion}")
    if reason := why_not_adopt(column.variant):
        raise Refused(reason)
    reason = f"Adopted from replay {replay.id} ({replay.task_count} tasks: {column.closeness.finding})"
    done = _apply(column.variant, by, reason)
    replay.variants.filter(pk=column.variant.pk).update(adopted_at=timezone.now(), adopted_by=by.name)
    audit(by, "adopt_variant", replay.id, kind=column.variant.kind)
    return done


def why_not_adopt(variant: Variant) -> str:
    replay = variant.replay
    if variant.is_baseline:
        return "This is the baseline, so there is nothing to change."
    if variant.kind == Kind.NO_MEMORY:
        return KEEPS_MEMORY
    if variant.kind == Kind.MODEL and replay.is_stand_in:
        return "An outside agent chooses its own model, so AgentRQ cannot change it."
    if adopted := replay.variants.exclude(adopted_at=None).first():
        return f"{adopted.adopted_by} has adopted “{adopted.label}”, so the baseline is out of date. {AGAIN}"
    if changed := _what_changed(variant):
        return f"{changed} since this replay started. {AGAIN}"
    if variant.kind == Kind.MODEL and variant.model and variant.model.state != variant.model.State.READY:
        return f"“{variant.model}” is {variant.model.state}. Adopt it once it is ready."
    return ""


def _what_changed(variant: Variant) -> str:
    replay, workspace = variant.replay, variant.replay.workspace
    if workspace.mission_version != replay.mission.version:
        return "The mission has changed"
    if workspace.shape != replay.shape or workspace.is_external != replay.is_stand_in:
        return "The workspace's output shape or runner has changed"
    usual, in_use = replay.variants.get(kind=Kind.BASELINE), workspace.model_in_use
    if not replay.is_stand_in and (in_use is None or fingerprint_of(in_use) != usual.model_mark):
        return "The workspace's model has changed"
    if variant.kind == Kind.MODEL and (
        variant.model is None or fingerprint_of(variant.model) != variant.model_mark
    ):
        return f"“{variant.model_name}” has been changed or removed"
    if variant.kind == Kind.NO_LESSON and not (
        variant.lesson and workspace.memory.active().filter(current=variant.lesson).exists()
    ):
        return "The lesson has been reworded or retired"
    return ""


def _apply(variant: Variant, by: Actor, reason: str) -> str:
    workspace = variant.replay.workspace
    if variant.kind == Kind.MISSION:
        mission = revise_mission(workspace, variant.draft_mission, by=by, reason=reason)
        return f"The draft is now version {mission.version} of the mission."
    if variant.lesson:
        set_active(variant.lesson.item, False, by=by, reason=reason)
        return "The lesson is retired. Its page can restore it."
    configure_workspace(workspace, by=by, model=variant.model)
    return f"The workspace now runs on “{variant.model}”."
