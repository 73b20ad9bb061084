"""Finds the worker for a text: by embeddings, then by a model, and otherwise leaves it to a person.

Call it outside any transaction. It writes no decision; see `decisions`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Count, QuerySet

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.database.prepared import prepared
from foundation.errors import checked_text
from foundation.llm.models import ChatModel
from reviews.models import Verdict
from reviews.scorecards.queries import WINDOW, Record, records_of
from supervision.routing.llm_router import Answer, Ask, Other, ask_model, planners_guess
from supervision.routing.matcher import Fit, Reader, Reading
from supervision.routing.models import Decision
from supervision.routing.services import Candidate, Routed, percent, threshold
from tasks.models import Task
from tasks.queue import COUNTED_FOR_REVIEW_LIMIT, why_held
from tasks.states import State
from workspaces.models import Workspace, WorkspaceQuerySet
from workspaces.tokens.models import AgentSession

Decider = Decision.Decider
CANDIDATES = 5
# A model is shown more when nothing but a few shared words has ranked them.
CANDIDATES_BY_WORDS = 10
_NO_WORKSPACE = Routed(None, [], None, "There is no workspace to route to.", Decider.NOBODY)
_AHEAD = (State.QUEUED, State.RUNNING)
# Each task ahead in the queue costs as much as this share of outputs needing correction.
_COST_OF_A_TASK = 0.03


def route(text: str, workspaces: Iterable[Workspace], *, ask: Ask | None, may_plan: bool) -> Routed:
    """`ask` is called once at most, and its ModelError is not caught."""
    if not (rows := list(workspaces)):
        return _NO_WORKSPACE
    reader, needed = Reader(rows), threshold()
    reading = reader.read(text)
    if may_plan and (homes := reader.split_among(text)):
        fits = [fit for fit in reading.fits if fit.workspace in homes]
        rationale = f"Its parts point to different workspaces: {', '.join(map(str, homes))}."
        return Routed(None, _candidates(fits), None, rationale, Decider.EMBEDDINGS, needs_plan=True)
    if (best := reading.fits[0]).confidence >= needed:
        return _given_to(best, reading, _why_sure(reading), Decider.EMBEDDINGS)
    # At 1, no answer could be sure enough.
    if ask is None or needed >= 1:
        return _left_to_a_person(reading, _why_unsure(reading, needed))
    shown = reading.fits[: CANDIDATES_BY_WORDS if reading.is_by_words else CANDIDATES]
    return _after_asking(ask_model(text, shown, ask, may_plan=may_plan), reading, needed)


def preview(text: str, workspaces: WorkspaceQuerySet) -> Routed:
    """What the embeddings alone say, whoever is available."""
    if not (rows := list(workspaces)):
        return _NO_WORKSPACE
    reading, needed = Reader(rows).read(text), threshold()
    candidates = [Candidate(fit.workspace, fit.confidence) for fit in reading.fits[:CANDIDATES_BY_WORDS]]
    if (best := reading.fits[0]).confidence >= needed:
        return Routed(best.workspace, candidates, best.confidence, _why_sure(reading), Decider.EMBEDDINGS)
    return Routed(None, candidates, best.confidence, _why_unsure(reading, needed), Decider.NOBODY)


def shortlist(text: str, workspaces: WorkspaceQuerySet, count: int) -> list[Candidate]:
    """The best for any part of the text. Each one's confidence is for the text as a whole."""
    rows = list(workspaces.select_related("model"))
    fits = Reader(rows).for_any_part(text)[:count] if rows else []
    return _candidates(sorted(fits, key=lambda fit: -fit.confidence))


def weigh_choice(
    text: str, chosen: Workspace | None, rationale: str, workspaces: WorkspaceQuerySet
) -> Routed:
    """The planner's choice for a step, with the chance that it is right."""
    rows = list(workspaces.select_related("model"))
    fits = Reader(rows).read(text).fits if rows else []
    routed = Routed(chosen, _candidates(fits[:CANDIDATES]), None, rationale, Decider.PLANNER)
    if fit := next((fit for fit in fits if fit.workspace == chosen), None):
        guess = planners_guess(fit, fits[:CANDIDATES])
        return replace(routed, confidence=guess.confidence, guesses=(guess,))
    return routed


def _after_asking(answer: Answer | None, reading: Reading, needed: float) -> Routed:
    doubt = _why_unsure(reading, needed)
    if answer is None:
        return _left_to_a_person(reading, f"{doubt} The model's answer was unusable.")
    said = f" It said: “{answer.reason}”" if answer.reason else ""
    if answer.choice == Other.SEVERAL:
        rationale = f"The model found parts for several workers.{said}"
        return Routed(None, _candidates(reading.fits[:CANDIDATES]), None, rationale, Decider.MODEL, True)
    if not isinstance(answer.choice, Fit) or answer.guess is None:
        view = "found that no workspace fits" if answer.choice == Other.NONE else "was unsure too"
        return _left_to_a_person(reading, f"{doubt} The model {view}.{said}")
    chosen, guesses = (
        replace(answer.choice, confidence=answer.guess.confidence),
        (reading.guess, answer.guess),
    )
    if chosen.confidence < needed:
        view = f"suggested {chosen.workspace}, which is only {percent(chosen.confidence)}% likely to be right"
        return replace(
            _left_to_a_person(reading, f"{doubt} The model {view}.{said}", chosen), guesses=guesses
        )
    routed = _given_to(chosen, reading, f"The model chose {chosen.workspace}.{said}", Decider.MODEL)
    return replace(routed, guesses=guesses)


