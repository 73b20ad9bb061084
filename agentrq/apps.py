from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class SiteConfig(AppConfig):
    name = "agentrq"

    def ready(self) -> None:
        from foundation.database.search import create_word_indexes

        import_module("agentrq.celery")
        import_module("agentrq.observability").start()
        post_migrate.connect(create_word_indexes, sender=self)
