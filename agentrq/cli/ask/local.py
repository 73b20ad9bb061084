"""Finds the installation on this machine, without making one where there is none."""

import os

import django
from django.core.exceptions import ImproperlyConfigured

from agentrq import environment
from agentrq.cli.ask.client import Exit, Server, Stop
from foundation.errors import Refused


def open_local_server() -> Server:
    folder = environment.data_folder_path()
    if not (environment.text("DATABASE_URL") or os.access(folder / environment.SQLITE_FILE, os.F_OK)):
        raise Stop(
            Exit.UNREACHABLE,
            f"AgentRQ has never run with the data folder {folder}. Start `agentrq`, or set AGENTRQ_DATA_DIR "
            "or DATABASE_URL as it has them. For a server elsewhere, set both AGENTRQ_URL and AGENTRQ_TOKEN.",
        )
    os.environ["DJANGO_SETTINGS_MODULE"] = "agentrq.settings"
    try:
        django.setup()
        from agentrq.cli.ask.database import DatabaseServer

        return DatabaseServer()
    except (ImproperlyConfigured, Refused) as error:
        raise Stop(Exit.UNREACHABLE, str(error)) from None
