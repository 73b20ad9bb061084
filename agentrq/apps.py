from importlib import import_module
from typing import Any
from weakref import WeakSet

from django.apps import AppConfig
from django.db.backends.signals import connection_created

_configured: WeakSet[Any] = WeakSet()


class SiteConfig(AppConfig):
    name = "agentrq"

    def ready(self) -> None:
        import_module("agentrq.celery")
        import_module("agentrq.observing").start()
        connection_created.connect(_turn_off_jit)


def _turn_off_jit(connection: Any, **kwargs: object) -> None:
    """PostgreSQL can take many times longer to compile a query of Insights than to run it."""
    # The signal also comes each time that the pool lends a connection.
    if connection.vendor == "postgresql" and connection.connection not in _configured:
        connection.connection.execute("SET jit = off")
        _configured.add(connection.connection)
