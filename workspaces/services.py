"""Creates a workspace and changes how it works."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused, checked_text
from foundation.signals import Topic, announce
from foundation.text import slug_of, tidy
from workspaces.models import Mission, Workspace, lock_workspace
from workspaces.privacy.identifiers import checked_patterns
from workspaces.shapes import checked_shape


@transaction.atomic
def create_workspace(name: str, *, mission: str, by: Actor, **settings: Any) -> Workspace:
    """Create a workspace with its first mission. It takes any of `Workspace.SETTINGS`."""
    by.require_account_admin()
    workspace = Workspace()
    _apply(workspace, {"name": name, **settings})
    _save(workspace)
    audit(by, "create_workspace", workspace.id)
    revise_mission(workspace, mission, by=by, reason="First version")
    return workspace


def configure_workspace(
    workspace: Workspace, *, by: Actor, check: VersionCheck = any_version, **settings: Any
) -> None:
    """Change any of `Workspace.SETTINGS`. The others stay as they are."""
    with _changing(workspace, by, "configure_workspace"):
        check()
        # "The name is taken" would tell of workspaces that they cannot see.
        if settings.get("name", workspace.name).split() != workspace.name.split() and not by.is_account_admin:
            raise Refused("Only an admin who has access to every workspace can rename one.", field="name")
        _apply(workspace, settings)


@transaction.atomic
def update_workspace(
    workspace: Workspace,
    *,
    by: Actor,
    mission: str = "",
    reason: str = "",
    paused: bool | None = None,
    archived: bool | None = None,
    **settings: Any,
) -> None:
    """Make several changes, all or none. What is left out stays as it is."""
    by.require(Role.ADMIN, workspace.id)
    lock_workspace(workspace.id)
    workspace.refresh_from_db()
    if any(value != getattr(workspace, name) for name, value in settings.items()):
        configure_workspace(workspace, by=by, **settings)
    if tidy(mission) not in ("", workspace.mission.text):
        revise_mission(workspace, mission, by=by, reason=reason or "No reason given")
    if paused is not None:
        set_paused(workspace, paused, by=by)
    if archived not in (None, workspace.archived_at is not None):
        set_archived(workspace, bool(archived), by=by)


def revise_mission(
    workspace: Workspace, text: str, *, by: Actor, reason: str, based_on: int | None = None
) -> Mission:
    """Write the next version of the mission. `based_on` is the version that its author started from."""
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
    """Change who does the work. Runs that have started finish with the runner that they have."""
    with _changing(workspace, by, "set_runner"):
        workspace.runner = runner


def set_paused(workspace: Workspace, is_paused: bool, *, by: Actor) -> None:
    """Pause or resume a workspace. Runs that have started finish; no new one starts."""
    with _changing(workspace, by, "pause_workspace" if is_paused else "resume_workspace"):
        workspace.is_paused, workspace.was_paused_with_all = is_paused, False


def set_archived(workspace: Workspace, is_archived: bool, *, by: Actor) -> None:
    """Archive or restore a workspace. Archived, it keeps everything, takes no tasks and asks for nobody."""
    with _changing(workspace, by, "archive_workspace" if is_archived else "restore_workspace"):
        if workspace.is_merged and workspace.archived_at and not is_archived:
            raise Refused(f"{workspace} was merged into another workspace. Undo that on the timeline.")
        workspace.archived_at = timezone.now() if is_archived else None
        workspace.closed_at = workspace.closed_at if is_archived or workspace.is_merged else None


def set_all_paused(is_paused: bool, *, by: Actor) -> None:
    """Pause or resume every workspace. One that somebody paused for a reason of its own stays paused."""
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


def _apply(workspace: Workspace, settings: dict[str, Any]) -> None:
    """Check the settings and set them. A plain one is checked by its model field."""
    for name, value in settings.items():
        assert name in Workspace.SETTINGS, name
        if name == "name":
            value = " ".join(checked_text(value, "name", limits.NAME).split())
        elif name == "shape":
            value = checked_shape(value)
        elif name == "mask_patterns" and value != workspace.mask_patterns:
            value = checked_patterns(value)
        setattr(workspace, name, tidy(value) if type(value) is str else value)
    try:
        workspace.clean_fields(exclude={field.name for field in Workspace._meta.fields} - set(settings))
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        raise Refused(messages[0], field=name) from None


def _save(workspace: Workspace) -> None:
    try:
        workspace.save()
    except IntegrityError:
        raise Refused(f"The name “{workspace.name}” is taken.", field="name") from None


def workspace_named(name: str, actor: Actor) -> Workspace | None:
    """Find a workspace by its id, name or slug. One in use comes before any that are archived."""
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
