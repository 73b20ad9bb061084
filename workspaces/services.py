"""Creates a workspace and changes how it works."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace

from django.db import IntegrityError, transaction
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused, checked_text
from foundation.llm.models import ChatModel
from foundation.signals import Topic, announce
from foundation.text import slug_of
from workspaces.models import Mission, Workspace, lock_workspace
from workspaces.privacy.identifiers import checked_patterns
from workspaces.shapes import Shape, checked_shape

RECALL_TOKENS = range(200, 100_001)
RUNS_AT_ONCE = range(1, limits.RUNS_AT_ONCE + 1)
REVIEW_LIMIT = range(1, 100_001)


# Creating a workspace and changing how it works.


@dataclass(frozen=True)
class WorkspaceSettings:
    name: str
    runner: Workspace.Runner = Workspace.Runner.BUILTIN
    model: ChatModel | None = None
    fallback_model: ChatModel | None = None
    runs_at_once: int | None = None
    review_limit: int | None = None
    review_policy: Workspace.ReviewPolicy = Workspace.ReviewPolicy.PERSON
    learns_from_judge: bool = False
    lessons_need_approval: bool = False
    shape: Shape = field(default_factory=Shape)
    keeps_examples: bool = True
    masks_examples: bool = True
    mask_patterns: str = ""
    recall_tokens: int = 4000
    # None keeps what is stored.

    @classmethod
    def of(cls, workspace: Workspace) -> "WorkspaceSettings":
        return cls(**{each.name: getattr(workspace, each.name) for each in fields(cls)})


@transaction.atomic
def create_workspace(settings: WorkspaceSettings, *, mission: str, by: Actor) -> Workspace:
    by.require_account_admin()
    workspace = Workspace()
    _apply(workspace, settings)
    _save(workspace)
    audit(by, "create_workspace", workspace.id)
    revise_mission(workspace, mission, by=by, reason="First version")
    return workspace


def configure_workspace(
    workspace: Workspace, settings: WorkspaceSettings, *, by: Actor, check: VersionCheck = any_version
) -> None:
    with _changing(workspace, by, "configure_workspace"):
        check()
        # "The name is taken" would tell of workspaces that they cannot see.
        if " ".join(settings.name.split()) != workspace.name and not by.is_account_admin:
            raise Refused("Only an admin who has access to every workspace can rename one.", field="name")
        _apply(workspace, settings)


def set_mask_patterns(
    workspace: Workspace, patterns: str, *, by: Actor, check: VersionCheck = any_version
) -> None:
    with transaction.atomic():
        lock_workspace(workspace.id)
        workspace.refresh_from_db()
        settings = replace(WorkspaceSettings.of(workspace), mask_patterns=patterns)
        configure_workspace(workspace, settings, by=by, check=check)


def revise_mission(
    workspace: Workspace, text: str, *, by: Actor, reason: str, based_on: int | None = None
) -> Mission:
    """`based_on` is the version that its author started from."""
    with _changing(workspace, by, "revise_mission"):
        if based_on not in (None, workspace.mission_version):
            raise Refused(
                f"{workspace.mission.by_name} changed the mission while you were writing. Their version is "
                "in the history below. Saving again replaces it with yours."
            )
        text = checked_text(text, "mission", limits.MISSION)
        reason = checked_text(reason, "reason", limits.TITLE)
        if workspace.mission_version and workspace.mission.text == text:
            raise Refused("The mission is unchanged.", field="mission")
        workspace.mission_version += 1
        return workspace.missions.create(
            version=workspace.mission_version, text=text, reason=reason, **by.signature
        )


def set_runner(workspace: Workspace, runner: Workspace.Runner, *, by: Actor) -> None:
    """Runs that have started finish with the runner that they have."""
    with _changing(workspace, by, "set_runner"):
        workspace.runner = runner


def set_paused(workspace: Workspace, is_paused: bool, *, by: Actor) -> None:
    """Runs that have started finish; no new one starts."""
    with _changing(workspace, by, "pause_workspace" if is_paused else "resume_workspace"):
        workspace.is_paused, workspace.was_paused_with_all = is_paused, False


def pause_all(*, by: Actor) -> None:
    _set_all_paused(True, by)


def resume_all(*, by: Actor) -> None:
    """Undoes `pause_all`. A workspace that somebody paused for a reason of its own stays paused."""
    _set_all_paused(False, by)


def set_archived(workspace: Workspace, is_archived: bool, *, by: Actor) -> None:
    """An archived workspace takes no tasks and asks for nobody. Everything in it is kept."""
    with _changing(workspace, by, "archive_workspace" if is_archived else "restore_workspace"):
        if workspace.is_merged and workspace.archived_at and not is_archived:
            raise Refused(f"{workspace} was merged into another workspace. Undo that on the timeline.")
        workspace.archived_at = timezone.now() if is_archived else None
        workspace.closed_at = workspace.closed_at if is_archived or workspace.is_merged else None


def _set_all_paused(is_paused: bool, by: Actor) -> None:
    due = Workspace.objects.visible_to(by).active()
    due = due.filter(is_paused=not is_paused, was_paused_with_all=not is_paused)
    for workspace in due:
        with transaction.atomic():
            lock_workspace(workspace.id)
            if due.filter(pk=workspace.pk).exists():
                with _changing(workspace, by, "pause_workspace" if is_paused else "resume_workspace"):
                    workspace.is_paused = workspace.was_paused_with_all = is_paused


@contextmanager
def _changing(workspace: Workspace, by: Actor, action: str) -> Iterator[None]:
    by.require(Role.ADMIN, workspace.id)
    with transaction.atomic():
        lock_workspace(workspace.id)
        workspace.refresh_from_db()
        yield
        _save(workspace)
        audit(by, action, workspace.id)
        announce(Topic.WORKSPACE, workspace.id)


def _apply(workspace: Workspace, settings: WorkspaceSettings) -> None:
    shape = checked_shape(settings.shape)
    _check_range("runs_at_once", settings.runs_at_once, RUNS_AT_ONCE)
    _check_range("recall_tokens", settings.recall_tokens, RECALL_TOKENS)
    _check_range("review_limit", settings.review_limit, REVIEW_LIMIT)
    workspace.name = " ".join(checked_text(settings.name, "name", limits.NAME).split())
    workspace.runner = settings.runner
    workspace.model, workspace.fallback_model = settings.model, settings.fallback_model
    workspace.runs_at_once = settings.runs_at_once
    workspace.review_limit = settings.review_limit
    workspace.review_policy = settings.review_policy
    workspace.learns_from_judge = settings.learns_from_judge
    workspace.lessons_need_approval = settings.lessons_need_approval
    workspace.shape_kind, workspace.shape_spec = shape.kind, shape.spec
    workspace.keeps_examples = settings.keeps_examples
    # Without examples there are still lessons to mask.
    workspace.masks_examples = settings.masks_examples or not settings.keeps_examples
    if settings.mask_patterns != workspace.mask_patterns:
        workspace.mask_patterns = checked_patterns(settings.mask_patterns)
    workspace.recall_tokens = settings.recall_tokens


def _check_range(name: str, value: int | None, allowed: range) -> None:
    if value is not None and value not in allowed:
        raise Refused(f"Choose a number from {allowed[0]:,} to {allowed[-1]:,}.", field=name)


def _save(workspace: Workspace) -> None:
    try:
        workspace.save()
    except IntegrityError:
        raise Refused(f"The name “{workspace.name}” is taken.", field="name") from None


# Finds a workspace by what somebody typed.


def workspace_named(name: str, actor: Actor) -> Workspace | None:
    """By its id, its name or its slug. One that is in use comes before any that are archived."""
    visible, name = Workspace.objects.visible_to(actor), " ".join(name.split())
    if workspace := visible.filter(pk=name).first() or visible.active().filter(name=name).first():
        return workspace
    for among in (visible.active(), visible.exclude(archived_at=None)):
        slug = slug_of(name)
        alike = [pk for pk, known in among.values_list("pk", "name") if slug and slug_of(known) == slug]
        if len(alike) > 1:
            advice = f"Several workspaces have that name. Give the id of one: {', '.join(alike[:10])}."
            raise Refused(advice, field="workspace")
        if alike:
            return visible.get(pk=alike[0])
    return None