def _given_to(chosen: Fit, reading: Reading, rationale: str, decider: Decision.Decider) -> Routed:
    fits = _offered(reading, chosen)
    standings = standings_of([fit.workspace for fit in fits])
    workspace, why = preferred([fit.workspace for fit in fits if fit.workspace.id in chosen.alike], standings)
    if workspace != chosen.workspace:
        rationale = (
            f"{workspace} and {chosen.workspace} both fit."
            if decider == Decider.MODEL
            else (_why_sure(reading, workspace))
        )
    fits.sort(key=lambda fit: (-fit.confidence, fit.workspace != workspace))
    rationale = f"{rationale} {why}".strip()
    return Routed(
        workspace,
        _candidates(fits, standings),
        chosen.confidence,
        rationale,
        decider,
        guesses=(reading.guess,),
    )


def _left_to_a_person(reading: Reading, rationale: str, suggested: Fit | None = None) -> Routed:
    candidates = _candidates(_offered(reading, suggested or reading.fits[0]))
    return Routed(None, candidates, None, rationale, Decider.NOBODY, guesses=(reading.guess,))


def _offered(reading: Reading, chosen: Fit) -> list[Fit]:
    return [
        fit
        for place, fit in enumerate(reading.fits)
        if place < CANDIDATES or fit.workspace.id in chosen.alike
    ]


# Whether each worker could start now, and how good and how busy it is.


@dataclass(frozen=True)
class Standing:
    held: str
    queue: int
    approved: int
    reviewed: int

    @property
    def record(self) -> float:
        """The share approved as it was, drawn towards three in four so that a few verdicts say little."""
        return (self.approved + 6) / (self.reviewed + 8)

    @property
    def merit(self) -> float:
        return self.record - _COST_OF_A_TASK * self.queue


def _candidates(fits: Sequence[Fit], standings: dict[str, Standing] | None = None) -> list[Candidate]:
    standings = standings or standings_of([fit.workspace for fit in fits])
    return [Candidate(fit.workspace, fit.confidence, standings[fit.workspace.id].held) for fit in fits]


def _why_sure(reading: Reading, workspace: Workspace | None = None) -> str:
    fit = next(fit for fit in reading.fits if workspace in (None, fit.workspace))
    basis = "earlier work that people confirmed for" if fit.is_by_samples else "the mission of"
    return f"{'Its words are' if reading.is_by_words else 'It is'} closest to {basis} {fit.workspace}."


def _why_unsure(reading: Reading, needed: float) -> str:
    best = reading.fits[0]
    if reading.is_foreign:
        return "The embedding model does not know this language, and the words alone do not settle it."
    if not reading.does_any_fit:
        return "It is not like any workspace's mission or earlier work."
    return f"{best.workspace} fits best, at {percent(best.confidence)}%, but {100 * needed:g}% is needed."


# Shows where a text would go, without making a request of it.


def try_routing(text: str, *, by: Actor) -> Routed:
    workspaces = Workspace.objects.visible_to(by).lasting()
    return preview(checked_text(text, "text", limits.BRIEF), workspaces)


def standings_of(workspaces: Sequence[Workspace]) -> dict[str, Standing]:
    ids = [workspace.id for workspace in workspaces]
    rows = _counts(workspace_ids=frozenset(ids))
    counts = Counter({(workspace_id, state): count for workspace_id, state, count in rows})
    records, default = records_of(ids), ChatModel.objects.default()
    is_any_outside = any(workspace.is_external for workspace in workspaces)
    connected = AgentSession.objects.connected().workspace_ids() if is_any_outside else set()

    def standing(workspace: Workspace) -> Standing:
        unreviewed = sum(counts[workspace.id, state] for state in COUNTED_FOR_REVIEW_LIMIT)
        kinds = records.get(workspace.id, Record()).kinds[:WINDOW]
        return Standing(
            held=why_held(workspace, workspace.model or default, unreviewed, workspace.id in connected),
            queue=sum(counts[workspace.id, state] for state in _AHEAD),
            approved=kinds.count(Verdict.Kind.APPROVE),
            reviewed=len(kinds),
        )

    return {workspace.id: standing(workspace) for workspace in workspaces}


def preferred(alike: Sequence[Workspace], standings: dict[str, Standing]) -> tuple[Workspace, str]:
    """The one to use among workspaces that would all do, and why, if that needs saying."""
    ranked = sorted(alike, key=lambda workspace: -standings[workspace.id].merit)
    free = [workspace for workspace in ranked if not standings[workspace.id].held]
    chosen = (free or ranked)[0]
    if not free:
        return (
            chosen,
            f"No available worker fits as well, so it waits for {chosen}. {standings[chosen.id].held}",
        )
    if held := next((workspace for workspace in ranked if workspace not in free), None):
        return chosen, f"{held} fits alike, but was routed around. {standings[held.id].held}"
    if len(free) == 1:
        return chosen, ""
    return chosen, f"{free[1]} fits alike{_advantage(chosen, standings[chosen.id], standings[free[1].id])}."


def _advantage(chosen: Workspace, ours: Standing, theirs: Standing) -> str:
    reasons = []
    if ours.record > theirs.record:
        approved = (
            f"{ours.approved} of {ours.reviewed} approved against {theirs.approved} of {theirs.reviewed}"
        )
        reasons.append(f"the better record ({approved})")
    if ours.queue < theirs.queue:
        reasons.append(f"the shorter queue ({ours.queue} against {theirs.queue})")
    return f", but {chosen} has {' and '.join(reasons)}" if reasons else ""


@prepared
def _counts(*, workspace_ids: frozenset[str]) -> QuerySet[Task, Any]:
    tasks = Task.objects.filter(workspace__in=workspace_ids, state__in={*_AHEAD, *COUNTED_FOR_REVIEW_LIMIT})
    return tasks.values_list("workspace_id", "state").annotate(count=Count("*"))
