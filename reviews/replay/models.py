"""Reruns of reviewed tasks under variants. Only a trial holds text that comes from a task."""

from decimal import Decimal
from typing import Self

from django.db import models
from django.db.models import Q
from django.urls import reverse

from foundation.accounts.actors import Actor
from foundation.accounts.models import Signed
from foundation.ids import Identified
from foundation.llm.models import ChatModel
from tasks.models import Output, Task
from workspaces.memory.models import MemoryVersion
from workspaces.models import Mission, Workspace
from workspaces.shapes import Shape, ShapeKind


class ReplayQuerySet(models.QuerySet["Replay"]):
    def visible_to(self, actor: Actor) -> Self:
        return self.filter(actor.scope())

    def running(self) -> Self:
        return self.filter(state=Replay.State.RUNNING)


class Replay(Identified, Signed):
    class State(models.TextChoices):
        RUNNING = "running"
        FINISHED = "finished"
        CANCELLED = "cancelled"

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="replays", db_index=False)
    # As they were at the start, so that every trial has the same.
    mission = models.ForeignKey(Mission, on_delete=models.RESTRICT, related_name="+")
    shape_kind = models.CharField(max_length=16, choices=ShapeKind)
    shape_spec = models.TextField(blank=True)
    # The built-in agent ran in place of the workspace's outside agent.
    is_stand_in = models.BooleanField(default=False)
    task_count = models.PositiveIntegerField()
    judge = models.ForeignKey(ChatModel, null=True, on_delete=models.SET_NULL, related_name="+")
    judge_name = models.CharField(max_length=500, blank=True)
    why_unjudged = models.TextField(blank=True)
    # Trials in a row on which the judge's model has failed.
    judge_strikes = models.PositiveSmallIntegerField(default=0)

    state = models.CharField(max_length=16, choices=State, default=State.RUNNING)
    # No trial starts before then, since a budget or a model would turn it away.
    resume_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    objects = ReplayQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["workspace", "-created_at"], name="replays_by_workspace")]
        constraints = [
            models.UniqueConstraint(
                fields=["workspace"], condition=Q(state="running"), name="one_running_replay"
            )
        ]

    def get_absolute_url(self) -> str:
        return reverse("replay", args=[self.id])

    @property
    def shape(self) -> Shape:
        return Shape(ShapeKind(self.shape_kind), self.shape_spec)

    @property
    def is_running(self) -> bool:
        return self.state == self.State.RUNNING


class Variant(Identified):
    """The baseline, or the baseline with one thing changed."""

    class Kind(models.TextChoices):
        BASELINE = "baseline", "Present setup"
        NO_MEMORY = "no_memory", "Without memory"
        NO_LESSON = "no_lesson", "Without one lesson"
        MISSION = "mission", "Draft mission"
        MODEL = "model", "Another model"

    replay = models.ForeignKey(Replay, on_delete=models.CASCADE, related_name="variants")
    position = models.PositiveSmallIntegerField()
    kind = models.CharField(max_length=16, choices=Kind)
    model = models.ForeignKey(ChatModel, null=True, on_delete=models.SET_NULL, related_name="+")
    model_name = models.CharField(max_length=500)
    # Tells whether the row still stands for the same model at the same address.
    model_mark = models.CharField(max_length=64)
    draft_mission = models.TextField(blank=True)
    lesson = models.ForeignKey(MemoryVersion, null=True, on_delete=models.SET_NULL, related_name="+")
    # Trials in a row on which its model has failed.
    strikes = models.PositiveSmallIntegerField(default=0)
    adopted_at = models.DateTimeField(null=True)
    adopted_by = models.CharField(max_length=150, blank=True)

    class Meta:
        ordering = ["position"]

    @property
    def is_baseline(self) -> bool:
        return self.kind == self.Kind.BASELINE

    @property
    def label(self) -> str:
        if self.kind == self.Kind.MODEL:
            return f"On {self.model_name}"
        return "Stand-in setup" if self.is_baseline and self.replay.is_stand_in else self.get_kind_display()


class TrialQuerySet(models.QuerySet["Trial"]):
    def open(self) -> Self:
        return self.filter(due_at__isnull=False)

    def erase(self) -> int:
        """Remove their text, and end those that are still to run. The figures stay."""
        self.open().update(state=Trial.State.SKIPPED, due_at=None)
        return self.update(output="", note="", checks=[])


class Trial(models.Model):
    """One task under one variant."""

    class State(models.TextChoices):
        PENDING = "pending"
        # It has its output, and waits for the judge.
        ANSWERED = "answered"
        DONE = "done"
        FAILED = "failed"
        SKIPPED = "skipped"

    replay = models.ForeignKey(Replay, on_delete=models.CASCADE, related_name="trials")
    variant = models.ForeignKey(Variant, on_delete=models.CASCADE, related_name="trials", db_index=False)
    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="trials")
    approved = models.ForeignKey(Output, on_delete=models.CASCADE, related_name="+")

    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
    # When its next step is due; null once it is over. A step that is under way pushes it ahead, as its lease.
    due_at = models.DateTimeField(null=True)
    # Rises with each claim, so that whoever has lost the lease cannot write.
    claims = models.PositiveIntegerField(default=0)
    attempts = models.PositiveSmallIntegerField(default=0)

    output = models.TextField(blank=True)
    # An `Ending`, "question" or "gave_up".
    ending = models.CharField(max_length=16, blank=True)
    # Why it waits, failed, is incomplete or was not judged. A server's words may quote the task.
    note = models.TextField(blank=True)
    # A list of `Check`.
    checks = models.JSONField(default=list)
    # How often lessons' checks sent it back, and the ids of the versions whose checks its output fails.
    extra_tries = models.PositiveSmallIntegerField(default=0, db_default=0)
    failed_lessons = models.JSONField(default=list, db_default=[])

    closeness = models.FloatField(null=True)
    criteria_met = models.FloatField(null=True)
    # Of the attempt that gave the output, with all its tries. The cost is null where a price is unknown.
    tokens = models.PositiveBigIntegerField(default=0)
    cost = models.DecimalField(max_digits=18, decimal_places=8, null=True)
    seconds = models.FloatField(default=0)
    # Of all its calls, with failed ones and the judge's.
    spent_calls = models.PositiveIntegerField(default=0)
    spent_tokens = models.PositiveBigIntegerField(default=0)
    spent_dollars = models.DecimalField(max_digits=18, decimal_places=8, default=Decimal(0))
    unpriced_calls = models.PositiveIntegerField(default=0)

    objects = TrialQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["variant", "task"], name="one_trial_a_task")]
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="trials_due")]

    @property
    def is_open(self) -> bool:
        return self.due_at is not None

    @property
    def failed_checks(self) -> list[MemoryVersion]:
        """List the lessons that its output fails, less any that have been erased since."""
        lessons = MemoryVersion.objects.filter(pk__in=self.failed_lessons).exclude(check_json="")
        return list(lessons.defer("embedding").order_by("id"))
