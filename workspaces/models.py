from typing import Self

from django.db import models
from django.db.models import Count, F, Q, Sum
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import Signed, User
from foundation.ids import Identified, IdField
from foundation.llm.models import ChatModel
from workspaces.shapes import Shape, ShapeKind


class Workspaces(models.QuerySet["Workspace"]):
    def visible_to(self, actor: Actor) -> Self:
        return self.filter(actor.scope("id"))

    def active(self) -> Self:
        return self.filter(archived_at=None)

    def touch(self) -> None:
        """Tell open pages that something has changed."""
        self.update(pulse=F("pulse") + 1)

    def cursor(self) -> str:
        """A value that changes whenever anything in these workspaces does."""
        totals = self.aggregate(count=Count("id"), pulse=Sum("pulse", default=0))
        return f"{totals['count']}.{totals['pulse']}"


class Workspace(Identified):
    name = models.CharField(max_length=limits.NAME)
    mission_version = models.PositiveIntegerField(default=0)
    # Null means the account's default.
    model = models.ForeignKey(ChatModel, null=True, on_delete=models.SET_NULL, related_name="workspaces")
    runs_at_once = models.PositiveSmallIntegerField(default=1)
    # No new task starts while this many are running or waiting for review.
    review_limit = models.PositiveIntegerField(null=True)
    shape_kind = models.CharField(max_length=16, choices=ShapeKind, default=ShapeKind.TEXT)
    # One choice a line, or a JSON schema. Text, because PostgreSQL's JSON would reorder a schema's keys.
    shape_spec = models.TextField(blank=True)
    keeps_examples = models.BooleanField(default=True)
    recall_tokens = models.PositiveIntegerField(default=4000)
    is_paused = models.BooleanField(default=False)
    archived_at = models.DateTimeField(null=True)
    last_started_at = models.DateTimeField(null=True)
    pulse = models.PositiveBigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    objects = Workspaces.as_manager()

    class Meta:
        ordering = [Lower("name")]
        constraints = [
            models.UniqueConstraint(Lower("name"), condition=Q(archived_at=None), name="one_workspace_a_name")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("inbox", args=[self.id])

    @property
    def mission(self) -> "Mission":
        return self.missions.get(version=self.mission_version)

    @property
    def shape(self) -> Shape:
        return Shape(ShapeKind(self.shape_kind), self.shape_spec)

    @property
    def model_in_use(self) -> ChatModel | None:
        return self.model or ChatModel.objects.default()


def lock_workspace(workspace_id: str) -> None:
    """Every change inside a workspace begins with this, so its changes happen one at a time on both
    databases, locks are always taken in one order, and its pulse rises in the order of commits."""
    Workspace.objects.filter(pk=workspace_id).touch()


class Mission(Signed):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="missions")
    version = models.PositiveIntegerField()
    text = models.TextField()
    reason = models.CharField(max_length=limits.TITLE)

    class Meta:
        ordering = ["-version"]
        constraints = [models.UniqueConstraint(fields=["workspace", "version"], name="one_mission_a_version")]


class Member(models.Model):
    """A workspace that is open to a person who does not see them all."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="members")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="memberships")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "workspace"], name="one_membership")]


class Needs(models.QuerySet["Need"]):
    def visible_to(self, actor: Actor) -> Self:
        """A viewer sees what a reviewer does, without being able to act."""
        needs = self.filter(actor.scope(), workspace__archived_at=None)
        return needs if actor.is_admin else needs.exclude(role=Role.ADMIN)


class Need(models.Model):
    """One thing that is waiting for a person. The row goes when the thing is dealt with."""

    class Kind(models.TextChoices):
        REVIEW = "review"
        ESCALATION = "escalation"
        QUESTION = "question"
        FAILURE = "failure"
        MODEL = "model"

    kind = models.CharField(max_length=16, choices=Kind)
    # Null for what concerns the whole account.
    workspace = models.ForeignKey(Workspace, null=True, on_delete=models.CASCADE, related_name="needs")
    # A task or a model, by kind; empty when the need is that there is no model.
    subject_id = IdField(blank=True)
    role = models.CharField(max_length=16, choices=Role)
    created_at = models.DateTimeField(default=timezone.now)

    objects = Needs.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["subject_id", "kind"], name="one_need_a_subject")]


class MemoryItems(models.QuerySet["MemoryItem"]):
    def active(self) -> Self:
        return self.filter(is_active=True)

    def lessons(self) -> Self:
        return self.filter(kind=MemoryItem.Kind.LESSON)

    def examples(self) -> Self:
        return self.filter(kind=MemoryItem.Kind.EXAMPLE)


class MemoryItem(Identified, Signed):
    """A lesson or an example. Its words are in its versions."""

    class Kind(models.TextChoices):
        LESSON = "lesson"
        EXAMPLE = "example"

    class Source(models.TextChoices):
        VERDICT = "verdict"
        INSTRUCTION = "instruction"

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="memory")
    kind = models.CharField(max_length=16, choices=Kind)
    source = models.CharField(max_length=16, choices=Source)
    source_task_id = IdField(blank=True)
    current = models.OneToOneField("MemoryVersion", on_delete=models.RESTRICT, related_name="current_of")
    is_active = models.BooleanField(default=True)
    is_pinned = models.BooleanField(default=False)
    # A reviewer's note, as written, that a model has yet to look at.
    is_provisional = models.BooleanField(default=False)
    times_taught = models.PositiveIntegerField(default=1)
    # Verdicts on the outputs that it was recalled for.
    times_approved = models.PositiveIntegerField(default=0)
    times_corrected = models.PositiveIntegerField(default=0)

    objects = MemoryItems.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "kind", "is_active", "created_at"], name="memory_by_kind")
        ]

    def get_absolute_url(self) -> str:
        return reverse("memory_item", args=[self.id])

    @property
    def is_lesson(self) -> bool:
        return self.kind == self.Kind.LESSON


class MemoryVersion(models.Model):
    """The words of a lesson or an example at one time. Runs point here, so they never change."""

    item = models.ForeignKey(MemoryItem, on_delete=models.CASCADE, related_name="versions")
    # A lesson's text, or an example's task.
    text = models.TextField()
    output = models.TextField(blank=True)
    embedding = models.BinaryField(null=True)
    embedded_with = models.CharField(max_length=500, blank=True)


class MemoryChange(Signed):
    class Action(models.TextChoices):
        ADD = "add", "Added"
        REWORD = "reword", "Reworded"
        REINFORCE = "reinforce", "Taught again"
        RETIRE = "retire", "Retired"
        RESTORE = "restore", "Restored"
        PIN = "pin", "Pinned"
        UNPIN = "unpin", "Unpinned"

    item = models.ForeignKey(MemoryItem, on_delete=models.CASCADE, related_name="changes")
    action = models.CharField(max_length=16, choices=Action)
    # The item's words after the change and, for a rewording, before it.
    version = models.ForeignKey(MemoryVersion, on_delete=models.CASCADE, related_name="+")
    previous = models.ForeignKey(MemoryVersion, null=True, on_delete=models.CASCADE, related_name="+")
    reason = models.CharField(max_length=limits.TITLE, blank=True)
    undone_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
