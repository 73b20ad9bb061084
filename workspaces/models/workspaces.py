from typing import Self

from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.accounts.models import Signed, User
from foundation.ids import Identified
from foundation.llm.models import ChatModel
from foundation.prepared import prepared
from workspaces.shapes import Shape, ShapeKind

_NEXT_PULSE = F("pulse") + 1


class Workspaces(models.QuerySet["Workspace"]):
    def visible_to(self, actor: Actor) -> Self:
        return self.filter(actor.scope("id"))

    def active(self) -> Self:
        return self.filter(archived_at=None)

    def open(self) -> Self:
        """Those that take new tasks."""
        return self.active().filter(closed_at=None)

    def lasting(self) -> Self:
        """Those that requests are routed to."""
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

    name = models.CharField(max_length=limits.NAME)
    mission_version = models.PositiveIntegerField(default=0)
    runner = models.CharField(max_length=16, choices=Runner, default=Runner.BUILTIN)
    # Null means the account's default.
    model = models.ForeignKey(ChatModel, null=True, on_delete=models.SET_NULL, related_name="workspaces")
    # It does the work while that model is down or rate-limited.
    fallback_model = models.ForeignKey(
        ChatModel, null=True, on_delete=models.SET_NULL, related_name="fallback_for"
    )
    # Null means one for the built-in agent, and as many as outside agents ask for.
    runs_at_once = models.PositiveSmallIntegerField(null=True)
    # No new task starts while this many are running or waiting for review.
    review_limit = models.PositiveIntegerField(null=True)
    review_policy = models.CharField(max_length=16, choices=ReviewPolicy, default=ReviewPolicy.PERSON)
    # Under sampled review, the percentage of familiar tasks that still go to people. Null is full review.
    review_sample = models.PositiveSmallIntegerField(null=True)
    # What the supervisor's own verdicts teach goes into memory without waiting for a person.
    learns_from_judge = models.BooleanField(default=False)
    # The modes that were chosen for built-in tools, by name. `tasks.tools.modes` reads it.
    tool_modes = models.JSONField(default=dict)
    # A specialist for one request, to which nothing else is routed.
    is_temporary = models.BooleanField(default=False)
    shape_kind = models.CharField(max_length=16, choices=ShapeKind, default=ShapeKind.TEXT)
    # One choice a line, or a JSON schema. Text, because PostgreSQL's JSON would reorder a schema's keys.
    shape_spec = models.TextField(blank=True)
    keeps_examples = models.BooleanField(default=True)
    # And lessons, as another task is given them.
    masks_examples = models.BooleanField(default=True)
    # An admin's own regular expressions for identifiers, one a line.
    mask_patterns = models.TextField(blank=True)
    # What verdicts would teach waits in "Needs you".
    lessons_need_approval = models.BooleanField(default=False)
    recall_tokens = models.PositiveIntegerField(default=4000)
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

    objects = Workspaces.as_manager()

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
    def why_closed(self) -> str:
        """Its worker can read this, so it names no other workspace."""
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

    @property
    def model_in_use(self) -> ChatModel | None:
        return self.model or ChatModel.objects.default()

    def stand_in_for(self, usual: ChatModel | None) -> ChatModel | None:
        """The fallback, if it should do the work of the usual model now."""
        fallback = self.fallback_model if usual and usual.is_away else None
        return (
            fallback
            if fallback and fallback.state == ChatModel.State.READY and not fallback.is_busy
            else None
        )


def lock_workspace(workspace_id: str) -> None:
    """Every change inside a workspace begins with this, so its changes happen one at a time on both
    databases, locks are always taken in one order, and its pulse rises in the order of commits."""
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
def _with_id(workspace_id: str) -> Workspaces:
    return Workspace.objects.filter(pk=workspace_id).order_by()


@prepared
def _if_open(workspace_id: str) -> Workspaces:
    return Workspace.objects.open().filter(pk=workspace_id, is_merged=False).order_by()


@prepared
def _pulse(workspace_id: str) -> models.QuerySet[Workspace, int]:
    return Workspace.objects.filter(pk=workspace_id).order_by().values_list("pulse", flat=True)


@prepared
def _mission(workspace_id: str, version: int) -> models.QuerySet[Mission]:
    return Mission.objects.filter(workspace=workspace_id, version=version)
