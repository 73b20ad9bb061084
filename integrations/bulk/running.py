"""Imports rows in short transactions, so that other work goes on and a crash loses nothing."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from foundation.accounts.actors import Actor
from foundation.accounts.models import User
from foundation.errors import NotAllowed, Refused
from foundation.leases import lease_end, let_others_write, stopping
from foundation.tables import Table
from integrations.bulk.imports import discard, end, file_of
from integrations.bulk.rows import read_rows, request_text, title_and_brief
from integrations.models import Import
from supervision.requests.submitting import NewRequest, submit_request
from tasks.inbox import NewTask, create_task
from tasks.models import Origin, Priority
from workspaces.members import actor_for

State = Import.State
ROWS_A_TRANSACTION = 50
INTERRUPTED = "The command was interrupted. Run it again to import the rest."


def due_imports() -> QuerySet[Import]:
    return Import.objects.filter(due_at__lte=Now())


def run_next() -> bool:
    """Deletes abandoned drafts, and takes up one import that nobody is working on."""
    discard(due_imports())
    due = due_imports().filter(state=State.RUNNING)
    if (running := due.order_by("due_at").first()) is None:
        return False
    if due.filter(pk=running.pk).update(due_at=lease_end()):
        _run(running)
    return True


def _run(running: Import) -> None:
    try:
        if (data := file_of(running)) is None:
            raise Refused(INTERRUPTED)
        table = read_rows(data, running.chosen, running.encoding, running.header_line)
        while not stopping.is_set() and import_batch(running, table, by=_author_of(running)):
            let_others_write()
    except Refused as refusal:
        end(running, State.STOPPED, str(refusal))


def import_batch(running: Import, table: Table, *, by: Actor) -> bool:
    """Whether to go on: not at the end, nor once it is stopped or another process has got ahead."""
    first = running.rows_done
    rows = table.rows[first : first + ROWS_A_TRANSACTION]
    done = first + len(rows)
    ours = Import.objects.filter(pk=running.pk, state=State.RUNNING, rows_done=first)
    try:
        with transaction.atomic():
            if not ours.update(rows_done=done, due_at=lease_end()):
                return False
            for row in rows:
                _submit(running, row.values, by)
            if done == len(table.rows):
                end(running, State.DONE)
    except (Refused, NotAllowed) as refusal:
        end(running, State.STOPPED, f"{refusal} {table.unit} {rows[0].line} and the rest were not imported.")
        return False
    running.rows_done = done
    return done < len(table.rows)


def _submit(running: Import, values: Mapping[str, str], by: Actor) -> None:
    title, brief = title_and_brief(values)
    origin = Origin(values.get("reference", ""), values.get("source_url", ""))
    if running.workspace is None:
        submit_request(NewRequest(request_text(values), title=title, origin=origin), by=by)
        return
    priority = Priority[(values.get("priority") or "normal").upper()]
    new = NewTask(brief, title, values.get("criteria", ""), priority, origin=origin)
    create_task(running.workspace, new, by=by)


def _author_of(running: Import) -> Actor:
    """With the rights that they have now."""
    if user := User.objects.filter(pk=running.by_id, is_active=True).first():
        return actor_for(user)
    raise Refused(f"{running.by_name} can no longer log in.")
