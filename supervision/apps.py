from django.apps import AppConfig

from foundation.news import Topic, news, wake


class SupervisionConfig(AppConfig):
    name = "supervision"

    def ready(self) -> None:
        news.connect(_on_news)


def _on_news(topic: Topic, **kwargs: object) -> None:
    if topic == Topic.TASK:
        wake("read_reports")
    elif topic == Topic.WORKSPACE:
        wake("follow_the_team")
