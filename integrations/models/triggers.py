from django.db import models
from django.db.models import Q
from django.urls import reverse

from foundation import limits
from foundation.accounts.models import Signed
from foundation.ids import Identified, IdField
from integrations.models.errands import Errand, Launch
from supervision.models import Request
from tasks.models import Output, Run, Task
from workspaces.models import Workspace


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
