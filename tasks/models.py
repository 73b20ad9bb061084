"""Tasks, their runs, transcripts and outputs."""

import json
import time
from dataclasses import dataclass, field
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import Signed
from foundation.addresses import checked_link
from foundation.database.search import OUTPUT_WORDS, TASK_WORDS, search
from foundation.errors import Refused, checked_text
from foundation.ids import Identified
from foundation.llm.json_text import parse_json
from foundation.llm.models import Budget
from foundation.llm.types import Ending
from foundation.text import has_escaped_nul
from tasks.states import AWAITING_DRAW, AWAITING_VERDICT, UNFINISHED, Move, State
from workspaces.memory.models import MemoryVersion
from workspaces.models import Mission, Workspace
from workspaces.tokens.models import AgentSession, Token


class Priority(models.IntegerChoices):
    LOW = -1
    NORMAL = 0
    HIGH = 1
    URGENT = 2


def seconds_now() -> float:
    return time.time()


class TaskQuerySet(models.QuerySet["Task"]):
    def visible_to(self, actor: Actor) -> Self:
        return self.filter(actor.scope())

    def in_state(self, state: str) -> Self:
        """Keep those in a state, or those that are "open" or "unreviewed". No state keeps all."""
        if state == "unreviewed":
            return self.filter(is_unreviewed=True)
        states = (*UNFINISHED, *AWAITING_VERDICT) if state == "open" else [state]
        return self.filter(state__in=states) if state else self

    def unstarted(self) -> Self:
        return self.filter(~models.Exists(Run.objects.filter(task=models.OuterRef("pk"))), state=State.QUEUED)

    def retriable(self) -> Self:
        """Keep the failed tasks that still have a worker to try again."""
        return self.filter(
            state=State.FAILED, is_withdrawn=False, erased_at=None, workspace__archived_at=None
        )

    def count_failures(self) -> dict[str, object]:
        """Return the `count` of the tasks that could be retried, and when the `latest` failed."""
        return self.retriable().aggregate(count=models.Count("id"), latest=models.Max("state_changed_at"))

    def in_turn(self) -> Self:
        return self.order_by("-priority", "sort_order")

    def mentioning(self, query: str) -> Self:
        return search(
            self, query, ("title", "reference", "brief", "output__text"), [TASK_WORDS, OUTPUT_WORDS]
        )

    def briefly(self) -> Self:
        """Leave out the long fields, which a list must not load."""
        return self.defer("brief", "criteria", "metadata")


@dataclass(frozen=True)
class Origin:
    """Where a piece of work came from, in the sender's own terms. No worker is shown any of it."""

    reference: str = ""
    source_url: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)

    def checked_fields(self) -> dict[str, Any]:
        reference = checked_text(self.reference, "reference", limits.REFERENCE, required=False)
        link = checked_link(self.source_url, "source_url") if self.source_url.strip() else ""
        return {"reference": reference, "source_url": link, "metadata": _checked_metadata(self.metadata)}


