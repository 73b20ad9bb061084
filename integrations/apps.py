from django.apps import AppConfig


class IntegrationsConfig(AppConfig):
    name = "integrations"

    def ready(self) -> None:
        from integrations.ties import ties_in_words
        from integrations.triggers.publishing import events_of, publish
        from supervision.growth import ties
        from tasks.tools import events

        events.outbox = events.Outbox(events_of, publish)
        ties.finder = ties_in_words
