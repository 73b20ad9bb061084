"""Says in which workspaces an approval is heard of by a trigger or a webhook."""

from integrations.automations.models import Trigger
from integrations.destinations.models import Webhook
from supervision.merges import merge_targets


def listened_to(workspace_ids: set[str]) -> set[str]:
    """Pick those among these workspaces. A paused listener counts, since it can be resumed at any time."""
    watched = Trigger.watched.through.objects.values_list("workspace_id", flat=True)
    publishing = Trigger.publishers.through.objects.values_list("workspace_id", flat=True)
    ticked = set(watched.union(publishing))
    heard = {*ticked, *merge_targets(list(ticked)).values()}
    for webhook in Webhook.objects.prefetch_related("workspaces"):
        if Webhook.Event.TASK_APPROVED in webhook.events:
            heard |= webhook.watched_ids() or workspace_ids
    return heard & workspace_ids
