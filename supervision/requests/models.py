"""Requests, their files and their stories."""

from typing import Self

from django.db import models
from django.db.models import Q
from django.urls import reverse

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.accounts.models import Signed
from foundation.database.search import REQUEST_WORDS, search
from foundation.ids import Identified, IdField
from foundation.llm.models import Budget
from foundation.prompts import render_prompt
from tasks.files.models import StoredFile
from tasks.models import Sourced, Task
from workspaces.models import Workspace, WorkspaceQuerySet

BEST_GUESS = "Go ahead with your best guess"


class RequestQuerySet(models.QuerySet["Request"]):
    def visible_to(self, actor: Actor) -> Self:
        """Keep those that an actor sees. A limited one sees their own, while those stay in their scope."""
        if actor.workspace_ids is None:
            return self
        others = Workspace.objects.exclude(pk__in=actor.workspace_ids)
        return self.filter(by_id=actor.id, scope__isnull=False).exclude(involved__in=others)

    def mentioning(self, query: str) -> Self:
        return search(self, query, ("title", "reference", "text"), [REQUEST_WORDS])

    def briefly(self) -> Self:
        return self.defer("text", "embedding")


class Request(Identified, Signed, Sourced):
    class State(models.TextChoices):
        ROUTING = "routing", "Routing"
        UNROUTED = "unrouted", "Needs a worker"
        PLANNING = "planning", "Planning"
        ASKING = "asking", "Question for you"
        PROPOSED = "proposed", "Plan to approve"
        RUNNING = "running", "Running"
        ANSWERED = "answered", "Answered"
        ACCEPTED = "accepted", "Accepted"
        CANCELLED = "cancelled", "Cancelled"
        CONSULTING = "consulting", "Looking it up"
        REPLIED = "replied", "Replied"

    class About(models.TextChoices):
        """Whether it is work for a worker, or a question or an instruction about the team."""

        AUTO = "auto", "Let the supervisor tell"
        WORK = "work", "Work for a worker"
        TEAM = "team", "About the team"

    class Planning(models.TextChoices):
        AUTO = "auto", "Plan if it needs several workers"
        ALWAYS = "always", "Always make a plan"
        NEVER = "never", "One worker, no plan"

    title = models.CharField(max_length=limits.TITLE)
    text = models.TextField()
    planning = models.CharField(max_length=16, choices=Planning, default=Planning.AUTO)
    about = models.CharField(max_length=8, choices=About, default=About.WORK, db_default=About.WORK)
    # It was taken for talk about the team, until a person or the model said that it is work.
    is_known_work = models.BooleanField(default=False, db_default=False)
    # What it carries on from, if it is a follow-up, and the id of the task or request that began its thread.
    follows_request = models.ForeignKey("self", null=True, on_delete=models.SET_NULL, related_name="+")
    follows_task = models.ForeignKey(Task, null=True, on_delete=models.SET_NULL, related_name="+")
    thread_id = IdField(blank=True, default="", db_default="", db_index=True)
    # What its worker was not given of the earlier turns, in a sentence.
    left_out = models.TextField(blank=True, default="", db_default="")
    # The ids of the workspaces that its requester could see; null means all.
    scope = models.JSONField(null=True)
    # Every workspace that has ever had one of its steps.
    involved = models.ManyToManyField(Workspace, related_name="+")
    budget = models.OneToOneField(Budget, null=True, on_delete=models.SET_NULL, related_name="+")

    state = models.CharField(max_length=16, choices=State, default=State.ROUTING)
    # Why it is waiting, or what a person must do.
    state_note = models.TextField(blank=True)
    # When routing or planning is due. A try that is under way pushes it ahead, as its lease.
    think_at = models.DateTimeField(null=True)
    # Rises with each try and each change of state, so that a late result is ignored.
    think_turn = models.PositiveIntegerField(default=0)
    failed_attempts = models.PositiveSmallIntegerField(default=0)
    # Whether somebody is there to answer a question of the supervisor's, and has not been asked one yet.
    may_ask = models.BooleanField(default=False, db_default=False)
    # That question, its choices with the likeliest first, and the answer.
    question = models.TextField(blank=True, default="", db_default="")
    choices = models.JSONField(null=True)
    chosen = models.TextField(blank=True, default="", db_default="")
    # What the person said when they asked for a new plan.
    planning_note = models.TextField(blank=True)
    # Rises with each change of the plan, so that nobody approves one that they have not seen.
    plan_version = models.PositiveIntegerField(default=0)
    plan_approved_at = models.DateTimeField(null=True)
    # The plan that was under way when a new one was asked for, until that is approved. It holds only ids.
    earlier_plan = models.JSONField(null=True)
    # An earlier request like it, whose approved plan is offered as a start.
    similar = models.ForeignKey("self", null=True, on_delete=models.SET_NULL, related_name="+")
    embedding = models.BinaryField(null=True)
    embedded_with = models.CharField(max_length=500, blank=True)
    # Its requester approved all of its answer, and was not asked a second time.
    is_accepted_by_verdict = models.BooleanField(default=False)
    # When somebody said that no worker fits. It then waits for a new one, and asks for nobody.
    none_fits_at = models.DateTimeField(null=True)
    # When other systems are to hear of its state, and the version of the answer that they last heard of.
    release_at = models.DateTimeField(null=True)
    released_answer = models.CharField(max_length=12, blank=True)
    ended_at = models.DateTimeField(null=True)
    share_hash = models.CharField(max_length=64, blank=True)
    pulse = models.PositiveBigIntegerField(default=0)
    # Where its trace and its log lines go on from, in whichever process; see `Span.trace`.
    trace = models.TextField(blank=True, default="", db_default="")

    objects = RequestQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["-created_at"], name="requests_newest"),
            models.Index(fields=["state", "-created_at"], name="requests_by_state"),
            models.Index(fields=["by_id", "-created_at"], name="requests_by_requester"),
            models.Index(fields=["-created_at"], condition=Q(ended_at=None), name="open_requests"),
            models.Index(fields=["reference"], condition=~Q(reference=""), name="requests_by_reference"),
            models.Index(
                fields=["think_at"], condition=Q(think_at__isnull=False), name="requests_to_think_on"
            ),
            models.Index(fields=["share_hash"], condition=~Q(share_hash=""), name="shared_requests"),
            models.Index(
                fields=["release_at"], condition=Q(release_at__isnull=False), name="requests_to_release"
            ),
            models.Index(
                fields=["-plan_approved_at"],
                condition=Q(plan_approved_at__isnull=False),
                name="approved_plans",
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("request", args=[self.id])

    @property
    def is_over(self) -> bool:
        return self.state in (self.State.ACCEPTED, self.State.CANCELLED, self.State.REPLIED)

    @property
    def is_final(self) -> bool:
        """Whether it is over for good. One that only a verdict accepted reopens if that is changed."""
        return self.is_over and not self.is_accepted_by_verdict

    @property
    def is_under_way(self) -> bool:
        """Whether its plan is in force."""
        return self.state in (self.State.RUNNING, self.State.ANSWERED, self.State.ACCEPTED)

    @property
    def is_talk(self) -> bool:
        """Whether it is taken to be about the team, and so is no work."""
        return self.about == self.About.TEAM or self.state == self.State.CONSULTING

    @property
    def is_thinking(self) -> bool:
        return self.state in (self.State.ROUTING, self.State.PLANNING, self.State.CONSULTING)

    @property
    def offered_choices(self) -> list[str]:
        return [*(self.choices or ()), BEST_GUESS]

    @property
    def best_guess(self) -> str:
        """What the supervisor assumes, if its question was left to it."""
        return self.offered_choices[0] if self.chosen == BEST_GUESS else ""

    @property
    def clarification(self) -> str:
        """The supervisor's question with its answer, for a model to read. Empty until there is an answer."""
        if not self.chosen:
            return ""
        return render_prompt(
            "planning/answered", question=self.question, answer=self.chosen, guess=self.best_guess
        )

    @property
    def clarified_text(self) -> str:
        return self.with_clarification(self.text)

    def with_clarification(self, text: str) -> str:
        return f"{text}\n\n{self.clarification}" if self.chosen else text

    @property
    def workspaces(self) -> WorkspaceQuerySet:
        """The workspaces that the supervisor may choose from."""
        lasting = Workspace.objects.lasting()
        return lasting if self.scope is None else lasting.filter(pk__in=self.scope)


class RequestFile(StoredFile):
    request = models.ForeignKey(Request, on_delete=models.CASCADE, related_name="files", db_index=False)

    class Meta:
        ordering = ["filename"]
        constraints = [models.UniqueConstraint(fields=["request", "filename"], name="one_file_a_name")]

    def get_absolute_url(self) -> str:
        return reverse("request_file", args=[self.id])


class Entry(Signed):
    """One line of a request's story that no task's transcript tells."""

    request = models.ForeignKey(Request, on_delete=models.CASCADE, related_name="entries")
    text = models.TextField()
    # What a person or a model said with it.
    remark = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]


class SendBack(Identified):
    """A note on an answer, and the pieces that it was found to concern. It waits for a person to confirm."""

    request = models.OneToOneField(Request, on_delete=models.CASCADE, related_name="+")
    note = models.TextField()
    # When the finding is due; null once it is made. A try that is under way pushes it ahead, as its lease.
    find_at = models.DateTimeField(null=True, db_index=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    # With none, the note asks for something that no step did.
    piece_ids = models.JSONField(default=list)
    # The piece whose worker should learn from the note, if any.
    at_fault = IdField(blank=True)
    # No model made the finding.
    is_guess = models.BooleanField(default=False)
