"""Schedules and triggers, the work that they start, and the record of each start."""

from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.urls import reverse

from foundation import limits
from foundation.accounts.models import Signed
from foundation.ids import Identified, IdField
from integrations.automations.timing import Timing
from supervision.merges import after_merges
from supervision.plans.models import SavedPlan
from supervision.requests.models import Request
from tasks.files.models import StoredFile
from tasks.models import Output, Priority, Run, Sourced, Task
from workspaces.models import Workspace


class Errand(Identified, Signed, Sourced):
    """An automation: what a schedule or a subscription starts, with the rights of whoever last saved it."""

    class Kind(models.TextChoices):
        REQUEST = "request", "A request"
        TASK = "task", "A task for one worker"
        PLAN = "plan", "A saved plan"

    kind = models.CharField(max_length=16, choices=Kind)
    title = models.CharField(max_length=limits.TITLE)
    text = models.TextField(blank=True)
    is_paused = models.BooleanField(default=False)
    updated_at = models.DateTimeField(auto_now=True)

    planning = models.CharField(max_length=16, choices=Request.Planning, default=Request.Planning.AUTO)

    # It stays through a merge, so that undoing the merge brings the work back.
    workspace = models.ForeignKey(Workspace, null=True, on_delete=models.CASCADE, related_name="+")
    criteria = models.TextField(blank=True)
    priority = models.SmallIntegerField(choices=Priority, default=Priority.NORMAL)
    is_for_person = models.BooleanField(default=False)
    # What each of its tasks fires once it is approved.
    event = models.ForeignKey("Trigger", null=True, on_delete=models.SET_NULL, related_name="+")

    plan = models.ForeignKey(SavedPlan, null=True, on_delete=models.SET_NULL, related_name="+")
    inputs = models.JSONField(default=dict)

    def files_by_key(self) -> "dict[str, ErrandFile]":
        return {file.key: file for file in ErrandFile.objects.filter(errand=self.pk)}

    @property
    def current_workspace_id(self) -> str | None:
        return after_merges(self.workspace).id if self.workspace else None


class ErrandFile(StoredFile):
    errand = models.ForeignKey(Errand, on_delete=models.CASCADE, related_name="files")
    # The saved plan's input that it fills, or else its file name.
    key = models.CharField(max_length=limits.TITLE)

    class Meta:
        ordering = ["key"]

    def get_absolute_url(self) -> str:
        return reverse("errand_file", args=[self.id])


class Chain(models.Model):
    """All the work that follows, by triggers, from one first firing."""

    started = models.PositiveIntegerField(default=0)


