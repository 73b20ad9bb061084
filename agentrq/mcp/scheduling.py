"""What both tiers' tools need for schedules, which clients know as tasks with the status "cron"."""

import re
from typing import Annotated

from django.db import transaction
from pydantic import Field

from foundation.errors import Refused
from foundation.ids import ID_PATTERN
from integrations.errands.describing import Kind, Work, by_name
from integrations.errands.rights import schedules_seen_by
from integrations.intake import take_task
from integrations.models import Schedule, Trigger
from integrations.schedules.managing import create_schedule
from integrations.schedules.timing import checked_timing
from integrations.triggers.publishing import fire_on_approval, trigger_for
from supervision.heirs import heir_of
from tasks.attachments import File
from tasks.inbox import NewTask
from tasks.models import Task
from workspaces.models import Workspace
from workspaces.sessions import Agent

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


def schedule_with(agent: Agent, given_id: str, workspace_id: str = "") -> Schedule | None:
    if not re.fullmatch(ID_PATTERN, given_id):
        return None
    schedule = schedules_seen_by(agent.actor).filter(pk=given_id).first()
    return schedule if schedule and workspace_id in ("", *_places_of(schedule)) else None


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
        return create_schedule(_as_work(workspace, new, event), checked_timing(zone, cron), by=by)
    task = take_task(workspace, new, by=by, supersede=supersede)
    if event:
        fire_on_approval(task, event, by=by)
    return task


def _as_work(workspace: Workspace, new: NewTask, event: Trigger | None) -> Work:
    return Work(
        Kind.TASK,
        new.title,
        new.brief,
        by_name([file for file in new.files if isinstance(file, File)]),
        new.origin,
        workspace=workspace,
        criteria=new.criteria,
        priority=new.priority,
        is_for_person=new.is_for_person,
        event=event,
    )


def _places_of(schedule: Schedule) -> list[str]:
    return [schedule.workspace.id, heir_of(schedule.workspace).id] if schedule.workspace else []
