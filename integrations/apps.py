from django.apps import AppConfig


class IntegrationsConfig(AppConfig):
    name = "integrations"

    def ready(self) -> None:
        from integrations.triggers.publishing import events_of, publish
        from tasks.tools import events

        events.outbox = events.Outbox(events_of, publish)
