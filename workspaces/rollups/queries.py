"""Figures over long periods, added up from stored subtotals of whole days.

Whatever has no subtotal, or has changed since, is counted from the rows. So a total is the same whether or
not the job has run.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import partial

from django.db import transaction
from django.db.models import Exists, Min, OuterRef, Q, QuerySet, Value
from django.db.models.fields.json import KeyTransform
from django.db.models.functions import Concat
from django.utils import timezone

from foundation.llm.budgets.amounts import Totals, Use, month_start
from foundation.llm.budgets.spend import Spend, spend_by
from foundation.llm.models import SETTLED_AFTER, Budget, BudgetWait, ModelCall
from workspaces.models import Workspace, WorkspaceQuerySet
from workspaces.rollups.models import Recount, Subtotal

# By a key, such as a workspace's id, and then by name. Each adds up over time.
Figures = defaultdict[str, Counter[str]]
Stored = Mapping[str, Mapping[str, int]]
Keys = Collection[str] | None
# The first and the last day.
Span = tuple[int, int]
# Each is made of four of the one before, and starts on a day that it divides.
LENGTHS = (1, 4, 16, 64)
EVER, NEVER = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Ledger:
    # Stored subtotals go by it, so it must change whenever what is counted does.
    name: str
    # What can change its past days, if anything can.
    follows: Recount.Subject | None
    # From the first moment up to the second. It may leave out all but the given keys.
    count: Callable[[datetime, datetime, Keys], Figures]

    def total(self, start: datetime = EVER, end: datetime = NEVER, keys: Keys = None) -> Figures:
        total, reached = no_figures(), start
        for (first_day, last_day), figures in self._subtotals_within(start, end, keys):
            if reached < _start_of(first_day):
                _add(total, self.count(reached, _start_of(first_day), keys), keys)
            _add(total, figures, keys)
            reached = _start_of(last_day + 1)
        if reached < end:
            _add(total, self.count(reached, end, keys), keys)
        return total

    def missing_spans(self) -> list[Span]:
        """List the spans with no subtotal: shortest first, since the longer are sums of them; then latest."""
        oldest = Workspace.objects.aggregate(at=Min("created_at", default=timezone.now()))["at"]
        first, today = _day_of(oldest), _day_of(timezone.now() - SETTLED_AFTER)
        stored = Subtotal.objects.filter(ledger=self.name, figures__isnull=False)
        known = set(stored.values_list("first_day", "last_day"))
        return [
            (day, day + length - 1)
            for length in LENGTHS
            for day in reversed(range(first + -first % length, today - length + 1, length))
            if (day, day + length - 1) not in known
        ]

    def store(self, span: Span) -> None:
        """Count and store a span. The row comes first, so a recount meanwhile has something to delete."""
        row, _ = Subtotal.objects.get_or_create(ledger=self.name, first_day=span[0], last_day=span[1])
        add_up = self.count if span[0] == span[1] else self.total
        figures = add_up(_start_of(span[0]), _start_of(span[1] + 1), None)
        kept = {key: {name: value for name, value in each.items() if value} for key, each in figures.items()}
        Subtotal.objects.filter(pk=row.pk).update(figures=kept)

    def _subtotals_within(self, start: datetime, end: datetime, keys: Keys) -> list[tuple[Span, Stored]]:
        first = _day_of(start) + (start > _start_of(_day_of(start)))
        if not (longest := list(_longest(_usable(self.name, self.follows or "", first, _day_of(end))))):
            return []
        rows = Subtotal.objects.filter(pk__in=longest).order_by("first_day")
        # One key is read alone, unless it would pass for a place in a list.
        if keys and len(keys) == 1 and not (key := min(keys)).isdecimal():
            own = rows.values_list("first_day", "last_day", KeyTransform(key, "figures"))
            return [((first, last), {key: sums} if sums else {}) for first, last, sums in own]
        whole = rows.values_list("first_day", "last_day", "figures")
        return [((first, last), figures or {}) for first, last, figures in whole]


def has_subtotals() -> bool:
    """Say whether any subtotal is stored, as it is only in a large installation."""
    return Subtotal.objects.exists()


def no_figures() -> Figures:
    return defaultdict(Counter)


def recount(subject: Recount.Subject, first: datetime, last: datetime | None = None) -> None:
    """Mark past days as changed, in the transaction that changes them. Today has no subtotal yet."""
    if _day_of(first) < _day_of(timezone.now()):
        Recount.objects.create(subject=subject, first_day=_day_of(first), last_day=_day_of(last or first))


@transaction.atomic
def drop_changed(ledgers: Collection[Ledger]) -> bool:
    """Delete the subtotals of some days that have changed. Return False when nothing more has."""
    changes = list(Recount.objects.order_by("pk")[:500])
    for subject, first, last in sorted({(each.subject, each.first_day, each.last_day) for each in changes}):
        names = [ledger.name for ledger in ledgers if ledger.follows == subject]
        Subtotal.objects.filter(Q(first_day__lte=last, last_day__gte=first), ledger__in=names).delete()
    Recount.objects.filter(pk__in=[each.pk for each in changes]).delete()
    return bool(changes)


def _usable(
    ledger: str, subject: str, first_day: int, end_day: int
) -> QuerySet[Subtotal, tuple[int, int, int]]:
    changed = Recount.objects.filter(
        subject=subject, first_day__lte=OuterRef("last_day"), last_day__gte=OuterRef("first_day")
    )
    usable = Subtotal.objects.filter(
        ~Exists(changed), ledger=ledger, first_day__gte=first_day, last_day__lt=end_day, figures__isnull=False
    )
    return usable.order_by("first_day", "-last_day").values_list("pk", "first_day", "last_day")


def _longest(spans: Iterable[tuple[int, int, int]]) -> Iterator[int]:
    reached = 0
    for pk, first, last in spans:
        if first > reached:
            reached = last
            yield pk


def _add(total: Figures, more: Stored, keys: Keys) -> None:
    for key in more.keys() if keys is None else more.keys() & keys:
        total[key].update(more[key])


def _day_of(moment: datetime) -> int:
    return moment.astimezone(UTC).toordinal()


def _start_of(day: int) -> datetime:
    return datetime.combine(date.fromordinal(day), time(), UTC)


def spend_of(workspace_ids: Collection[str], start: datetime, end: datetime = NEVER) -> dict[str, Spend]:
    return {key: Spend.from_stored(sums) for key, sums in SPEND.total(start, end, workspace_ids).items()}


def spend_by_purpose(workspace_ids: Keys, start: datetime, end: datetime) -> dict[tuple[str, str], Spend]:
    """Add up all calls by workspace and purpose. Without ids, the supervisor's are there too, under no id."""
    sums: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for workspace_id, figures in PURPOSES.total(start, end, workspace_ids).items():
        for key, value in figures.items():
            purpose, name = key.split()
            sums[workspace_id, purpose][name] = value
    return {key: Spend.from_stored(each) for key, each in sums.items()}


