from integrations.models.answers import StoredAnswer
from integrations.models.notices import Channel
from integrations.models.outlets import Outlet
from integrations.models.webhooks import Attempt, Delivery, Webhook

__all__ = [
    "Attempt",
    "Channel",
    "Delivery",
    "Outlet",
    "StoredAnswer",
    "Webhook",
]
