"""Which workspaces a person sees."""

from collections.abc import Collection

from django.db import transaction

from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import User
from foundation.accounts.services import add_person, change_person, issue_password_link
from foundation.database.versions import VersionCheck, any_version
from workspaces.models import Member, Workspace
from workspaces.needs.models import Need


def actor_for(user: User) -> Actor:
    workspace_ids = None
    if not user.sees_all_workspaces:
        workspace_ids = frozenset(user.memberships.values_list("workspace_id", flat=True))
    return Actor(ActorKind.PERSON, user.username, Role(user.role), user.id, workspace_ids)


@transaction.atomic
def invite(username: str, *, by: Actor, role: Role, workspaces: Collection[Workspace] | None) -> str:
    """Add a person, and return the secret of the link that they follow to choose a password."""
    user = add_person(username, by=by, role=role)
    set_access(user, by=by, role=role, workspaces=workspaces, is_active=True)
    return issue_password_link(user, by=by)


@transaction.atomic
def set_access(
    user: User,
    *,
    by: Actor,
    role: Role,
    workspaces: Collection[Workspace] | None,
    is_active: bool,
    check: VersionCheck = any_version,
) -> None:
    """Set a person's role and workspaces. None means every workspace, future ones too; empty means none."""
    change_person(
        user, by=by, role=role, sees_all_workspaces=workspaces is None, is_active=is_active, check=check
    )
    if workspaces is not None:
        # Their requests may now involve workspaces that they cannot see. Admins still get these needs.
        Need.objects.filter(owner_id=user.id).update(owner_id="")
    user.memberships.all().delete()
    Member.objects.bulk_create(Member(user=user, workspace=workspace) for workspace in workspaces or ())
