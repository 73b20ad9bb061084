from typing import Any

from django.conf import settings
from django.contrib.staticfiles.management.commands.runserver import Command as RunServer
from django.db import DatabaseError

from agentrq.cli import background, startup
from foundation.llm.catalog import adopt_environment_model


class Command(RunServer):
    help = "Starts the development server, with a worker and beat unless REDIS_URL is set."
    addr: str

    def on_bind(self, server_port: int) -> None:
        super().on_bind(server_port)
        try:
            adopt_environment_model()
            startup.greet(f"http://{self.addr}:{server_port}")
        except DatabaseError:
            return  # Django has just said that migrations are missing.
        if not settings.REDIS_URL:
            background.start_worker()
            background.start_beat()

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            super().handle(*args, **options)
        except SystemExit as leaving:
            background.shut_down(leaving.code if isinstance(leaving.code, int) else 0)
