"""Steps, their pieces, saved plans and lessons on briefs."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from foundation import limits
from foundation.accounts.models import Signed
from foundation.database.versions import version_of
from foundation.ids import Identified, IdField
from supervision.requests.models import Request
from tasks.models import Output, Task
from workspaces.models import Workspace


class Step(Identified):
    """One delegation. Its state is that of its pieces."""

    class InAnswer(models.TextChoices):
        AUTO = "auto", "Unless another step of the answer builds on it"
        YES = "yes", "Yes"
        NO = "no", "No"

    request = models.ForeignKey(Request, on_delete=models.CASCADE, related_name="steps")
    position = models.PositiveSmallIntegerField(default=0)
    title = models.CharField(max_length=limits.TITLE)

    # Null until somebody is chosen, or its specialist has been spawned.
    workspace = models.ForeignKey(Workspace, null=True, on_delete=models.RESTRICT, related_name="+")
    specialist_role = models.CharField(max_length=limits.NAME, blank=True)
    specialist_context = models.TextField(blank=True)
    specialist_tools = models.JSONField(default=list)
    rationale = models.TextField(blank=True)
    confidence = models.FloatField(null=True)

    # The brief. A step without a goal passes the request on word for word.
    goal = models.TextField(blank=True)
    context = models.TextField(blank=True)
    inputs = models.TextField(blank=True)
    constraints = models.TextField(blank=True)
    expected_output = models.TextField(blank=True)
    criteria = models.TextField(blank=True)
    gets_request = models.BooleanField(default=False)
    filenames = models.JSONField(default=list)

    # The ids of the steps that it waits for, and whose approved outputs it is given.
    after = models.JSONField(default=list)
    # It is done once for each of these, or for each item in the output of one of those steps.
    items = models.JSONField(default=list)
    items_from = IdField(blank=True)
    review = models.CharField(max_length=16, choices=Task.Review, default=Task.Review.USUAL)
    # Empty in steps from before plans had a deliverable, which are all in their answers.
    in_answer = models.CharField(max_length=8, choices=InAnswer, default=InAnswer.AUTO, db_default="")
    # The ids of the steps of an earlier answer, of which its output is the new version.
    replaces = models.JSONField(default=list, db_default=[])

    # The model wrote the brief, and nobody has changed it.
    is_as_planned = models.BooleanField(default=False)
    # The step of another request that it is a copy of, for an erasure to follow.
    copied_from = IdField(blank=True, default="", db_default="", db_index=True)
    is_skipped = models.BooleanField(default=False)
    # Why it could not start.
    problem = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    # A new plan took its place. It is kept for the story.
    dropped_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["position"]

    @property
    def is_verbatim(self) -> bool:
        return not self.goal

    @property
    def predates_deliverables(self) -> bool:
        return not self.in_answer

    @property
    def is_marked(self) -> bool:
        """Whether it stays in the answer even if other steps build on it."""
        return self.in_answer == self.InAnswer.YES or self.predates_deliverables

    @property
    def fans_out(self) -> bool:
        return bool(self.items or self.items_from)


class Piece(Identified):
    """A step, or one item of it, as a task."""

    step = models.ForeignKey(Step, on_delete=models.CASCADE, related_name="pieces")
    position = models.PositiveSmallIntegerField(default=0)
    item = models.TextField(blank=True)
    task = models.OneToOneField(Task, on_delete=models.CASCADE, related_name="+")
    # The ids of the outputs that it was given. When they are no longer the approved ones, it is done again.
    built_on = models.JSONField(default=list)
    is_skipped = models.BooleanField(default=False)
    # What the requester accepted. Its verdict can still be overruled, and the request then says so.
    accepted = models.ForeignKey(Output, null=True, on_delete=models.SET_NULL, related_name="+")
    # Why this worker, as it was said at the time.
    rationale = models.TextField(blank=True)
    confidence = models.FloatField(null=True)
    # Whether its task has shown yet if the brief was good, and what counts against it.
    is_brief_tried = models.BooleanField(default=False)
    brief_faults = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)
    replaced_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["position", "created_at"]
        constraints = [
            models.UniqueConstraint(
                fields=["step", "position"], condition=Q(replaced_at=None), name="one_piece_an_item"
            )
        ]
        indexes = [
            models.Index(fields=["-created_at"], condition=Q(is_brief_tried=True), name="tried_briefs")
        ]


class SavedPlan(Identified, Signed):
    name = models.CharField(max_length=limits.NAME)
    # The request and its steps, with {{name}} wherever a text input goes.
    text = models.TextField()
    steps = models.JSONField()
    text_inputs = models.JSONField(default=list)
    file_inputs = models.JSONField(default=list)

    class Meta:
        ordering = [Lower("name")]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_plan_a_name")]

    def get_absolute_url(self) -> str:
        return reverse("saved_plan", args=[self.id])

    @property
    def step_titles(self) -> list[str]:
        return [row["title"] for row in self.steps]


class BriefLesson(Identified, Signed):
    """A lesson that the supervisor has learned about writing briefs."""

    class Source(models.TextChoices):
        VERDICT = "verdict", "A reviewer blamed the brief"
        QUESTION = "question", "The worker had to ask"
        ASSUMPTION = "assumption", "The worker had to assume"
        INSTRUCTION = "instruction", "Written by hand"

    class Status(models.TextChoices):
        SUGGESTED = "suggested", "Suggested"
        ACTIVE = "active", "In use"
        RETIRED = "retired", "Retired"

    text = models.TextField()
    source = models.CharField(max_length=16, choices=Source)
    status = models.CharField(max_length=16, choices=Status)
    piece = models.ForeignKey(Piece, null=True, on_delete=models.CASCADE, related_name="lessons")
    # Its place in that piece's transcript.
    seq = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["-created_at"]
        constraints = [models.UniqueConstraint(fields=["piece", "seq"], name="one_brief_lesson_an_event")]

    @property
    def version(self) -> str:
        return version_of({"lesson": self.text})


class SpecialistRules(models.Model):
    """Whether the supervisor may spawn specialists, and with which tools. One row at most."""

    are_allowed = models.BooleanField(default=True)
    # Null until an admin chooses.
    tool_names = models.JSONField(null=True)
