"""Uploads a file, starts and stops its import, and imports its rows in short transactions."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import User, audit
from foundation.database.leases import claim_next, from_now, lease_end, let_others_write, stopping
from foundation.errors import NotAllowed, Refused
from foundation.files.tables.columns import Table
from foundation.signals import wake
from foundation.text import one_line, storable
from integrations.imports.models import Import, ImportFile
from integrations.imports.rows import heading_of, read_rows, request_text, title_and_brief, usual_choice
from supervision.requests.services import NewRequest, submit_request
from tasks.models import Origin, Priority
from tasks.services import NewTask, create_task
from workspaces.members.services import actor_for
from workspaces.models import Workspace

State = Import.State
DRAFT_SECONDS = 3600
DRAFTS_A_PERSON = 5
_STARTED = "This import has already been started."
ROWS_A_TRANSACTION = 50
INTERRUPTED = "The command was interrupted. Run it again to import the rest."


@dataclass(frozen=True)
class Choice:
    """What a person chooses about an import, under the names of its fields."""

    workspace: Workspace | None
    encoding: str = ""
    chosen: dict[str, str] = field(default_factory=dict)
    header_line: int = 0


def imports_seen_by(actor: Actor) -> QuerySet[Import]:
    imports = Import.objects.select_related("workspace").order_by("-created_at")
    if actor.is_account_admin:
        return imports
    in_sight = Q(workspace__in=Workspace.objects.visible_to(actor))
    return imports.filter(in_sight | Q(workspace=None), by_id=actor.id)


def require_may_import(by: Actor, workspace: Workspace | None = None) -> None:
    if not by.is_reviewer:
        raise NotAllowed("A viewer cannot import work.")
    if workspace:
        by.require(Role.REVIEWER, workspace.id)
        if workspace.why_closed:
            raise Refused(workspace.why_closed)


def upload(filename: str, data: bytes, workspace: Workspace | None, encoding: str, *, by: Actor) -> Import:
    """Keep a file for a preview. Nothing is imported yet."""
    require_may_import(by, workspace)
    choice = Choice(workspace, encoding, usual_choice(heading_of(data, encoding).columns))
    with transaction.atomic():
        drafts = Import.objects.filter(state=State.DRAFT, by_id=by.id)
        oldest = list(drafts.order_by("-created_at").values_list("pk", flat=True)[DRAFTS_A_PERSON - 1 :])
        discard(drafts.filter(pk__in=oldest))
        draft = _create(filename, data, choice, by, due_at=from_now(DRAFT_SECONDS))
        ImportFile.objects.create(owner=draft, data=data)
        audit(by, "upload_import", draft.id)
    return draft


def file_of(upload: Import) -> bytes | None:
    data = ImportFile.objects.filter(owner=upload).values_list("data", flat=True).first()
    return None if data is None else bytes(data)


def choose(draft: Import, choice: Choice, *, by: Actor) -> None:
    """Save what is chosen for a draft. Under another header, the columns are chosen afresh."""
    _require_author(draft, by, choice.workspace)
    if choice.header_line != draft.header_line and (data := file_of(draft)):
        columns = heading_of(data, choice.encoding, choice.header_line).columns
        kept = {field: name for field, name in choice.chosen.items() if name in columns}
        choice = replace(choice, chosen=usual_choice(columns) | kept)
    _change_draft(draft, **vars(choice), due_at=from_now(DRAFT_SECONDS))


def start(draft: Import, choice: Choice, *, by: Actor, again: bool = False) -> None:
    """Start a draft's import, which a job then carries out."""
    _require_author(draft, by, choice.workspace)
    if (data := file_of(draft)) is None:
        raise Refused(_STARTED)
    rows = len(read_rows(data, choice.chosen, choice.encoding, choice.header_line).rows)
    with transaction.atomic():
        if not again and (earlier := earlier_import(draft.digest, choice.workspace, by, but=draft)):
            raise Refused(warning_about(earlier))
        _change_draft(draft, **vars(choice), **by.signature, state=State.RUNNING, rows=rows, due_at=Now())
        audit(by, "start_import", draft.id, rows=rows)
        wake("import_rows")


