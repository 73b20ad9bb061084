from importlib import import_module

from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "agentrq"

    def ready(self) -> None:
        import_module("agentrq.celery")
        import_module("agentrq.observing").start()
