"""The MCP tools of triggers."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from django.db.models import QuerySet
from django.db.models.functions import Left
from pydantic import Field

from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import Wire
from foundation.api.tools import Toolbox
from integrations.automations.models import Trigger
from integrations.automations.schedules.schemas import LaunchInfo
from integrations.automations.triggers.events import publish_from_outside, task_in_hand, trigger_for
from integrations.automations.triggers.firing import fire_by_hand
from tasks.shortcuts import task_of
from workspaces.tokens.sessions import Agent

tools, worker_tools = Toolbox("automations"), Toolbox()

PAYLOAD_LISTED = 2000
TriggerName = Annotated[str, Field(description="The trigger's name or id.")]


class TriggerInfo(Wire):
    id: str
    name: str
    description: str
    paused: bool
    has_address: bool
    watched_workspace_ids: Annotated[list[str], Field(description="Their approved tasks fire it.")]
    publisher_workspace_ids: Annotated[list[str], Field(description="Their workers may publish it.")]
    subscriptions: Annotated[list[str], Field(description="The titles of what it starts.")]


class Triggers(Paged):
    triggers: list[TriggerInfo]


class FiringInfo(Wire):
    id: str
    created_at: datetime
    source: Annotated[str, Field(description="webhook, approval, worker or hand.")]
    task_id: Annotated[str | None, Field(description="The task whose approval fired it.")]
    payload: Annotated[str, Field(description=f"Its first {PAYLOAD_LISTED:,} characters.")]
    starts: list[LaunchInfo]


class Firings(Paged):
    firings: list[FiringInfo]


class FiredInfo(Wire):
    firing_id: str
    is_repeat: bool
    start_ids: list[str]


@tools.tool(read_only=True)
def list_triggers(agent: Agent, limit: Limit = 50, offset: Offset = 0) -> Triggers:
    """List the triggers, with what fires each and what it starts. Only a person can set one up."""
    rows = Trigger.objects.prefetch_related("watched", "publishers", "subscriptions")
    page, next_offset = page_of(rows, offset, limit)
    return Triggers(triggers=list(map(_info, page)), next_offset=next_offset)


@tools.tool(read_only=True)
def list_firings(agent: Agent, trigger: TriggerName, limit: Limit = 10, offset: Offset = 0) -> Firings:
    """List a trigger's firings, newest first, with what each has started."""
    rows = trigger_for(agent.actor, trigger).firings.order_by("-created_at").prefetch_related("launches")
    brief: QuerySet[Any] = rows.defer("payload").annotate(start=Left("payload", PAYLOAD_LISTED))
    page, next_offset = page_of(brief, offset, limit)
    firings = [
        FiringInfo(
            id=each.id,
            created_at=each.created_at,
            source=each.source,
            task_id=each.task_id,
            payload=each.start,
            starts=list(map(LaunchInfo.of, each.launches.all())),
        )
        for each in page
    ]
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


def _info(trigger: Trigger) -> TriggerInfo:
    return TriggerInfo(
        id=trigger.id,
        name=trigger.name,
        description=trigger.description,
        paused=trigger.is_paused,
        has_address=bool(trigger.address_hash),
        watched_workspace_ids=[each.id for each in trigger.watched.all()],
        publisher_workspace_ids=[each.id for each in trigger.publishers.all()],
        subscriptions=[each.title for each in trigger.subscriptions.all()],
    )


class Answered(Wire):
    q: str
    a: str


@worker_tools.tool()
def publish_event(
    agent: Agent,
    name: Annotated[str, Field(description="One of the events that getWorkspace lists.")],
    payload: str = "",
    task_id: Annotated[str, Field(description="The task that it comes from, if you hold several.")] = "",
    faq: Annotated[Sequence[Answered], Field(description="Questions and answers to go with it.")] = (),
) -> str:
    """Publish an event, so that other work can start from its payload. The reviewer sees it with your result,
    and it is sent once that is approved. If the task comes back to you, publish it again."""
    task = task_of(agent, task_id) if task_id else None
    trigger = trigger_for(agent.actor, name)
    text = "\n\n".join([payload, *(f"Q: {each.q}\nA: {each.a}" for each in faq)])
    publish_from_outside(task or task_in_hand(agent), agent, trigger.name, text)
    return f'event "{name}" published'
