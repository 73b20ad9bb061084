"""`agentrq import`: works beside a running server."""

import sys
import time
from pathlib import Path

from django.template.defaultfilters import pluralize

from agentrq.cli.commands import workspace_with
from agentrq.cli.startup import prepare_database
from agentrq.cli.tables import chosen_columns, print_notes, print_rows, read_file, read_work
from foundation.accounts.actors import COMMAND_LINE
from foundation.database.leases import let_others_write
from foundation.errors import Refused
from foundation.files.tables.columns import Table
from foundation.text import plain
from integrations import presence
from integrations.imports.examples import import_examples, preview_examples
from integrations.imports.models import Import
from integrations.imports.services import INTERRUPTED, Choice, begin_here, end, import_batch, notes_on

SECONDS_BETWEEN_LOG_LINES = 5


def import_work(
    file: Path, workspace_name: str | None, columns: list[str], encoding: str, header_line: int, again: bool
) -> None:
    data, chosen = read_file(file), chosen_columns(columns)
    table = read_work(data, chosen, encoding, header_line)
    prepare_database()
    workspace = None if workspace_name is None else workspace_with(workspace_name)
    choice = Choice(workspace, encoding, chosen, header_line)
    running = begin_here(file.name, data, table, choice, by=COMMAND_LINE, again=again)
    print_notes(notes_on(table, workspace))
    if before := running.rows_done:
        print_notes([f"Going on from an earlier run, which imported {before:,} rows."])
    _import_with_progress(running, table)
    running.refresh_from_db()
    if running.state != Import.State.DONE:
        cause = running.note or "Another process is importing the rest."
        raise Refused(f"Stopped after {running.rows_done:,} of {running.rows:,} rows. {cause}")
    count = running.rows - before
    print(plain(f"Made {count:,} {running.noun}{pluralize(count)}{f' in {workspace}' if workspace else ''}."))
    print_notes(filter(None, [presence.why_idle()]))


def _import_with_progress(running: Import, table: Table) -> None:
    """Run an import and print its progress, which on a terminal rewrites one line."""
    is_terminal, logged_at = sys.stderr.isatty(), time.monotonic()
    try:
        while import_batch(running, table, by=COMMAND_LINE):
            if is_terminal or time.monotonic() - logged_at >= SECONDS_BETWEEN_LOG_LINES:
                line, logged_at = f"Imported {running.rows_done:,} of {running.rows:,} rows", time.monotonic()
                print(line, end="\r" if is_terminal else "\n", file=sys.stderr, flush=True)
            let_others_write()
    except KeyboardInterrupt:
        end(running, Import.State.STOPPED, INTERRUPTED)
        print_notes([f"\n{INTERRUPTED}"])
        raise
    if is_terminal:
        print(" " * 40, end="\r", file=sys.stderr, flush=True)


def import_past_work(
    file: Path, workspace_name: str | None, encoding: str, header_line: int, dry_run: bool
) -> None:
    if not workspace_name:
        raise Refused("Say which workspace with --workspace NAME.")
    data = read_file(file)
    prepare_database()
    workspace = workspace_with(workspace_name)
    if dry_run:
        print_rows(
            preview_examples(workspace, data, by=COMMAND_LINE, encoding=encoding, header_line=header_line)
        )
        return
    imported = import_examples(workspace, data, by=COMMAND_LINE, encoding=encoding, header_line=header_line)
    print(imported.summary, flush=True)
    print_notes(imported.notes)
