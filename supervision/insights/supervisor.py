"""Where the requests of a period went, how their briefs fared, and how sure the supervisor was."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery

from foundation.accounts.actors import ActorKind
from foundation.statistics import Rate
from supervision.insights.figures import Compared, Measure, Tally
from supervision.insights.queries import Period, moved_by_a_change
from supervision.plans.models import BriefLesson, Piece, Step
from supervision.requests.models import Request
from supervision.routing.models import Decision, Guess
from supervision.routing.queries import BANDS
from tasks.states import State
from workspaces.rollups.models import Recount
from workspaces.rollups.queries import Figures, Keys, Ledger, no_figures

Decider = Decision.Decider

_NEEDED = Q(decider=Decider.NOBODY) | Q(decider=Decider.PERSON, decider_kind=ActorKind.PERSON)
SETS = {
    "made": Q(),
    "decided": Q(decider__isnull=False),
    "needed_a_person": _NEEDED,
    "handed_over": Q(is_handed_over=True),
    "redirected": Q(is_redirected=True),
}
_IN_A_PLAN = "planned"
_DECIDER_LABELS = dict(Decider.choices) | {
    Decider.NOBODY.value: "Nobody: a person was asked",
    Decider.PERSON.value: "A person or a supervisor agent",
}
_FAULTS = (BriefLesson.Source.VERDICT, BriefLesson.Source.QUESTION, BriefLesson.Source.ASSUMPTION)
FAULT_LABELS = {"any": "Fell short in any way"} | {fault.value: str(fault.label) for fault in _FAULTS}


@dataclass(frozen=True)
class Flow:
    """The size of each of `SETS`, among some requests."""

    sizes: Counter[str] = field(default_factory=Counter)

    @property
    def measures(self) -> dict[str, Measure]:
        redirected = Rate(self.sizes["redirected"], self.sizes["handed_over"])
        made = Tally(self.sizes["made"])
        return {"made": made, "needed_a_person": self.needed_a_person, "redirected": redirected}

    @property
    def needed_a_person(self) -> Rate:
        return Rate(self.sizes["needed_a_person"], self.sizes["decided"])

    def compared(self, before: "Flow") -> dict[str, Compared]:
        return {
            name: Compared(each, before.measures[name], 0 if name == "made" else -1)
            for name, each in self.measures.items()
        }


@dataclass(frozen=True)
class Flows:
    total: Flow
    by_decider: dict[str, Flow]
    # By the first worker that was given the whole request.
    by_workspace: dict[str, Flow]
    # The number of requests of which the planner gave each worker a step.
    planned: dict[str, int]


def flows_of(period: Period) -> Flows:
    """Count where the period's requests went. Each goes by its first decision, whatever came of it later."""
    total: Counter[str] = Counter()
    deciders: defaultdict[str, Counter[str]] = defaultdict(Counter)
    workspaces: defaultdict[str, Counter[str]] = defaultdict(Counter)
    planned = {}
    for key, counts in FLOWS.total(period.start, period.end).items():
        decider, _, destination = key.partition(" ")
        if decider == _IN_A_PLAN:
            planned[destination] = counts["made"]
            continue
        total.update(counts)
        if decider:
            deciders[decider].update(counts)
        if destination and decider != Decider.PLANNER:
            workspaces[destination].update(counts)
    return Flows(Flow(total), _largest_first(deciders), _largest_first(workspaces), planned)


def requests_in(name: str, period: Period, *, decider: str = "", workspace_id: str = "") -> Any:
    """Select the requests in one of `SETS`, or with "planned", those with a step for the workspace."""
    if name == "planned":
        steps = _planned(period).filter(workspace=workspace_id)
        return Request.objects.filter(pk__in=steps.values("request"))
    found = _requests(period).filter(SETS[name])
    # Looking for any such decision first spares working out the first of every request.
    decisions = Decision.objects.filter(created_at__gte=period.start).values("request")
    if name == "needed_a_person":
        found = found.filter(pk__in=decisions.filter(decider__in=(Decider.NOBODY, Decider.PERSON)))
    if workspace_id:
        found = found.filter(pk__in=decisions.filter(workspace=workspace_id), destination=workspace_id)
        found = found.exclude(decider=Decider.PLANNER)
    return found.filter(pk__in=decisions.filter(decider=decider), decider=decider) if decider else found


def decider_label(decider: str) -> str:
    return str(_DECIDER_LABELS.get(decider, decider))


