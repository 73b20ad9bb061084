"""Lessons and examples, their versions, and the log of their changes."""

import json
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Self

from django.db import models
from django.db.models.functions import Coalesce
from django.urls import reverse

from foundation import limits
from foundation.accounts.models import Signed
from foundation.database.search import MEMORY_WORDS, LessonTerms, search
from foundation.ids import Identified, IdField
from foundation.text import sameness_key
from workspaces.memory.checked_text import Phrase, Words
from workspaces.memory.checks import Check, stored_check
from workspaces.memory.code_checks import CodeCheck, stored_code_check
from workspaces.memory.paths import Paths, paths_in
from workspaces.models import Workspace
from workspaces.privacy import ERASED

# The `when` of a lesson whose situation nobody has named. The tasks that taught it show what it is.
LIKE_ITS_TASKS = "tasks like the one that taught it"


class MemoryItemQuerySet(models.QuerySet["MemoryItem"]):
    def active(self) -> Self:
        return self.filter(is_active=True)

    def lessons(self) -> Self:
        return self.filter(kind=MemoryItem.Kind.LESSON)

    def examples(self) -> Self:
        return self.filter(kind=MemoryItem.Kind.EXAMPLE)

    def checked(self) -> Self:
        return self.exclude(current__check_json="")

    def as_taught(self) -> Self:
        """Order them as a worker reads them: what was taught last comes last."""
        return self.order_by(Coalesce("retaught_at", "created_at"), "current")

    def mentioning(self, query: str) -> Self:
        fields = ("current__text", "current__output", "current__when", "current__check_json__searched")
        return search(self, query, fields, [MEMORY_WORDS, LessonTerms()])

    def change(self, **values: Any) -> int:
        """Update the items so that recall notices. The workspace must be locked."""
        pulse = Workspace.objects.filter(pk=models.OuterRef("workspace_id")).order_by().values("pulse")
        return self.update(stamp=models.Subquery(pulse), **values)


