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
    for model in (ViewedFile, OwnPullRequest):
        model.objects.filter(task__in=ids).delete()
    changed = Change.objects.filter(task__in=ids).only("id").delete()[0]
    edited = Edit.objects.filter(task__in=ids).delete()[0]
    read = Checkout.objects.filter(task__in=ids).delete()[0]
    if changed or edited or read:
        Repository.objects.filter(workspace__in=reach.worker_ids).update(erasures=F("erasures") + 1)
        wake("remove_mirrors")
