"""Whose rights an errand uses, and who may see and change it."""

from dataclasses import replace

from django.db.models import Q, QuerySet

from foundation.accounts.actors import COMMAND_LINE, Actor, ActorKind
from foundation.accounts.models import User
from foundation.errors import NotAllowed, Refused
from integrations.models import Errand, Launch, Schedule
from supervision.heirs import heir_of, heirs_among
from workspaces.members import actor_for
from workspaces.models import Token, Workspace


def author_of(errand: Errand) -> Actor:
    """With the rights that they have now."""
    if errand.by_kind == ActorKind.SYSTEM:
        return COMMAND_LINE
    if errand.by_kind == ActorKind.PERSON:
        if user := User.objects.filter(pk=errand.by_id, is_active=True).first():
            return actor_for(user)
        raise Refused(f"Its author, {errand.by_name}, can no longer log in. Save it again to make it yours.")
    token = Token.objects.filter(pk=errand.by_id, revoked_at=None).first()
    if token is None:
        raise Refused(
            f"The token of its author, {errand.by_name}, is revoked. Save it again to make it yours."
        )
    if token.workspace and token.workspace.is_merged:
        # The heir's worker can read this name, and must not learn the other's.
        return replace(token.actor, name="Worker", workspace_ids=frozenset([heir_of(token.workspace).id]))
    return token.actor


def schedules_seen_by(actor: Actor) -> QuerySet[Schedule]:
    """Somebody who is limited to some workspaces sees their own, and those that make tasks there."""
    if actor.workspace_ids is None:
        return Schedule.objects.all()
    if actor.kind == ActorKind.WORKER:
        return Schedule.objects.filter(actor.scope())
    return Schedule.objects.filter(Q(by_id=actor.id) | Q(workspace__in=with_merged(actor.workspace_ids)))


def with_merged(workspace_ids: frozenset[str]) -> set[str]:
    """These, and those whose work has come to them."""
    heirs = heirs_among(list(Workspace.objects.filter(is_merged=True).values_list("id", flat=True)))
    return {*workspace_ids, *(merged for merged, heir in heirs.items() if heir in workspace_ids)}


def launches_seen_by(actor: Actor) -> QuerySet[Launch]:
    launches = Launch.objects.select_related("errand__plan", "firing")
    return launches if actor.is_account_admin else launches.filter(errand__in=schedules_seen_by(actor))


def is_in_charge(errand: Errand, actor: Actor) -> bool:
    """Of one that they can see."""
    if actor.kind == ActorKind.WORKER:
        return errand.by_kind == ActorKind.WORKER
    return actor.is_admin or (actor.is_reviewer and actor.id == errand.by_id)


def require_in_charge(errand: Errand, by: Actor) -> None:
    if not (by.is_account_admin or schedules_seen_by(by).filter(pk=errand.pk).exists()):
        raise NotAllowed("You have no access to this.")
    if not is_in_charge(errand, by):
        raise NotAllowed("Only its author, as a reviewer, or an admin can do this.")
