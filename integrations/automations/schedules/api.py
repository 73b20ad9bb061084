"""The MCP tools of schedules."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from django.db import transaction
from pydantic import Field

from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import Done, Wire, found
from foundation.api.tools import Toolbox
from foundation.errors import NotFound, Refused
from integrations.automations import launches
from integrations.automations.models import Schedule
from integrations.automations.schedules import services
from integrations.automations.schedules.schemas import (
    LaunchInfo,
    ScheduleInfo,
    TimeZone,
    as_task,
    schedule_with,
)
from integrations.automations.schedules.timing import Timing, checked_timing
from integrations.automations.services import Kind, Work, by_name, launches_seen_by, lock, schedules_seen_by
from supervision.plans.models import SavedPlan
from supervision.saved_plans.services import PlanInputs
from tasks.files.services import File
from tasks.schemas import Assignee, OneTask, ToolUpload, Uploads, files_of
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("automations")

Cron = Annotated[str, Field(description="Five fields, like 0 9 * * MON-FRI.")]
OnceAt = Annotated[
    datetime | None, Field(description="In place of cronSchedule. Without an offset, it is in the time zone.")
]
Texts = Annotated[dict[str, str] | None, Field(description="A saved plan's text inputs, by name.")]
FileInputs = Annotated[
    dict[str, ToolUpload] | None, Field(description="A saved plan's file inputs, by name.")
]


class Schedules(Paged):
    schedules: list[ScheduleInfo]


class OneSchedule(Wire):
    schedule: ScheduleInfo


class ScheduleHistory(OneSchedule, Paged):
    starts: list[LaunchInfo]


class OneLaunch(Wire):
    start: LaunchInfo


@tools.tool(read_only=True)
def list_schedules(agent: Agent, limit: Limit = 25, offset: Offset = 0) -> Schedules:
    """List every schedule, newest first, with its timing in words and its next times."""
    rows = schedules_seen_by(agent.actor).select_related("workspace", "plan").prefetch_related("files")
    page, next_offset = page_of(rows.order_by("-created_at"), offset, limit)
    return Schedules(schedules=list(map(ScheduleInfo.of, page)), next_offset=next_offset)


@tools.tool(read_only=True)
def get_schedule(agent: Agent, schedule_id: str, limit: Limit = 10, offset: Offset = 0) -> ScheduleHistory:
    """Read a schedule and what it has started, newest first."""
    schedule = _schedule_of(agent, schedule_id)
    page, next_offset = page_of(schedule.launches.order_by("-created_at"), offset, limit)
    starts = list(map(LaunchInfo.of, page))
    return ScheduleHistory(schedule=ScheduleInfo.of(schedule), starts=starts, next_offset=next_offset)


@tools.tool()
def create_schedule(
    agent: Agent,
    text: Annotated[str, Field(description="The request or the brief. {{date}} becomes the day.")] = "",
    title: str = "",
    cron_schedule: Cron = "",
    once_at: OnceAt = None,
    time_zone: TimeZone = "",
    workspace_id: Annotated[str, Field(description="Makes it a task for this worker.")] = "",
    attachments: Uploads = (),
    plan_id: Annotated[str, Field(description="Makes it run this saved plan.")] = "",
    inputs: Texts = None,
    file_inputs: FileInputs = None,
) -> OneSchedule:
    """Start a request, a task or a saved plan by the clock, again and again or once. It acts with this
    token's rights. A plan's inputs that you leave out are asked for each time (answerStart)."""
    if (text or workspace_id or attachments) if plan_id else (inputs or file_inputs):
        raise Refused("Give either planId with its inputs, or text with its workspaceId and attachments.")
    if plan_id:
        plan = found(SavedPlan.objects.all(), plan_id, "saved plan", "listSavedPlans gives the ids.")
        work = Work(Kind.PLAN, title, files=_by_input(file_inputs), plan=plan, inputs=inputs or {})
    else:
        workspace = workspace_of(agent, workspace_id) if workspace_id else None
        files = by_name(files_of(attachments))
        work = Work(Kind.TASK if workspace else Kind.REQUEST, title, text, files, workspace=workspace)
    timing = checked_timing(time_zone, cron_schedule, once_at)
    return OneSchedule(schedule=ScheduleInfo.of(services.create_schedule(work, timing, by=agent.actor)))


@tools.tool(destructive=True)
def update_schedule(
    agent: Agent,
    schedule_id: str,
    title: str = "",
    text: str = "",
    inputs: Annotated[Texts, Field(description="Added to a plan's inputs; an empty one is removed.")] = None,
    attachments: Annotated[Uploads | None, Field(description="In place of all its files.")] = None,
    cron_schedule: Cron = "",
    once_at: OnceAt = None,
    time_zone: str = "",
    paused: bool | None = None,
) -> OneSchedule:
    """Change, pause or resume a schedule. What you leave out stays. After any change but paused, it acts
    with this token's rights."""
    schedule = _schedule_of(agent, schedule_id)
    if (text or attachments is not None) if schedule.kind == Kind.PLAN else inputs:
        raise Refused("A schedule of a saved plan has inputs, and any other has text and attachments.")
    changes: dict[str, Any] = {"title": title, "text": text, "inputs": inputs and schedule.inputs | inputs}
    changes = {name: value for name, value in changes.items() if value}
    if attachments is not None:
        changes["files"] = by_name(files_of(attachments))
    with transaction.atomic():
        _update(agent, schedule, changes, time_zone, cron_schedule, once_at)
        if paused is not None:
            services.pause_schedule(schedule, paused, by=agent.actor)
    return OneSchedule(schedule=ScheduleInfo.of(schedule))


