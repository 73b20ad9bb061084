"""How often a worker's outputs need correcting."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from foundation.prepared import prepared
from foundation.statistics import Rate
from reviews.models import Scorecard, Verdict
from workspaces.models import MemoryChange

WINDOW = 50
SMALLEST_TREND = 10
SHOWN = 20
REVISIONS = (Verdict.Kind.EDIT, Verdict.Kind.REVISE)
_TEACHING = (MemoryChange.Action.ADD, MemoryChange.Action.SUGGEST, MemoryChange.Action.REINFORCE)


@dataclass(frozen=True)
class Record:
    """The first-pass verdicts of the latest tasks, newest first. Insights counts the same ones by period."""

    kinds: Sequence[str] = ()

    @property
    def revised(self) -> Rate | None:
        return _rate(self.kinds[:WINDOW], *REVISIONS)

    @property
    def rejected(self) -> Rate | None:
        return _rate(self.kinds[:WINDOW], Verdict.Kind.REJECT)

    @property
    def revised_before(self) -> Rate | None:
        earlier = self.kinds[WINDOW:]
        return _rate(earlier, *REVISIONS) if len(earlier) >= SMALLEST_TREND else None

    @property
    def latest(self) -> list[Verdict.Kind]:
        """Oldest first."""
        return [Verdict.Kind(kind) for kind in reversed(self.kinds[:SHOWN])]


def update_scorecard(workspace_id: str) -> None:
    kinds = Verdict.objects.first_pass().filter(workspace_id=workspace_id).values_list("kind", flat=True)
    Scorecard(workspace_id=workspace_id, recent=list(kinds[: 2 * WINDOW])).save()


def records_of(workspace_ids: Iterable[str]) -> dict[str, Record]:
    cards = _cards(workspace_ids=frozenset(workspace_ids))
    return {card.workspace_id: Record(card.recent) for card in cards}


def with_teachings(verdicts: Sequence[Verdict]) -> list[tuple[Verdict, list[MemoryChange]]]:
    """Each with one change for each lesson or example that it made, suggested or strengthened:
    `learning.taught_by` for a page of verdicts, in one query."""
    links = Verdict.changes.through.objects.filter(
        verdict__in=verdicts,
        memorychange__undone_at=None,
        memorychange__item__joined_to=None,
        memorychange__action__in=_TEACHING,
    )
    texts = links.select_related("memorychange__item__current").defer(
        "memorychange__item__current__embedding"
    )
    taught: defaultdict[str, dict[str, MemoryChange]] = defaultdict(dict)
    for link in texts.order_by("memorychange"):
        taught[link.verdict_id].setdefault(link.memorychange.item_id, link.memorychange)
    return [(verdict, list(taught[verdict.id].values())) for verdict in verdicts]


def _rate(kinds: Sequence[str], *counted: Verdict.Kind) -> Rate | None:
    return Rate(sum(kind in counted for kind in kinds), len(kinds)) if kinds else None


@prepared
def _cards(*, workspace_ids: frozenset[str]) -> QuerySet[Scorecard]:
    return Scorecard.objects.filter(workspace_id__in=workspace_ids)
