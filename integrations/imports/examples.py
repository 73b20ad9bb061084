"""Starts a workspace from past work: each row teaches the router, and one with an output is an example."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.database.leases import let_others_write
from foundation.errors import Refused, checked_text
from foundation.files.reader import read_table
from foundation.files.tables.columns import BadRows, Table
from foundation.signals import wake
from foundation.text import counted
from supervision.routing.models import Sample
from supervision.routing.phrases import gist
from workspaces.memory.bulk import Example, ExampleWriter
from workspaces.models import Workspace, lock_workspace

ROWS_A_TRANSACTION = 1000


@dataclass(frozen=True)
class Imported:
    rows: int
    examples: int
    samples: int
    notes: list[str]

    @property
    def summary(self) -> str:
        read = f"Read {counted(self.rows, 'row')}"
        if not (self.examples or self.samples):
            return f"{read}. Nothing is new to this workspace."
        return (
            f"{read}. Added {counted(self.examples, 'example')} "
            f"and {counted(self.samples, 'routing sample')}."
        )


def import_examples(
    workspace: Workspace, data: bytes, *, by: Actor, encoding: str = "", header_line: int = 0
) -> Imported:
    """Import a file if every row is good, in short transactions. Importing it again adds only what is new."""
    table, writer, examples = _checked(workspace, data, by, encoding, header_line)
    texts = [gist(row.values["text"]) for row in table.rows]
    samples = _SampleWriter(workspace)
    new_examples = new_samples = 0
    for start in range(0, len(texts), ROWS_A_TRANSACTION):
        batch = slice(start, start + ROWS_A_TRANSACTION)
        if start:
            let_others_write()
        with transaction.atomic():
            lock_workspace(workspace.id)
            if not start:
                audit(by, "import_examples", workspace.id, rows=len(texts))
            if given := [example for example in examples[batch] if example]:
                new_examples += writer.add(given)
            new_samples += samples.add(texts[batch])
    wake("embed_samples")
    wake("embed_examples")
    return Imported(len(texts), new_examples, new_samples, table.notes)


def preview_examples(
    workspace: Workspace, data: bytes, *, by: Actor, encoding: str = "", header_line: int = 0
) -> Table:
    """Return the rows as read, after every check that importing makes."""
    return _checked(workspace, data, by, encoding, header_line)[0]


def _checked(
    workspace: Workspace, data: bytes, by: Actor, encoding: str, header_line: int
) -> tuple[Table, ExampleWriter, list[Example | None]]:
    by.require(Role.REVIEWER, workspace.id)
    if workspace.archived_at:
        raise Refused("This workspace is archived. Restore it first.")
    table = read_table(data, ["text"], ["output"], encoding=encoding, header_line=header_line)
    writer, bad = ExampleWriter(workspace, by=by), BadRows(table)
    examples: list[Example | None] = []
    for row in table.rows:
        try:
            text, output = checked_text(row.values["text"], "text", limits.BRIEF), row.values["output"]
            examples.append(writer.checked(text, output) if output and workspace.keeps_examples else None)
        except Refused as refusal:
            bad.add(row.line, str(refusal))
    bad.refuse_if_any()
    if not workspace.keeps_examples:
        table.notes.append("This workspace keeps no examples, so the rows teach only the router.")
    elif any(examples) and (count := examples.count(None)):
        table.notes.append(f"{counted(count, 'row')} without an output will teach only the router.")
    return table, writer, examples


class _SampleWriter:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: set[str] = set()
        self._known_until = 0
        self._catch_up()

    def add(self, texts: Sequence[str]) -> int:
        """Add the new texts and count them. Under the workspace's lock, it sees another import's too."""
        self._catch_up()
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        Sample.objects.bulk_create(
            Sample(workspace_id=self._workspace.id, text=text, source=Sample.Source.IMPORT) for text in new
        )
        return len(new)

    def _catch_up(self) -> None:
        samples = Sample.objects.filter(workspace=self._workspace, belongs=True, pk__gt=self._known_until)
        for pk, text in samples.values_list("pk", "text"):
            self._known.add(text)
            self._known_until = max(self._known_until, pk)
