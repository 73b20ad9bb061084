"""Finds what each row of "Needs you" is about, in one query for each kind."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from django.db.models import OuterRef, Prefetch, QuerySet, Subquery

from foundation.llm.models import Budget, ChatModel
from integrations.models import Channel, Launch, Outlet, Webhook
from reviews.models.autonomy import Autonomy
from supervision.models import Proposal, Request, Step
from tasks.models import Elicitation, Permission, Task
from workspaces.models import MemoryItem, Need

# None is the subject of the notice that there is no model.
Subject = (
    Task
    | Permission
    | Elicitation
    | MemoryItem
    | ChatModel
    | Budget
    | Request
    | Proposal
    | Autonomy
    | Outlet
    | Launch
    | None
)


def subjects_of(needs: Sequence[Need]) -> list[tuple[Need, Subject]]:
    """A need whose subject has just gone is left out."""
    ids = defaultdict(list)
    for need in needs:
        ids[need.kind if need.kind in _others() else ""].append(need.subject_id)
    tasks = Task.objects.select_related("workspace", "output__assessment").prefetch_related("attachments")
    found: dict[str, Subject] = {"": None}
    for kind, some in ids.items():
        found |= _others().get(kind, tasks).in_bulk(some)
    return [(need, found[need.subject_id]) for need in needs if need.subject_id in found]


@cache
def _others() -> dict[str, QuerySet[Any]]:
    """By kind, the subjects that are not tasks."""
    current = Step.objects.filter(dropped_at=None, request__state=Request.State.PROPOSED)
    steps = Prefetch("steps", current.select_related("workspace"), to_attr="current_steps")
    launches = Launch.objects.select_related("errand__plan", "firing__trigger").defer("firing__payload")
    return {
        Need.Kind.PERMISSION: Permission.objects.select_related("workspace", "task", "token"),
        Need.Kind.WEBHOOK: Webhook.objects.all(),
        Need.Kind.CHANNEL: Channel.objects.all(),
        Need.Kind.SCHEDULE: launches.prefetch_related("errand__files"),
        Need.Kind.TRIGGER: launches.prefetch_related("errand__files"),
        Need.Kind.FORM: Elicitation.objects.select_related("run__task", "run__workspace"),
        Need.Kind.SUGGESTION: MemoryItem.objects.select_related("workspace", "current"),
        Need.Kind.AUTONOMY: Autonomy.objects.select_related("workspace"),
        Need.Kind.PROPOSAL: Proposal.objects.with_workspaces(),
        Need.Kind.MODEL: ChatModel.objects.all(),
        Need.Kind.BUDGET: Budget.objects.annotate(
            title=Subquery(Request.objects.filter(budget=OuterRef("pk")).values("title"))
        ),
        Need.Kind.REQUEST: Request.objects.defer("embedding").prefetch_related(steps),
    }
