"""Erases a task's changes, the comments on them, and the server's copy of its commits."""

from django.db.models import F

from foundation.signals import wake
from integrations.code_hosts.models import HostAnswer
from integrations.erasure.scope import ErasureScope
from integrations.shipping.models import OwnPullRequest
from reviews.comments.models import Comment
from reviews.diffs.models import ViewedFile
from tasks.code.models import Change, Checkout, Edit, Repository


def erase_code(reach: ErasureScope) -> None:
    ids = reach.task_ids
    Comment.objects.filter(output__task__in=ids).delete()
    HostAnswer.objects.filter(repository__workspace__in=reach.worker_ids).delete()
    ViewedFile.objects.filter(task__in=ids).delete()
    _let_go_of_pull_requests(ids)
    changed = Change.objects.filter(task__in=ids).only("id").delete()[0]
    edited = Edit.objects.filter(task__in=ids).delete()[0]
    read = Checkout.objects.filter(task__in=ids).delete()[0]
    if changed or edited or read:
        Repository.objects.filter(workspace__in=reach.worker_ids).update(erasures=F("erasures") + 1)
        wake("remove_mirrors")


def _let_go_of_pull_requests(task_ids: list[str]) -> None:
    """Forget their pull requests. One that a follow-up had joined goes back to the task before it."""
    for pull in OwnPullRequest.objects.filter(task__in=task_ids):
        others = pull.shipments.exclude(change__task__in=task_ids).order_by("change__created_at")
        if heir := others.values_list("change__task", flat=True).last():
            OwnPullRequest.objects.filter(pk=pull.pk).update(task=heir)
        else:
            pull.delete()
