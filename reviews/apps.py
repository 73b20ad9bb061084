from foundation.apps import FeaturesConfig
from foundation.signals import Topic, news


class ReviewsConfig(FeaturesConfig):
    default = True
    name = "reviews"

    def ready(self) -> None:
        news.connect(_on_news)


def _on_news(topic: Topic, **kwargs: object) -> None:
    """Notice a changed setup at once, not in a job, so that the admin's next page already shows it."""
    from reviews.sampling.services import follow_setups

    if topic in (Topic.WORKSPACE, Topic.MODEL):
        follow_setups()
