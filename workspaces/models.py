"""Workspaces, with their settings, lock, missions and members."""

from typing import Any, Self

from django.core.validators import BaseValidator, MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.accounts.models import Signed, User
from foundation.database.prepared import prepared
from foundation.ids import Identified
from foundation.llm.models import ChatModel
from workspaces.shapes import Shape, ShapeKind

_NEXT_PULSE = F("pulse") + 1


def _between(least: int, most: int) -> list[BaseValidator]:
    message = f"Choose a number from {least:,} to {most:,}."
    return [MinValueValidator(least, message), MaxValueValidator(most, message)]


class WorkspaceQuerySet(models.QuerySet["Workspace"]):
    def visible_to(self, actor: Actor) -> Self:
        return self.filter(actor.scope("id"))

    def active(self) -> Self:
        return self.filter(archived_at=None)

    def open(self) -> Self:
        """Keep those that take new tasks."""
        return self.active().filter(closed_at=None)

    def lasting(self) -> Self:
        """Keep those that requests are routed to."""
        return self.open().filter(is_temporary=False)

    def touch(self) -> None:
        """Tell open pages that something has changed."""
        self.update(pulse=_NEXT_PULSE)


class Workspace(Identified):
    class Runner(models.TextChoices):
        BUILTIN = "builtin", "The built-in agent"
        EXTERNAL = "external", "An outside agent, over MCP"

    class ReviewPolicy(models.TextChoices):
        PERSON = "person", "A person"
        SUPERVISOR_FIRST = "supervisor_first", "The supervisor first, then a person"
        SUPERVISOR = "supervisor", "The supervisor, which asks a person when it is unsure"

    class PlanReview(models.TextChoices):
        ANSWER = "answer", "The answer, and whatever acts on the outside"
        EVERY_STEP = "every_step", "Every step"

    class Examples(models.TextChoices):
        MASKED = "masked", "Masked"
        VERBATIM = "verbatim", "Word for word"
        NONE = "none", "Not at all"

    # What `configure_workspace` may change, in the order of the settings form. A field's label, help and
    # validators are its own. `schemas.Settings` has the same for MCP and REST.
    SETTINGS = (
        "name",
        "runner",
        "model",
        "fallback_model",
        "shape",
        "runs_at_once",
        "review_policy",
        "plan_review",
        "learns_from_judge",
        "lessons_need_approval",
        "review_limit",
        "recall_tokens",
        "examples",
        "mask_patterns",
        "test_command",
    )

    name = models.CharField(max_length=limits.NAME)
    mission_version = models.PositiveIntegerField(default=0)
    runner = models.CharField("who does the work", max_length=16, choices=Runner, default=Runner.BUILTIN)
    # Null means the account's default.
    model = models.ForeignKey(ChatModel, models.SET_NULL, null=True, blank=True, related_name="workspaces")
    fallback_model = models.ForeignKey(
        ChatModel,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="fallback_for",
        help_text="Does the work while the model is down or rate-limited.",
    )
    runs_at_once = models.PositiveSmallIntegerField(
        null=True,
        blank=True,
        validators=_between(1, limits.RUNS_AT_ONCE),
        help_text="How many tasks it works on at the same time. Empty means one for the built-in agent, "
        "and as many as outside agents ask for.",
    )
    # Running tasks count too.
    review_limit = models.PositiveIntegerField(
        "most outputs ahead of review",
        null=True,
        blank=True,
        validators=_between(1, 100_000),
        help_text="It waits when this many are unreviewed, so that your corrections reach the rest. "
        "Leave it empty for no limit.",
    )
    review_policy = models.CharField(
        "who reviews its outputs",
        max_length=16,
        choices=ReviewPolicy,
        default=ReviewPolicy.PERSON,
        help_text="The supervisor checks each acceptance criterion, and sends weak work back. "
        "A person can overrule it.",
    )
    plan_review = models.CharField(
        "in a plan, review",
        max_length=16,
        choices=PlanReview,
        default=PlanReview.ANSWER,
        # Workspaces from before this setting had every step reviewed, and keep that.
        db_default=PlanReview.EVERY_STEP,
        help_text="With “The supervisor first, then a person”, it is always every step.",
    )
    # Under sampled review, the percentage of familiar tasks that still go to people. Null is full review.
    review_sample = models.PositiveSmallIntegerField(null=True)
    learns_from_judge = models.BooleanField(
        "learn from the supervisor's reviews without asking",
        default=False,
        help_text="Otherwise the lessons and examples that they would teach wait for a person. "
        "Leave this off if tasks hold text from strangers.",
    )
    # The modes that were chosen for built-in tools, by name. `tasks.tools.services` reads it.
    tool_modes = models.JSONField(default=dict)
    # A specialist for one request, to which nothing else is routed.
    is_temporary = models.BooleanField(default=False)
    shape_kind = models.CharField(
        "shape of the output", max_length=16, choices=ShapeKind, default=ShapeKind.TEXT
    )
    # One choice a line, or a JSON schema. Text, because PostgreSQL's JSON would reorder a schema's keys.
    shape_spec = models.TextField(blank=True)
    keeps_examples = models.BooleanField(default=True)
    # And lessons, as another task is given them.
    masks_examples = models.BooleanField(default=True)
    mask_patterns = models.TextField(
        "your own patterns for identifiers",
        blank=True,
        help_text=r"Regular expressions such as ORD-\d{6}, one a line, in any letter case; "
        f"up to {limits.MASK_PATTERNS}. Review flags what they match when an output takes it from memory, "
        "and masking hides it.",
    )
    test_command = models.CharField(
        max_length=limits.COMMAND,
        blank=True,
        default="",
        db_default="",
        help_text="Such as “make test”. It runs only where the operator of “agentrq work” allows it.",
    )
    lessons_need_approval = models.BooleanField(
        "new lessons need an admin's approval",
        default=False,
        help_text="The lessons that verdicts would teach wait in “Needs you”, and reach no task until then.",
    )
    recall_tokens = models.PositiveIntegerField(
        "memory budget",
        default=4000,
        validators=_between(200, 100_000),
        help_text="Tokens of lessons and examples that a task may be given.",
    )
    # Nothing reads or writes it. It holds what MCP clients stored in 0.1.0, which an upgrade keeps whole.
    notification_settings = models.JSONField(default=dict)
    is_paused = models.BooleanField(default=False)
    was_paused_with_all = models.BooleanField(default=False)
    archived_at = models.DateTimeField(null=True)
    # It takes no new tasks, and is archived once it has finished those that it had started.
    closed_at = models.DateTimeField(null=True)
    is_merged = models.BooleanField(default=False)
    last_started_at = models.DateTimeField(null=True)
    pulse = models.PositiveBigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(auto_now=True)

    objects = WorkspaceQuerySet.as_manager()

    class Meta:
        ordering = [Lower("name")]
        constraints = [
            models.UniqueConstraint(Lower("name"), condition=Q(archived_at=None), name="one_workspace_a_name")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("inbox", args=[self.id])

    @property
    def is_external(self) -> bool:
        return self.runner == self.Runner.EXTERNAL

    @property
    def reviews_every_step(self) -> bool:
        """Whether an admin requires more review than the planner may ask for."""
        is_doubled = self.review_policy == self.ReviewPolicy.SUPERVISOR_FIRST
        return is_doubled or self.plan_review == self.PlanReview.EVERY_STEP

    @property
    def why_closed(self) -> str:
        """Say why it takes no tasks, or "". Its worker can read this, so it names no other workspace."""
        if self.is_merged:
            return f"{self} was merged into another workspace, and takes no new tasks."
        if self.archived_at or self.closed_at:
            return f"{self} is {'archived' if self.archived_at else 'closing'}, and takes no new tasks."
        return ""

    @property
    def mission(self) -> "Mission":
        return _mission(self.id, self.mission_version).get()

    @property
    def shape(self) -> Shape:
        return Shape(ShapeKind(self.shape_kind), self.shape_spec)

    @shape.setter
    def shape(self, shape: Shape) -> None:
        self.shape_kind, self.shape_spec = shape.kind, shape.spec

    @property
    def examples(self) -> Examples:
        if not self.keeps_examples:
            return self.Examples.NONE
        return self.Examples.MASKED if self.masks_examples else self.Examples.VERBATIM

    @examples.setter
    def examples(self, examples: Examples) -> None:
        self.keeps_examples = examples != self.Examples.NONE
        # Without examples there are still lessons to mask.
        self.masks_examples = examples != self.Examples.VERBATIM

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.SETTINGS}

    @property
    def model_in_use(self) -> ChatModel | None:
        return self.model or ChatModel.objects.default()

    def fallback_if_needed(self, usual: ChatModel | None) -> ChatModel | None:
        """Return the fallback model, if it should do the work of the usual one now."""
        fallback = self.fallback_model if usual and usual.is_away else None
        return (
            fallback
            if fallback and fallback.state == ChatModel.State.READY and not fallback.is_busy
            else None
        )


