"""The MCP tools of schedules and triggers, and the one with which a worker publishes an event."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Left
from pydantic import Field

from foundation.api.errors import find_row
from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import Done, From, JsonModel, Schema, without_nulls
from foundation.api.tools import Toolbox
from foundation.errors import NotFound, Refused
from integrations.automations import launches, schedules
from integrations.automations.events import publish_from_outside, task_in_hand
from integrations.automations.firing import fire_by_hand
from integrations.automations.models import Schedule, Trigger
from integrations.automations.queries import launches_seen_by, schedules_seen_by, trigger_for
from integrations.automations.schemas import (
    LaunchInfo,
    ScheduleInfo,
    TimeZone,
    TriggerInfo,
    as_task,
    schedule_with,
)
from integrations.automations.services import Changes, Kind, by_name, lock_automation
from integrations.automations.timing import checked_timing
from supervision.plans.models import SavedPlan
from supervision.saved_plans.services import PlanInputs
from tasks.files.services import File
from tasks.schemas import Assignee, OneTask, ToolUpload, Uploads, files_of
from tasks.shortcuts import task_of
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools, worker_tools = Toolbox("automations"), Toolbox()

PAYLOAD_LISTED = 2000
TriggerName = Annotated[str, Field(description="The trigger's name or id.")]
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


class OneSchedule(JsonModel):
    schedule: ScheduleInfo


class ScheduleHistory(OneSchedule, Paged):
    starts: list[LaunchInfo]


class OneLaunch(JsonModel):
    start: LaunchInfo


class Triggers(Paged):
    triggers: list[TriggerInfo]


class FiringInfo(Schema):
    id: str
    created_at: datetime
    source: Annotated[str, Field(description="webhook, approval, worker or hand.")]
    task_id: Annotated[str | None, Field(description="The task whose approval fired it.")]
    payload: Annotated[str, From("start"), Field(description=f"Its first {PAYLOAD_LISTED:,} characters.")]
    starts: list[LaunchInfo]


class Firings(Paged):
    firings: list[FiringInfo]


class FiredInfo(JsonModel):
    firing_id: str
    is_repeat: bool
    start_ids: list[str]


class QuestionAndAnswer(JsonModel):
    q: str
    a: str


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
    starts = list(map(LaunchInfo.read, page))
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
        plan = find_row(SavedPlan.objects.all(), plan_id, "saved plan", "listSavedPlans gives the ids.")
        fields = {"kind": Kind.PLAN, "title": title, "plan": plan, "inputs": inputs or {}}
    else:
        workspace = workspace_of(agent, workspace_id) if workspace_id else None
        kind = Kind.TASK if workspace else Kind.REQUEST
        fields = {"kind": kind, "title": title, "text": text, "workspace": workspace}
    changes = Changes(fields, _by_input(file_inputs) if plan_id else by_name(files_of(attachments)))
    timing = checked_timing(time_zone, cron_schedule, once_at)
    schedule = schedules.save_schedule(Schedule(), changes, timing, by=agent.actor)
    return OneSchedule(schedule=ScheduleInfo.of(schedule))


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
    fields = {
        "title": title or None,
        "text": text or None,
        "inputs": schedule.inputs | inputs if inputs else None,
    }
    changes = Changes(without_nulls(fields), None if attachments is None else by_name(files_of(attachments)))
    with transaction.atomic():
        _update(agent, schedule, changes, time_zone, cron_schedule, once_at)
        if paused is not None:
            schedules.pause_schedule(schedule, paused, by=agent.actor)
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
    fields = {"title": title or None, "text": body or None, "is_for_person": assignee and assignee == "human"}
    _update(agent, schedule, Changes(without_nulls(fields)), time_zone, cron_schedule, None)
    return OneTask(task=as_task(schedule))


@tools.tool()
def run_schedule(agent: Agent, schedule_id: str) -> OneLaunch:
    """Start a schedule's work now, besides its usual times."""
    return OneLaunch(
        start=LaunchInfo.read(schedules.run_now(_schedule_of(agent, schedule_id), by=agent.actor))
    )


@tools.tool(destructive=True)
def delete_schedule(agent: Agent, schedule_id: str) -> Done:
    """Delete a schedule with its files and its history. What it has started stays."""
    schedules.delete_schedule(_schedule_of(agent, schedule_id), by=agent.actor)
    return Done()


