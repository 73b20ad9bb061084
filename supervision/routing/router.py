"""Finds the worker for a text: by embeddings, then by a model, and otherwise leaves it to a person.

Call it outside any transaction. It writes nothing; `services` logs the decision.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.errors import checked_text
from foundation.llm.models import ModelCall
from foundation.llm.services import model_for
from supervision.routing.llm_router import Ask, ModelChoice, OtherChoice, ask_model, is_small, planners_guess
from supervision.routing.matcher import Fit, Matcher, Ranking
from supervision.routing.models import Decision
from supervision.routing.queries import Standing, standings_of
from supervision.routing.services import Candidate, Routed, threshold
from workspaces.models import Workspace, WorkspaceQuerySet

Decider = Decision.Decider
CANDIDATES = 5
# A model is shown more when nothing but a few shared words has ranked them.
CANDIDATES_BY_WORDS = 10
_NO_WORKSPACE = Routed(None, [], None, "There is no workspace to route to.", Decider.NOBODY)


def route(
    text: str,
    workspaces: Iterable[Workspace],
    *,
    ask: Ask | None,
    may_plan: bool,
    may_ask: bool = False,
    may_be_talk: bool = False,
    leans_to_talk: bool = False,
    matcher: Matcher | None = None,
) -> Routed:
    """Choose the worker for a text. `ask` is called once at most, and its ModelError is not caught.

    With `leans_to_talk`, a capable model is asked even if the embeddings are sure.
    """
    if not (rows := list(workspaces)):
        return _NO_WORKSPACE
    matcher, needed = matcher or Matcher(rows), threshold()
    ranking = matcher.rank(text)
    shown = ranking.fits[: CANDIDATES_BY_WORDS if ranking.is_by_words else CANDIDATES]
    asks_first = leans_to_talk and not is_small(model_for(ModelCall.Purpose.ROUTING))
    answer = None
    if ask and asks_first:
        answer = ask_model(text, shown, ask, may_plan=may_plan, may_ask=may_ask, may_be_talk=True)
        if answer and answer.choice == OtherChoice.TEAM:
            return _follow_model(answer, ranking, needed)
    if may_plan and (homes := matcher.split_among(text)):
        fits = [fit for fit in ranking.fits if fit.workspace in homes]
        rationale = f"Its parts point to different workspaces: {', '.join(map(str, homes))}."
        return Routed(None, _candidates(fits), None, rationale, Decider.EMBEDDINGS, needs_plan=True)
    if (best := ranking.fits[0]).confidence >= needed:
        return _given_to(best, ranking, _why_sure(ranking), Decider.EMBEDDINGS)
    # At 1, no answer could be sure enough.
    if ask is None or needed >= 1:
        return _left_to_a_person(ranking, _why_unsure(ranking, needed))
    if not asks_first:
        answer = ask_model(text, shown, ask, may_plan=may_plan, may_ask=may_ask, may_be_talk=may_be_talk)
    return _follow_model(answer, ranking, needed)


def preview(text: str, workspaces: WorkspaceQuerySet) -> Routed:
    """Say what the embeddings alone would choose, whoever is available."""
    if not (rows := list(workspaces)):
        return _NO_WORKSPACE
    ranking, needed = Matcher(rows).rank(text), threshold()
    candidates = [Candidate(fit.workspace, fit.confidence) for fit in ranking.fits[:CANDIDATES_BY_WORDS]]
    if (best := ranking.fits[0]).confidence >= needed:
        return Routed(best.workspace, candidates, best.confidence, _why_sure(ranking), Decider.EMBEDDINGS)
    return Routed(None, candidates, best.confidence, _why_unsure(ranking, needed), Decider.NOBODY)


def try_routing(text: str, *, by: Actor) -> Routed:
    """Show somebody where a text would go, without making a request of it."""
    workspaces = Workspace.objects.visible_to(by).lasting()
    return preview(checked_text(text, "text", limits.BRIEF), workspaces)


def shortlist(text: str, workspaces: WorkspaceQuerySet, count: int) -> list[Candidate]:
    """List the best workers for any part of the text. Each one's confidence is for the text as a whole."""
    rows = list(workspaces.select_related("model"))
    fits = Matcher(rows).for_any_part(text)[:count] if rows else []
    return _candidates(sorted(fits, key=lambda fit: -fit.confidence))


def weigh_choice(
    text: str, chosen: Workspace | None, rationale: str, workspaces: WorkspaceQuerySet
) -> Routed:
    """Work out the chance that the planner's choice for a step is right."""
    rows = list(workspaces.select_related("model"))
    fits = Matcher(rows).rank(text).fits if rows else []
    routed = Routed(chosen, _candidates(fits[:CANDIDATES]), None, rationale, Decider.PLANNER)
    if fit := next((fit for fit in fits if fit.workspace == chosen), None):
        guess = planners_guess(fit, fits[:CANDIDATES])
        return replace(routed, confidence=guess.confidence, guesses=(guess,))
    return routed


