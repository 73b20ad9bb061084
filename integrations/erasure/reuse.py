"""Finds work that was made from erased work and has its details: follow-ups, and reruns of its plan."""

from collections.abc import Sequence
from functools import cache

from django.db.models import Q

from supervision.models import Piece, Request, SavedPlan, Step
from supervision.plans.validity import TEXT_LIMITS
from tasks.models import Task
from workspaces.models import Workspace
from workspaces.privacy import ERASED
from workspaces.privacy.identifiers import Passage, details_in
from workspaces.privacy.masking import start_of
from workspaces.privacy.words import read


def reruns_of(request: Request, plans: Sequence[SavedPlan]) -> list[Request]:
    """List the requests whose steps were copied from this one's, directly or through a saved plan."""
    copies = Step.objects.filter(copied_from__in=request.steps.values("id")).values("request")
    # Steps that version 0.1.0 copied name no origin.
    said = [f"As in the saved plan “{plan.name}”." for plan in plans]
    older = Step.objects.filter(copied_from="", rationale__in=said).values("request")
    reruns = Request.objects.filter(Q(pk__in=copies) | Q(pk__in=older), created_at__gt=request.created_at)
    return list(reruns.exclude(title=ERASED).order_by("created_at"))


def with_details_of(
    work: Sequence[Task | Request], made: Sequence[Task | Request], workspace_ids: set[str]
) -> list[Task | Request]:
    """Pick from `made` what has a personal detail of `work`, or a rare word that no unrelated task has."""
    if not made:
        return []
    texts = [start_of(each.brief if isinstance(each, Task) else each.text) for each in work]
    team = Passage(*(f"{w.name}\n{w.mission.text}" for w in Workspace.objects.filter(pk__in=workspace_ids)))
    details = [each for some in details_in(texts) for each in some if not each.is_placeholder]
    personal = [each for each in details if each.is_personal and each.is_distinctive and not team.has(each)]
    # Of a request, only its own text: a planner's jargon is nobody's secret.
    rare = {word.text for word in read(texts[-1:])[0].words if not word.facts.is_ordinary}
    rare = rare.union(*(each.words for each in details))
    rare = {word for word in rare if len(word) > 2 and not team.has_name(word)}
    ids = [each.id for each in (*work, *made)]
    pieces = Piece.objects.filter(step__request__in=ids).values("task")
    unrelated = Task.objects.exclude(pk__in=ids).exclude(pk__in=pieces)

    @cache
    def is_own(word: str) -> bool:
        return not unrelated.mentioning(word).exists()

    def has_details(text: Passage) -> bool:
        return any(map(text.has, personal)) or any(text.has_name(word) and is_own(word) for word in rare)

    return [each for each in made if has_details(_text_of(each))]


def _text_of(work: Task | Request) -> Passage:
    if isinstance(work, Task):
        return Passage(work.title, work.brief, work.criteria)
    steps = work.steps.values_list(*TEXT_LIMITS, "items")
    return Passage(work.title, work.text, *(str(part) for step in steps for part in step))
