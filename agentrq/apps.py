from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_migrate

from foundation.word_indexes import create_word_indexes


class SiteConfig(AppConfig):
    name = "agentrq"

    def ready(self) -> None:
        import_module("agentrq.celery")
        import_module("agentrq.observing").start()
        post_migrate.connect(create_word_indexes, sender=self)
