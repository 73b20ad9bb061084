"""Marking a file as viewed. It is a person's own bookmark, so it is not audited and wakes no page."""

from foundation.accounts.actors import Actor, Role
from reviews.diffs.models import ViewedFile
from tasks.models import Task


def mark_viewed(task: Task, digest: str, *, is_viewed: bool, by: Actor) -> None:
    by.require(Role.VIEWER, task.workspace_id)
    if is_viewed:
        ViewedFile.objects.get_or_create(task=task, user_id=by.id, digest=digest)
    else:
        ViewedFile.objects.filter(task=task, user_id=by.id, digest=digest).delete()


def viewed_in(task: Task, by: Actor) -> set[str]:
    return set(ViewedFile.objects.filter(task=task, user_id=by.id).values_list("digest", flat=True))
