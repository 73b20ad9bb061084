"""Erases a task or a request: its text goes from every table, and the counts stay."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from foundation.accounts.actors import Actor
from foundation.database.leases import let_others_write, release_connection
from foundation.errors import Refused
from integrations.erasure import rows
from integrations.erasure.code import erase_code
from integrations.erasure.memory import erase_memory
from integrations.erasure.models import Cleanup
from integrations.erasure.replies import erase_replies
from integrations.erasure.scope import ErasureScope, scope_of
from integrations.erasure.storage import clear_after_erasure, clear_data_folder, note_erasure
from integrations.erasure.team import erase_wording, restart_preparations
from supervision.proposals.models import changing_the_team
from supervision.requests.lifecycle import changing
from supervision.requests.models import Request
from tasks.files.models import FileContent
from tasks.models import Task
from workspaces.models import lock_workspace

CHANGED = "More would now be erased than you were shown. Look at it again."
# Erasures queue here and not at the database, where they would use up its connections or crowd out writers.
_turn = threading.Lock()


@dataclass(frozen=True)
class Erased:
    reach: ErasureScope
    # What the database's files may still hold.
    caveat: str


def erase(
    subject: Task | Request, *, by: Actor, agreed: Collection[str], general_lessons: bool = False
) -> Erased:
    """Erase it, which can be repeated. `agreed` has the ids of the tasks and sequels that the admin saw."""
    release_connection()
    with _turn:
        is_first = not Cleanup.objects.exists()
        reach = _erase_with_sequels(subject, by, agreed, general_lessons)
        let_others_write()
    return Erased(reach, clear_after_erasure(is_first=is_first))


def _erase_with_sequels(
    subject: Task | Request, by: Actor, agreed: Collection[str], general_lessons: bool
) -> ErasureScope:
    reach = scope_of(subject, by=by)
    sequels = rows.sequels_of(reach, by)
    if any(sequel.id not in agreed for sequel in sequels):
        raise Refused(CHANGED)
    known = {*agreed, *([reach.request.id] if reach.request else [])}
    # The furthest first, so that after an interruption the rest can still be found.
    for sequel in reversed(sequels):
        _erase(sequel, by, known | scope_of(sequel, by=by).ids, general_lessons)
    return _erase(subject, by, known, general_lessons)


def _erase(subject: Task | Request, by: Actor, agreed: set[str], general_lessons: bool) -> ErasureScope:
    before = scope_of(subject, by=by)
    rows.stop_imports(before)
    with _locking(before) as locked:
        reach = scope_of(subject, by=by)
        touched = {*reach.task_ids, *(work.id for work in rows.next_sequels(reach))}
        if not (touched <= agreed and reach.workspace_ids <= locked):
            raise Refused(CHANGED)
        file_ids = reach.file_ids
        erase_replies(reach)
        rows.stop_tasks(reach)
        erase_memory(reach.memory, reach.tasks, general_too=general_lessons, by=by)
        erase_code(reach)
        rows.erase_tasks(reach)
        rows.erase_payloads(reach)
        rows.erase_schedules(reach)
        if before.request:
            rows.erase_request(before.request, reach)
        # Tasks share a file only by a request, a move or a thread, whose later turns went first.
        FileContent.objects.filter(pk__in=file_ids).delete()
        rows.erase_stored_answers(reach)
        for wording in reach.wordings:
            erase_wording(wording)
        restart_preparations(reach.ids)
        note_erasure()
    clear_data_folder(reach.work)
    return reach


@contextmanager
def _locking(reach: ErasureScope) -> Iterator[set[str]]:
    """Take an erasure's locks in their order, and yield the ids of the locked workspaces."""
    ids = reach.workspace_ids
    with changing_the_team():
        rows.lock_launches(reach)
        rows.lock_other_requests(reach)
        with changing(reach.request) if reach.request else nullcontext():
            rows.lock_saved_plans(reach)
            for workspace_id in sorted(ids):
                lock_workspace(workspace_id)
            yield ids