class Launch(Identified, Signed):
    """One start of an automation: for a slot of its schedule, a firing of its trigger, or by hand."""

    class State(models.TextChoices):
        PENDING = "pending", "Starting"
        STARTED = "started", "Started"
        WAITING = "waiting", "Needs input"
        HELD = "held", "Held back"
        FAILED = "failed", "Could not start"
        SKIPPED = "skipped", "Skipped"

    errand = models.ForeignKey(Errand, on_delete=models.CASCADE, related_name="launches", db_index=False)
    slot = models.DateTimeField(null=True)
    firing = models.ForeignKey("Firing", null=True, on_delete=models.CASCADE, related_name="launches")
    chain = models.ForeignKey(Chain, null=True, on_delete=models.SET_NULL, related_name="+")
    # How many firings lead to it.
    depth = models.PositiveSmallIntegerField(default=0)
    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
    note = models.TextField(blank=True)
    task = models.OneToOneField(Task, null=True, on_delete=models.SET_NULL, related_name="+")
    request = models.OneToOneField(Request, null=True, on_delete=models.SET_NULL, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["errand", "slot"], name="one_launch_a_slot")]
        indexes = [
            models.Index(fields=["errand", "-created_at"], name="launches_newest"),
            models.Index(fields=["state", "created_at"], name="launches_by_state"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("launch", args=[self.id])

    @property
    def automation_url(self) -> str:
        if self.firing:
            return reverse("trigger", args=[self.firing.trigger_id])
        return reverse("schedule", args=[self.errand_id])

    @property
    def is_late(self) -> bool:
        return self.slot is not None and self.created_at - self.slot > timedelta(minutes=2)

    @property
    def is_stuck(self) -> bool:
        return self.state in STUCK


STUCK = (Launch.State.WAITING, Launch.State.HELD, Launch.State.FAILED)


class Schedule(Errand):
    # Either a cron expression or one moment.
    cron = models.CharField(max_length=limits.CRON, blank=True)
    once_at = models.DateTimeField(null=True)
    zone = models.CharField(max_length=64)
    # Null while it is paused, and after its last slot.
    next_at = models.DateTimeField(null=True)
    # The ids of the tasks and requests that a card copied into it, with spaces between them.
    sources = models.TextField(blank=True, default="", db_default="")

    class Meta:
        indexes = [models.Index(fields=["next_at"], condition=Q(next_at__isnull=False), name="schedules_due")]

    def get_absolute_url(self) -> str:
        return reverse("schedule", args=[self.id])

    @property
    def timing(self) -> Timing:
        return Timing(self.zone, self.cron, self.once_at)


class Trigger(Identified, Signed):
    name = models.CharField(max_length=limits.NAME, unique=True)
    # The workers that may publish it read this.
    description = models.TextField(blank=True)
    is_paused = models.BooleanField(default=False)
    # Every approved task of these fires it.
    watched = models.ManyToManyField(Workspace, related_name="+")
    publishers = models.ManyToManyField(Workspace, related_name="+")
    # Empty while it has no inbound address.
    address_hash = models.CharField(max_length=64, blank=True, db_index=True)
    encrypted_secret = models.TextField(blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("trigger", args=[self.id])


class Subscription(Errand):
    trigger = models.ForeignKey(Trigger, on_delete=models.CASCADE, related_name="subscriptions")

    def get_absolute_url(self) -> str:
        return reverse("subscription", args=[self.id])


class Firing(Identified, Signed):
    class Source(models.TextChoices):
        WEBHOOK = "webhook", "Webhook"
        APPROVAL = "approval", "Approved task"
        WORKER = "worker", "Published by a worker"
        HAND = "hand", "By hand"

    trigger = models.ForeignKey(Trigger, on_delete=models.CASCADE, related_name="firings", db_index=False)
    source = models.CharField(max_length=16, choices=Source)
    task = models.ForeignKey(Task, null=True, on_delete=models.SET_NULL, related_name="+")
    # Where it is the payload. Its files go along.
    output = models.ForeignKey(Output, null=True, on_delete=models.SET_NULL, related_name="+")
    # A hash of whatever tells a repeat of it from a new one.
    key = models.CharField(max_length=64, blank=True)
    payload = models.TextField(blank=True)
    is_erased = models.BooleanField(default=False)
    # Only the start of its payload is left.
    is_pruned = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["trigger", "key"], condition=~Q(key=""), name="one_firing_a_key")
        ]
        indexes = [
            models.Index(fields=["trigger", "-created_at"], name="firings_newest"),
            models.Index(fields=["created_at"], condition=Q(is_pruned=False), name="firings_whole"),
        ]


class PayloadCopy(models.Model):
    """Work that a subscription started before it was deleted, so that an erasure can still find it."""

    # The firing may have gone with its trigger.
    firing_id = IdField(db_index=True)
    # The task that fired it.
    source = models.ForeignKey(Task, null=True, on_delete=models.SET_NULL, related_name="+")
    task = models.OneToOneField(Task, null=True, on_delete=models.CASCADE, related_name="+")
    request = models.OneToOneField(Request, null=True, on_delete=models.CASCADE, related_name="+")


class Publication(Signed):
    """A firing that waits for its task's approval. Without a run, its payload will be the approved output."""

    trigger = models.ForeignKey(Trigger, on_delete=models.CASCADE, related_name="+")
    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="+")
    run = models.ForeignKey(Run, null=True, on_delete=models.CASCADE, related_name="+")
    # Where the transcript stood.
    seq = models.PositiveIntegerField(default=0)
    payload = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]


class Offshoot(models.Model):
    """A task that a worker made while on a chain's work, and that therefore belongs to that chain."""

    task = models.OneToOneField(Task, primary_key=True, on_delete=models.CASCADE, related_name="+")
    launch = models.ForeignKey(Launch, on_delete=models.CASCADE, related_name="+")
