"""Keeps fresh how far the base branch has moved on from each open change, and which files conflict."""

from contextlib import suppress

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from foundation.database.leases import claim_next, from_now, leased
from foundation.git import GitError
from integrations.shipping.models import Lookout, OwnPullRequest
from tasks.code.mirror import Mirror, RemoteError
from tasks.code.models import Change, Repository
from tasks.models import Task
from tasks.states import AWAITING_VERDICT, State
from workspaces.models import lock_workspace


def due_repositories() -> QuerySet[Repository]:
    is_due = Q(lookout=None) | Q(lookout__due_at__lte=Now())
    return Repository.objects.filter(is_due, workspace__archived_at=None)


def compare_next() -> bool:
    for repository in due_repositories().filter(lookout=None):
        with suppress(IntegrityError):  # Another process was quicker, or it has just been disconnected.
            Lookout.objects.create(repository=repository, due_at=Now())
    due = Lookout.objects.filter(repository__in=due_repositories()).select_related("repository")
    if not (lookout := claim_next(due.order_by("due_at"), "due_at")):
        return False
    ours = Lookout.objects.filter(pk=lookout.pk)
    try:
        # The mirror tells the admins of a remote that fails.
        with leased(ours, "due_at"), suppress(GitError):
            _compare_all(lookout)
    finally:
        ours.update(due_at=from_now(settings.HOST_POLL_SECONDS))
    return True


def _compare_all(lookout: Lookout) -> None:
    """Compare the open changes whose base branch has a new head. With none open, fetch nothing."""
    repository = lookout.repository
    with_pull_request = OwnPullRequest.objects.open().filter(repository=repository).values("task")
    is_open = Q(state__in=AWAITING_VERDICT) | Q(state=State.APPROVED, pk__in=with_pull_request)
    tasks = Task.objects.filter(is_open, workspace=repository.workspace_id)
    changes = list(Change.objects.briefly().filter(pk__in=tasks.values("output__change")).exclude(commit=""))
    if not changes:
        return
    mirror = Mirror(repository)
    default_head = mirror.fetch()
    named = {change.base_branch for change in changes} - {"", repository.default_branch}
    heads = {branch: mirror.git.commit_of(f"refs/heads/{branch}") for branch in named}
    compared = {change.id: heads.get(change.base_branch, default_head) for change in changes}
    for change in changes:
        if (head := compared[change.id]) and head != lookout.compared.get(change.id):
            _compare(mirror, change, head)
    Lookout.objects.filter(pk=lookout.pk).update(compared=compared)


def _compare(mirror: Mirror, change: Change, head: str) -> None:
    behind = 0
    conflicts: list[str] = []
    try:
        if head != change.base:
            mirror.take(change)
            behind, conflicts = mirror.git.drift(change.commit, head)
    except RemoteError:
        raise
    except GitError:
        return  # Its commits are missing, so what its worker said stays.
    if (behind, conflicts) != (change.behind, change.conflicts):
        with transaction.atomic():
            lock_workspace(mirror.repository.workspace_id)
            Change.objects.filter(pk=change.pk).update(behind=behind, conflicts=conflicts)
