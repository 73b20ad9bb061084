"""The router's samples, settings and decisions."""

from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from foundation.accounts.models import Signed
from foundation.ids import Identified
from supervision.plans.models import Step
from supervision.requests.models import Request
from tasks.models import Task
from workspaces.models import Workspace


class DecisionQuerySet(models.QuerySet["Decision"]):
    def for_log(self) -> Self:
        heavy = ("request__text", "request__embedding")
        return self.select_related("request", "workspace").defer(*heavy).order_by("-created_at", "id")


class Decision(Identified, Signed):
    """Who was given a request or one of its steps, and why."""

    class Decider(models.TextChoices):
        EMBEDDINGS = "embeddings", "Embeddings"
        MODEL = "model", "The routing model"
        PLANNER = "planner", "The planner"
        PERSON = "person", "A person"
        PROPOSAL = "proposal", "A change to the team"
        THREAD = "thread", "Its thread"
        NOBODY = "nobody", "Nobody"

    class Outcome(models.TextChoices):
        RIGHT = "right", "Right worker"
        WRONG = "wrong", "Wrong worker"

    request = models.ForeignKey(Request, on_delete=models.CASCADE, related_name="decisions")
    step = models.ForeignKey(Step, null=True, on_delete=models.SET_NULL, related_name="decisions")
    workspace = models.ForeignKey(Workspace, null=True, on_delete=models.SET_NULL, related_name="+")
    task = models.ForeignKey(Task, null=True, on_delete=models.SET_NULL, related_name="+")
    decider = models.CharField(max_length=16, choices=Decider)
    confidence = models.FloatField(null=True)
    rationale = models.TextField(blank=True)
    # Best first: workspace_id, name, confidence and held.
    candidates = models.JSONField(default=list)
    # Blank until somebody has reviewed or moved the work.
    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)

    objects = DecisionQuerySet.as_manager()

    class Meta:
        ordering = ["created_at"]
        indexes = [
            models.Index(fields=["-created_at"], name="decisions_newest"),
            models.Index(fields=["decider", "-created_at"], name="decisions_by_decider"),
        ]


class Guess(models.Model):
    """What the embeddings or the model favoured, even if too unsure to route there. Calibration's data."""

    decision = models.ForeignKey(Decision, on_delete=models.CASCADE, related_name="guesses")
    # The task whose fate shows whether it was right.
    task = models.ForeignKey(Task, null=True, on_delete=models.SET_NULL, related_name="+")
    # Several when they fit alike.
    workspace_ids = models.JSONField()
    # Each embedding model and each chat model is calibrated by itself.
    made_with = models.CharField(max_length=600)
    # Log odds before calibration, and the confidence that was shown.
    odds = models.FloatField()
    confidence = models.FloatField()
    was_right = models.BooleanField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["made_with", "-id"], condition=Q(was_right__isnull=False), name="checked_guesses"
            )
        ]


class Sample(models.Model):
    """A text that is known to belong to a workspace, or known not to."""

    class Source(models.TextChoices):
        CHOICE = "choice", "Somebody chose the workspace"
        VERDICT = "verdict", "A reviewer's verdict"
        REDIRECT = "redirect", "The task was moved"
        IMPORT = "import", "Imported"
        HANDED = "handed", "A change to the team handed it over"
        REASSIGNED = "reassigned", "A change to the team took such work from its worker"

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="+")
    task = models.OneToOneField(Task, null=True, on_delete=models.CASCADE, related_name="+")
    # The text and `belongs` never change: a correction is a new row, which every process notices.
    text = models.TextField()
    belongs = models.BooleanField(default=True)
    source = models.CharField(max_length=16, choices=Source)
    embedding = models.BinaryField(null=True)
    embedded_with = models.CharField(max_length=500, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["embedded_with"], name="samples_by_model")]


class EmbeddedMission(models.Model):
    """The vectors of a mission's phrases, so that no process has to make them again."""

    workspace = models.OneToOneField(Workspace, primary_key=True, on_delete=models.CASCADE, related_name="+")
    # Of the embedding model's name and the phrases.
    digest = models.CharField(max_length=64)
    embeddings = models.BinaryField()


class RoutingRules(models.Model):
    """The router's settings, in one row at most."""

    # The least confidence at which a request is routed without asking.
    threshold = models.FloatField()
