"""A replay's progress, and its report: the variants side by side, and what the trials allow one to say."""

from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Count, Q, Sum

from foundation.llm.budgets.spend import Spend
from reviews.replay import statistics
from reviews.replay.models import Replay, Trial, Variant
from reviews.replay.statistics import Difference, Direction, Interval


@dataclass(frozen=True)
class Measure:
    # The trial's field.
    name: str
    label: str
    is_share: bool = False


CLOSENESS = Measure("closeness", "Closeness to the approved output", is_share=True)
CRITERIA = Measure("criteria_met", "Criteria met (model-judged)", is_share=True)
MEASURES = (
    CLOSENESS,
    CRITERIA,
    Measure("tokens", "Tokens a task"),
    Measure("cost", "Cost a task"),
    Measure("seconds", "Time a task"),
)


@dataclass(frozen=True)
class Cell:
    measure: Measure
    value: Interval | None
    # From the baseline.
    difference: Difference | None

    @property
    def is_better(self) -> bool:
        return self._goes(Direction.HIGHER if self.measure.is_share else Direction.LOWER)

    @property
    def is_worse(self) -> bool:
        return self._goes(Direction.LOWER if self.measure.is_share else Direction.HIGHER)

    @property
    def is_incomplete(self) -> bool:
        return self.difference is None or self._goes(Direction.INCOMPLETE)

    @property
    def finding(self) -> str:
        if self.is_better or self.is_worse:
            better, worse = ("better", "worse") if self.measure.is_share else ("lower", "higher")
            return better if self.is_better else worse
        return "too incomplete to say" if self.is_incomplete else "no clear difference"

    def _goes(self, direction: Direction) -> bool:
        return self.difference is not None and self.difference.direction == direction


@dataclass(frozen=True)
class Column:
    variant: Variant
    cells: dict[Measure, Cell]
    # Trials without an output, and the first reason.
    missing: int
    problem: str

    @property
    def closeness(self) -> Cell:
        return self.cells[CLOSENESS]

    @property
    def is_doubted_by_judge(self) -> bool:
        return CRITERIA in self.cells and self.cells[CRITERIA].is_worse


@dataclass(frozen=True)
class Report:
    replay: Replay
    # The baseline is first.
    columns: list[Column]

    @property
    def rows(self) -> list[tuple[Measure, list[Cell]]]:
        return [(each, [column.cells[each] for column in self.columns]) for each in self.columns[0].cells]

    @property
    def definition(self) -> str:
        return statistics.DEFINITIONS[self.replay.shape.kind]

    @property
    def winner(self) -> Column | None:
        """The variant that wins by closeness, which rests on people's verdicts. The judge can only veto."""
        better = [each for each in self.columns if each.closeness.is_better and not each.is_doubted_by_judge]
        return max(better, key=_gain, default=None)

    @property
    def conclusion(self) -> str:
        others = self.columns[1:]
        if self.replay.state == Replay.State.CANCELLED:
            return "No winner: the replay was cancelled before its end."
        if winner := self.winner:
            wins = f"“{winner.variant.label}” wins: it is clearly closer to the approved outputs."
            is_alone = sum(each.closeness.is_better for each in others) == 1
            return wins if is_alone else f"{wins} It is not the only one to beat the baseline."
        if doubted := next((each for each in others if each.closeness.is_better), None):
            return f"No winner: “{doubted.variant.label}” is closer, but the judge finds fewer criteria met."
        if all(each.closeness.is_worse for each in others):
            return f"“{self.columns[0].variant.label}” wins: it is clearly closer to the approved outputs."
        if all(each.closeness.is_incomplete for each in others):
            return "No winner: too many trials have no output."
        if any(each.closeness.is_worse or each.closeness.is_incomplete for each in others):
            findings = "; ".join(f"“{each.variant.label}”: {each.closeness.finding}" for each in others)
            return f"No variant is clearly closer than the baseline. {findings}."
        if self.replay.task_count < (fewest := statistics.fewest_tasks(len(others))):
            return f"No clear difference. It takes at least {fewest} tasks to show one."
        return "No clear difference in closeness to the approved outputs."


def report_of(replay: Replay) -> Report:
    """Build the report. Only a finished replay has findings: stopping when lucky would make a winner."""
    variants = list(replay.variants.select_related("lesson__item"))
    trials = list(replay.trials.defer("output", "checks"))
    task_ids = list(dict.fromkeys(trial.task_id for trial in trials))
    answered = {(trial.variant_id, trial.task_id): trial for trial in trials if trial.closeness is not None}
    is_judged = bool(replay.judge_name)

    def figures(variant: Variant, measure: Measure) -> list[float | None]:
        found = (getattr(answered.get((variant.id, each)), measure.name, None) for each in task_ids)
        return [None if figure is None else float(figure) for figure in found]

    def cell(variant: Variant, measure: Measure) -> Cell:
        own, change = figures(variant, measure), None
        if not variant.is_baseline:
            usual = figures(variants[0], measure)
            change = statistics.difference(own, usual, variants=len(variants) - 1, is_share=measure.is_share)
        if change and replay.state != Replay.State.FINISHED:
            change = Difference(change.interval, Direction.INCOMPLETE)
        return Cell(measure, statistics.mean_of(own, is_share=measure.is_share), change)

    columns = []
    for variant in variants:
        missing = [trial for trial in trials if trial.variant_id == variant.id and trial.closeness is None]
        cells = {each: cell(variant, each) for each in MEASURES if is_judged or each != CRITERIA}
        columns.append(Column(variant, cells, len(missing), _problem(missing)))
    return Report(replay, columns)


def _problem(missing: list[Trial]) -> str:
    failures_first = sorted(missing, key=lambda trial: trial.state != Trial.State.FAILED)
    return next(
        (trial.note for trial in failures_first if trial.note), "A task was erased." if missing else ""
    )


def _gain(column: Column) -> float:
    return column.closeness.difference.interval.mean if column.closeness.difference else 0


@dataclass(frozen=True)
class Progress:
    ended: int
    total: int
    spend: Spend
    # Why it is not going on, if it is not.
    waiting: str


def progress_of(replay: Replay) -> Progress:
    sums = replay.trials.aggregate(
        ended=Count("id", filter=Q(due_at=None)),
        total=Count("id"),
        calls=Sum("spent_calls", default=0),
        all_tokens=Sum("spent_tokens", default=0),
        dollars=Sum("spent_dollars", default=Decimal(0)),
        unpriced=Sum("unpriced_calls", default=0),
    )
    spend = Spend(sums["calls"], sums["all_tokens"], sums["dollars"], unpriced_calls=sums["unpriced"])
    return Progress(sums["ended"], sums["total"], spend, _why_waiting(replay) if replay.is_running else "")


def _why_waiting(replay: Replay) -> str:
    if replay.workspace.archived_at:
        return "The workspace is archived."
    if replay.workspace.is_paused:
        return "The workspace is paused until an admin resumes it."
    return replay.trials.open().exclude(note="").values_list("note", flat=True).first() or ""
