"""The triggers that a workspace has a place in: its own, and those of the workspaces merged into it.

The ticks stay with the merged workspace, so undoing the merge takes them back.
"""

from typing import Any

from django.db.models import Q, QuerySet

from integrations.models import Trigger
from supervision.heirs import heir_of


def watching_in(workspace_id: str) -> QuerySet[Trigger]:
    return _ticked_for(workspace_id, Trigger.watched.through.objects.all())


def publishable_in(workspace_id: str) -> QuerySet[Trigger]:
    return _ticked_for(workspace_id, Trigger.publishers.through.objects.all())


def _ticked_for(workspace_id: str, ticks: QuerySet[Any]) -> QuerySet[Trigger]:
    near = ticks.filter(Q(workspace=workspace_id) | Q(workspace__is_merged=True)).select_related("workspace")
    own = [tick for tick in near if workspace_id in (tick.workspace_id, heir_of(tick.workspace).id)]
    return Trigger.objects.filter(pk__in=[tick.trigger_id for tick in own])