@tools.tool(destructive=True)
def answer_start(
    agent: Agent, start_id: str, inputs: Texts = None, file_inputs: FileInputs = None, skip: bool = False
) -> OneLaunch:
    """Deal with a schedule's or a trigger's work that has not started: give its missing inputs, try it again
    or skip it. Only a person can start what the bound on chains has held back."""
    launch = find_row(launches_seen_by(agent.actor), start_id, "start", "listNeeds gives the ids.")
    if skip:
        launches.skip_stuck(launch, by=agent.actor)
    else:
        launches.start_stuck(launch, PlanInputs(inputs or {}, _by_input(file_inputs)), by=agent.actor)
    return OneLaunch(start=LaunchInfo.read(launch))


@tools.tool(read_only=True)
def list_triggers(agent: Agent, limit: Limit = 50, offset: Offset = 0) -> Triggers:
    """List the triggers, with what fires each and what it starts. Only a person can set one up."""
    rows = Trigger.objects.prefetch_related("watched", "publishers", "subscriptions")
    page, next_offset = page_of(rows, offset, limit)
    return Triggers(triggers=list(map(TriggerInfo.of, page)), next_offset=next_offset)


@tools.tool(read_only=True)
def list_firings(agent: Agent, trigger: TriggerName, limit: Limit = 10, offset: Offset = 0) -> Firings:
    """List a trigger's firings, newest first, with what each has started."""
    rows = trigger_for(agent.actor, trigger).firings.order_by("-created_at").prefetch_related("launches")
    brief: QuerySet[Any] = rows.defer("payload").annotate(start=Left("payload", PAYLOAD_LISTED))
    page, next_offset = page_of(brief, offset, limit)
    firings = [FiringInfo.read(each, starts=list(each.launches.all())) for each in page]
    return Firings(firings=firings, next_offset=next_offset)


@tools.tool()
def fire_trigger(
    agent: Agent,
    trigger: TriggerName,
    payload: Annotated[str, Field(description="Given to each subscription as data.")] = "",
    key: Annotated[str, Field(description="Your own id for this firing. The same key fires once.")] = "",
) -> FiredInfo:
    """Fire a trigger now. Its subscriptions start within moments; listFirings shows what became of them."""
    fired = fire_by_hand(trigger_for(agent.actor, trigger), payload, by=agent.actor, key=key)
    start_ids = list(fired.firing.launches.values_list("id", flat=True))
    return FiredInfo(firing_id=fired.firing.id, is_repeat=fired.is_repeat, start_ids=start_ids)


@worker_tools.tool()
def publish_event(
    agent: Agent,
    name: Annotated[str, Field(description="One of the events that getWorkspace lists.")],
    payload: str = "",
    task_id: Annotated[str, Field(description="The task that it comes from, if you hold several.")] = "",
    faq: Annotated[
        Sequence[QuestionAndAnswer], Field(description="Questions and answers to go with it.")
    ] = (),
) -> str:
    """Publish an event, so that other work can start from its payload. The reviewer sees it with your result,
    and it is sent once that is approved. If the task comes back to you, publish it again."""
    task = task_of(agent, task_id) if task_id else None
    trigger = trigger_for(agent.actor, name)
    text = "\n\n".join([payload, *(f"Q: {each.q}\nA: {each.a}" for each in faq)])
    publish_from_outside(task or task_in_hand(agent), agent, trigger.name, text)
    return f'event "{name}" published'


def _update(
    agent: Agent, schedule: Schedule, changes: Changes, zone: str, cron: str, once_at: datetime | None
) -> None:
    if changes.fields or changes.files is not None or zone or cron or once_at:
        lock_automation(schedule)
        when = (cron, once_at) if cron or once_at else (schedule.cron, schedule.once_at)
        schedules.save_schedule(
            schedule, changes, checked_timing(zone or schedule.zone, *when), by=agent.actor
        )


def _schedule_of(agent: Agent, schedule_id: str) -> Schedule:
    return find_row(schedules_seen_by(agent.actor), schedule_id, "schedule", "listSchedules gives the ids.")


def _by_input(uploads: Mapping[str, ToolUpload] | None) -> dict[str, File]:
    return {name: files_of([upload])[0] for name, upload in (uploads or {}).items()}