def _charges_since(start: datetime) -> dict[str, Use]:
    """Add up what budgets count, replays included, by workspace. The supervisor's calls are under no id."""
    return {key: Use.from_stored(sums) for key, sums in CHARGES.total(start).items()}


def budgets_of(workspaces: WorkspaceQuerySet) -> list[tuple[Workspace, Budget]]:
    """Pair workspaces with their budgets, `spent` and `waiting` included. Skip idle archived ones."""
    spent = _charges_since(month_start())
    stored = {budget.subject_id: budget for budget in Budget.objects.filter(scope=Budget.Scope.WORKSPACE)}
    waits = {wait.budget_id: wait for wait in BudgetWait.objects.most_telling_first().reverse()}
    pairs = []
    for workspace in workspaces:
        budget = stored.get(workspace.id) or Budget(scope=Budget.Scope.WORKSPACE, subject_id=workspace.id)
        budget.spent, budget.waiting = spent.get(workspace.id, Use()), waits.get(budget.id)
        if budget.spent.tokens or not workspace.archived_at:
            pairs.append((workspace, budget))
    return pairs


def account_budget() -> Budget:
    """Return the account's budget to show. Without a limit it keeps no total, so subtotals give `spent`."""
    budget = Budget.objects.of(Budget.Scope.ACCOUNT)
    budget.spent = sum(_charges_since(month_start()).values(), Use())
    return budget


def _count_calls(
    add_up: Callable[[str, QuerySet[ModelCall]], Mapping[str, Totals]],
    start: datetime,
    end: datetime,
    keys: Keys,
) -> Figures:
    totals = add_up("workspace_id", _calls(start, end, keys))
    return defaultdict(Counter, {key: Counter(each.as_stored()) for key, each in totals.items()})


def _count_purposes(start: datetime, end: datetime, keys: Keys) -> Figures:
    calls = _calls(start, end, keys).annotate(both=Concat("workspace_id", Value(" "), "purpose"))
    figures = no_figures()
    for both, spend in Spend.by("both", calls).items():
        workspace_id, purpose = both.split(" ")
        figures[workspace_id].update(
            {f"{purpose} {name}": value for name, value in spend.as_stored().items()}
        )
    return figures


def _calls(start: datetime, end: datetime, keys: Keys) -> QuerySet[ModelCall]:
    calls = ModelCall.objects.filter(created_at__gte=start, created_at__lt=end)
    return calls if keys is None else calls.filter(workspace_id__in=keys)


SPEND = Ledger("spend", None, partial(_count_calls, spend_by))
CHARGES = Ledger("charges", None, partial(_count_calls, Use.by))
PURPOSES = Ledger("purposes", None, _count_purposes)
