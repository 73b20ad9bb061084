"""`agentrq ask`: submits a task or a request, and can wait for its result. Only `local` loads Django."""

import os
from pathlib import Path

from agentrq.cli.ask.client import Asking, Exit, Server, Stop, Streams, body_of, metadata_of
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
        asking = Asking(_server(url, token), streams, timeout)
        asking.submit(body, workspace)
        if wait:
            streams.show_result(asking.wait_for(wait))
        else:
            streams.show_submitted(asking.work)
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
    from agentrq.cli.ask.local import open_local_server

    return open_local_server()
