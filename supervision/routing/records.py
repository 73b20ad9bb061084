"""How many decisions and guesses there were, by the day of their request."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from django.db.models import Case, Count, Q, Sum, When

from foundation.statistics import Rate
from supervision.models import Decision, Guess
from workspaces.ledgers import EVER, NEVER, Figures, Keys, Ledger, no_figures
from workspaces.models import Recount

# Of confidence, in percent, by their lower ends.
BANDS = dict(pairwise((0, 50, 70, 85, 95, 100)))


@dataclass(frozen=True)
class Checked:
    """The guesses in one band whose outcome is known."""

    lowest: int
    highest: int
    # Their mean confidence.
    stated: float
    right: Rate


def decisions_by_decider() -> dict[str, int]:
    return {decider: sums["made"] for decider, sums in DECISIONS.total().items()}


def checked_by_model(start: datetime = EVER, end: datetime = NEVER) -> dict[str, list[Checked]]:
    bands = defaultdict(list)
    for name, sums in sorted(GUESSES.total(start, end).items()):
        for lowest, highest in BANDS.items():
            if count := sums[f"{lowest} count"]:
                right = Rate(sums[f"{lowest} right"], count)
                bands[name].append(Checked(lowest, highest, sums[f"{lowest} stated"] / count, right))
    return dict(bands)


def _count_decisions(start: datetime, end: datetime, _: Keys) -> Figures:
    decisions = Decision.objects.filter(request__created_at__gte=start, request__created_at__lt=end)
    figures = no_figures()
    for decider, count in decisions.order_by().values_list("decider").annotate(count=Count("*")):
        figures[decider]["made"] = count
    return figures


def _count_guesses(start: datetime, end: datetime, _: Keys) -> Figures:
    guesses = Guess.objects.filter(
        decision__request__created_at__gte=start,
        decision__request__created_at__lt=end,
    )
    band = Case(*(When(confidence__lt=highest / 100, then=lowest) for lowest, highest in BANDS.items()))
    figures = no_figures()
    for name, lowest, count, right, stated in guesses.values_list("made_with", band).annotate(
        # Not by filtering the rows, for which SQLite would read every guess that was ever checked.
        count=Count("was_right"),
        right=Count("id", filter=Q(was_right=True)),
        stated=Sum("confidence", filter=Q(was_right__isnull=False), default=0.0),
    ):
        figures[name].update({f"{lowest} count": count, f"{lowest} right": right, f"{lowest} stated": stated})
    return figures


DECISIONS = Ledger("decisions", Recount.Subject.REQUESTS, _count_decisions)
GUESSES = Ledger("guesses", Recount.Subject.REQUESTS, _count_guesses)
