"""What the judge found of an output."""

from typing import TypedDict

from django.db import models
from django.utils import timezone

from tasks.models import Output
from workspaces.models import Workspace


class Result(models.TextChoices):
    MET = "met"
    UNMET = "unmet"
    UNSURE = "unsure"


class Check(TypedDict):
    criterion: str
    result: str
    # Words that are in the output, or none.
    quote: str
    reason: str


class Assessment(models.Model):
    """What the built-in judge made of one output. It stays whatever becomes of the verdict."""

    class Outcome(models.TextChoices):
        PASSED = "passed", "The supervisor found every check met."
        FAILED = "failed", "The supervisor found fault with this."
        UNSURE = "unsure", "The supervisor is unsure."
        UNCHECKED = "unchecked", "The supervisor could not check this."

    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="assessments", db_index=False
    )
    output = models.OneToOneField(Output, on_delete=models.CASCADE, related_name="assessment")
    outcome = models.CharField(max_length=16, choices=Outcome)
    # Why it left the decision to a person.
    reason = models.TextField(blank=True)
    # A list of `Check`.
    checks = models.JSONField(default=list)
    model_name = models.CharField(max_length=500, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    # A general lesson that the judge proposes. Only memory stores it.
    lesson = ""

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "-created_at"], name="assessments_by_workspace"),
            models.Index(fields=["-created_at"], name="assessments_newest"),
        ]

    @property
    def summary(self) -> str:
        return f"{self.get_outcome_display()} {self.reason}".strip()
