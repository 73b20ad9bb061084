"""`agentrq ask`: submits work, and can wait for its result. It loads Django only for a local server."""

import os
from pathlib import Path

from agentrq.cli.ask.client import Exit, Server, Stop, Streams, Submission, body_of, metadata_of
from agentrq.cli.ask.remote import RemoteServer


def ask(
    text: str,
    *,
    workspace: str | None,
    files: list[Path],
    no_stdin: bool,
    title: str,
    reference: str,
    source_url: str,
    metadata: list[str],
    supersede: bool,
    wait: str | None,
    timeout: int | None,
    as_json: bool,
    url: str | None,
) -> int:
    token = os.environ.get("AGENTRQ_TOKEN", "").strip()
    streams = Streams(secret=token, as_json=as_json)
    try:
        if supersede and not reference.strip():
            raise Stop(
                Exit.USAGE, "--supersede needs --reference: it cancels earlier work that has the same."
            )
        if workspace is not None and not workspace.strip():
            raise Stop(Exit.USAGE, "--workspace is empty. Name one, or leave it out to make a request.")
        fields = {"reference": reference, "sourceUrl": source_url, "metadata": metadata_of(metadata)}
        body = body_of(text, title, files, None if no_stdin else streams) | fields | {"supersede": supersede}
        submission = Submission(_server(url, token), streams, timeout)
        submission.submit(body, workspace)
        if wait:
            streams.show_result(submission.wait_for(wait))
        else:
            streams.show_submitted(submission.work)
    except Stop as stop:
        streams.show_stop(stop)
        return stop.exit
    return Exit.DONE


def _server(url: str | None, token: str) -> Server:
    """Choose a remote server or the local one.

    AGENTRQ_URL alone is also set where the server runs, and AGENTRQ_TOKEN alone for `agentrq work`.
    """
    configured = os.environ.get("AGENTRQ_URL", "").strip()
    if url is not None or (configured and token):
        return RemoteServer(configured if url is None else url, token)
    return _local_server()


def _local_server() -> Server:
    """Open the installation on this machine, without making one where there is none."""
    import django
    from django.core.exceptions import ImproperlyConfigured

    from agentrq import environment
    from foundation.errors import Refused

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