class Sourced(models.Model):
    reference = models.CharField(max_length=limits.REFERENCE, blank=True)
    source_url = models.TextField(blank=True)
    metadata = models.JSONField(default=dict)

    class Meta:
        abstract = True

    @property
    def origin(self) -> Origin:
        return Origin(self.reference, self.source_url, self.metadata)

    @property
    def metadata_lines(self) -> list[tuple[str, str]]:
        return [
            (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
            for name, value in sorted(self.metadata.items())
        ]


class Task(Identified, Signed, Sourced):
    class WaitingFor(models.TextChoices):
        ANSWER = "answer"
        MODEL = "model"
        # It is assigned to a person, not to the worker.
        PERSON = "person"
        BUDGET = "budget"
        PERMISSION = "permission"
        # It has used the tokens that a task gets unasked.
        GO_AHEAD = "go_ahead"

    class Review(models.TextChoices):
        USUAL = "usual", "As the workspace says"
        PERSON = "person", "Stop for a person's approval"
        UNATTENDED = "unattended", "Go on without a person"
        IF_NEEDED = "if_needed", "Stop only if it is the answer, acts on the outside or must be reviewed"

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="tasks", db_index=False)
    title = models.CharField(max_length=limits.TITLE)
    brief = models.TextField()
    criteria = models.TextField(blank=True)
    priority = models.SmallIntegerField(choices=Priority, default=Priority.NORMAL)
    # Among tasks of one priority, the lowest goes first.
    sort_order = models.FloatField(default=seconds_now)
    parent = models.ForeignKey("self", null=True, on_delete=models.SET_NULL, related_name="+")
    # It is a follow-up, whose words mean little without its thread. So it is no example of the worker's work.
    needs_thread = models.BooleanField(default=False, db_default=False)
    is_for_person = models.BooleanField(default=False)
    review = models.CharField(max_length=16, choices=Review, default=Review.USUAL)
    # Spent from as well as the workspace's and the account's.
    budget = models.ForeignKey(Budget, null=True, on_delete=models.SET_NULL, related_name="+")
    # Permission requests for this task are allowed without asking.
    allows_all_tools = models.BooleanField(default=False)

    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    # Why it is in that state: the question that it asked, or what went wrong.
    state_note = models.TextField(blank=True)
    state_changed_at = models.DateTimeField(default=timezone.now)
    waiting_for = models.CharField(max_length=16, choices=WaitingFor, blank=True)
    resume_at = models.DateTimeField(null=True)
    # Runs that have come to nothing since the task last got anywhere.
    failed_attempts = models.PositiveSmallIntegerField(default=0)
    rate_limited_attempts = models.PositiveSmallIntegerField(default=0)
    # The built-in agent's replies since then, and the tokens that they took.
    turns = models.PositiveSmallIntegerField(default=0)
    tokens = models.PositiveBigIntegerField(default=0, db_default=0)
    output = models.OneToOneField("Output", null=True, on_delete=models.SET_NULL, related_name="current_of")
    last_seq = models.PositiveIntegerField(default=0)
    # When its output is due for automatic review. A review that is under way pushes it ahead, as its lease.
    judge_at = models.DateTimeField(null=True)
    judge_attempts = models.PositiveSmallIntegerField(default=0)
    # It is approved without a verdict: it was to go on without a person, or sampled review passed it.
    is_unreviewed = models.BooleanField(default=False)
    # Whoever asked for it no longer wants it, so it stays cancelled.
    is_withdrawn = models.BooleanField(default=False)
    # They want no more work on it. Its verdict can still change, but it cannot be sent back or moved.
    is_called_off = models.BooleanField(default=False)
    # It has moved since the supervisor last looked.
    is_unreported = models.BooleanField(default=False)
    # When other systems are to hear of its state, and whether one has.
    release_at = models.DateTimeField(null=True)
    is_sent = models.BooleanField(default=False)
    erased_at = models.DateTimeField(null=True)
    # Where its trace and its log lines go on from, in whichever process; see `Span.trace`.
    trace = models.TextField(blank=True, default="", db_default="")

    objects = TaskQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "state", "-priority", "sort_order"], name="tasks_in_turn"),
            models.Index(fields=["workspace", "-created_at"], name="tasks_newest"),
            models.Index(fields=["-created_at"], name="all_tasks_newest"),
            models.Index(fields=["state", "-created_at"], name="tasks_by_state"),
            models.Index(fields=["workspace", "state", "state_changed_at"], name="tasks_by_last_move"),
            models.Index(fields=["-created_at"], condition=Q(is_unreviewed=True), name="unreviewed_tasks"),
            models.Index(
                fields=["workspace", "priority", "-created_at"],
                condition=~Q(priority=0),
                name="tasks_by_priority",
            ),
            models.Index(
                fields=["-created_at"], condition=Q(by_kind=ActorKind.WORKER), name="tasks_from_workers"
            ),
            models.Index(
                fields=["by_id", "-created_at"],
                condition=Q(by_kind=ActorKind.SUBMITTER),
                name="tasks_by_submitter",
            ),
            models.Index(fields=["reference"], condition=~Q(reference=""), name="tasks_by_reference"),
            models.Index(fields=["resume_at"], condition=Q(resume_at__isnull=False), name="tasks_to_resume"),
            models.Index(fields=["judge_at"], condition=Q(judge_at__isnull=False), name="tasks_to_judge"),
            models.Index(
                fields=["release_at"], condition=Q(release_at__isnull=False), name="tasks_to_release"
            ),
            models.Index(
                fields=["state_changed_at"], condition=Q(is_unreported=True), name="tasks_to_report"
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("task", args=[self.id])

    def get_state_display(self) -> str:  # type: ignore[no-redef]
        if self.is_unreviewed:
            return "Passed unreviewed"
        is_with_judge = self.awaits_judge and self.state_note != AWAITING_DRAW
        return "With the supervisor" if is_with_judge else State(self.state).label

    def forget_attempts(self) -> None:
        """Reset the counts of attempts, turns and tokens. The next move saves them."""
        self.failed_attempts = self.rate_limited_attempts = self.turns = self.tokens = 0

    @property
    def priority_name(self) -> str:
        return Priority(self.priority).name.lower()

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def awaits_verdict(self) -> bool:
        return self.state in AWAITING_VERDICT

    @property
    def awaits_judge(self) -> bool:
        return self.judge_at is not None

    @property
    def awaits_answer(self) -> bool:
        return self.waiting_for == self.WaitingFor.ANSWER

    @property
    def awaits_permission(self) -> bool:
        return self.waiting_for == self.WaitingFor.PERMISSION

    @property
    def awaits_go_ahead(self) -> bool:
        return self.waiting_for == self.WaitingFor.GO_AHEAD

    @property
    def awaits_person(self) -> bool:
        return self.waiting_for == self.WaitingFor.PERSON

    @property
    def can_retry(self) -> bool:
        return self.state in Move.RETRY.sources and not (
            self.awaits_answer or self.awaits_permission or self.awaits_person or self.is_withdrawn
        )

    @property
    def can_move(self) -> bool:
        return self.state in Move.REDIRECT.sources


class RunQuerySet(models.QuerySet["Run"]):
    def live(self) -> Self:
        return self.filter(ended_at=None)

    def held(self) -> Self:
        """Keep the runs under lease. An outside agent's lasts until the sweep: the delay may be ours."""
        return self.live().filter(Q(lease_until__gt=Now()) | Q(token__isnull=False))


class Run(Identified):
    """One attempt at a task. An outside agent's begins as a reservation, while the task is still queued."""

    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="runs")
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="runs", db_index=False)
    slot = models.PositiveSmallIntegerField()
    mission = models.ForeignKey(Mission, on_delete=models.RESTRICT, related_name="runs")
    model_name = models.CharField(max_length=500)
    is_fallback = models.BooleanField(default=False, db_default=False)
    recalled = models.ManyToManyField(MemoryVersion, related_name="runs")
    # Where what it recalled had placeholders, by the version's id; see `privacy/masked_memory.py`.
    masks = models.JSONField(default=dict, db_default={})
    # By an example's version: where its output was given with other words, and which lesson's.
    mends = models.JSONField(default=dict, db_default={})
    started_at = models.DateTimeField(default=timezone.now)
    lease_until = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    # The end of what the model is writing now, and a count of its updates for open pages.
    draft = models.TextField(blank=True)
    draft_is_reasoning = models.BooleanField(default=False)
    draft_ticks = models.PositiveIntegerField(default=0)

    # For an outside agent: its token, the session that was given the task, and the one that started it.
    token = models.ForeignKey(Token, null=True, on_delete=models.RESTRICT, related_name="runs")
    given_to = models.ForeignKey(AgentSession, null=True, on_delete=models.SET_NULL, related_name="+")
    owner = models.ForeignKey(AgentSession, null=True, on_delete=models.SET_NULL, related_name="+")
    was_pushed = models.BooleanField(default=False)
    # Where the transcript stood when its owner said that it was starting; 0 if none did.
    claimed_at_seq = models.PositiveIntegerField(default=0)
    # It ended by something other than its worker: a stop, an undo or a lease that ran out.
    was_interrupted = models.BooleanField(default=False)

    objects = RunQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["task"], condition=Q(ended_at=None), name="one_live_run_a_task"),
            models.UniqueConstraint(
                fields=["workspace", "slot"], condition=Q(ended_at=None), name="one_live_run_a_slot"
            ),
        ]
        indexes = [models.Index(fields=["workspace", "-started_at"], name="runs_newest")]

    @property
    def worker(self) -> Actor:
        if self.token:
            return self.token.actor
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
    change = models.ForeignKey("tasks.Change", null=True, on_delete=models.SET_NULL, related_name="outputs")
    # Until then the worker's closing reply may still arrive as the next version, so automatic review waits.
    settles_at = models.DateTimeField(null=True)
    # Other work was given it, so its approval can no longer simply be undone.
    is_used = models.BooleanField(default=False)
    # How many of the lessons' checks it fails. Null if none was run, which spares pages a query.
    failed_checks = models.PositiveSmallIntegerField(null=True)
    # How often its worker tried again before review, and what that took. The cost is in US dollars.
    extra_tries = models.PositiveSmallIntegerField(default=0, db_default=0)
    extra_tokens = models.PositiveBigIntegerField(default=0, db_default=0)
    extra_cost = models.DecimalField(max_digits=18, decimal_places=8, null=True)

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
        PROGRESS = "progress"
        # A call with side effects is about to run.
        TOOL_START = "tool_start"
        TOOL_RESULT = "tool_result"
        # The whole of a result that the model is given in parts.
        LONG_RESULT = "long_result"
        FILE = "file"
        QUESTION = "question"
        # A result that was set aside before review; see `checks/rounds.py`.
        TRY = "try"
        # A result failed a lesson's check or held another task's detail, and its worker had to try again.
        RETRY = "retry"
        OUTPUT = "output"
        CHECKS = "checks"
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
        indexes = [models.Index(fields=["task"], condition=Q(kind="question"), name="questions_by_task")]

    @property
    def own_words(self) -> str:
        """Its text, without the places and the quotations of a verdict's comments."""
        return "\n".join(self.text[start:end] for start, end in self.data.get("own", [(0, None)]))


def _checked_metadata(metadata: dict[str, Any]) -> Any:
    try:
        text = json.dumps(metadata, ensure_ascii=False, allow_nan=False)
        if len(text) > limits.METADATA:
            raise ValueError(f"it has {len(text):,} characters as JSON, and the limit is {limits.METADATA:,}")
        if has_escaped_nul(text):
            raise ValueError("it holds a NUL character")
        return parse_json(text)
    except RecursionError:
        raise Refused("The metadata is nested too deeply.", field="metadata") from None
    except ValueError as error:
        raise Refused(f"The metadata cannot be kept: {error}.", field="metadata") from None
