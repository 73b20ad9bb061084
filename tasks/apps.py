from django.apps import AppConfig

from foundation.news import news


class TasksConfig(AppConfig):
    name = "tasks"

    def ready(self) -> None:
        news.connect(_on_news)


def _on_news(**kwargs: object) -> None:
    from tasks.jobs import follow_news

    follow_news()
