"""Makes a variant the workspace's setup, through the operations that a person would use."""

from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import Refused
from reviews.models.replays import Replay, Variant
from reviews.replay.plans import mark_of
from reviews.replay.reports import report_of
from workspaces import administration
from workspaces.administration import WorkspaceSettings
from workspaces.memory import changes
from workspaces.models import lock_workspace

Kind = Variant.Kind
AGAIN = "Run a new replay."
KEEPS_MEMORY = (
    "A replay without memory does not show which lessons or examples do harm, so it retires none. "
    "Look at the lessons' records, or replay without one lesson."
)


@transaction.atomic
def adopt_variant(replay: Replay, variant: Variant | None, *, by: Actor) -> str:
    """Without a variant, the winner. Returns what was changed."""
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
    if not replay.is_stand_in and (in_use is None or mark_of(in_use) != usual.model_mark):
        return "The workspace's model has changed"
    if variant.kind == Kind.MODEL and (variant.model is None or mark_of(variant.model) != variant.model_mark):
        return f"“{variant.model_name}” has been changed or removed"
    if variant.kind == Kind.NO_LESSON and not (
        variant.lesson and workspace.memory.active().filter(current=variant.lesson).exists()
    ):
        return "The lesson has been reworded or retired"
    return ""


def _apply(variant: Variant, by: Actor, reason: str) -> str:
    workspace = variant.replay.workspace
    if variant.kind == Kind.MISSION:
        mission = administration.revise_mission(workspace, variant.draft_mission, by=by, reason=reason)
        return f"The draft is now version {mission.version} of the mission."
    if variant.lesson:
        changes.set_active(variant.lesson.item, False, by=by, reason=reason)
        return "The lesson is retired. Its page can restore it."
    settings = replace(WorkspaceSettings.of(workspace), model=variant.model)
    administration.configure_workspace(workspace, settings, by=by)
    return f"The workspace now runs on “{variant.model}”."
