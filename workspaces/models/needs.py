from typing import Self

from django.db import models
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.ids import IdField
from workspaces.models.workspaces import Workspace


class Needs(models.QuerySet["Need"]):
    def visible_to(self, actor: Actor) -> Self:
        """A viewer sees what a reviewer does, without being able to act."""
        usual = actor.scope() if actor.is_admin else actor.scope() & ~models.Q(role=Role.ADMIN)
        return self.filter(usual and usual | models.Q(owner_id=actor.id), workspace__archived_at=None)


class Need(models.Model):
    """One thing that is waiting for a person. The row goes when the thing is dealt with."""

    class Kind(models.TextChoices):
        REVIEW = "review"
        ESCALATION = "escalation"
        QUESTION = "question"
        FAILURE = "failure"
        PERMISSION = "permission"
        FORM = "form"
        ASSIGNMENT = "assignment"
        SUGGESTION = "suggestion"
        MODEL = "model"
        BUDGET = "budget"
        REQUEST = "request"
        AUTONOMY = "autonomy"

    kind = models.CharField(max_length=16, choices=Kind)
    # Null for what concerns the whole account.
    workspace = models.ForeignKey(Workspace, null=True, on_delete=models.CASCADE, related_name="needs")
    # What it is about, by kind; empty when the need is that there is no model.
    subject_id = IdField(blank=True)
    # Somebody who sees it whatever their role and workspaces.
    owner_id = IdField(blank=True)
    role = models.CharField(max_length=16, choices=Role)
    created_at = models.DateTimeField(default=timezone.now)

    objects = Needs.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["subject_id", "kind"], name="one_need_a_subject")]
