"""What names a workspace here, for the proposals that would move its work."""

from integrations.automations.triggers.events import publishable_in, watching_in
from integrations.destinations.models import Channel, Webhook


def ties_in_words(workspace_id: str) -> set[str]:
    outlets: list[Webhook | Channel] = [*Webhook.objects.all(), *Channel.objects.all()]
    return {
        *(f"firing the trigger {each}" for each in watching_in(workspace_id)),
        *(f"publishing the trigger {each}" for each in publishable_in(workspace_id)),
        *(
            f"the {each._meta.verbose_name} “{each}”"
            for each in outlets
            if workspace_id in (each.watched_ids() or ())
        ),
    }
