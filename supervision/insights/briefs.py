"""How the briefs fared that the planner wrote for the requests of a period."""

from datetime import datetime

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from foundation.statistics import Rate
from supervision.insights.periods import Period
from supervision.models import BriefLesson, Piece, Step
from workspaces.ledgers import Figures, Keys, Ledger, no_figures
from workspaces.models import Recount

_FAULTS = (BriefLesson.Source.VERDICT, BriefLesson.Source.QUESTION, BriefLesson.Source.ASSUMPTION)
LABELS = {"any": "Fell short in any way"} | {fault.value: str(fault.label) for fault in _FAULTS}


def brief_faults(period: Period) -> dict[str, Rate]:
    """For each key of `LABELS`."""
    counts = BRIEFS.total(period.start, period.end)[""]
    return {fault: Rate(counts[fault], counts["tried"]) for fault in LABELS}


def briefs_in(period: Period, fault: str = "") -> QuerySet[Step]:
    """Those that a worker has tried. The pieces of a step that fans out share one brief."""
    is_chosen = _has(fault, period) if fault else Exists(_tried(period))
    return Step.objects.filter(period.holds("request__created_at"), is_chosen)


def _tried(period: Period) -> QuerySet[Piece]:
    """No piece is older than its request."""
    return Piece.objects.filter(step=OuterRef("pk"), is_brief_tried=True, created_at__gte=period.start)


def _has(fault: str, period: Period) -> Q:
    # As text, since SQLite cannot look inside a JSON list.
    named = [Q(brief_faults__icontains=each.value) for each in _FAULTS if fault in ("any", each)]
    return Q(Exists(_tried(period).filter(Q(*named, _connector=Q.OR))))


def _count(start: datetime, end: datetime, _: Keys) -> Figures:
    period, figures = Period(start, end), no_figures()
    faulty = {fault: Count("id", filter=_has(fault, period)) for fault in LABELS}
    figures[""].update(briefs_in(period).aggregate(tried=Count("id"), **faulty))
    return figures


BRIEFS = Ledger("briefs", Recount.Subject.REQUESTS, _count)
