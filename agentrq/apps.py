"""Wires the apps together: their features' models, who hears the news, and what lower apps are handed."""

import atexit
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote

from django.apps import AppConfig, apps
from django.conf import settings
from django.db.models.signals import post_migrate

from foundation.observability import spans
from foundation.observability.logs import conceal, log_what_python_prints
from foundation.signals import Topic, news, wake

_APPS_WITH_FEATURES = ("integrations", "supervision", "reviews", "tasks", "workspaces")
_CARDS = (
    "supervision.cards.budgets",
    "supervision.cards.lessons",
    "supervision.cards.workers",
    "integrations.automations.cards",
)
# The modules above `supervision` that declare tools for the supervisor's replies.
_TALK_TOOLS = ["agentrq.dashboard.facts", "integrations.automations.facts"]


class SiteConfig(AppConfig):
    name = "agentrq"

    def import_models(self) -> None:
        """Also import the `models.py` of each feature, since Django looks only at the top of an app."""
        super().import_models()
        for app in map(apps.get_app_config, _APPS_WITH_FEATURES):
            for file in sorted(Path(app.path).glob("*/models.py")):
                import_module(f"{app.name}.{file.parent.name}.models")

    def ready(self) -> None:
        from foundation.database.search import create_word_indexes
        from integrations.automations.events import publish
        from integrations.automations.queries import events_of, references_to
        from integrations.listeners import listened_to
        from supervision.plans import stops
        from supervision.proposals import consequences
        from supervision.talk import tools
        from supervision.talk import tools as talk_tools
        from tasks import lifecycle
        from tasks.tools import catalog

        import_module("agentrq.celery")
        _start_observability()
        post_migrate.connect(create_word_indexes, sender=self)
        catalog.event_publisher = catalog.EventPublisher(events_of, publish)
        consequences.finder = references_to
        stops.listened_to, lifecycle.needed_review = listened_to, stops.needed_review
        tools.modules.extend(_CARDS)
        talk_tools.modules += _TALK_TOOLS
        for receiver in (_wake_supervisor, _follow_setups, _wake_task_threads, _sync_notices):
            news.connect(receiver)


def _start_observability() -> None:
    """Set up traces and the log as the settings say."""
    headers = [unquote(header.partition("=")[2]).strip() for header in settings.COLLECTOR_HEADERS.split(",")]
    conceal(settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS, settings.MODEL_API_KEY, *headers)
    conceal(str(settings.DATABASES["default"].get("PASSWORD", "")))
    if settings.LOGS_JSON:
        log_what_python_prints()
    if settings.TRACING:
        spans.start_tracing()
        atexit.register(spans.stop_tracing)


def _wake_supervisor(topic: Topic, subject_id: str, **kwargs: object) -> None:
    from supervision.requests.queries import unreported_piece

    # Other reports can wait for the sweep, and be read many at a time.
    if topic == Topic.TASK and unreported_piece(subject_id).exists():
        wake("read_reports")
    elif topic == Topic.WORKSPACE:
        wake("follow_the_team")


def _follow_setups(topic: Topic, **kwargs: object) -> None:
    """Notice a changed setup at once, not in a job, so that the admin's next page already shows it."""
    from reviews.sampling.services import follow_setups

    if topic in (Topic.WORKSPACE, Topic.MODEL):
        follow_setups()


def _wake_task_threads(**kwargs: object) -> None:
    from tasks.jobs import follow_news

    follow_news()


def _sync_notices(topic: Topic, **kwargs: object) -> None:
    from workspaces.notices import refresh_pages, sync_model_notices

    if topic in (Topic.MODEL, Topic.WORKSPACE) and not sync_model_notices() and topic == Topic.MODEL:
        refresh_pages()
