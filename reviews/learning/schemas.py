"""Lessons and examples as the supervisor's tools return them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from pydantic import Field

from foundation.api.paging import Paged
from foundation.api.schemas import From, Schema, Wire, renamed
from foundation.statistics import Rate
from reviews.learning.records import Reason, Use
from workspaces.memory import conflicts
from workspaces.memory.conflicts import Repeated, repeats_of
from workspaces.memory.models import Conflict, MemoryChange, MemoryItem
from workspaces.memory.schemas import MemoryBase


class ConflictInfo(Schema):
    state: Annotated[str, Field(description='"open", "replaced", "both_kept" or "older_kept".')]
    newer_id: str
    newer_text: Annotated[str, From("newer.current.text")]
    newer_version_id: Annotated[int, From("newer.current_id")]
    older_id: str
    older_text: Annotated[str, From("older.current.text")]


class MemoryInfo(MemoryBase):
    model_config = renamed(state="status", created_by="by")

    times_taught: int
    times_ignored: Annotated[
        int | None,
        Field(description="Corrections repeated it though the run had it. Reword it, or add an example."),
    ]
    times_not_recalled: Annotated[
        int | None, Field(description="Corrections repeated it and the run lacked it. Pin it.")
    ]
    joined_to: Annotated[
        str | None, From("joined_to_id"), Field(description="The lesson that this note repeated.")
    ]
    conflicts: Annotated[list[ConflictInfo] | None, Field(description="See settleConflict.")]

    @classmethod
    def of(cls, item: MemoryItem) -> "MemoryInfo":
        return cls.of_all([item])[0]

    @classmethod
    def of_all(cls, items: Sequence[MemoryItem]) -> list["MemoryInfo"]:
        lessons = [item for item in items if item.is_lesson]
        repeated, opposed = repeats_of(lessons), conflicts.conflicts_of(lessons)
        return [cls._of(item, repeated[item.id], opposed[item.id]) for item in items]

    @classmethod
    def _of(cls, item: MemoryItem, repeated: Repeated, opposed: list[Conflict]) -> "MemoryInfo":
        return cls.read(
            item,
            times_ignored=repeated.ignored or None,
            times_not_recalled=repeated.not_recalled or None,
            conflicts=opposed or None,
        )


class Memory(Paged):
    lessons: list[MemoryInfo]
    examples: list[MemoryInfo] | None = None


class OneLesson(Wire):
    lesson: MemoryInfo


class ChangeInfo(Wire):
    action: str
    text: Annotated[str, Field(description="Its words after the change.")]
    output: str | None
    reason: str | None
    by: str
    created_at: datetime
    undone: bool
    other_id: Annotated[str | None, Field(description="The joined note, or the other side of a replacement.")]
    other_text: str | None
    other_task_id: str | None
    was_recalled: Annotated[bool | None, Field(description="Whether the corrected run had the lesson.")]

    @classmethod
    def of(cls, change: MemoryChange) -> "ChangeInfo":
        return cls(
            action=change.action,
            text=change.version.text,
            output=change.version.output or None,
            reason=change.reason or None,
            by=change.by_name,
            created_at=change.created_at,
            undone=change.undone_at is not None,
            other_id=change.other_id,
            other_text=change.other.current.text if change.other else None,
            other_task_id=change.other.source_task_id if change.other else None,
            was_recalled=change.was_recalled,
        )


class History(Paged):
    changes: list[ChangeInfo]


class Corrected(Wire):
    corrected: Annotated[int, Field(description="Edited, sent back or rejected at the first verdict.")]
    tasks: int

    @classmethod
    def of(cls, rate: Rate) -> "Corrected":
        return cls(corrected=rate.count, tasks=rate.out_of)


class OfferInfo(Wire):
    lesson: MemoryInfo
    reason: Reason
    evidence: str


class Offers(Paged):
    offers: list[OfferInfo]


class UseInfo(Wire):
    task_id: str
    title: str
    started_at: datetime
    earlier_wording: bool
    verdict: str | None
    cause: str | None
    by: str | None
    automatic: bool | None

    @classmethod
    def of(cls, use: Use) -> "UseInfo":
        verdict = use.verdict
        return cls(
            task_id=use.run.task_id,
            title=use.run.task.title,
            started_at=use.run.started_at,
            earlier_wording=use.is_earlier_wording,
            verdict=verdict.kind if verdict else None,
            cause=verdict.cause if verdict else None,
            by=verdict.by_name if verdict else None,
            automatic=verdict.is_automatic if verdict else None,
        )


class LessonRecord(Paged):
    lesson: MemoryInfo
    run_count: int
    with_it: Corrected | None
    without_it: Corrected | None
    retirement_offer: Annotated[str | None, Field(description="The evidence, if it is offered.")]
    runs: list[UseInfo]
