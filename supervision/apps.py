from foundation.apps import FeaturesConfig
from foundation.signals import Topic, news, wake


class SupervisionConfig(FeaturesConfig):
    default = True
    name = "supervision"

    def ready(self) -> None:
        news.connect(_on_news)


def _on_news(topic: Topic, subject_id: str, **kwargs: object) -> None:
    from supervision.requests.queries import unreported_piece

    # Other reports can wait for the sweep, and be read many at a time.
    if topic == Topic.TASK and unreported_piece(subject_id).exists():
        wake("read_reports")
    elif topic == Topic.WORKSPACE:
        wake("follow_the_team")