@transaction.atomic
def begin_here(filename: str, data: bytes, table: Table, choice: Choice, *, by: Actor, again: bool) -> Import:
    """Begin an import that the caller carries out itself, or resume one of theirs that was cut short."""
    require_may_import(by, choice.workspace)
    running = {"state": State.RUNNING, "note": "", "due_at": lease_end()}
    if again or not (earlier := earlier_import(_digest(data), choice.workspace, by)):
        begun = _create(filename, data, choice, by, rows=len(table.rows), **running)
    else:
        same = Import.objects.filter(pk=earlier.pk, by_kind=by.kind, by_id=by.id, **vars(choice))
        if not same.exclude(state=State.DONE).update(**running):
            raise Refused(f"{warning_about(earlier)} To import all of it again, add --again.")
        begun = same.get()
    audit(by, "start_import", begun.id, rows=begun.rows)
    return begun


@transaction.atomic
def cancel(upload: Import, *, by: Actor) -> None:
    """Stop an import, or delete a draft. What it has made so far stays."""
    _require_author(upload, by)
    discard(Import.objects.filter(pk=upload.pk))
    end(upload, State.STOPPED, f"Cancelled by {by.name}.")
    audit(by, "cancel_import", upload.id)


@transaction.atomic
def end(running: Import, state: State, note: str = "") -> None:
    if Import.objects.filter(pk=running.pk, state=State.RUNNING).update(state=state, note=note, due_at=None):
        ImportFile.objects.filter(owner=running).delete()


@transaction.atomic
def discard(imports: QuerySet[Import]) -> None:
    """Delete the drafts among these. The lock keeps one from starting meanwhile."""
    locked = list(imports.filter(state=State.DRAFT).select_for_update().values_list("pk", flat=True))
    Import.objects.filter(pk__in=locked).delete()


def earlier_import(
    digest: str, workspace: Workspace | None, by: Actor, but: Import | None = None
) -> Import | None:
    alike = Import.objects.filter(
        Q(rows_done__gt=0) | Q(state=State.RUNNING), digest=digest, workspace=workspace
    )
    if workspace is None and by.workspace_ids is not None:
        # They cannot see other people's requests.
        alike = alike.filter(by_id=by.id)
    return alike.exclude(pk=but.pk if but else "").order_by("-created_at").first()


def warning_about(earlier: Import) -> str:
    return (
        f"This file was imported before, on {earlier.created_at:%Y-%m-%d} by {earlier.by_name}: "
        f"{earlier.rows_done:,} of {earlier.rows:,} rows became {earlier.noun}s."
    )


def notes_on(table: Table, workspace: Workspace | None) -> list[str]:
    is_lost = workspace is None and any(row.values.get("priority") for row in table.rows)
    return table.notes + (["A request has no priority, so that column is not used."] if is_lost else [])


def _require_author(upload: Import, by: Actor, workspace: Workspace | None = None) -> None:
    require_may_import(by, workspace)
    if not (by.is_account_admin or upload.by_id == by.id):
        raise NotAllowed("Only whoever uploaded the file, or an admin, can do this.")


def _change_draft(draft: Import, **fields: object) -> None:
    if not Import.objects.filter(pk=draft.pk, state=State.DRAFT).update(**fields):
        raise Refused(_STARTED)
    draft.refresh_from_db()


def _create(filename: str, data: bytes, choice: Choice, by: Actor, **fields: object) -> Import:
    name = one_line(storable(filename), limits.TITLE)
    return Import.objects.create(
        filename=name, digest=_digest(data), **vars(choice), **fields, **by.signature
    )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def due_imports() -> QuerySet[Import]:
    return Import.objects.filter(due_at__lte=Now())


def run_next() -> bool:
    """Delete abandoned drafts, and take up one import that nobody is working on."""
    discard(due_imports())
    if running := claim_next(due_imports().filter(state=State.RUNNING).order_by("due_at"), "due_at"):
        _run(running)
    return running is not None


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
    """Import the next rows. Return False at the end, once stopped, or if another process is ahead."""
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
    """Return who started it, with the rights that they have now."""
    if user := User.objects.filter(pk=running.by_id, is_active=True).first():
        return actor_for(user)
    raise Refused(f"{running.by_name} can no longer log in.")
