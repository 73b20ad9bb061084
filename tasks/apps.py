from django.apps import AppConfig

from foundation.news import news, wake


class TasksConfig(AppConfig):
    name = "tasks"

    def ready(self) -> None:
        news.connect(_on_news)


def _on_news(**kwargs: object) -> None:
    # Any change may have freed a task to start. A start is news too, so one worker wakes the next.
    wake("run_tasks")
