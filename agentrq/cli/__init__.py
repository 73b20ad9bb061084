"""The `agentrq` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from django.core.exceptions import ImproperlyConfigured


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        arguments.insert(0, "serve")
    options = vars(_parser().parse_args(arguments))
    try:
        _run(options.pop("handler"), options)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(handler: str, options: dict[str, object]) -> None:
    """Handlers are imported late, because they need Django set up and `--help` does not."""
    import django

    from foundation.errors import Refused

    os.environ["DJANGO_SETTINGS_MODULE"] = "agentrq.settings"
    try:
        django.setup()
        module, function = handler.split(".")
        getattr(import_module(f"agentrq.cli.{module}"), function)(**options)
    except (ImproperlyConfigured, Refused) as error:
        sys.exit(f"agentrq: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="agentrq", description="A control room for AI agents. Without a command, runs `serve`."
    )
    parser.add_argument("--version", action="version", version=f"agentrq {version('agentrq')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        group: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, handler: str, purpose: str
    ) -> argparse.ArgumentParser:
        subparser = group.add_parser(name, help=purpose, description=purpose)
        subparser.set_defaults(handler=handler)
        return subparser

    for name, purpose in (("serve", "run everything in one process"), ("web", "run the web server alone")):
        server = command(commands, name, f"processes.{name}", purpose)
        server.add_argument("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
        server.add_argument(
            "--port", default=8000, type=_port, help="port to listen on (default: %(default)s)"
        )
    command(commands, "worker", "processes.worker", "run a Celery worker alone")
    command(commands, "beat", "processes.beat", "run the timer for the sweep alone")

    people = commands.add_parser("user", help="manage people").add_subparsers(
        required=True, metavar="COMMAND"
    )
    command(people, "list", "people.list_people", "list everybody, with their roles")
    invite = command(
        people, "invite", "people.invite_person", "add a person, and print their invitation link"
    )
    invite.add_argument("username")
    invite.add_argument("--role", choices=["viewer", "reviewer", "admin"], default="reviewer")
    invite.add_argument(
        "--workspace",
        action="append",
        dest="workspace_ids",
        metavar="ID",
        help="limit them to it; repeatable",
    )
    reset = command(
        people, "reset-password", "people.reset_password", "print a link that sets a new password"
    )
    reset.add_argument("username")
    reset.add_argument("--stdin", action="store_true", help="set the password from standard input instead")
    return parser


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
