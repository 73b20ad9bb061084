"""The pushes of approved changes, our own pull requests, and when each repository is next looked at."""

from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from foundation import limits
from reviews.models import Verdict
from tasks.code.models import Change, Repository
from tasks.models import Task


class PullRequestQuerySet(models.QuerySet["OwnPullRequest"]):
    def open(self) -> Self:
        return self.filter(state=OwnPullRequest.State.OPEN)

    def latest_of(self, workspace_id: str, branch: str) -> "OwnPullRequest | None":
        return self.filter(task__workspace=workspace_id, branch=branch).order_by("id").last()


class OwnPullRequest(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        MERGED = "merged"
        CLOSED = "closed"

    # Null while that is disconnected. It is known again by `source`, the `key` of its `Location`.
    repository = models.ForeignKey(Repository, null=True, on_delete=models.SET_NULL, related_name="+")
    source = models.TextField()
    # Whose change was pushed to it last. Comments go back to this task.
    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="+")
    # As changes name it, and as the remote does. They differ once somebody else's push has made us move.
    branch = models.CharField(max_length=limits.BRANCH, db_index=True)
    remote_branch = models.CharField(max_length=limits.BRANCH)
    number = models.PositiveIntegerField()
    url = models.TextField()
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    # When we learned that it was merged or closed.
    ended_at = models.DateTimeField(null=True)
    # What the host's list said of it when its comments were last read, and how often they were read so.
    stamp = models.CharField(max_length=200, blank=True)
    reads = models.PositiveSmallIntegerField(default=0)
    # The keys of the comments and reviews that have been dealt with.
    heard = models.JSONField(default=list)

    objects = PullRequestQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["repository", "number"], name="one_row_a_pull_request")
        ]

    @property
    def is_open(self) -> bool:
        return self.state == self.State.OPEN


class Shipment(models.Model):
    """Takes one approved change to the remote. What holds it up is said in its task's `state_note`."""

    class Obstacle(models.TextChoices):
        # Each has the label of the button that tries again.
        UNCONFIRMED = "unconfirmed", "Push it"
        FAILED = "failed", "Retry"
        DIVERGED = "diverged", "Retry"
        CLOSED = "closed", "Open a new pull request"
        UNSEEN = "unseen", "Push it anyway"

    change = models.OneToOneField(Change, primary_key=True, on_delete=models.CASCADE, related_name="shipment")
    # The approval that it rests on.
    verdict = models.ForeignKey(Verdict, on_delete=models.CASCADE, related_name="+")
    # When a person approved it, or last pressed a button for it.
    ordered_at = models.DateTimeField()
    remote_branch = models.CharField(max_length=limits.BRANCH)
    wants_pull_request = models.BooleanField(default=False)
    # What others have pushed to the branch is to be merged in, which makes a new version to review.
    wants_merge = models.BooleanField(default=False)
    # A person has been told what only the branch's history holds, and wants it pushed all the same.
    accepts_history = models.BooleanField(default=False)
    pull_request = models.ForeignKey(
        OwnPullRequest, null=True, on_delete=models.SET_NULL, related_name="shipments"
    )
    # A try that is under way pushes it ahead, as its lease.
    due_at = models.DateTimeField(null=True)
    # It only ever rises, so that an earlier holder can tell that it has lost the row.
    claims = models.PositiveIntegerField(default=0)
    attempts = models.PositiveSmallIntegerField(default=0)
    obstacle = models.CharField(max_length=16, choices=Obstacle, blank=True)
    pushed_at = models.DateTimeField(null=True)
    # The host was about to be asked for a pull request, so it may have made one.
    has_asked = models.BooleanField(default=False)
    # The base branch had its commit already.
    was_needless = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="shipments_due")]


class Lookout(models.Model):
    """When a repository is next fetched, to notice a base branch that has moved."""

    repository = models.OneToOneField(Repository, primary_key=True, on_delete=models.CASCADE)
    due_at = models.DateTimeField(default=timezone.now)
    # By a change's id: the head of the base branch that it was last compared with.
    compared = models.JSONField(default=dict)
