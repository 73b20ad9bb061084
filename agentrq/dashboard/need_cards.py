"""How each kind of need is shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentrq.dashboard.forms.agents import ElicitationForm
from agentrq.dashboard.forms.errands import AnswersForm
from agentrq.needs import Subject, subjects_of
from foundation.accounts.actors import Actor
from foundation.llm.types import Json
from integrations.errands.starting import open_inputs
from integrations.models import Launch, Outlet
from supervision.models import Decision, Request
from supervision.plans.progress import Stage
from supervision.plans.replacing import replaced_work
from supervision.requests.links import request_ids_of
from tasks.models import Elicitation, Task
from workspaces.models import Need, Workspace

OFFERED = 4


@dataclass(frozen=True)
class NeedCard:
    need: Need
    subject: Subject
    # The request that a task is a piece of.
    request_id: str | None
    offered: list[Json] | None

    @property
    def template(self) -> str:
        if isinstance(self.subject, Outlet):
            return "needs/outlet.html"
        return "needs/task.html" if isinstance(self.subject, Task) else f"needs/{self.need.kind}.html"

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


def offered_workers(requests: Sequence[Request], actor: Actor) -> dict[str, list[Json]]:
    """For each request that waits for a worker, the router's candidates that can still be chosen."""
    unrouted = [each for each in requests if each.state == Request.State.UNROUTED]
    if not unrouted:
        return {}
    open_ids = set(Workspace.objects.visible_to(actor).open().values_list("id", flat=True))
    return {
        decision.request_id: [each for each in decision.candidates if each["workspace_id"] in open_ids][
            :OFFERED
        ]
        for decision in Decision.objects.filter(request__in=unrouted)
    }


def _without_hidden_requests(needs: Sequence[Need], actor: Actor) -> Sequence[Need]:
    """A need stays its requester's when their access narrows, or a piece is moved beyond it."""
    if actor.workspace_ids is None:
        return needs
    asked = {need.subject_id for need in needs if need.kind == Need.Kind.REQUEST}
    hidden = asked - set(Request.objects.visible_to(actor).filter(pk__in=asked).values_list("id", flat=True))
    return [need for need in needs if need.subject_id not in hidden]