@tools.tool(destructive=True)
@transaction.atomic
def update_scheduled_task(
    agent: Agent,
    task_id: Annotated[str, Field(description='The id of a task with the status "cron".')],
    workspace_id: str = "",
    title: str = "",
    body: str = "",
    cron_schedule: Cron = "",
    time_zone: str = "",
    assignee: Assignee | None = None,
) -> OneTask:
    """Change a schedule that makes tasks. What you leave out stays."""
    schedule = schedule_with(agent, task_id, workspace_id)
    if schedule is None or schedule.kind != Kind.TASK:
        raise NotFound('scheduled task not found. listAllTasks with the status "cron" gives the ids.')
    changes: dict[str, Any] = {name: value for name, value in (("title", title), ("text", body)) if value}
    if assignee:
        changes["is_for_person"] = assignee == "human"
    _update(agent, schedule, changes, time_zone, cron_schedule, None)
    return OneTask(task=as_task(schedule))


@tools.tool()
def run_schedule(agent: Agent, schedule_id: str) -> OneLaunch:
    """Start a schedule's work now, besides its usual times."""
    return OneLaunch(start=LaunchInfo.of(services.run_now(_schedule_of(agent, schedule_id), by=agent.actor)))


@tools.tool(destructive=True)
def delete_schedule(agent: Agent, schedule_id: str) -> Done:
    """Delete a schedule with its files and its history. What it has started stays."""
    services.delete_schedule(_schedule_of(agent, schedule_id), by=agent.actor)
    return Done()


@tools.tool(destructive=True)
def answer_start(
    agent: Agent, start_id: str, inputs: Texts = None, file_inputs: FileInputs = None, skip: bool = False
) -> OneLaunch:
    """Deal with a schedule's or a trigger's work that has not started: give its missing inputs, try it again
    or skip it. Only a person can start what the bound on chains has held back."""
    launch = found(launches_seen_by(agent.actor), start_id, "start", "listNeeds gives the ids.")
    if skip:
        launches.skip_stuck(launch, by=agent.actor)
    else:
        launches.start_stuck(launch, PlanInputs(inputs or {}, _by_input(file_inputs)), by=agent.actor)
    return OneLaunch(start=LaunchInfo.of(launch))


def _update(
    agent: Agent, schedule: Schedule, changes: dict[str, Any], zone: str, cron: str, once_at: datetime | None
) -> None:
    if changes or zone or cron or once_at:
        lock(schedule)
        was = Timing.of(schedule)
        when = (cron, once_at) if cron or once_at else (was.cron, was.once_at)
        work = replace(Work.of(schedule), **changes)
        services.update_schedule(schedule, work, checked_timing(zone or was.zone, *when), by=agent.actor)


def _schedule_of(agent: Agent, schedule_id: str) -> Schedule:
    return found(schedules_seen_by(agent.actor), schedule_id, "schedule", "listSchedules gives the ids.")


def _by_input(uploads: Mapping[str, ToolUpload] | None) -> dict[str, File]:
    return {name: files_of([upload])[0] for name, upload in (uploads or {}).items()}
