"""Finds what each row of "Needs you" is about, and how it is shown."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from django.db.models import OuterRef, Prefetch, QuerySet, Subquery

from foundation.accounts.actors import Actor
from foundation.llm.models import Budget, ChatModel
from foundation.llm.types import Json
from integrations.automations.forms import AnswersForm
from integrations.automations.launches import open_inputs
from integrations.automations.models import Launch
from integrations.destinations.models import Channel, Outlet, Webhook
from reviews.sampling.models import Autonomy
from supervision.cards.models import Card
from supervision.plans.models import Step
from supervision.plans.progress import Plan, Stage
from supervision.plans.services import replaced_work
from supervision.proposals.models import Proposal
from supervision.requests.display import offered_workers
from supervision.requests.models import Request
from supervision.requests.queries import request_ids_of
from tasks.checks.results import load_failures
from tasks.code.models import Repository
from tasks.external.forms import ElicitationForm
from tasks.external.models import Elicitation, Permission
from tasks.models import Task
from workspaces.memory.models import MemoryItem
from workspaces.needs.models import Need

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
    | Card
    | Autonomy
    | Outlet
    | Launch
    | Repository
    | None
)


def subjects_of(needs: Sequence[Need]) -> list[tuple[Need, Subject]]:
    """Find what each need is about, in one query for each kind.

    One whose subject has just gone is left out.
    """
    ids = defaultdict(list)
    for need in needs:
        ids[need.kind if need.kind in _others() else ""].append(need.subject_id)
    tasks = Task.objects.select_related("workspace", "output__assessment").prefetch_related("attachments")
    found: dict[str, Subject] = {"": None}
    for kind, some in ids.items():
        found |= _others().get(kind, tasks).in_bulk(some)
    load_failures(each.output for each in found.values() if isinstance(each, Task))
    return [(need, found[need.subject_id]) for need in needs if need.subject_id in found]


@cache
def _others() -> dict[str, QuerySet[Any]]:
    """Return, by kind of need, the subjects that are not tasks."""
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
        Need.Kind.CARD: Card.objects.select_related("workspace"),
        Need.Kind.REPOSITORY: Repository.objects.select_related("workspace"),
        Need.Kind.MODEL: ChatModel.objects.all(),
        Need.Kind.BUDGET: Budget.objects.annotate(
            title=Subquery(Request.objects.filter(budget=OuterRef("pk")).values("title"))
        ),
        Need.Kind.REQUEST: Request.objects.defer("embedding").prefetch_related(steps),
    }


@dataclass(frozen=True)
class NeedCard:
    need: Need
    subject: Subject
    # The request that a task is a piece of.
    request_id: str | None
    offered: list[Json] | None

    @cached_property
    def may_pass(self) -> list[Step]:
        """Of a proposed plan, the steps that stop for a person only if their workspaces call for it."""
        if not isinstance(self.subject, Request):
            return []
        plan = Plan(self.subject, (vars(self.subject)["current_steps"], []))
        drafts = [each.step for each in plan if each.step.review == Task.Review.IF_NEEDED]
        unattended = [step for step in plan.steps if step.review == Task.Review.UNATTENDED]
        return [*unattended, *set(drafts).difference(each.step for each in plan.deliverable)]

    @property
    def template(self) -> str:
        if self.need.kind in (Need.Kind.POSTING, Need.Kind.PUSH):
            return f"agentrq/dashboard/needs/{self.need.kind}.html"
        if isinstance(self.subject, Outlet):
            return "agentrq/dashboard/needs/outlet.html"
        return (
            "agentrq/dashboard/needs/task.html"
            if isinstance(self.subject, Task)
            else f"agentrq/dashboard/needs/{self.need.kind}.html"
        )

    @property
    def replaced(self) -> list[tuple[str, Stage]]:
        return replaced_work(self.subject) if isinstance(self.subject, Request) else []

    @property
    def form(self) -> ElicitationForm | AnswersForm | None:
        if isinstance(self.subject, Launch):
            return AnswersForm(None, None, open_inputs(self.subject.errand), self.subject.id)
        return ElicitationForm(None, self.subject) if isinstance(self.subject, Elicitation) else None


def need_cards(needs: Sequence[Need], actor: Actor) -> list[NeedCard]:
    pairs = subjects_of(_without_hidden_requests(needs, actor))
    request_ids = request_ids_of([need.subject_id for need in needs], actor)
    offered = offered_workers([subject for _, subject in pairs if isinstance(subject, Request)], actor)
    return [
        NeedCard(need, subject, request_ids.get(need.subject_id), offered.get(need.subject_id))
        for need, subject in pairs
    ]


def _without_hidden_requests(needs: Sequence[Need], actor: Actor) -> Sequence[Need]:
    """Drop needs whose request the actor can no longer see, as after a piece is moved beyond their access."""
    if actor.workspace_ids is None:
        return needs
    asked = {need.subject_id for need in needs if need.kind == Need.Kind.REQUEST}
    hidden = asked - set(Request.objects.visible_to(actor).filter(pk__in=asked).values_list("id", flat=True))
    return [need for need in needs if need.subject_id not in hidden]
