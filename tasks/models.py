from typing import Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import Signed
from foundation.ids import Identified
from foundation.llm.types import Ending
from tasks.states import AWAITING_VERDICT, UNFINISHED, Move, State
from workspaces.models import MemoryVersion, Mission, Workspace


class Priority(models.IntegerChoices):
    LOW = -1
    NORMAL = 0
    HIGH = 1
    URGENT = 2


class Tasks(models.QuerySet["Task"]):
    def visible_to(self, actor: Actor) -> Self:
        return self.filter(actor.scope())

    def in_turn(self) -> Self:
        return self.order_by("-priority", "created_at", "id")

    def briefly(self) -> Self:
        """For lists, which must not load every brief."""
        return self.defer("brief", "criteria")


class Task(Identified, Signed):
    class WaitingFor(models.TextChoices):
        ANSWER = "answer"
        MODEL = "model"

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="tasks", db_index=False)
    title = models.CharField(max_length=limits.TITLE)
    brief = models.TextField()
    criteria = models.TextField(blank=True)
    priority = models.SmallIntegerField(choices=Priority, default=Priority.NORMAL)

    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    # Why it is in that state: the question that it asked, or what went wrong.
    state_note = models.TextField(blank=True)
    state_changed_at = models.DateTimeField(default=timezone.now)
    waiting_for = models.CharField(max_length=16, choices=WaitingFor, blank=True)
    resume_at = models.DateTimeField(null=True)
    # Runs that have come to nothing since the task last got anywhere.
    failed_attempts = models.PositiveSmallIntegerField(default=0)
    output = models.OneToOneField("Output", null=True, on_delete=models.SET_NULL, related_name="current_of")
    last_seq = models.PositiveIntegerField(default=0)

    objects = Tasks.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "state", "-priority", "created_at"], name="tasks_in_turn"),
            models.Index(fields=["workspace", "-created_at"], name="tasks_newest"),
            models.Index(fields=["resume_at"], condition=Q(resume_at__isnull=False), name="tasks_to_resume"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("task", args=[self.id])

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def awaits_verdict(self) -> bool:
        return self.state in AWAITING_VERDICT

    @property
    def awaits_answer(self) -> bool:
        return self.waiting_for == self.WaitingFor.ANSWER

    @property
    def can_retry(self) -> bool:
        return self.state in Move.RETRY.sources and not self.awaits_answer


class Runs(models.QuerySet["Run"]):
    def live(self) -> Self:
        return self.filter(ended_at=None)

    def held(self) -> Self:
        return self.live().filter(lease_until__gt=Now())


class Run(Identified):
    """One attempt at a task."""

    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="runs")
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="runs")
    slot = models.PositiveSmallIntegerField()
    mission = models.ForeignKey(Mission, on_delete=models.RESTRICT, related_name="runs")
    model_name = models.CharField(max_length=500)
    recalled = models.ManyToManyField(MemoryVersion, related_name="runs")
    started_at = models.DateTimeField(default=timezone.now)
    lease_until = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    # The end of what the model is writing now, and a count of its updates for open pages.
    draft = models.TextField(blank=True)
    draft_is_reasoning = models.BooleanField(default=False)
    draft_ticks = models.PositiveIntegerField(default=0)

    objects = Runs.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["task"], condition=Q(ended_at=None), name="one_live_run_a_task"),
            models.UniqueConstraint(
                fields=["workspace", "slot"], condition=Q(ended_at=None), name="one_live_run_a_slot"
            ),
        ]

    @property
    def worker(self) -> Actor:
        return Actor(ActorKind.WORKER, "Worker", Role.VIEWER, workspace_ids=frozenset([self.workspace_id]))


class Output(Identified, Signed):
    """One version of a task's result. Its text never changes."""

    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="outputs", db_index=False)
    # Null for a reviewer's edit.
    run = models.ForeignKey(Run, null=True, on_delete=models.RESTRICT, related_name="outputs")
    version = models.PositiveIntegerField()
    previous = models.ForeignKey("self", null=True, on_delete=models.CASCADE, related_name="+")
    text = models.TextField(blank=True)
    shape_kind = models.CharField(max_length=16)
    approach = models.TextField(blank=True)
    assumptions = models.TextField(blank=True)
    ending = models.CharField(max_length=16, default=Ending.COMPLETE.value)
    problem = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "version"], name="one_output_a_version")]

    @property
    def is_complete(self) -> bool:
        return self.ending == Ending.COMPLETE


class Event(Signed):
    """One line of a task's transcript. Lines are only ever added."""

    class Kind(models.TextChoices):
        CREATED = "created"
        MESSAGE = "message"
        REVISION = "revision"
        PROMPT = "prompt"
        REASONING = "reasoning"
        REPLY = "reply"
        TOOL_RESULT = "tool_result"
        QUESTION = "question"
        OUTPUT = "output"
        VERDICT = "verdict"
        UNDO = "undo"
        NOTE = "note"
        PROBLEM = "problem"

    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="events", db_index=False)
    seq = models.PositiveIntegerField()
    kind = models.CharField(max_length=16, choices=Kind)
    text = models.TextField(blank=True)
    data = models.JSONField(default=dict)
    output = models.ForeignKey(Output, null=True, on_delete=models.CASCADE, related_name="+")

    class Meta:
        ordering = ["seq"]
        constraints = [models.UniqueConstraint(fields=["task", "seq"], name="one_event_a_seq")]
