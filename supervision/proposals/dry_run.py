"""Routes recent requests twice: as the team is, and as it would be under a proposal."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from django.db.models.functions import Left, Now

from foundation.database.leases import claim_next, leased
from foundation.llm.similarity.embeddings import Embedder, embedder
from supervision.proposals.detection.findings import texts_of
from supervision.proposals.models import Proposal, changing_the_team
from supervision.proposals.wording import word_by_model
from supervision.requests.models import Request
from supervision.routing.index import Point, RoutingIndex, embed_text, indexes_of
from supervision.routing.matcher import Matcher
from supervision.routing.phrases import EXCERPT, gist, phrases_of
from supervision.routing.services import threshold
from workspaces.models import Workspace
from workspaces.privacy import ERASED

Kind = Proposal.Kind
RECENT, OF_THE_KIND = 30, 10
# Stands for the workspace that the proposal would make.
NEW = "new"


def prepare_next_proposal() -> bool:
    """Do the slow parts of a proposal under a lease: its wording, and then its dry run."""
    proposal = claim_next(Proposal.objects.filter(prepare_at__lte=Now()).with_workspaces(), "prepare_at")
    if proposal is None:
        return False
    # Matches nothing once it has been edited, updated or decided.
    ours = Proposal.objects.undecided().filter(pk=proposal.pk, version=proposal.version)
    routing: list[list[str | None]] = []
    try:
        with leased(ours, "prepare_at"):
            word_by_model(proposal)
            routing = dry_run(proposal)
    finally:
        # Also after a crash, which would otherwise ask the model again and again.
        names = ("worded_by", "worded_from", "topics", "revised_mission", "new_name", "new_mission")
        worded = {name: getattr(proposal, name) for name in names}
        with changing_the_team():
            is_reworded = not ours.filter(worded_by=proposal.worded_by).exists()
            ours.update(routing=routing, prepare_at=None, version=proposal.version + is_reworded, **worded)
    return True


@dataclass
class _Worker:
    workspace: Workspace
    phrases: Sequence[Point]
    samples: list[Point]

    def index(self, without: Collection[str] = ()) -> RoutingIndex:
        return RoutingIndex(
            self.phrases, dict(enumerate(each for each in self.samples if each.text not in without))
        )


def dry_run(proposal: Proposal) -> list[list[str | None]]:
    """List each request's id, and its worker's now and then; None is a person. Where few requests are made,
    the tasks in question stand in. Each is routed as if the router had not seen it."""
    model, workspaces = embedder(), list(Workspace.objects.lasting())
    indexes = dict(zip(workspaces, indexes_of(workspaces, model), strict=True))
    now = {each.id: _Worker(each, own.phrases, list(own.samples.values())) for each, own in indexes.items()}
    then = {key: replace(worker, samples=list(worker.samples)) for key, worker in now.items()}
    _change(then, proposal, model)
    texts, needed = _trials(proposal), threshold()
    routes = [_routes(list(team.values()), texts.values(), needed) for team in (now, then)]
    return [list(row) for row in zip(texts, *routes, strict=True)]


def _trials(proposal: Proposal) -> dict[str, str]:
    ids = proposal.some_evidence(OF_THE_KIND)
    texts = Request.objects.exclude(text=ERASED).values_list("id", Left("text", 2 * EXCERPT))
    requests = dict(texts.filter(pk__in=ids)) | dict(texts[:RECENT])
    tasks = {each: text for each, text in texts_of(ids).items() if text not in map(gist, requests.values())}
    return requests | tasks


def _routes(team: Sequence[_Worker], texts: Iterable[str], needed: float) -> list[str | None]:
    whole = [worker.index() for worker in team]

    def route(text: str) -> str | None:
        own = gist(text)
        indexes = [
            worker.index([own]) if any(each.text == own for each in worker.samples) else index
            for worker, index in zip(team, whole, strict=True)
        ]
        best = Matcher([worker.workspace for worker in team], indexes).rank(text).fits[0]
        return best.workspace.id if best.confidence >= needed else None

    return [route(text) if team else None for text in texts]


def _change(team: dict[str, _Worker], proposal: Proposal, model: Embedder | None) -> None:
    subject, taker = team.get(proposal.workspace_id or ""), team.get(proposal.other_id or "")
    if subject and proposal.revised_mission:
        subject.phrases = _phrases(subject.workspace.name, proposal.revised_mission, model)
    if proposal.makes_workspace:
        phrases = _phrases(proposal.new_name, proposal.new_mission, model)
        taker = team[NEW] = _Worker(Workspace(id=NEW, name=proposal.new_name), phrases, [])
    if proposal.kind in (Kind.CREATE, Kind.EXPAND) and (taker := taker or subject):
        waiting = Request.objects.filter(pk__in=proposal.request_ids)
        taker.samples += _points(map(gist, waiting.values_list(Left("text", 2 * EXCERPT), flat=True)), model)
    elif proposal.is_merge and subject and taker:
        subject.samples += [each for each in team.pop(taker.workspace.id).samples if each.belongs]
    elif proposal.kind != Kind.ADOPT and subject:
        moved = set(texts_of(proposal.task_ids).values())
        subject.samples = [each for each in subject.samples if each.text not in moved]
        (taker or subject).samples += _points(sorted(moved), model, belongs=taker is not None)


def _phrases(name: str, mission: str, model: Embedder | None) -> list[Point]:
    return [
        Point(each, True, model.embed([each])[0] if model else None) for each in phrases_of(name, mission)
    ]


def _points(texts: Iterable[str], model: Embedder | None, belongs: bool = True) -> list[Point]:
    return [Point(text, belongs, embed_text(text, model) if model else None) for text in texts]
