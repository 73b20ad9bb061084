"""The `agentrq` command. Handlers are imported late: most need Django set up, and `--help` does not."""

import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from agentrq.cli.arguments import parse
from foundation.text import plain


def main(arguments: Sequence[str] | None = None) -> None:
    collect_garbage_seldom()
    options = parse(list(sys.argv[1:] if arguments is None else arguments))
    handler = options.pop("handler")
    try:
        if handler == "work":
            # It is a client, and runs where there is no data folder.
            from agentrq.work import work

            sys.exit(work(**options))
        if handler == "ask":
            from agentrq.cli.ask import ask

            sys.exit(ask(**options))
        _run(handler, options)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # As after `| head`. Python would otherwise complain again while it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


def _run(handler: str, options: dict[str, Any]) -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured

    from foundation.errors import Refused

    os.environ["DJANGO_SETTINGS_MODULE"] = "agentrq.settings"
    try:
        # Reading a table needs no database, and must not make a data folder.
        if handler != "tables.dry_run":
            django.setup()
        module, function = handler.split(".")
        if module != "processes":
            # A person is reading, and an import would log a line for each row.
            logging.getLogger("agentrq.activity").setLevel(logging.WARNING)
        getattr(import_module(f"agentrq.cli.{module}"), function)(**options)
    except (ImproperlyConfigured, Refused) as error:
        sys.exit(plain(f"agentrq: {error}"))


def collect_garbage_seldom() -> None:
    """Collect garbage less often. At Python's default, that takes a quarter of a start."""
    gc.set_threshold(10_000)


def freeze_loaded_objects() -> None:
    """Hide what is loaded from the collector, whose full pass would hold up a page for 100 ms."""
    gc.freeze()
