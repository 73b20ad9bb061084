from foundation.apps import FeaturesConfig


class IntegrationsConfig(FeaturesConfig):
    default = True
    name = "integrations"

    def ready(self) -> None:
        from integrations.automations.events import publish
        from integrations.automations.queries import events_of, references_to
        from supervision.proposals import consequences
        from tasks.tools import catalog
        from tasks.tools.catalog import EventPublisher

        catalog.event_publisher = EventPublisher(events_of, publish)
        consequences.finder = references_to
