"""The MCP tool that lists "Needs you"."""

import json
from datetime import datetime
from typing import Annotated

from pydantic import Field

from agentrq.dashboard.needs import Subject, subjects_of
from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import JsonModel
from foundation.api.tools import Toolbox
from foundation.llm.models import Budget, ChatModel
from foundation.llm.types import Json
from integrations.automations.models import Launch
from integrations.destinations.models import Outlet
from reviews.sampling.models import Autonomy
from supervision.cards.models import Card
from supervision.proposals.models import Proposal
from supervision.requests.models import Request
from tasks.code.models import Repository
from tasks.external.models import Elicitation, Permission
from tasks.models import Task
from workspaces.memory.models import MemoryItem
from workspaces.needs.models import Need
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("tasks")


class NeedInfo(JsonModel):
    kind: str
    id: Annotated[
        str, Field(description="Of the task, permission, form, lesson, request, budget, model or workspace.")
    ]
    created_at: datetime
    workspace_id: str | None
    task_id: str | None = None
    title: str
    detail: str = ""
    requested_schema: Json | None = None


class Needs(Paged):
    needs: list[NeedInfo]


@tools.tool(read_only=True)
def list_needs(agent: Agent, workspace_id: str = "", limit: Limit = 25, offset: Offset = 0) -> Needs:
    """List what is waiting for somebody, oldest first: reviews and escalations (reviewTask), questions
    (replyToTask), failures (retryTask), permissions (answerPermission), forms (answerForm), suggestions
    (decideSuggestion), requests (getRequest), proposals (getProposal), schedules and triggers whose work has
    not started (answerStart), tasks assigned to people, budgets that are used up, models that are down, and
    offers and ends of sampled review (autonomy; getSampledReview)."""
    needs = Need.objects.filter(agent.actor.scope(), workspace__archived_at=None)
    if workspace_id:
        needs = needs.filter(workspace=workspace_of(agent, workspace_id))
    page, next_offset = page_of(needs, offset, limit)
    return Needs(
        needs=[need_info(need, subject) for need, subject in subjects_of(page)], next_offset=next_offset
    )


def need_info(need: Need, subject: Subject) -> NeedInfo:
    info = NeedInfo(
        kind=need.kind,
        id=need.subject_id,
        created_at=need.created_at,
        workspace_id=need.workspace_id,
        title="",
    )
    match subject:
        case Task():
            info.task_id, info.title, info.detail = subject.id, subject.title, subject.state_note
        case Permission():
            info.task_id, info.title, info.detail = subject.task_id, subject.tool_name, subject.input
            if subject.is_repeat:
                info.title += " again: it was interrupted, and may have taken effect"
        case Elicitation():
            info.task_id, info.title, info.detail = subject.run.task_id, subject.message, subject.url
            info.requested_schema = json.loads(subject.schema or "null")
        case MemoryItem():
            info.task_id, info.title = subject.source_task_id or None, subject.current.text
            info.detail = subject.current.terms
        case Card():
            info.title = subject.title
            info.detail = f"It waits for {subject.confirmer}. Request {subject.request_id} has it."
        case _:
            info.title, info.detail = _title_and_detail(subject)
    return info


def _title_and_detail(subject: Subject) -> tuple[str, str]:
    """Describe a need that concerns no single task."""
    match subject:
        case Request(state=Request.State.ASKING):
            return subject.title, f"{subject.get_state_display()}. {subject.question}"
        case Request():
            return subject.title, f"{subject.get_state_display()}. {subject.state_note}".strip()
        case Outlet():
            return f"{subject} keeps failing", subject.problem
        case Repository():
            return subject.headline, subject.problem
        case Launch():
            return subject.errand.title, f"{subject.get_state_display()}. {subject.note}"
        case Proposal():
            return subject.title, subject.summary
        case Budget():
            reason = subject.waiting.reason if subject.waiting else ""
            return f"Work is waiting for the {subject.scope}'s budget", reason
        case Autonomy():
            return subject.headline, subject.ended_because if subject.notice == Autonomy.Notice.ENDED else ""
        case ChatModel():
            return f"{subject} is not working", subject.state_note
    return "No model is chosen", ""
