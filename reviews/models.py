"""Verdicts, the batches in which some were given, and each workspace's scorecard."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from django.db import models
from django.db.models import Q, prefetch_related_objects
from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR, Actor, ActorKind
from foundation.accounts.models import Signed
from foundation.ids import Identified
from tasks.models import Output, Task
from tasks.states import JUDGED
from workspaces.memory.models import MemoryChange
from workspaces.models import Workspace

if TYPE_CHECKING:
    from reviews.comments.models import Comment


class VerdictQuerySet(models.QuerySet["Verdict"]):
    def visible_to(self, actor: Actor) -> Self:
        return self.filter(actor.scope())

    def standing(self) -> Self:
        return self.filter(undone_at=None)

    def automatic(self) -> Self:
        """Keep the built-in judge's verdicts."""
        return self.filter(by_id=SUPERVISOR.id)

    def deliberate(self) -> Self:
        """Keep the verdicts of people, and of the supervisor agents that they connected."""
        return self.exclude(by_id=SUPERVISOR.id)

    def on_the_worker(self) -> Self:
        """Keep those that count for or against the worker. The built-in judge's are counted apart."""
        counted = self.standing().deliberate().filter(cause=Verdict.Cause.WORKER)
        return counted.exclude(kind=Verdict.Kind.ESCALATE)

    def approvals(self) -> Self:
        return self.filter(kind__in=(Verdict.Kind.APPROVE, Verdict.Kind.EDIT))

    def by_people(self) -> Self:
        return self.filter(by_kind=ActorKind.PERSON)

    def first_pass(self) -> Self:
        """Keep each task's verdict on the work that the worker first handed in, if it counts for or against
        the worker. Only the kind `APPROVE` is a first-pass approval. A task that the built-in judge sent back
        has none, unless that was overruled."""
        return self.on_the_worker().filter(is_first=True)


class Verdict(Identified, Signed):
    class Kind(models.TextChoices):
        APPROVE = "approve", "Approved"
        EDIT = "edit", "Edited and approved"
        REVISE = "revise", "Sent back"
        REJECT = "reject", "Rejected"
        ESCALATE = "escalate", "Escalated"

    class Cause(models.TextChoices):
        WORKER = "worker"
        BRIEF = "brief"
        WRONG_WORKER = "wrong_worker"
        # Nobody's fault: the work only has to take in what has reached its base branch since.
        MOVED_BASE = "moved_base"

    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="verdicts", db_index=False
    )
    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="verdicts")
    # The version that the reviewer saw, and the one that they made of it.
    output = models.ForeignKey(Output, on_delete=models.CASCADE, related_name="verdicts")
    edited_output = models.ForeignKey(Output, null=True, on_delete=models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16, choices=Kind)
    cause = models.CharField(max_length=16, choices=Cause, default=Cause.WORKER)
    note = models.TextField(blank=True)
    # The note without what it quotes. Only this may teach.
    own_words = models.TextField(blank=True, default="")
    # How many comments it has, so that one without any costs no query.
    comment_count = models.PositiveSmallIntegerField(default=0, db_default=0)
    this_task_only = models.BooleanField(default=False)
    # Where the verdict stands in the task's transcript.
    seq = models.PositiveIntegerField()
    undone_at = models.DateTimeField(null=True)
    # It decides on the worker's own output, and no earlier verdict of the task stands, escalations aside.
    is_first = models.BooleanField(default=False)
    # When the work began, which tells under what mission, model and memory.
    worked_at = models.DateTimeField(default=timezone.now)
    # The share of the words that an edit changed. Kept here, since the texts may be erased.
    edit_size = models.FloatField(null=True)

    changes = models.ManyToManyField(MemoryChange, related_name="verdicts")
    # When a model should next try to word its lesson. A try that is under way pushes it ahead, as its lease.
    distil_at = models.DateTimeField(null=True)
    distil_attempts = models.PositiveSmallIntegerField(default=0)
    # What came of that, for the reviewer.
    distil_note = models.CharField(max_length=200, blank=True)

    objects = VerdictQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        constraints = [
            models.UniqueConstraint(
                fields=["output"],
                condition=Q(undone_at=None) & ~Q(kind="escalate"),
                name="one_standing_verdict",
            )
        ]
        indexes = [
            models.Index(fields=["workspace", "-created_at"], name="verdicts_by_workspace"),
            models.Index(fields=["-created_at"], name="verdicts_newest"),
            # A workspace may have a long history of the one kind and none of the other.
            models.Index(
                fields=["workspace", "-created_at"],
                condition=Q(by_id=SUPERVISOR.id),
                name="automatic_verdicts",
            ),
            models.Index(
                fields=["workspace", "-created_at"],
                condition=~Q(by_id=SUPERVISOR.id),
                name="deliberate_verdicts",
            ),
            models.Index(
                fields=["workspace", "-created_at"],
                condition=Q(is_first=True, undone_at=None),
                name="first_verdicts",
            ),
            models.Index(
                fields=["workspace", "worked_at"],
                condition=Q(is_first=True, undone_at=None),
                name="first_verdicts_by_work",
            ),
            models.Index(fields=["by_id", "-created_at"], name="verdicts_by_reviewer"),
            models.Index(
                fields=["distil_at"], condition=Q(distil_at__isnull=False), name="verdicts_to_distil"
            ),
        ]

    def has_decided(self, task: Task) -> bool:
        """Whether it is what left the task approved or rejected."""
        is_final = self.approves or self.kind == self.Kind.REJECT
        return (
            is_final and task.state in JUDGED and task.output_id == (self.edited_output_id or self.output_id)
        )

    @property
    def sent_comments(self) -> list["Comment"]:
        return list(self.comments.all()) if self.comment_count else []

    @property
    def said(self) -> str:
        """The note and the comments, for wherever there is room for only one text."""
        return "\n".join(filter(None, [self.note, *map(str, self.sent_comments)]))

    @property
    def approves(self) -> bool:
        return self.kind in (self.Kind.APPROVE, self.Kind.EDIT)

    @property
    def is_automatic(self) -> bool:
        return self.by_id == SUPERVISOR.id

    @property
    def teaches(self) -> bool:
        return self.cause == self.Cause.WORKER and self.kind != self.Kind.ESCALATE and not self.is_automatic


def load_comments(verdicts: Iterable[Verdict]) -> None:
    """Read the comments of many verdicts in one query, or in none if they have none."""
    prefetch_related_objects([each for each in verdicts if each.comment_count], "comments")


class Scorecard(models.Model):
    """A workspace's latest first-pass verdicts, kept ready so that the control room need not count them."""

    workspace = models.OneToOneField(Workspace, primary_key=True, on_delete=models.CASCADE)
    # Their kinds, newest first.
    recent = models.JSONField(default=list)


class Batch(Identified, Signed):
    """Verdicts that were given at once. It holds ids and names, never a task's text."""

    kind = models.CharField(max_length=16, choices=Verdict.Kind)
    verdict_ids = models.JSONField(default=list)
    # Each is a task's id, a reason and the name of whoever was in the way.
    left_out = models.JSONField(default=list)

    class Meta:
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["by_id", "-created_at"], name="batches_by_reviewer")]
