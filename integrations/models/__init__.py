from integrations.models.answers import StoredAnswer
from integrations.models.cleanups import Cleanup
from integrations.models.errands import Chain, Errand, ErrandFile, Launch, Schedule
from integrations.models.imports import Import, ImportFile
from integrations.models.notices import Channel
from integrations.models.outlets import Outlet
from integrations.models.presence import Presence
from integrations.models.supersessions import Supersession
from integrations.models.triggers import Firing, Offshoot, PayloadCopy, Publication, Subscription, Trigger
from integrations.models.webhooks import Attempt, Delivery, Webhook

__all__ = [
    "Attempt",
    "Chain",
    "Channel",
    "Cleanup",
    "Delivery",
    "Errand",
    "ErrandFile",
    "Firing",
    "Import",
    "ImportFile",
    "Launch",
    "Offshoot",
    "Outlet",
    "PayloadCopy",
    "Presence",
    "Publication",
    "Schedule",
    "StoredAnswer",
    "Subscription",
    "Supersession",
    "Trigger",
    "Webhook",
]
