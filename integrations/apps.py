from foundation.apps import FeaturesConfig


class IntegrationsConfig(FeaturesConfig):
    default = True
    name = "integrations"

    def ready(self) -> None:
        from integrations.automations.references import ties_in_words
        from integrations.automations.triggers.events import events_of, publish
        from supervision.proposals import consequences
        from tasks.tools import catalog
        from tasks.tools.catalog import Outbox

        catalog.outbox = Outbox(events_of, publish)
        consequences.finder = ties_in_words
