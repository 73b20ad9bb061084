"""Sampled review: what a workspace has earned, and what became of each task under it."""

from typing import Literal

from django.db import models
from django.utils import timezone

from foundation.statistics import Rate
from tasks.models import Task
from workspaces.models import Workspace


class Autonomy(models.Model):
    """A workspace's record towards sampled review, which is on while it has a `review_sample`."""

    class Notice(models.TextChoices):
        OFFER = "offer"
        ENDED = "ended"

    workspace = models.OneToOneField(Workspace, primary_key=True, on_delete=models.CASCADE)
    # In percent: what the lower bound of first-pass approval must reach.
    threshold = models.PositiveSmallIntegerField(default=90)
    # Only work that began since then counts.
    counts_from = models.DateTimeField()
    # What "Needs you" says about it, if anything.
    notice = models.CharField(max_length=16, choices=Notice, blank=True)
    is_declined = models.BooleanField(default=False)
    # The record under full review. It stands still under sampled review, when people see a biased part.
    approved = models.PositiveIntegerField(default=0)
    reviewed = models.PositiveIntegerField(default=0)
    started_at = models.DateTimeField(null=True)
    started_by = models.CharField(max_length=150, blank=True)
    ended_at = models.DateTimeField(null=True)
    ended_because = models.TextField(blank=True)

    # How it stood under each earlier mission, by version, so that undoing a change to the team restores it.
    # Emptied when the record starts over for any other reason.
    earlier = models.JSONField(default=dict)

    # The setup that the record is of.
    mission_version = models.PositiveIntegerField()
    runner = models.CharField(max_length=16)
    model_name = models.CharField(max_length=500, blank=True)
    model_url = models.CharField(max_length=500, blank=True)
    shape_kind = models.CharField(max_length=16)
    shape_spec = models.TextField(blank=True)
    review_policy = models.CharField(max_length=16)

    @property
    def record(self) -> Rate:
        return Rate(self.approved, self.reviewed)

    @property
    def is_on(self) -> bool:
        return self.workspace.review_sample is not None

    @property
    def applies(self) -> bool:
        """Whether it can be earned here. Where the judge approves, people have no review to be spared."""
        workspace = self.workspace
        return workspace.review_policy != Workspace.ReviewPolicy.SUPERVISOR and not workspace.is_temporary

    @property
    def is_earned(self) -> bool:
        return self.applies and 100 * self.record.low >= self.threshold

    @property
    def state(self) -> Literal["on", "earned", "not_earned", "not_applicable"]:
        if self.is_on:
            return "on"
        return "earned" if self.is_earned else "not_earned" if self.applies else "not_applicable"

    @property
    def headline(self) -> str:
        if self.notice == self.Notice.OFFER:
            return f"{self.workspace} has earned sampled review"
        return f"Full review is back in {self.workspace}"


class SetupChange(models.Model):
    """A change in how a worker works, other than of its mission or memory, which have their own histories."""

    class Kind(models.TextChoices):
        MODEL = "model"
        RUNNER = "runner"
        SHAPE = "shape"
        POLICY = "policy"

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="setup_changes")
    kind = models.CharField(max_length=16, choices=Kind)
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)


class Screening(models.Model):
    """Whether sampled review sent a task's first output to a person, and what they made of it."""

    class Outcome(models.TextChoices):
        PASSED = "passed"
        # Passed, and then somebody chose to review it.
        REOPENED = "reopened"
        DRAWN = "drawn"
        UNFAMILIAR = "unfamiliar"
        # For a reason in the output or its run.
        HELD = "held"

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="+", db_index=False)
    task = models.OneToOneField(Task, on_delete=models.CASCADE, related_name="screening")
    outcome = models.CharField(max_length=16, choices=Outcome)
    # How many tasks it stands for: five, if it was drawn as one in five.
    weight = models.FloatField(default=1)
    # By its first-pass verdict; null without one.
    was_approved = models.BooleanField(null=True)
    is_by_person = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "created_at"], name="screenings_by_time"),
            models.Index(fields=["workspace", "outcome", "created_at"], name="screenings_by_outcome"),
        ]