def _requests(period: Period) -> Any:
    decisions = Decision.objects.filter(request=OuterRef("pk")).order_by("created_at", "id")
    pieces = Piece.objects.filter(step__request=OuterRef("pk"))
    elsewhere = Piece.objects.filter(
        step=OuterRef("step"), position=OuterRef("position"), created_at__gt=OuterRef("created_at")
    ).exclude(task__workspace=OuterRef("task__workspace"))
    is_moved = Q(task__state=State.REDIRECTED) | Exists(elsewhere)
    return (
        Request.objects.filter(period.holds())
        .exclude(Q(about=Request.About.TEAM) | Q(state=Request.State.CONSULTING))
        .order_by()
        .alias(
            decider_kind=Subquery(decisions.values("by_kind")[:1]),
            is_handed_over=Exists(pieces),
            is_redirected=Exists(pieces.filter(is_moved, ~moved_by_a_change("task"))),
        )
        .annotate(
            decider=Subquery(decisions.values("decider")[:1]),
            destination=Subquery(decisions.exclude(workspace=None).values("workspace_id")[:1]),
        )
    )


def _planned(period: Period) -> Any:
    planned = Decision.objects.filter(period.holds("request__created_at"), decider=Decider.PLANNER)
    return planned.exclude(workspace=None).order_by()


def _largest_first(counts: dict[str, Counter[str]]) -> dict[str, Flow]:
    return {key: Flow(counts[key]) for key in sorted(counts, key=lambda key: (-counts[key]["made"], key))}


def _count(start: datetime, end: datetime, _: Keys) -> Figures:
    """Count the sets. A key is a decider or `_IN_A_PLAN`, a space, and a workspace's id."""
    period, figures = Period(start, end), no_figures()
    sizes = {f"{name}_size": Count("id", filter=which) for name, which in SETS.items()}
    for decider, destination, *found in (
        _requests(period).values_list("decider", "destination").annotate(**sizes)
    ):
        figures[f"{decider or ''} {destination or ''}"].update(dict(zip(SETS, found, strict=True)))
    planned = _planned(period).values_list("workspace_id").annotate(count=Count("request", distinct=True))
    for workspace_id, count in planned:
        figures[f"{_IN_A_PLAN} {workspace_id}"]["made"] = count
    return figures


FLOWS = Ledger("flows", Recount.Subject.REQUESTS, _count)


def brief_faults(period: Period) -> dict[str, Compared]:
    """Compare the share of briefs that fell short with the period before, for each key of `FAULT_LABELS`."""
    now, before = (BRIEFS.total(each.start, each.end)[""] for each in (period, period.before))
    return {
        fault: Compared(Rate(now[fault], now["tried"]), Rate(before[fault], before["tried"]), -1)
        for fault in FAULT_LABELS
    }


def briefs_in(period: Period, fault: str = "") -> QuerySet[Step]:
    """Select the briefs that a worker has tried. The pieces of a step that fans out share one brief."""
    is_chosen = _has(fault, period) if fault else Exists(_tried(period))
    return Step.objects.filter(period.holds("request__created_at"), is_chosen)


def _tried(period: Period) -> QuerySet[Piece]:
    """Select a step's pieces whose brief was tried. No piece is older than its request."""
    return Piece.objects.filter(step=OuterRef("pk"), is_brief_tried=True, created_at__gte=period.start)


def _has(fault: str, period: Period) -> Q:
    # As text, since SQLite cannot look inside a JSON list.
    named = [Q(brief_faults__icontains=each.value) for each in _FAULTS if fault in ("any", each)]
    return Q(Exists(_tried(period).filter(Q(*named, _connector=Q.OR))))


def _count_briefs(start: datetime, end: datetime, _: Keys) -> Figures:
    period, figures = Period(start, end), no_figures()
    faulty = {fault: Count("id", filter=_has(fault, period)) for fault in FAULT_LABELS}
    figures[""].update(briefs_in(period).aggregate(tried=Count("id"), **faulty))
    return figures


BRIEFS = Ledger("briefs", Recount.Subject.REQUESTS, _count_briefs)


def guesses_in(period: Period, lowest: int) -> QuerySet[Guess]:
    """Select the guesses in one band whose outcome is known."""
    return Guess.objects.filter(
        period.holds("decision__request__created_at"),
        # True of them all, and spares reading the older decisions.
        decision__created_at__gte=period.start,
        was_right__isnull=False,
        confidence__gte=lowest / 100,
        confidence__lt=BANDS[lowest] / 100,
    )
