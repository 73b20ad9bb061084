import sys
from typing import Any

from django.conf import settings
from django.contrib.staticfiles.management.commands.runserver import Command as RunServer
from django.utils import autoreload

from agentrq.cli import processes, startup
from agentrq.cli.processes import shut_down, start_beat, start_worker
from foundation.errors import Refused
from foundation.llm.services import adopt_environment_model
from integrations.presence import stay_present


class Command(RunServer):
    help = "Migrates and serves, reloading on changes, with a worker and beat unless REDIS_URL is set."
    addr: str
    port: str

    def inner_run(self, *args: Any, **options: Any) -> None:
        """Serve with uvicorn. Django's own server is WSGI, which could not serve /mcp."""
        autoreload.raise_last_exception()
        self.check()
        try:
            listener = startup.listen(self.addr, int(self.port))
            startup.prepare_to_serve()
        except Refused as refusal:
            print(refusal, file=sys.stderr)
            shut_down(1)
        adopt_environment_model()
        if not settings.REDIS_URL:
            start_worker()
            start_beat()
        server, address = processes.web_server(listener, self.addr)
        stay_present(settings.PUBLIC_URL or address)
        startup.greet(address)
        server.run([listener])

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            super().handle(*args, **options)
        except KeyboardInterrupt:
            shut_down()
        except SystemExit as leaving:
            shut_down(leaving.code if isinstance(leaving.code, int) else 0)
