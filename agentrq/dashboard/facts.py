"""The tool with which the supervisor says what is stuck, and who it waits for."""

from django.db.models import Count

from agentrq.dashboard.api import need_info
from agentrq.dashboard.needs import NeedCard, need_cards
from foundation.accounts.actors import Actor, Role
from foundation.text import counted, one_line
from integrations.automations.models import Launch
from reviews.queue.queries import WaitLimits
from reviews.scorecards.queries import cards_of
from supervision.cards.models import Card
from supervision.proposals.models import Proposal
from supervision.requests.models import Request
from supervision.talk.facts.learning import lesson_quoted
from supervision.talk.facts.names import AnyWorker, requests_for_work, worker_or_all
from supervision.talk.facts.wording import LISTED, TEXT, address, ago, bounded, left_out, quoted
from supervision.talk.facts.work import REQUESTS_LISTED, request_states
from supervision.talk.facts.workers import holdups
from supervision.talk.tools import Asker, Fact, fact_tool
from tasks.models import Task
from workspaces.memory.models import MemoryItem
from workspaces.models import Workspace
from workspaces.needs.models import Need, NeedQuerySet

Kind = Need.Kind
_PLURALS = {
    Kind.REPOSITORY: "Repositories",
    Kind.PUSH: "Pushes",
    Kind.POSTING: "Reviews to post",
    Kind.CARD: "Changes to confirm",
}


@fact_tool
def list_waiting(asker: Asker, worker: AnyWorker = "") -> list[Fact]:
    """The tasks and requests that are stuck, failed or overdue, or that wait for a person."""
    actor = asker.actor
    only, limits = worker_or_all(actor, worker), WaitLimits.seen_by(actor)
    needs, workspaces = Need.objects.visible_to(actor), Workspace.objects.visible_to(actor).active()
    if only:
        needs, workspaces = needs.filter(workspace=only), workspaces.filter(pk=only.pk)
    held = [fact for card in cards_of(workspaces) for fact in holdups(card)]
    # A review is the usual course of things, so it comes after whatever has gone wrong.
    first = [*needs.exclude(kind=Kind.REVIEW)[: LISTED + 1], *needs.filter(kind=Kind.REVIEW)[: LISTED + 1]]
    return [
        *_counts(needs, limits, only),
        *bounded(held, "workers that are held up or have failures", address("control_room")),
        *([] if only else _stalled_requests(asker)),
        *(_waiting(card, limits, actor) for card in need_cards(first[:LISTED], actor)),
        *left_out(
            len(first) > LISTED, "things that wait", address("home", workspace=only.id if only else "")
        ),
    ]


def _counts(needs: NeedQuerySet, limits: WaitLimits, only: Workspace | None) -> list[Fact]:
    def url(**filters: str) -> str:
        return address("home", workspace=only.id if only else "", **filters)

    where = f" for {only}" if only else ""
    if not (kinds := dict(needs.order_by().values_list("kind").annotate(count=Count("*")))):
        return [Fact(f"Nothing is in “Needs you”{where}.", url())]
    facts = [Fact(f"“Needs you” has {counted(sum(kinds.values()), 'item')}{where}.", url())]
    if overdue := limits.overdue(needs).count():
        facts.append(Fact(f"Overdue: {overdue:,}.", url(overdue="1")))
    return facts + [
        Fact(f"{_PLURALS.get(kind, f'{kind.label}s')}: {kinds[kind]:,}.", url(kind=kind))
        for kind in Kind
        if kind in kinds
    ]


def _stalled_requests(asker: Asker) -> list[Fact]:
    """List the requests that wait without asking for anybody: for a model, a budget or a new worker."""
    requests = requests_for_work(asker).filter(ended_at=None)
    thinking = requests.filter(state__in=(Request.State.ROUTING, Request.State.PLANNING)).exclude(
        state_note=""
    )
    unfitting = requests.filter(state=Request.State.UNROUTED).exclude(none_fits_at=None)
    found = [*thinking[: REQUESTS_LISTED + 1], *unfitting[: REQUESTS_LISTED + 1]]
    return bounded(request_states(found), "requests", address("requests", state="open"), REQUESTS_LISTED)


def _waiting(card: NeedCard, limits: WaitLimits, actor: Actor) -> Fact:
    need, subject = card.need, card.subject
    info = need_info(need, subject)
    title, detail, ids = quoted(info.title), info.detail, {need.subject_id, info.task_id}
    if isinstance(subject, MemoryItem):
        title, detail = lesson_quoted(subject), ""
    elif isinstance(subject, Proposal):
        ids |= subject.source_ids
    elif isinstance(subject, Card):
        detail = ""
        ids.add(subject.request_id)
    elif isinstance(subject, Launch):
        ids |= {subject.task_id, subject.request_id, subject.errand_id}
    where = f" in {need.workspace}" if need.workspace else ""
    since = f"(added {ago(need.created_at)}{', overdue' * limits.is_overdue(need)})"
    text = f"{Kind(need.kind).label}{where}, waiting for {_awaited(card, actor)} {since}: {title}"
    own_page = subject if isinstance(subject, Task | Request | Proposal | MemoryItem | Card) else None
    return Fact(
        f"{text} ({one_line(detail, TEXT)})" if detail else text,
        own_page.get_absolute_url() if own_page else address("home", kind=need.kind),
        tuple(sorted(filter(None, ids))),
        f"id {subject.id}" if isinstance(subject, Task | Request) else "",
    )


def _awaited(card: NeedCard, actor: Actor) -> str:
    need, subject = card.need, card.subject
    if need.holder_id:
        return f"{need.reserved_by_name}, who has it open,"
    if isinstance(subject, Request) and subject.state in (Request.State.ASKING, Request.State.ANSWERED):
        return "you" if subject.by_id == actor.id else subject.by_name
    return "an admin" if need.role == Role.ADMIN else "a reviewer"
