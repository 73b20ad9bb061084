"""Proposals, the rules of autopilot, and the lock under which the team changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Self

from django.db import models, transaction
from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import SUPERVISOR, Actor, ActorKind, Role
from foundation.accounts.models import Signed
from foundation.ids import Identified, IdField
from foundation.statistics import Rate
from workspaces.memory.models import MemoryChange, MemoryItem
from workspaces.models import Mission, Workspace

LOOK_EVERY_SECONDS = 3600


class ProposalQuerySet(models.QuerySet["Proposal"]):
    def undecided(self) -> Self:
        return self.filter(state__in=(Proposal.State.OPEN, Proposal.State.SNOOZED))

    def observed(self) -> Self:
        return self.filter(by_id=SUPERVISOR.id)

    def due_to_wake(self) -> Self:
        return self.filter(state=Proposal.State.SNOOZED, snoozed_until__lte=timezone.now())

    def with_workspaces(self) -> Self:
        return self.select_related("workspace", "other", "created")


class Proposal(Identified, Signed):
    """A change to the team. It refers to tasks and requests by id, but its wording may quote them."""

    class Kind(models.TextChoices):
        CREATE = "create", "Create a workspace"
        NARROW = "narrow", "Narrow a mission"
        SPLIT = "split", "Split a workspace"
        REDIRECT = "redirect", "Redirect a kind of task"
        ADOPT = "adopt", "Write a kind of task into a mission"
        EXPAND = "expand", "Expand a mission"
        MERGE = "merge", "Merge two workspaces"
        PREFER = "prefer", "Send more work to the better worker"

    class State(models.TextChoices):
        OPEN = "open", "Open"
        SNOOZED = "snoozed", "Snoozed"
        ACCEPTED = "accepted", "Accepted"
        DISMISSED = "dismissed", "Dismissed"
        WITHDRAWN = "withdrawn", "Withdrawn"
        UNDONE = "undone", "Undone"

    kind = models.CharField(max_length=16, choices=Kind)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    # Why it was withdrawn, or what accepting or undoing it left as it was.
    state_note = models.TextField(blank=True)
    snoozed_until = models.DateTimeField(null=True)
    # Rises whenever the change does, so that nobody accepts one that they have not seen.
    version = models.PositiveIntegerField(default=1)

    # The change. `other` is the workspace that is merged away, or the one that gets the work.
    workspace = models.ForeignKey(Workspace, null=True, on_delete=models.CASCADE, related_name="+")
    other = models.ForeignKey(Workspace, null=True, on_delete=models.CASCADE, related_name="+")
    revised_mission = models.TextField(blank=True)
    new_name = models.CharField(max_length=limits.NAME, blank=True)
    new_mission = models.TextField(blank=True)
    task_ids = models.JSONField(default=list)
    request_ids = models.JSONField(default=list)
    # Those two lists as they were drafted, so that what an edit unticks can be ticked again.
    offered = models.JSONField(default=dict)
    # In a split, those that go along. In a merge, those of `other` that win their conflicts.
    lesson_ids = models.JSONField(default=list)
    # The version of each workspace's mission when it was drafted.
    based_on = models.JSONField(default=dict)
    is_edited = models.BooleanField(default=False)
    worded_by = models.CharField(max_length=500, blank=True)
    # The evidence as it was when words were taken from it, for an erasure to follow.
    worded_from = models.JSONField(default=list)

    # The evidence. Each figure is a label, a count, and what that is out of.
    summary = models.TextField(blank=True)
    figures = models.JSONField(default=list)
    topics = models.JSONField(default=list)
    evidence_ids = models.JSONField(default=list)
    # It rests on what people have said, and not on similarity alone.
    is_confirmed = models.BooleanField(default=False)
    # For recent requests: the id, and where it goes now and would go. Null until that is worked out.
    routing = models.JSONField(null=True)
    # When its wording and routing are due. A try that is under way pushes it ahead, as its lease.
    prepare_at = models.DateTimeField(null=True)

    decided_at = models.DateTimeField(null=True)
    decider_kind = models.CharField(max_length=16, choices=ActorKind, blank=True)
    decider_id = IdField(blank=True)
    decider_name = models.CharField(max_length=150, blank=True)
    undone_at = models.DateTimeField(null=True)
    undoer_name = models.CharField(max_length=150, blank=True)

    # What accepting it did.
    created = models.ForeignKey(Workspace, null=True, on_delete=models.CASCADE, related_name="+")
    missions = models.ManyToManyField(Mission, related_name="+")
    moved_task_ids = models.JSONField(default=list)
    handed_request_ids = models.JSONField(default=list)
    # By id, when somebody had said of one of those that no worker fits.
    none_fits_times = models.JSONField(default=dict)
    moved_sample_ids = models.JSONField(default=list)
    memory_changes = models.ManyToManyField(MemoryChange, related_name="+")
    # A workspace that it has closed, and the pulse up to which its tasks and memory have been followed.
    closed = models.ForeignKey(Workspace, null=True, on_delete=models.CASCADE, related_name="+")
    followed_pulse = models.PositiveBigIntegerField(default=0)
    # What was too much for one transaction, and follows in further ones. Null when there is none.
    examples_to_copy = models.JSONField(null=True)
    tasks_to_return = models.JSONField(null=True)

    objects = ProposalQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["state", "-created_at"], name="proposals_by_state"),
            models.Index(
                fields=["prepare_at"], condition=Q(prepare_at__isnull=False), name="proposals_to_prepare"
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("proposal", args=[self.id])

    @property
    def title(self) -> str:
        new = self.created or self.new_name
        work = f"“{', '.join(self.topics[:3])}”" if self.topics else "one kind of task"
        return {
            "create": f"Create “{new}”",
            "narrow": f"Narrow the mission of {self.workspace}: no more {work}",
            "split": f"Split “{new}” off from {self.workspace}",
            "redirect": f"Redirect {work} from {self.workspace} to {self.other}",
            "adopt": f"Write {work} into the mission of {self.workspace}",
            "expand": f"Expand the mission of {self.workspace} to {work}",
            "merge": f"Merge {self.other} into {self.workspace}",
            "prefer": f"Send {self.other} the work that it shares with {self.workspace}",
        }[self.kind]

    def some_evidence(self, count: int) -> list[str]:
        """Pick ids from the most typical to the least, at an odd step, since a merge's two sides
        alternate."""
        return list(self.evidence_ids[:: max(1, len(self.evidence_ids) // count - 1) | 1][:count])

    @property
    def source_ids(self) -> set[str]:
        """The tasks and requests whose words it may have taken."""
        return {*self.worded_from, *self.evidence_ids, *self.task_ids, *self.request_ids}

    @property
    def workspaces(self) -> list[Workspace]:
        return [each for each in (self.workspace, self.other, self.created) if each]

    @property
    def rates(self) -> list[tuple[str, Rate]]:
        return [(label, Rate(count, out_of)) for label, count, out_of in self.figures if out_of]

    @property
    def copied_lessons(self) -> "models.QuerySet[Carried]":
        return self.carried.filter(is_copy=True, item__kind=MemoryItem.Kind.LESSON)

    @property
    def mission_before(self) -> str:
        workspace = self.workspace
        return workspace.missions.get(version=self.based_on[workspace.id]).text if workspace else ""

    @property
    def is_undecided(self) -> bool:
        return self.state in (self.State.OPEN, self.State.SNOOZED)

    @property
    def is_observed(self) -> bool:
        """Whether the supervisor proposed it, as against an admin or an outside supervisor."""
        return self.by_id == SUPERVISOR.id

    @property
    def makes_workspace(self) -> bool:
        return self.kind in (self.Kind.CREATE, self.Kind.SPLIT)

    @property
    def is_merge(self) -> bool:
        return self.kind == self.Kind.MERGE

    @property
    def is_by_autopilot(self) -> bool:
        return self.decider_id == SUPERVISOR.id

    @property
    def decided_by(self) -> str:
        return "Autopilot" if self.is_by_autopilot else self.decider_name

    @property
    def decider(self) -> Actor:
        """Whoever decided, with the right that they had, for what still follows from their decision."""
        return Actor(ActorKind(self.decider_kind), self.decider_name, Role.ADMIN, self.decider_id)


class Carried(models.Model):
    """Where a merge or a split put one lesson or example."""

    proposal = models.ForeignKey(Proposal, on_delete=models.CASCADE, related_name="carried", db_index=False)
    original = models.ForeignKey(MemoryItem, on_delete=models.CASCADE, related_name="+")
    item = models.ForeignKey(MemoryItem, on_delete=models.CASCADE, related_name="+")
    # Otherwise it was joined to an item that said the same.
    is_copy = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["proposal", "original"], name="carried_once")]


class GrowthRules(models.Model):
    """Autopilot's settings, in one row at most. Looks, and decisions on proposals, take turns by locking
    it."""

    # When the next look is due. One that is under way pushes it ahead, as its lease.
    look_at = models.DateTimeField()
    is_looking = models.BooleanField(default=False)
    looked_at = models.DateTimeField(null=True)
    # Rises with every change to a proposal, for open pages.
    pulse = models.PositiveBigIntegerField(default=0)

    # The first-pass approval that a worker must reliably have before its mission is expanded.
    expand_percent = models.PositiveSmallIntegerField(default=80)
    autopilot_kinds = models.JSONField(default=list)
    most_a_week = models.PositiveSmallIntegerField(default=3)
    hours_between = models.PositiveSmallIntegerField(default=24)


class TextVector(models.Model):
    """The embedding of a task, a request or a step, kept from one look to the next."""

    subject_id = IdField(primary_key=True)
    embedding = models.BinaryField()
    embedded_with = models.CharField(max_length=500)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)


def growth_rules() -> GrowthRules:
    first_look = timezone.now() + timedelta(seconds=LOOK_EVERY_SECONDS)
    return GrowthRules.objects.get_or_create(pk=1, defaults={"look_at": first_look})[0]


@contextmanager
def changing_the_team() -> Iterator[None]:
    """Open a transaction and lock the rules. Take this before any request's lock or workspace's."""
    growth_rules()
    with transaction.atomic():
        GrowthRules.objects.update(pulse=F("pulse") + 1)
        yield