class MemoryItem(Identified, Signed):
    """A lesson or an example. Its words are in its versions."""

    class Kind(models.TextChoices):
        LESSON = "lesson"
        EXAMPLE = "example"

    class Source(models.TextChoices):
        VERDICT = "verdict"
        INSTRUCTION = "instruction"
        SUGGESTION = "suggestion"
        # The one lesson that MCP clients set as a workspace's `selfLearningLoopNote`.
        STANDING_NOTE = "standing_note"
        IMPORT = "import"
        # A person's answer to a worker's question.
        ANSWER = "answer"

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="memory", db_index=False)
    kind = models.CharField(max_length=16, choices=Kind)
    source = models.CharField(max_length=16, choices=Source)
    source_task_id = IdField(blank=True)
    # For a lesson from an answer, the time of that answer in its task's transcript.
    answered_at = models.DateTimeField(null=True)
    # The item whose export it was imported from, so that an erasure can follow. It may be of another server.
    origin_id = IdField(blank=True, default="", db_default="")
    current = models.OneToOneField("MemoryVersion", on_delete=models.RESTRICT, related_name="current_of")
    is_active = models.BooleanField(default=True)
    is_pinned = models.BooleanField(default=False)
    # It waits in "Needs you", and is not in use until somebody accepts it.
    is_suggested = models.BooleanField(default=False)
    # A reviewer's note, as written, that a model has yet to look at.
    is_provisional = models.BooleanField(default=False)
    # That note, once a model has reworded it. Workers get both, until a person rewords the lesson.
    note = models.ForeignKey(
        "MemoryVersion", null=True, on_delete=models.SET_NULL, related_name="+", db_index=False
    )
    # The latest `retaught_at` of its standing changes.
    retaught_at = models.DateTimeField(null=True)
    # Somebody has put it in their own words.
    is_edited = models.BooleanField(default=False)
    # Reviewers have approved what its check fails, so the check sends nothing back.
    check_is_resting = models.BooleanField(default=False, db_default=False)
    # For a note that only repeated a lesson.
    joined_to = models.ForeignKey(
        "self", null=True, on_delete=models.SET_NULL, related_name="joined", db_index=False
    )
    times_taught = models.PositiveIntegerField(default=1)
    # Verdicts on the outputs that it was recalled for.
    times_approved = models.PositiveIntegerField(default=0)
    times_corrected = models.PositiveIntegerField(default=0)
    # The workspace's pulse when it last changed, so that recall need read only what is new.
    stamp = models.PositiveBigIntegerField(default=0)

    objects = MemoryItemQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "kind", "is_active", "created_at"], name="memory_by_kind"),
            models.Index(fields=["workspace", "kind", "-is_pinned", "-created_at"], name="memory_as_listed"),
            models.Index(fields=["workspace", "stamp"], name="memory_by_stamp"),
            models.Index(fields=["workspace", "-created_at"], name="memory_newest"),
            models.Index(fields=["-created_at"], condition=models.Q(kind="lesson"), name="lessons_newest"),
            # Were it whole, SQLite would walk it to find the items that are joined to none.
            models.Index(
                fields=["joined_to"], condition=models.Q(joined_to__isnull=False), name="joined_notes"
            ),
            models.Index(fields=["source_task_id"], name="memory_by_task"),
            models.Index(fields=["origin_id"], name="memory_by_origin"),
            # Most items are examples that approvals have left.
            models.Index(
                fields=["workspace"],
                condition=~models.Q(kind="example", source="verdict"),
                name="chosen_memory",
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("memory_item", args=[self.id])

    @property
    def is_lesson(self) -> bool:
        return self.kind == self.Kind.LESSON

    @property
    def state(self) -> str:
        return "suggested" if self.is_suggested else "active" if self.is_active else "retired"

    @property
    def taught_at(self) -> datetime:
        return self.retaught_at or self.created_at

    @property
    def task_read_until(self) -> datetime:
        """Up to when the details in its task are a customer's. Those that an answer adds are the team's."""
        return self.answered_at - timedelta.resolution if self.answered_at else self.created_at

    @property
    def is_erased(self) -> bool:
        return self.current.text == ERASED

    @property
    def first_wording(self) -> "MemoryVersion":
        return MemoryVersion.objects.filter(item=self).defer("embedding").earliest("id")

    @property
    def open_conflicts(self) -> list["Conflict"]:
        """List its conflicts with lessons in use, which accepting this one would replace."""
        opposed = self.conflicts.filter(state=Conflict.State.OPEN, older__is_active=True)
        return list(opposed.select_related("older__current"))

    @property
    def is_protected(self) -> bool:
        """Say whether it is pinned, or was written on purpose rather than learned."""
        is_learned = self.source in (self.Source.VERDICT, self.Source.SUGGESTION)
        return self.is_pinned or self.is_edited or not is_learned


class MemoryVersion(models.Model):
    """The words of a lesson or an example at one time. Runs point here, so they never change."""

    item = models.ForeignKey(MemoryItem, on_delete=models.CASCADE, related_name="versions")
    # A lesson's text, or an example's task.
    text = models.TextField()
    output = models.TextField(blank=True)
    # The situation or the files that a lesson is for. Without one it applies everywhere.
    when = models.TextField(blank=True, default="", db_default="")
    check_json = models.TextField(blank=True, default="", db_default="")
    embedding = models.BinaryField(null=True)
    embedded_with = models.CharField(max_length=500, blank=True)
    # When an erasure last took something out. Runs before then were given more.
    redacted_at = models.DateTimeField(null=True)

    # Django's models have a `check` of their own.
    @property
    def lesson_check(self) -> Check | None:
        return self.code_check or (stored_check(self.check_json) if self.check_json else None)

    @lesson_check.setter
    def lesson_check(self, check: Check | None) -> None:
        self.check_json = json.dumps(check.as_json(), ensure_ascii=False) if check else ""

    @property
    def paths(self) -> Paths | None:
        """The files that a lesson is for, if its `when` names files."""
        return paths_in(self.when)

    @property
    def code_check(self) -> CodeCheck | None:
        return stored_code_check(self.check_json) if self.check_json and self.paths else None

    @property
    def rule_key(self) -> tuple[str, str] | None:
        """What two lessons share if they have the same check and the same named situation."""
        check = self.lesson_check
        return (sameness_key(self.when), check.key) if check and self.when != LIKE_ITS_TASKS else None

    @property
    def terms(self) -> str:
        """Its situation and check in full, for whoever decides on it."""
        named = {"Only for": self.when, "Check": self.lesson_check}
        return " · ".join(f"{name}: {value}" for name, value in named.items() if value)

    @property
    def as_told(self) -> str:
        """A lesson as a worker reads it."""
        return self.lead_in + (f"{self.text} {self.addendum}" if self.addendum else self.text)

    @property
    def lead_in(self) -> str:
        return f"In files matching {self.when}: " if self.paths else ""

    @cached_property
    def addendum(self) -> str:
        """What the situation and the check say that the lesson's own words do not."""
        if self.paths:
            code = self.code_check
            return f"({code.as_order})" if code and not code.is_named_in(self.text) else ""
        said, check, parts = Words(self.text), self.lesson_check, []
        if self.when not in ("", LIKE_ITS_TASKS) and not said.has(Phrase(self.when)):
            parts.append(f"Only for: {self.when}")
        if check and not all(said.has(Phrase(each)) for each in check.particulars):
            parts.append(check.as_order)
        return f"({'. '.join(parts)})" if parts else ""


@MemoryVersion._meta.get_field("check_json").register_lookup
class _Searched(models.Transform):
    """A check without its opening {"kind":, or a search for "kind" would find every one."""

    lookup_name = "searched"
    template = "SUBSTR(%(expressions)s, 10)"


class MemoryChange(Signed):
    class Action(models.TextChoices):
        ADD = "add", "Added"
        SUGGEST = "suggest", "Suggested"
        ACCEPT = "accept", "Accepted"
        DISMISS = "dismiss", "Dismissed"
        REWORD = "reword", "Reworded"
        REINFORCE = "reinforce", "Taught again"
        ECHO = "echo", "Said again in other words"
        RETIRE = "retire", "Retired"
        RESTORE = "restore", "Restored"
        PIN = "pin", "Pinned"
        UNPIN = "unpin", "Unpinned"
        KEEP = "keep", "Kept when offered for retirement"
        JOIN = "join", "Joined to another lesson"
        HOLD = "hold", "Left for a decision"
        REPLACE = "replace", "Replaced an older lesson"
        REPLACED = "replaced", "Replaced by a newer lesson"
        RETURN = "return", "Brought back"
        SPLIT = "split", "Split into several lessons"
        PART = "part", "Split from another lesson"
        WHOLE = "whole", "Kept as one lesson"

    item = models.ForeignKey(MemoryItem, on_delete=models.CASCADE, related_name="changes")
    action = models.CharField(max_length=16, choices=Action)
    # The item's words after the change and, for a rewording, before it.
    version = models.ForeignKey(MemoryVersion, on_delete=models.CASCADE, related_name="+")
    previous = models.ForeignKey(MemoryVersion, null=True, on_delete=models.CASCADE, related_name="+")
    reason = models.CharField(max_length=limits.TITLE, blank=True)
    # The other side of a join or a replacement, or the lesson that this was split from.
    other = models.ForeignKey(MemoryItem, null=True, on_delete=models.SET_NULL, related_name="+")
    # For a correction that repeated the lesson: whether the corrected run had been given it.
    was_recalled = models.BooleanField(null=True)
    # Set where somebody repeated, reworded or restored the lesson, which makes it a later one.
    retaught_at = models.DateTimeField(null=True)
    undone_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    @property
    def changed_terms(self) -> list[str]:
        """Say what a new version did to a lesson's situation and check."""
        if not (old := self.previous):
            return []
        new = self.version
        terms = [
            ("For", old.when or "every task", new.when or "every task"),
            ("Check", old.lesson_check or "none", new.lesson_check or "none"),
        ]
        return [f"{name}: {before} → {after}" for name, before, after in terms if before != after]

    @property
    def keeps_words(self) -> bool:
        """Say whether it changed only a lesson's situation or check."""
        return bool(self.previous and self.previous.text == self.version.text and self.changed_terms)


class Conflict(models.Model):
    """Two lessons that cannot both be followed."""

    class State(models.TextChoices):
        OPEN = "open"
        REPLACED = "replaced"
        BOTH_KEPT = "both_kept"
        OLDER_KEPT = "older_kept"
        # One of the two went for another reason.
        GONE = "gone"

    newer = models.ForeignKey(MemoryItem, on_delete=models.CASCADE, related_name="conflicts")
    older = models.ForeignKey(MemoryItem, on_delete=models.CASCADE, related_name="+")
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)

    def other_than(self, item: MemoryItem) -> MemoryItem:
        return self.older if item.id == self.newer_id else self.newer

    @property
    def can_be_settled(self) -> bool:
        is_live = self.newer.is_active or self.newer.is_suggested
        return is_live and self.state in (self.State.OPEN, self.State.REPLACED)


class ImportPreview(Identified, Signed):
    """A file's lessons and examples, while its uploader chooses among them."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="import_previews")
    name = models.CharField(max_length=limits.NAME)
    # The fields of each `Entry`.
    entries = models.JSONField()
    # Places in `entries`, from 1.
    unticked = models.JSONField(default=list)
