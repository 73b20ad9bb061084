from foundation.apps import FeaturesConfig
from foundation.signals import news


class TasksConfig(FeaturesConfig):
    default = True
    name = "tasks"

    def ready(self) -> None:
        news.connect(_on_news)


def _on_news(**kwargs: object) -> None:
    from tasks.jobs import follow_news

    follow_news()
