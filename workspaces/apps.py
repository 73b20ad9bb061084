from foundation.apps import FeaturesConfig
from foundation.signals import Topic, news


class WorkspacesConfig(FeaturesConfig):
    default = True
    name = "workspaces"

    def ready(self) -> None:
        news.connect(_on_news)


def _on_news(topic: Topic, **kwargs: object) -> None:
    from workspaces.notices import refresh_pages, sync_model_notices

    if topic in (Topic.MODEL, Topic.WORKSPACE) and not sync_model_notices() and topic == Topic.MODEL:
        refresh_pages()
