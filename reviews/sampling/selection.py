"""Under sampled review, which outputs go to a person and which pass."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from secrets import randbelow

import numpy as np
from django.db import InterfaceError, OperationalError
from django.db.models import Count
from django.db.models.functions import Left

from foundation.accounts.actors import SYSTEM
from foundation.accounts.models import audit
from foundation.database.leases import release_connection
from foundation.llm.similarity.embeddings import MAX_CHARACTERS, Embedder, Vectors, embedder
from foundation.llm.similarity.words import content_words, rarity
from foundation.statistics import Rate
from reviews.models import Verdict
from reviews.sampling.models import Autonomy, Screening
from reviews.sampling.services import WINDOW, autonomy_of, evidence_for, up_to_date
from tasks.checks.results import is_held_back, late_failures, was_reworded
from tasks.lifecycle import append_event, ask_for_review, move, reviewer_of
from tasks.models import Event, Output, Task
from tasks.privacy.leak_check import borrowed_identifiers
from tasks.states import Move

logger = logging.getLogger(__name__)
Outcome = Screening.Outcome

APPROVALS_OF_AN_AGENT = 10
PASSED = "Passed without review by a person: the task is familiar, and was not drawn for sampled review."
BORROWED = "A person must look: the output holds a placeholder, or a detail from another task."
BREAKS_A_LESSON = "A person must look: the output breaks a lesson."
COMPARED = 300
# The share of ordinary tasks that count as unfamiliar, split between words and meaning where there are both.
LONELIEST = 0.1
_ROUNDING = 0.999
_TEXTS_KEPT = 10_000


@dataclass(frozen=True)
class SamplingTotals:
    """What sampled review has done in a workspace, over all the times that it was on."""

    outcomes: Counter[str]
    # People's first-pass approval of the random samples, which stand for what passed, and of the unfamiliar.
    drawn: Rate
    unfamiliar: Rate

    @property
    def saved(self) -> Rate:
        return Rate(self.outcomes[Outcome.PASSED], self.outcomes.total())


def sampling_totals(workspace_id: str) -> SamplingTotals:
    outcomes: Counter[str] = Counter()
    rates = dict.fromkeys(Outcome.values, Rate(0, 0))
    rows = Screening.objects.filter(workspace=workspace_id).values_list(
        "outcome", "was_approved", "is_by_person"
    )
    for outcome, was_approved, is_by_person, count in rows.annotate(count=Count("*")):
        outcomes[outcome] += count
        if is_by_person and was_approved is not None:
            rates[outcome] += Rate(count * was_approved, count)
    return SamplingTotals(outcomes, rates[Outcome.DRAWN], rates[Outcome.UNFAMILIAR])


def check_familiarity(task: Task) -> bool | None:
    """Find out for `screen`, before its transaction, if the task is familiar. None if needless or failed."""
    if not reviewer_of(task).is_sampled:
        return None
    try:
        return is_familiar(task)
    except (InterfaceError, OperationalError):
        raise
    except Exception:  # Left waiting, it would stand in the way of every other output.
        logger.exception("Task %s could not be compared with earlier ones", task.id)
        return None


def screen(task: Task, output: Output, familiar: bool | None) -> None:
    """Pass the output, or hand it to a person with the reason. The caller holds the lock."""
    autonomy = up_to_date(task.workspace_id)
    share = autonomy.workspace.review_sample
    if share is None:
        ask_for_review(task)
        return
    outcome, note = _outcome(autonomy, output, familiar, share)
    facts = {"outcome": outcome, "weight": 100 / share if outcome == Outcome.DRAWN else 1}
    Screening.objects.update_or_create(task=task, workspace_id=task.workspace_id, defaults=facts)
    if outcome == Outcome.PASSED:
        pass_unreviewed(task, note)
    else:
        ask_for_review(task, note)


def pass_unreviewed(task: Task, note: str) -> None:
    move(task, Move.PASS, note=note)
    append_event(task, Event.Kind.NOTE, note, by=SYSTEM, unreviewed=True)
    audit(SYSTEM, "pass_unreviewed", task.id)


def why_never_automatic(output: Output) -> str:
    """Say what keeps an output from passing without a person, under any policy."""
    if output.change_id:
        return "A person must look: the output changes code."
    if not output.is_complete:
        return "A person must look: the output is incomplete."
    if output.task.workspace.shape.misfit(output.text):
        return "A person must look: the output shape has changed since this was written."
    if is_held_back(output) or late_failures(output, output.task):
        return BREAKS_A_LESSON
    if was_reworded(output):
        return "A person must look: words were swapped or added to keep a lesson."
    return BORROWED if borrowed_identifiers(output) else ""


def is_drawn(share: int) -> bool:
    """Draw for review, after the work is handed in, and from nothing that a worker could know."""
    return randbelow(100) < share


def _outcome(autonomy: Autonomy, output: Output, familiar: bool | None, share: int) -> tuple[Outcome, str]:
    if reason := why_never_automatic(output) or _why_not_earned(autonomy, output):
        return Outcome.HELD, reason
    if familiar is None:
        return Outcome.HELD, "A person must look: the task could not be compared with earlier ones."
    if not familiar:
        return (
            Outcome.UNFAMILIAR,
            "A person must look: the task is unlike those that people have approved here.",
        )
    if is_drawn(share):
        return Outcome.DRAWN, f"Drawn at random: people review {share}% of this workspace's familiar tasks."
    return Outcome.PASSED, PASSED


def _why_not_earned(autonomy: Autonomy, output: Output) -> str:
    run = output.run
    if run is None or run.started_at < autonomy.counts_from:
        return "A person must look: this work began before the record that earned sampled review."
    if run.token_id:
        # An outside agent's model is unknown, but another token may well be another model.
        latest = list(evidence_for(autonomy).values_list("kind", "output__run__token")[:WINDOW])
        if latest.count((Verdict.Kind.APPROVE, run.token_id)) < min(APPROVALS_OF_AN_AGENT, autonomy.approved):
            return "A person must look: people have approved little of this agent's work so far."
    return ""


def is_familiar(task: Task) -> bool:
    """Whether the task is like those that people have approved here. Slow, so never in a transaction. It
    reads tasks rather than examples, which may be off or masked."""
    approvals = evidence_for(autonomy_of(task.workspace)).filter(
        kind=Verdict.Kind.APPROVE, task__erased_at=None
    )
    rows = approvals.values_list(
        "task__title", Left("task__brief", MAX_CHARACTERS), "task__screening__weight"
    )
    known = {_text(title, brief): weight or 1.0 for title, brief, weight in rows[:COMPARED]}
    release_connection()
    return is_among(_text(task.title, task.brief), known, embedder())


def is_among(text: str, known: dict[str, float], model: Embedder | None) -> bool:
    """Whether the text is as near the known ones as they are to each other: no fixed similarity suits two
    workspaces. `known` says how many tasks each stands for, since people see all odd tasks and few others."""
    if text in known or len(known) < 2:
        return text in known
    texts, weights = [*known, text], list(known.values())
    # An embedder reads only the start, which in tasks made from a template is the same.
    spaces = [_word_vectors(texts)]
    if model:
        spaces.append(np.stack([_meaning(each, model) for each in texts]))
    return all(_is_close(vectors, weights, LONELIEST / len(spaces)) for vectors in spaces)


def _is_close(vectors: Vectors, weights: Sequence[float], loneliest: float) -> bool:
    """Whether the last row has as near a neighbour as all but the loneliest of the others have."""
    cosines = vectors @ vectors[:-1].T
    np.fill_diagonal(cosines, -1)
    nearest = cosines.max(axis=1)
    least = np.quantile(nearest[:-1], loneliest, weights=weights, method="inverted_cdf")
    return bool(nearest[-1] > 0 and nearest[-1] >= least * _ROUNDING)


def _word_vectors(texts: Sequence[str]) -> Vectors:
    """Make vectors in which rare words weigh more. A word of one text adds to its length, but no column."""
    documents = [set(_words(text)) for text in texts]
    weights = rarity(documents)
    counts = Counter(word for document in documents for word in document)
    columns = {word: index for index, word in enumerate(word for word in counts if counts[word] > 1)}
    vectors = np.zeros((len(texts), len(columns)), np.float32)
    for row, document in zip(vectors, documents, strict=True):
        length = sum(weights[word] ** 2 for word in document) ** 0.5
        shared = list(document & columns.keys())
        row[[columns[word] for word in shared]] = [weights[word] / length for word in shared]
    return vectors


def _text(title: str, brief: str) -> str:
    repeats_brief = " ".join(brief[:MAX_CHARACTERS].split()).startswith(title.removesuffix("…"))
    return (brief if repeats_brief else f"{title}\n{brief}")[:MAX_CHARACTERS]


@lru_cache(maxsize=_TEXTS_KEPT)
def _words(text: str) -> tuple[str, ...]:
    """List the content words but for numbers: amounts and order numbers make tasks no more or less alike."""
    return tuple(word for word in content_words(text) if not word.isdigit())


@lru_cache(maxsize=_TEXTS_KEPT)
def _meaning(text: str, model: Embedder) -> Vectors:
    return np.asarray(model.embed([text])[0])
