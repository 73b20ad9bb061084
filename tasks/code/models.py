"""A workspace's repository, a task's branch, and the changes that are made on it."""

from functools import cached_property
from typing import Self

from django.db import models
from django.urls import reverse
from django.utils import timezone

from foundation import limits
from foundation.diffs import DiffFile, files_of
from foundation.ids import Identified, IdField
from tasks.models import Task
from workspaces.models import Workspace

# Long enough for SHA-256.
COMMIT = 64


class Repository(Identified):
    class Host(models.TextChoices):
        NONE = "", "Plain git"
        GITHUB = "github", "GitHub"
        GITEA = "gitea", "Gitea or Forgejo"

    class AfterApproval(models.TextChoices):
        KEEP = "keep", "Keep the branch"
        PUSH = "push", "Push the branch"
        PULL_REQUEST = "pull_request", "Open a pull request"

    workspace = models.OneToOneField(Workspace, on_delete=models.CASCADE, related_name="repository")
    # It never holds a password.
    url = models.TextField()
    # An admin of the whole account gave the address, so it may be in a private network.
    may_be_private = models.BooleanField(default=False)
    # The token, after a line with its user's name if the address had one.
    encrypted_token = models.TextField(blank=True)
    token_by_id = IdField(blank=True)
    token_by_name = models.CharField(max_length=150, blank=True)
    # As the remote last said. Empty until it has been reached.
    default_branch = models.CharField(max_length=limits.BRANCH, blank=True)
    host = models.CharField(max_length=16, choices=Host, blank=True)
    after_approval = models.CharField(max_length=16, choices=AfterApproval, default=AfterApproval.KEEP)
    # Issues with this label become tasks.
    issue_label = models.CharField(max_length=limits.NAME, blank=True)
    reviews_pull_requests = models.BooleanField(default=False)
    # Why it cannot be used now.
    problem = models.TextField(blank=True)
    # What ran into it. Only that can tell when it is mended: a token may do for a fetch and not for a push.
    problem_source = models.CharField(max_length=16, blank=True)
    connected_at = models.DateTimeField(default=timezone.now)
    # When an admin last saved it or asked for another try, after which its host is polled at once.
    saved_at = models.DateTimeField(default=timezone.now)
    fetched_commit = models.CharField(max_length=COMMIT, blank=True)
    fetched_at = models.DateTimeField(null=True)
    # When a job is to fetch it, or the end of that job's lease; and how often that was asked for or begun.
    fetch_at = models.DateTimeField(null=True)
    fetches = models.PositiveIntegerField(default=0)
    # Each makes every host start a new mirror, since the old one has the erased task's commits.
    erasures = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.url

    @property
    def mirror_name(self) -> str:
        return f"{self.id}-{self.erasures}"

    def get_absolute_url(self) -> str:
        return reverse("code", args=[self.workspace_id])

    @property
    def headline(self) -> str:
        return f"{self} cannot be used"


class Checkout(models.Model):
    """The commit at which a task reads the repository, where that is not its worker's own choice."""

    task = models.OneToOneField(Task, on_delete=models.CASCADE, primary_key=True, related_name="checkout")
    commit = models.CharField(max_length=COMMIT)
    base_branch = models.CharField(max_length=limits.BRANCH, blank=True)
    # For the review of somebody's pull request: the remote's name for its head. Such a task changes nothing.
    review_ref = models.CharField(max_length=limits.BRANCH, blank=True)


class ChangeQuerySet(models.QuerySet["Change"]):
    def briefly(self) -> Self:
        return self.defer("diff", "diff_since", "bundle")


class Change(Identified):
    """What a worker did to the code, from `base` to `commit`. It is an output's, or that of a try."""

    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="changes")
    branch = models.CharField(max_length=limits.BRANCH)
    base_branch = models.CharField(max_length=limits.BRANCH, blank=True)
    base = models.CharField(max_length=COMMIT, blank=True)
    commit = models.CharField(max_length=COMMIT, blank=True)
    diff = models.TextField(blank=True)
    # The paths that the repository's attributes mark as generated.
    generated = models.JSONField(default=list)
    # The commit of the change before, and what is new since.
    since = models.CharField(max_length=COMMIT, blank=True)
    diff_since = models.TextField(blank=True)
    # Its commits as a git bundle, so that any process can push them, also after a restore.
    bundle = models.BinaryField(default=b"")
    test_command = models.TextField(blank=True)
    # Null if it was not run, and then the output says why.
    tests_passed = models.BooleanField(null=True)
    test_output = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    # Only these change later: by how many commits the base branch has moved on, and the paths that conflict.
    behind = models.PositiveIntegerField(default=0)
    conflicts = models.JSONField(default=list)

    objects = ChangeQuerySet.as_manager()

    @cached_property
    def files(self) -> list[DiffFile]:
        return files_of(self.diff)


class Edit(models.Model):
    """A file as the built-in agent has left it, until it hands its work in."""

    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="edits", db_index=False)
    path = models.TextField()
    # Git's mode. Empty for a file that it deleted.
    mode = models.CharField(max_length=6, blank=True)
    content = models.BinaryField(default=b"")
    # The line of the transcript that its call came after, by which a repeat of that call is known.
    after_seq = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "path"], name="one_edit_a_path")]
