"""A replay as the supervisor's tools give it."""

from datetime import datetime
from typing import Annotated

from pydantic import Field
from pydantic.alias_generators import to_camel

from agentrq.mcp.toolbox import Wire
from reviews.models.replays import Replay, Variant
from reviews.replay.adopting import why_not_adopt
from reviews.replay.intervals import Interval
from reviews.replay.progress import progress_of
from reviews.replay.reports import CRITERIA, Cell, Column, report_of
from tasks.models import Task

DIGITS = 8


class Figure(Wire):
    mean: float
    low: Annotated[float | None, Field(description="Left out with too few tasks for an interval.")]
    high: float | None
    tasks: int


class MeasureInfo(Wire):
    name: Annotated[str, Field(description="closeness and criteriaMet are from 0 to 1; cost is in dollars.")]
    is_model_judged: bool
    value: Figure | None
    difference: Annotated[Figure | None, Field(description="From the baseline, task by task.")]
    finding: str | None


class VariantInfo(Wire):
    id: str
    kind: str
    label: str
    model: str
    lesson_id: str | None
    draft_mission: str | None
    adopted_at: datetime | None
    measures: list[MeasureInfo] | None = None
    trials_without_output: int | None = None
    problem: str | None = None
    why_not_adoptable: str | None = None


class ReplayInfo(Wire):
    id: str
    workspace_id: str
    state: str
    is_stand_in: Annotated[bool, Field(description="The built-in agent ran in place of an outside agent.")]
    trials: int
    trials_ended: int
    waiting_because: str | None
    spent_tokens: int
    spent_dollars: float | None
    judge: str | None
    why_unjudged: str | None
    variants: list[VariantInfo]
    task_ids: list[str]
    closeness_is: str | None = None
    conclusion: str | None = None
    winner_id: str | None = None


class TrialInfo(Wire):
    variant_id: str
    state: str
    output: str
    note: str | None
    closeness: float | None
    criteria_met: float | None


class TaskTrials(Wire):
    id: str
    title: str
    approved_output: str
    trials: list[TrialInfo]


def replay_info(replay: Replay) -> ReplayInfo:
    progress = progress_of(replay)
    info = ReplayInfo(
        id=replay.id,
        workspace_id=replay.workspace_id,
        state=replay.state,
        is_stand_in=replay.is_stand_in,
        trials=progress.total,
        trials_ended=progress.ended,
        waiting_because=progress.waiting or None,
        spent_tokens=progress.spend.tokens,
        spent_dollars=None if progress.spend.unpriced_calls else float(progress.spend.cost),
        judge=replay.judge_name or None,
        why_unjudged=replay.why_unjudged or None,
        variants=[_variant(each) for each in replay.variants.select_related("lesson")],
        task_ids=list(dict.fromkeys(replay.trials.values_list("task_id", flat=True))),
    )
    if not replay.is_running:
        report = report_of(replay)
        info.variants = [_reported(column) for column in report.columns]
        info.closeness_is, info.conclusion = report.definition, report.conclusion
        info.winner_id = report.winner.variant.id if report.winner else None
    return info


def task_trials(replay: Replay, task: Task) -> TaskTrials:
    trials = list(replay.trials.filter(task=task).order_by("variant__position"))
    infos = [
        TrialInfo(
            variant_id=each.variant_id,
            state=each.state,
            output=each.output,
            note=each.note or None,
            closeness=each.closeness,
            criteria_met=each.criteria_met,
        )
        for each in trials
    ]
    return TaskTrials(id=task.id, title=task.title, approved_output=trials[0].approved.text, trials=infos)


def _variant(variant: Variant) -> VariantInfo:
    return VariantInfo(
        id=variant.id,
        kind=variant.kind,
        label=variant.label,
        model=variant.model_name,
        lesson_id=variant.lesson.item_id if variant.lesson else None,
        draft_mission=variant.draft_mission or None,
        adopted_at=variant.adopted_at,
    )


def _reported(column: Column) -> VariantInfo:
    info = _variant(column.variant)
    info.measures = [_measure(cell) for cell in column.cells.values()]
    info.trials_without_output, info.problem = column.missing, column.problem or None
    info.why_not_adoptable = why_not_adopt(column.variant) or None
    return info


def _measure(cell: Cell) -> MeasureInfo:
    return MeasureInfo(
        name=to_camel(cell.measure.name),
        is_model_judged=cell.measure == CRITERIA,
        value=_figure(cell.value) if cell.value else None,
        difference=_figure(cell.difference.interval) if cell.difference else None,
        finding=cell.finding if cell.difference else None,
    )


def _figure(interval: Interval) -> Figure:
    low, high = (
        round(each, DIGITS) if interval.is_bounded else None for each in (interval.low, interval.high)
    )
    return Figure(mean=round(interval.mean, DIGITS), low=low, high=high, tasks=interval.count)
