"""`agentrq import`: works beside a running server."""

import json
import sys
from pathlib import Path

from agentrq.cli.startup import prepare_database
from agentrq.cli.workspaces import workspace_with
from foundation.accounts.actors import COMMAND_LINE
from foundation.errors import Refused
from foundation.tables.limits import FILE_BYTES
from integrations.examples import import_examples, preview_examples


def import_file(file: Path, workspace_id: str | None, examples: bool, encoding: str, dry_run: bool) -> None:
    if not examples:
        raise Refused("For now, import needs --examples: it adds past work to a workspace's memory.")
    if not workspace_id:
        raise Refused("Say which workspace with --workspace ID. The id is in the workspace's address.")
    data = _read(file)
    prepare_database()
    workspace = workspace_with(workspace_id)
    if dry_run:
        table = preview_examples(workspace, data, by=COMMAND_LINE, encoding=encoding)
        lines, notes = [json.dumps(row.values, ensure_ascii=False) for row in table.rows], table.notes
    else:
        imported = import_examples(workspace, data, by=COMMAND_LINE, encoding=encoding)
        lines, notes = [imported.summary], imported.notes
    # JSON Lines are UTF-8, whatever the terminal's locale.
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
    sys.stdout.flush()
    for note in notes:
        print(note, file=sys.stderr)


def _read(file: Path) -> bytes:
    """No more than it takes to see that it is too large."""
    try:
        with file.open("rb") as opened:
            return opened.read(FILE_BYTES + 1)
    except OSError as error:
        raise Refused(f"Cannot read {file} ({error.strerror}).") from None
