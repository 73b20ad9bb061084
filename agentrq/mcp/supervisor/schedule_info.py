"""Schedules as the supervisor's tools return them: in full, and among the tasks."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from agentrq.api.paging import page_of
from agentrq.mcp.supervisor.task_info import TaskInfo, task_infos
from agentrq.mcp.toolbox import Wire
from agentrq.mcp.wire import FileInfo, sender_of
from integrations.errands.starting import open_inputs
from integrations.models import Launch, Schedule
from integrations.schedules.timing import Timing
from supervision.heirs import heir_of
from tasks.models import Priority, Task

TIMES_LISTED = 3


class LaunchInfo(Wire):
    id: str
    created_at: datetime
    slot: Annotated[datetime | None, Field(description="When it was due, unless it was run by hand.")]
    state: Annotated[str, Field(description="pending, started, waiting, held, failed or skipped.")]
    note: str | None
    task_id: str | None
    request_id: str | None

    @classmethod
    def of(cls, launch: Launch) -> "LaunchInfo":
        same = {name: getattr(launch, name) for name in cls.model_fields if name != "note"}
        return cls(note=launch.note or None, **same)


class ScheduleInfo(Wire):
    id: str
    title: str
    kind: Annotated[str, Field(description="request, task or plan.")]
    text: str
    workspace_id: str | None
    plan_id: str | None
    inputs: dict[str, str] | None
    open_inputs: Annotated[list[str] | None, Field(description="Asked for each time that it fires.")]
    attachments: list[FileInfo] | None
    cron_schedule: str | None
    once_at: datetime | None
    time_zone: str
    in_words: str
    next_times: list[datetime]
    paused: bool
    author: str

    @classmethod
    def of(cls, schedule: Schedule) -> "ScheduleInfo":
        timing = Timing.of(schedule)
        return cls(
            id=schedule.id,
            title=schedule.title,
            kind=schedule.kind,
            text=schedule.text,
            workspace_id=heir_of(schedule.workspace).id if schedule.workspace else None,
            plan_id=schedule.plan_id,
            inputs=schedule.inputs or None,
            open_inputs=[name for names in open_inputs(schedule) for name in names] or None,
            attachments=[FileInfo.of(file) for file in schedule.files.all()] or None,
            cron_schedule=schedule.cron or None,
            once_at=schedule.once_at,
            time_zone=schedule.zone,
            in_words=timing.words,
            next_times=[] if schedule.is_paused else timing.upcoming(timezone.now(), TIMES_LISTED),
            paused=schedule.is_paused,
            author=schedule.by_name,
        )


def as_task(schedule: Schedule) -> TaskInfo:
    return TaskInfo(
        id=schedule.id,
        created_at=schedule.created_at,
        updated_at=schedule.updated_at,
        workspace_id=heir_of(schedule.workspace).id if schedule.workspace else "",
        created_by=sender_of(schedule.by_kind),
        assignee="human" if schedule.is_for_person else "agent",
        status="cron",
        state="paused" if schedule.is_paused else "scheduled" if schedule.next_at else "finished",
        title=schedule.title,
        body=schedule.text,
        sort_order=schedule.created_at.timestamp(),
        priority=Priority(schedule.priority).name.lower(),
        allow_all_commands=False,
        output="",
        output_version=None,
        output_problem=None,
        state_note=Timing.of(schedule).words,
        criteria=schedule.criteria or None,
        parent_id=None,
        reference=schedule.reference or None,
        source_url=schedule.source_url or None,
        metadata=schedule.metadata or None,
        attachments=[FileInfo.of(file) for file in schedule.files.all()] or None,
        cron_schedule=schedule.cron or None,
        event_id=schedule.event_id,
    )


def page_of_both(
    tasks: QuerySet[Task], schedules: QuerySet[Schedule], offset: int, limit: int
) -> tuple[list[TaskInfo], int | None]:
    """Newest first. Schedules are few, so the page lies among the tasks within that many of its offset."""
    scheduled = list(schedules.values_list("created_at", "pk"))
    start = max(0, offset - len(scheduled))
    window = list(tasks.order_by("-created_at").values_list("created_at", "pk")[start : offset + limit + 1])
    if start:
        older = [each for each in scheduled if window and each < window[0]]
        start, scheduled = start + len(scheduled) - len(older), older
    page, more = page_of(sorted([*window, *scheduled], reverse=True), offset - start, limit)
    return _infos([pk for _, pk in page], bool(scheduled)), offset + limit if more else None


def _infos(ids: Sequence[str], has_schedules: bool) -> list[TaskInfo]:
    infos = task_infos(
        Task.objects.filter(pk__in=ids).select_related("output").prefetch_related("attachments")
    )
    if has_schedules:
        schedules = Schedule.objects.filter(pk__in=ids).select_related("workspace").prefetch_related("files")
        infos += map(as_task, schedules)
    return sorted(infos, key=lambda info: ids.index(info.id))
