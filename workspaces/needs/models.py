"""The rows of "Needs you", who has skipped one, and how long one may wait."""

from datetime import datetime
from typing import Self

from django.db import models
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.ids import IdField
from workspaces.models import Workspace


class NeedQuerySet(models.QuerySet["Need"]):
    def visible_to(self, actor: Actor) -> Self:
        """Keep those that the actor sees. A viewer sees what a reviewer does, without being able to act."""
        usual = actor.scope() if actor.is_admin else actor.scope() & ~models.Q(role=Role.ADMIN)
        return self.filter(usual and usual | models.Q(owner_id=actor.id), workspace__archived_at=None)

    def to_review(self) -> Self:
        return self.filter(kind__in=(Need.Kind.REVIEW, Need.Kind.ESCALATION))

    def reserved(self, now: datetime | None = None) -> Self:
        return self.filter(reserved_until__gt=now or timezone.now())

    def free_for(self, actor: Actor, now: datetime | None = None) -> Self:
        is_over = models.Q(reserved_until=None) | models.Q(reserved_until__lte=now or timezone.now())
        return self.filter(is_over | models.Q(reserved_by_id=actor.id))

    def unskipped_by(self, actor: Actor) -> Self:
        return self.exclude(pk__in=Skip.objects.filter(person_id=actor.id).values("need"))


class Need(models.Model):
    """One thing that is waiting for a person. The row goes when the thing is dealt with."""

    class Kind(models.TextChoices):
        REVIEW = "review"
        ESCALATION = "escalation"
        QUESTION = "question"
        FAILURE = "failure"
        PERMISSION = "permission"
        WEBHOOK = "webhook"
        CHANNEL = "channel", "Notice channel"
        FORM = "form"
        ASSIGNMENT = "assignment"
        SUGGESTION = "suggestion"
        MODEL = "model"
        BUDGET = "budget"
        REQUEST = "request"
        AUTONOMY = "autonomy", "Sampled review"
        PROPOSAL = "proposal"
        CARD = "card", "Change to confirm"
        SCHEDULE = "schedule"
        TRIGGER = "trigger"
        REPOSITORY = "repository"
        PUSH = "push"
        POSTING = "posting", "Review to post"

    kind = models.CharField(max_length=16, choices=Kind)
    # Null for what concerns the whole account.
    workspace = models.ForeignKey(Workspace, null=True, on_delete=models.CASCADE, related_name="needs")
    # What it is about, by kind; empty when the need is that there is no model.
    subject_id = IdField(blank=True)
    # Somebody who sees it whatever their role and workspaces.
    owner_id = IdField(blank=True)
    role = models.CharField(max_length=16, choices=Role)
    created_at = models.DateTimeField(default=timezone.now)

    # Who has it open for review. It steers others away, and forbids nothing.
    reserved_by_id = IdField(blank=True)
    reserved_by_name = models.CharField(max_length=150, blank=True)
    reserved_until = models.DateTimeField(null=True)
    # The page that it is open in, so that leaving an earlier page does not release it.
    reserved_in = IdField(blank=True)

    objects = NeedQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["subject_id", "kind"], name="one_need_a_subject")]
        indexes = [
            models.Index(
                fields=["reserved_until"],
                condition=models.Q(reserved_until__isnull=False),
                name="needs_reserved",
            )
        ]

    @property
    def holder_id(self) -> str:
        return self.reserved_by_id if self.reserved_until and self.reserved_until > timezone.now() else ""


class Skip(models.Model):
    """A reviewer has left this output to the others. Later skips have higher ids."""

    need = models.ForeignKey(Need, on_delete=models.CASCADE, related_name="skips")
    person_id = IdField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["person_id", "need"], name="one_skip_a_person")]


class WaitLimit(models.Model):
    """How long a workspace's tasks may wait for a person before they are overdue, if not the default."""

    workspace = models.OneToOneField(Workspace, primary_key=True, on_delete=models.CASCADE, related_name="+")
    minutes = models.PositiveIntegerField()
