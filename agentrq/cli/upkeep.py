"""`agentrq backup`, `restore` and `prune`."""

import os
import sys
from datetime import timedelta
from pathlib import Path

from django.template.defaultfilters import pluralize
from django.utils import timezone

from agentrq import environment
from agentrq.cli.startup import database_to_itself, prepare_database, reach_database
from agentrq.operating import backups, restoring
from foundation.accounts.actors import COMMAND_LINE
from foundation.accounts.audit import audit
from foundation.errors import Refused
from tasks.pruning import prune_transcripts


def backup(file: str, with_key: bool) -> None:
    if (path := Path(file)).is_dir():
        path /= f"agentrq-{timezone.now():%Y%m%d-%H%M%S}.zip"
    elif file.endswith(("/", os.sep)):
        raise Refused(f"There is no folder {file}. Make it first.")
    reach_database()
    rows = backups.write_backup(path, with_key=with_key)
    print(path)
    about_key = (
        "It holds the secret key, so whoever has it can read the stored API keys and other secrets."
        if with_key
        else "It does not hold the secret key, which the stored secrets need. Keep a copy of that apart."
    )
    if environment.text("AGENTRQ_OLD_SECRET_KEYS"):
        about_key += " Keep AGENTRQ_OLD_SECRET_KEYS too, which no backup holds."
    print(f"Backed up {rows:,} rows. {about_key}", file=sys.stderr)


def restore(file: Path, replace: bool) -> None:
    with database_to_itself():
        restored = restoring.restore(file, may_replace=replace)
    made_at = f"{restored.manifest['created_at'][:19].replace('T', ' ')} UTC"
    audit(COMMAND_LINE, "restore_backup", "", made_at=made_at)
    rows = sum(table["rows"] for table in restored.manifest["tables"].values())
    print(f"Restored {rows:,} rows, as they were at {made_at}.")
    if restored.replaced:
        print(f"The data from before is in {restored.replaced}")
    if restored.earlier_key:
        print(f"The backup's secret key is now in use. The one from before is in {restored.earlier_key}")
    if not restored.has_its_key:
        print(
            "The backup was made with another secret key. Put that key in AGENTRQ_OLD_SECRET_KEYS, "
            "or enter the stored secrets again; `agentrq doctor` lists them."
        )


def prune(days: int, dry_run: bool) -> None:
    prepare_database()
    pruned = prune_transcripts(timezone.now() - timedelta(days=days), by=COMMAND_LINE, is_dry_run=dry_run)
    print(
        f"{'Would prune' if dry_run else 'Pruned'} {pruned.lines:,} line{pluralize(pruned.lines)} "
        f"with {pruned.characters:,} characters from {pruned.tasks:,} task{pluralize(pruned.tasks)}."
    )
