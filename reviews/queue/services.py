"""Gives each reviewer a different output, and sets how long one may wait.

A reservation is one conditional update, outside any transaction and before the pulse is raised. So it never
holds a row while it waits for a workspace's lock, and renewing it disturbs no open page.
"""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused
from tasks.models import Task
from workspaces.models import Workspace, lock_workspace
from workspaces.needs.models import Need, NeedQuerySet, Skip, WaitLimit

RESERVED_FOR = timedelta(minutes=5)
# Each try that fails was lost to another reviewer.
MOST_TRIES = 50
MOST_MINUTES = 365 * 24 * 60


def queue_of(actor: Actor) -> NeedQuerySet:
    return Need.objects.visible_to(actor).to_review().order_by("id")


def place_in_queue(task_id: str, actor: Actor) -> Need | None:
    return queue_of(actor).filter(subject_id=task_id).first()


def open_to(queue: NeedQuerySet, actor: Actor) -> NeedQuerySet:
    """Keep the part of the queue that next and previous lead to."""
    return queue.free_for(actor).unskipped_by(actor)


def next_for(queue: NeedQuerySet, actor: Actor, *, after: int = 0, before: int = 0) -> Need | None:
    """Find the neighbour of that place in the queue, or else what they have open, the oldest, or what they
    skipped longest ago."""
    wanted = open_to(queue, actor)
    if before:
        nearest = wanted.filter(id__lt=before).last()
    else:
        nearest = (wanted.filter(id__gt=after) if after else wanted.reserved()).first()
    return (
        nearest
        or wanted.first()
        or queue.free_for(actor).filter(skips__person_id=actor.id).order_by("skips__id").first()
    )


def reserve_next(queue: NeedQuerySet, *, by: Actor, after: int = 0, before: int = 0) -> Need | None:
    """Reserve the next output. A viewer is led to the same one, and reserves nothing."""
    for _ in range(MOST_TRIES):
        need = next_for(queue, by, after=after, before=before)
        if need is None or not by.is_reviewer or _claim(need, Need.objects.free_for(by), by):
            return need
    return None


def reserve(task_id: str, *, by: Actor, page_id: str) -> None:
    """Reserve or renew it, unless somebody else has it. Either way, they have moved on from any other."""
    if not by.is_reviewer:
        return
    need = place_in_queue(task_id, by)
    if not (need and _claim(need, Need.objects.free_for(by), by, page_id)):
        _release(_held_by(by), by)


def take_over(task: Task, *, by: Actor) -> None:
    need = _need_of(task, by)
    if _claim(need, Need.objects.all(), by) and need.holder_id not in ("", by.id):
        audit(by, "take_over_review", task.id, taken_from=need.holder_id)


def leave(*, by: Actor, page_id: str) -> None:
    _release([need for need in _held_by(by) if need.reserved_in == page_id], by)


def skip(task: Task, *, by: Actor) -> Need:
    with transaction.atomic():
        lock_workspace(task.workspace_id)
        need = _need_of(task, by)
        need.skips.filter(person_id=by.id).delete()
        Skip.objects.create(need=need, person_id=by.id)
    _release([need], by)
    return need


@transaction.atomic
def set_wait_limit(
    workspace: Workspace, minutes: int | None, *, by: Actor, check: VersionCheck = any_version
) -> None:
    """Set how long a workspace's tasks may wait before they are overdue. None brings back the default."""
    by.require(Role.ADMIN, workspace.id)
    if minutes is not None and not 1 <= minutes <= MOST_MINUTES:
        raise Refused("The limit must be between one minute and 365 days.")
    lock_workspace(workspace.id)
    check()
    if minutes is None:
        WaitLimit.objects.filter(workspace=workspace).delete()
    else:
        WaitLimit(workspace=workspace, minutes=minutes).save()
    audit(by, "set_wait_limit", workspace.id, minutes=minutes)


def _need_of(task: Task, by: Actor) -> Need:
    by.require(Role.REVIEWER, task.workspace_id)
    if need := place_in_queue(task.id, by):
        return need
    raise Refused("This output is no longer in your queue.")


def _held_by(actor: Actor) -> list[Need]:
    return list(Need.objects.reserved().filter(reserved_by_id=actor.id))


def _claim(need: Need, among: NeedQuerySet, by: Actor, page_id: str = "") -> bool:
    if not among.filter(pk=need.pk).update(
        reserved_by_id=by.id,
        reserved_by_name=by.name,
        reserved_until=timezone.now() + RESERVED_FOR,
        reserved_in=page_id,
    ):
        return False
    _release([other for other in _held_by(by) if other != need], by)
    if need.holder_id != by.id:
        _tell_pages(need)
    return True


def _release(held: list[Need], by: Actor) -> None:
    """Release each, unless it has since been taken over, or opened in another page."""
    for need in held:
        if Need.objects.filter(pk=need.id, reserved_by_id=by.id, reserved_in=need.reserved_in).update(
            reserved_by_id="", reserved_by_name="", reserved_until=None
        ):
            _tell_pages(need)


def _tell_pages(need: Need) -> None:
    Workspace.objects.filter(pk=str(need.workspace_id)).touch()
