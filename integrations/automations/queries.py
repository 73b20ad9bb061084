"""Finds the schedules, launches and triggers that an actor may see, or that a workspace has a place in."""

from typing import Any

from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind
from foundation.database.prepared import prepared
from foundation.errors import NotFound
from foundation.text import storable
from integrations.automations.models import (
    Launch,
    Schedule,
    Trigger,
)
from integrations.destinations.models import Channel, Webhook
from supervision.merges import after_merges, merge_targets
from workspaces.models import Workspace


def references_to(workspace_id: str) -> set[str]:
    """Say in words what names a workspace here, for the proposals that would move its work."""
    destinations: list[Webhook | Channel] = [*Webhook.objects.all(), *Channel.objects.all()]
    return {
        *(f"firing the trigger {each}" for each in watching_in(workspace_id)),
        *(f"publishing the trigger {each}" for each in publishable_in(workspace_id)),
        *(
            f"the {each._meta.verbose_name} “{each}”"
            for each in destinations
            if workspace_id in (each.watched_ids() or ())
        ),
    }


def schedules_seen_by(actor: Actor) -> QuerySet[Schedule]:
    """List the schedules that an actor sees: if limited, their own and those that make tasks there."""
    if actor.workspace_ids is None:
        return Schedule.objects.all()
    if actor.kind == ActorKind.WORKER:
        return Schedule.objects.filter(actor.scope())
    return Schedule.objects.filter(Q(by_id=actor.id) | Q(workspace__in=with_merged(actor.workspace_ids)))


def schedules_in_turn(actor: Actor) -> QuerySet[Any]:
    """List them with the next to start first. Each has the state of its last launch as `latest`."""
    latest = Launch.objects.filter(errand=OuterRef("pk")).order_by("-created_at").values("state")[:1]
    seen = schedules_seen_by(actor).defer("text", "inputs").annotate(latest=Subquery(latest))
    return seen.order_by(F("next_at").asc(nulls_last=True), "-created_at")


def with_merged(workspace_ids: frozenset[str]) -> set[str]:
    """Add to these workspaces those that were merged into them."""
    targets = merge_targets(list(Workspace.objects.filter(is_merged=True).values_list("id", flat=True)))
    return {*workspace_ids, *(merged for merged, target in targets.items() if target in workspace_ids)}


def launches_seen_by(actor: Actor) -> QuerySet[Launch]:
    launches = Launch.objects.select_related("errand__plan", "firing")
    return launches if actor.is_account_admin else launches.filter(errand__in=schedules_seen_by(actor))


def events_of(workspace_id: str) -> list[tuple[str, str]]:
    """List the names and descriptions of a workspace's triggers, which is all that a worker learns."""
    if not _publishers().exists():
        return []
    return list(publishable_in(workspace_id).values_list("name", "description"))


def trigger_for(actor: Actor, name_or_id: str) -> Trigger:
    """Find a trigger. To a worker, one that its workspace may not fire is like one that does not exist."""
    triggers, given = Trigger.objects.all(), storable(name_or_id[: limits.TITLE]).strip()
    if actor.kind == ActorKind.WORKER:
        (workspace_id,) = actor.workspace_ids or ("",)
        triggers = publishable_in(workspace_id)
    if trigger := triggers.filter(pk=given).first() or triggers.filter(name=given.lower()).first():
        return trigger
    if actor.kind != ActorKind.WORKER:
        raise NotFound("trigger not found. listTriggers gives the ids and names.")
    names = ", ".join(triggers.values_list("name", flat=True))
    raise NotFound(
        f"event not found. This workspace may publish: {names or 'none, until an admin lists some'}."
    )


def watching_in(workspace_id: str) -> QuerySet[Trigger]:
    return _ticked_for(workspace_id, Trigger.watched.through.objects.all())


def publishable_in(workspace_id: str) -> QuerySet[Trigger]:
    return _ticked_for(workspace_id, Trigger.publishers.through.objects.all())


def _ticked_for(workspace_id: str, ticks: QuerySet[Any]) -> QuerySet[Trigger]:
    """Include the ticks of workspaces merged into it. They stay there, so undoing a merge takes them back."""
    near = ticks.filter(Q(workspace=workspace_id) | Q(workspace__is_merged=True)).select_related("workspace")
    own = [tick for tick in near if workspace_id in (tick.workspace_id, after_merges(tick.workspace).id)]
    return Trigger.objects.filter(pk__in=[tick.trigger_id for tick in own])


@prepared
def _publishers() -> QuerySet[Any]:
    return Trigger.publishers.through.objects.all()
