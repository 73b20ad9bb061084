"""What we know of each repository's code host: when to ask it, what became a task, and what was posted."""

from django.db import models
from django.utils import timezone

from tasks.code.models import COMMIT, Repository
from tasks.models import Output, Task
from workspaces.models import Workspace


class Poll(models.Model):
    repository = models.OneToOneField(Repository, primary_key=True, on_delete=models.CASCADE)
    due_at = models.DateTimeField()
    # The end of the lease of a poll that is under way, and how many have begun.
    busy_until = models.DateTimeField()
    claims = models.PositiveBigIntegerField(default=0)
    # The repository's `saved_at` at the last poll. Once that differs, the next is due.
    saved_at = models.DateTimeField()
    # It is waiting out a rate limit, an outage or a bad token, and cannot be hurried.
    is_paused = models.BooleanField(default=False)
    outages = models.PositiveIntegerField(default=0)
    # Pull requests from before then are reviewed only after their next push.
    reviews_since = models.DateTimeField()


class HostAnswer(models.Model):
    """What we made of a host's answer, kept with its ETag. It is only a cache: any row may be deleted."""

    repository = models.ForeignKey(Repository, on_delete=models.CASCADE, related_name="+", db_index=False)
    # A hash of what was asked.
    key = models.CharField(max_length=64)
    etag = models.TextField()
    content = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "key"], name="one_host_answer_a_key")]


class HostItem(models.Model):
    """An issue or a pull request that a workspace has seen. It outlasts the connection, and erasure."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="+", db_index=False)
    # The `key` of its repository's `Location`.
    source = models.TextField()
    number = models.PositiveBigIntegerField()
    is_pull_request = models.BooleanField()
    # The head of a pull request that has been dealt with, or `TAKEN` for an issue.
    version = models.CharField(max_length=COMMIT, blank=True)
    # Its latest task, for as long as closing it could withdraw that.
    task = models.ForeignKey(Task, null=True, on_delete=models.SET_NULL, related_name="+")
    # Why it has not become a task, how often, and when it is tried again.
    problem = models.TextField(blank=True)
    failures = models.PositiveIntegerField(default=0)
    retry_at = models.DateTimeField(null=True)

    TAKEN = "taken"

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "source", "number"], name="one_host_item_a_number")
        ]


class Posting(models.Model):
    """The review of one commit of a pull request. Its task's `state_note` says what holds it up."""

    class State(models.TextChoices):
        UNAPPROVED = "unapproved"
        DUE = "due"
        STUCK = "stuck"
        POSTED = "posted"

    # As it was made. It may since have been moved to another workspace.
    task = models.OneToOneField(Task, primary_key=True, on_delete=models.CASCADE, related_name="posting")
    item = models.ForeignKey(HostItem, on_delete=models.CASCADE, related_name="+")
    commit = models.CharField(max_length=COMMIT)
    state = models.CharField(max_length=16, choices=State, default=State.UNAPPROVED)
    # What was approved.
    output = models.ForeignKey(Output, null=True, on_delete=models.CASCADE, related_name="+")
    # The journal: when it was last sent, how often since it became due, and as which accounts.
    sent_at = models.DateTimeField(null=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    accounts = models.JSONField(default=list)

    class Meta:
        indexes = [models.Index(fields=["item"], condition=models.Q(state="due"), name="postings_due")]
