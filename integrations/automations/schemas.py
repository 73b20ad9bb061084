"""Schedules and triggers as the supervisor's tools return them, and schedules among the tasks."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Self

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils import timezone
from pydantic import Field

from foundation.api.paging import page_of
from foundation.api.schemas import From, Schema
from foundation.api.tools import completing
from foundation.errors import Refused
from foundation.ids import ID_PATTERN
from integrations.automations.events import consequences_of, fire_on_approval
from integrations.automations.launches import open_inputs
from integrations.automations.models import Launch, Publication, Schedule, Trigger
from integrations.automations.queries import schedules_seen_by, trigger_for
from integrations.automations.schedules import save_schedule
from integrations.automations.services import Changes, Kind, by_name
from integrations.automations.timing import checked_timing
from integrations.intake.services import take_task
from tasks.files.services import File
from tasks.models import Priority, Task
from tasks.schemas import EventOut, FileInfo, TaskInfo, sender_of, task_infos
from tasks.services import NewTask
from workspaces.models import Workspace
from workspaces.tokens.sessions import Agent

TIMES_LISTED = 3
CronSchedule = Annotated[
    str,
    Field(
        description="Five fields, like 0 9 * * MON-FRI. It makes a schedule that adds this task each time."
    ),
]
TimeZone = Annotated[str, Field(description="For the schedule, like Europe/Berlin. The default is UTC.")]
EventId = Annotated[
    str, Field(description="A trigger's id or name. It fires with the output once the task is approved.")
]


class LaunchInfo(Schema):
    id: str
    created_at: datetime
    slot: Annotated[datetime | None, Field(description="When it was due, unless it was run by hand.")]
    state: Annotated[str, Field(description="pending, started, waiting, held, failed or skipped.")]
    note: str | None
    task_id: str | None
    request_id: str | None


class ScheduleInfo(Schema):
    id: str
    title: str
    kind: Annotated[str, Field(description="request, task or plan.")]
    text: str
    workspace_id: Annotated[str | None, From("current_workspace_id")]
    plan_id: str | None
    inputs: dict[str, str] | None
    open_inputs: Annotated[list[str] | None, Field(description="Asked for each time that it fires.")]
    attachments: list[FileInfo] | None
    cron_schedule: Annotated[str | None, From("cron")]
    once_at: datetime | None
    time_zone: Annotated[str, From("zone")]
    in_words: Annotated[str, From("timing.words")]
    next_times: list[datetime]
    paused: Annotated[bool, From("is_paused")]
    author: Annotated[str, From("by_name")]

    @classmethod
    def of(cls, schedule: Schedule) -> Self:
        return cls.read(
            schedule,
            inputs=schedule.inputs or None,
            open_inputs=[name for names in open_inputs(schedule) for name in names] or None,
            attachments=list(schedule.files.all()) or None,
            next_times=[] if schedule.is_paused else schedule.timing.upcoming(timezone.now(), TIMES_LISTED),
        )


class TriggerInfo(Schema):
    id: str
    name: str
    description: str
    paused: Annotated[bool, From("is_paused")]
    has_address: bool
    watched_workspace_ids: Annotated[list[str], Field(description="Their approved tasks fire it.")]
    publisher_workspace_ids: Annotated[list[str], Field(description="Their workers may publish it.")]
    subscriptions: Annotated[list[str], Field(description="The titles of what it starts.")]

    @classmethod
    def of(cls, trigger: Trigger) -> Self:
        return cls.read(
            trigger,
            has_address=bool(trigger.address_hash),
            watched_workspace_ids=[each.id for each in trigger.watched.all()],
            publisher_workspace_ids=[each.id for each in trigger.publishers.all()],
            subscriptions=[each.title for each in trigger.subscriptions.all()],
        )


def as_task(schedule: Schedule) -> TaskInfo:
    """Describe a schedule as clients know it: a task with the status "cron"."""
    names = ("id", "title", "created_at", "updated_at", "event_id", "criteria", "reference", "source_url")
    same: dict[str, Any] = {name: getattr(schedule, name) or None for name in (*names, "metadata")}
    return TaskInfo(
        **same,
        workspace_id=schedule.current_workspace_id or "",
        created_by=sender_of(schedule.by_kind),
        assignee="human" if schedule.is_for_person else "agent",
        status="cron",
        state="paused" if schedule.is_paused else "scheduled" if schedule.next_at else "finished",
        body=schedule.text,
        sort_order=schedule.created_at.timestamp(),
        priority=Priority(schedule.priority).name.lower(),
        allow_all_commands=False,
        output="",
        state_note=schedule.timing.words,
        attachments=[FileInfo.read(file) for file in schedule.files.all()] or None,
        cron_schedule=schedule.cron or None,
    )


def page_of_both(
    tasks: QuerySet[Task], schedules: QuerySet[Schedule], offset: int, limit: int
) -> tuple[list[TaskInfo], int | None]:
    """Return a page of tasks and schedules together, newest first, and the next offset."""
    # Schedules are few, so the page lies among the tasks within that many of its offset.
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


def schedule_with(agent: Agent, given_id: str, workspace_id: str = "") -> Schedule | None:
    if not re.fullmatch(ID_PATTERN, given_id):
        return None
    schedule = schedules_seen_by(agent.actor).filter(pk=given_id).first()
    is_there = schedule and workspace_id in ("", schedule.workspace_id, schedule.current_workspace_id)
    return schedule if is_there else None


@transaction.atomic
def add_task(
    agent: Agent,
    workspace: Workspace,
    new: NewTask,
    cron: str,
    zone: str,
    event_id: str,
    supersede: bool = False,
) -> Task | Schedule:
    by = agent.actor
    event = trigger_for(by, event_id) if event_id else None
    if cron.strip():
        if new.parent or supersede:
            raise Refused("A schedule takes neither parentId nor supersede. It is the parent of its tasks.")
        fields = {name: getattr(new, name) for name in ("title", "criteria", "priority", "is_for_person")}
        fields |= {"kind": Kind.TASK, "text": new.brief, "workspace": workspace, "event": event}
        files = by_name([file for file in new.files if isinstance(file, File)])
        changes = Changes(fields | new.origin.checked_fields(), files)
        return save_schedule(Schedule(), changes, checked_timing(zone, cron), by=by)
    task = take_task(workspace, new, by=by, supersede=supersede)
    if event:
        fire_on_approval(task, event, by=by)
    return task


@receiver(completing, sender=TaskInfo)
def _add_automations(results: list[TaskInfo], rows: list[Task], in_full: bool, **kwargs: object) -> None:
    """Add the schedule that made each task, as its parent, and the triggers that it fires."""
    infos = {info.id: info for info in results}
    launches = Launch.objects.filter(task__in=infos, firing=None)
    for task_id, schedule_id in launches.values_list("task", "errand"):
        infos[task_id].parent_id = schedule_id
    publications = Publication.objects.filter(task__in=infos, run=None)
    for task_id, event_id in publications.values_list("task", "trigger"):
        infos[task_id].event_id = event_id
    for task in rows:
        if in_full and task.awaits_verdict:
            infos[task.id].fires_on_approval = [
                EventOut(
                    name=each.trigger.name, payload=each.publication.payload if each.publication else None
                )
                for each in consequences_of(task, task.output).outgoing
            ] or None