def _follow_model(answer: ModelChoice | None, ranking: Ranking, needed: float) -> Routed:
    doubt = _why_unsure(ranking, needed)
    if answer is None:
        return _left_to_a_person(ranking, f"{doubt} The model's answer was unusable.")
    said = f" It said: “{answer.reason}”" if answer.reason else ""
    if answer.choice == OtherChoice.TEAM:
        return Routed(None, [], None, answer.reason, Decider.MODEL, is_talk=True)
    if answer.choice == OtherChoice.SEVERAL:
        rationale = f"The model found parts for several workers.{said}"
        return Routed(None, _candidates(ranking.fits[:CANDIDATES]), None, rationale, Decider.MODEL, True)
    if answer.choice == OtherChoice.VAGUE:
        return Routed(None, [], None, answer.reason, Decider.MODEL, needs_plan=True, is_vague=True)
    if not isinstance(answer.choice, Fit) or answer.guess is None:
        view = "found that no workspace fits" if answer.choice == OtherChoice.NONE else "was unsure too"
        return _left_to_a_person(ranking, f"{doubt} The model {view}.{said}")
    chosen = replace(answer.choice, confidence=answer.guess.confidence)
    if chosen.confidence < needed:
        view = (
            f"suggested {chosen.workspace}, which is only {_percent(chosen.confidence)}% likely to be right"
        )
        routed = _left_to_a_person(ranking, f"{doubt} The model {view}.{said}", chosen)
    else:
        routed = _given_to(chosen, ranking, f"The model chose {chosen.workspace}.{said}", Decider.MODEL)
    return replace(routed, guesses=(ranking.guess, answer.guess))


def _given_to(chosen: Fit, ranking: Ranking, rationale: str, decider: Decision.Decider) -> Routed:
    fits = _offered(ranking, chosen)
    standings = standings_of([fit.workspace for fit in fits])
    workspace, why = _preferred(
        [fit.workspace for fit in fits if fit.workspace.id in chosen.alike], standings
    )
    if workspace != chosen.workspace:
        both_fit = f"{workspace} and {chosen.workspace} both fit."
        rationale = both_fit if decider == Decider.MODEL else _why_sure(ranking, workspace)
    fits.sort(key=lambda fit: (-fit.confidence, fit.workspace != workspace))
    candidates, rationale = _candidates(fits, standings), f"{rationale} {why}".strip()
    return Routed(workspace, candidates, chosen.confidence, rationale, decider, guesses=(ranking.guess,))


def _left_to_a_person(ranking: Ranking, rationale: str, suggested: Fit | None = None) -> Routed:
    candidates = _candidates(_offered(ranking, suggested or ranking.fits[0]))
    return Routed(None, candidates, None, rationale, Decider.NOBODY, guesses=(ranking.guess,))


def _offered(ranking: Ranking, chosen: Fit) -> list[Fit]:
    alike = [fit for fit in ranking.fits[CANDIDATES:] if fit.workspace.id in chosen.alike]
    return ranking.fits[:CANDIDATES] + alike


def _candidates(fits: Sequence[Fit], standings: dict[str, Standing] | None = None) -> list[Candidate]:
    standings = standings or standings_of([fit.workspace for fit in fits])
    return [Candidate(fit.workspace, fit.confidence, standings[fit.workspace.id].held) for fit in fits]


def _why_sure(ranking: Ranking, workspace: Workspace | None = None) -> str:
    fit = next(fit for fit in ranking.fits if workspace in (None, fit.workspace))
    basis = "earlier work that people confirmed for" if fit.is_by_samples else "the mission of"
    return f"{'Its words are' if ranking.is_by_words else 'It is'} closest to {basis} {fit.workspace}."


def _why_unsure(ranking: Ranking, needed: float) -> str:
    best = ranking.fits[0]
    if ranking.is_foreign:
        return "The embedding model does not know this language, and the words alone do not settle it."
    if not ranking.does_any_fit:
        return "It is not like any workspace's mission or earlier work."
    return f"{best.workspace} fits best, at {_percent(best.confidence)}%, but {100 * needed:g}% is needed."


def _preferred(alike: Sequence[Workspace], standings: dict[str, Standing]) -> tuple[Workspace, str]:
    """Choose among workspaces that would all do, and say why if that needs saying."""
    ranked = sorted(alike, key=lambda workspace: -standings[workspace.id].merit)
    free = [workspace for workspace in ranked if not standings[workspace.id].held]
    chosen = (free or ranked)[0]
    if not free:
        why = standings[chosen.id].held
        return chosen, f"No available worker fits as well, so it waits for {chosen}. {why}"
    if held := next((workspace for workspace in ranked if workspace not in free), None):
        return chosen, f"{held} fits alike, but was routed around. {standings[held.id].held}"
    if len(free) == 1:
        return chosen, ""
    return chosen, f"{free[1]} fits alike{_advantage(chosen, standings[chosen.id], standings[free[1].id])}."


def _advantage(chosen: Workspace, ours: Standing, theirs: Standing) -> str:
    reasons = []
    if ours.record > theirs.record:
        approved, against = (f"{each.approved} of {each.reviewed}" for each in (ours, theirs))
        reasons.append(f"the better record ({approved} approved against {against})")
    if ours.queue < theirs.queue:
        reasons.append(f"the shorter queue ({ours.queue} against {theirs.queue})")
    return f", but {chosen} has {' and '.join(reasons)}" if reasons else ""


def _percent(confidence: float) -> int:
    """Round a confidence down, so that it never looks certain, or as if it had reached the threshold."""
    return int(100 * confidence)