def lock_workspace(workspace_id: str) -> None:
    """Lock the workspace by raising its pulse. Every change inside it begins so, which puts changes and locks
    in one order on both databases, and makes the pulse rise in the order of commits."""
    _with_id(workspace_id).update(pulse=_NEXT_PULSE)


def lock_if_open(workspace_id: str) -> bool:
    """Lock the workspace as `lock_workspace` does, unless it takes no new tasks."""
    return bool(_if_open(workspace_id).update(pulse=_NEXT_PULSE))


def note_start(workspace_id: str) -> None:
    """Send the workspace to the back of the line for a thread."""
    _with_id(workspace_id).update(last_started_at=timezone.now())


def pulse_of(workspace_id: str) -> int:
    return _pulse(workspace_id).get()


class Mission(Signed):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="missions")
    version = models.PositiveIntegerField()
    text = models.TextField()
    reason = models.CharField(max_length=limits.TITLE)

    class Meta:
        ordering = ["-version"]
        constraints = [models.UniqueConstraint(fields=["workspace", "version"], name="one_mission_a_version")]


class Member(models.Model):
    """A workspace that is open to a person who does not see them all."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="members")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="memberships")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "workspace"], name="one_membership")]


class AllowedTool(Signed):
    """A tool of an outside agent's own that it may use here without asking."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="allowed_tools")
    name = models.CharField(max_length=limits.TITLE)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_allowance_a_tool")]


@prepared
def _with_id(workspace_id: str) -> WorkspaceQuerySet:
    return Workspace.objects.filter(pk=workspace_id).order_by()


@prepared
def _if_open(workspace_id: str) -> WorkspaceQuerySet:
    return Workspace.objects.open().filter(pk=workspace_id, is_merged=False).order_by()


@prepared
def _pulse(workspace_id: str) -> models.QuerySet[Workspace, int]:
    return Workspace.objects.filter(pk=workspace_id).order_by().values_list("pulse", flat=True)


@prepared
def _mission(workspace_id: str, version: int) -> models.QuerySet[Mission]:
    return Mission.objects.filter(workspace=workspace_id, version=version)
