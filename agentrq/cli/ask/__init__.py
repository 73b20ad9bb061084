"""`agentrq ask`: submits work, and can wait for its result. It loads Django only for a local server."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentrq.cli.ask.body import body_of, metadata_of, piped_input
from agentrq.cli.ask.client import Submission
from agentrq.cli.ask.remote import RemoteServer
from agentrq.cli.ask.server import Exit, Json, Server, Stop
from agentrq.cli.ask.streams import Streams
from agentrq.cli.ask.terminal import open_terminal


@dataclass(frozen=True)
class Options:
    text: str
    workspace: str | None
    follow_up: str | None
    answer: str | None
    no_questions: bool
    files: list[Path]
    no_stdin: bool
    title: str
    reference: str
    source_url: str
    metadata: list[str]
    supersede: bool
    wait: str | None
    timeout: int | None
    as_json: bool
    url: str | None

    @property
    def has_origin(self) -> bool:
        return bool(self.reference or self.source_url or self.metadata)

    def check(self) -> None:
        if self.supersede and not self.reference.strip():
            raise Stop(
                Exit.USAGE, "--supersede needs --reference: it cancels earlier work that has the same."
            )
        if self.workspace is not None and not self.workspace.strip():
            raise Stop(Exit.USAGE, "--workspace is empty. Name one, or leave it out to make a request.")
        if self.follow_up is not None and (self.title or self.supersede):
            raise Stop(Exit.USAGE, "A follow-up takes no --title or --supersede.")
        if self.answer is not None and (
            self.files or self.title or self.has_origin or self.text.strip() in ("", "-")
        ):
            raise Stop(Exit.USAGE, "--answer takes a text and nothing else, as in: agentrq ask --answer ID 2")


def ask(**given: Any) -> int:
    options, token = Options(**given), os.environ.get("AGENTRQ_TOKEN", "").strip()
    streams = Streams(secret=token, as_json=options.as_json, url=options.url)
    try:
        options.check()
        terminal = None if options.no_questions else open_terminal(streams)
        body = _body(options, streams, has_terminal=terminal is not None) if options.answer is None else {}
        submission = Submission(_server(options.url, token), streams, terminal, options.timeout)
        if options.answer is not None:
            submission.answer(options.answer, options.text.strip())
        elif options.follow_up is not None:
            submission.follow_up(options.follow_up, body)
        else:
            submission.submit(body | {"supersede": options.supersede}, options.workspace)
        if options.wait:
            streams.show_result(submission.wait_for(options.wait), options.wait)
        else:
            streams.show_submitted(submission.work)
    except Stop as stop:
        streams.show_stop(stop)
        return stop.exit
    return Exit.DONE


def _body(options: Options, streams: Streams, *, has_terminal: bool) -> Json:
    body: Json = {
        "reference": options.reference,
        "sourceUrl": options.source_url,
        "metadata": metadata_of(options.metadata),
    }
    piped = None if options.no_stdin else piped_input(streams)
    body |= body_of(
        options.text, options.title, options.files, piped, is_follow_up=options.follow_up is not None
    )
    if options.workspace is not None:
        return body
    # With no terminal, piped input or an origin marks a script, as does an id that is captured.
    if options.wait:
        is_attended = has_terminal or (piped is None and not options.has_origin)
    else:
        is_attended = has_terminal and sys.stdout.isatty()
    body["mayAsk"] = is_attended and not options.no_questions
    # A script that waits for approved work may pass it on to a customer, and nobody approves a reply.
    needs_approved = options.wait == "approved" and not has_terminal and options.follow_up is None
    is_work = piped is not None or options.has_origin or needs_approved
    return body if is_work else body | {"about": "auto"}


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
