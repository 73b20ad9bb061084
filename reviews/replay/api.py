"""The MCP tools of replays."""

from datetime import datetime
from typing import Annotated

from pydantic import Field
from pydantic.alias_generators import to_camel

from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import Wire, found
from foundation.api.tools import Toolbox
from foundation.llm.models import ChatModel
from reviews.replay import services
from reviews.replay.models import Replay, Variant
from reviews.replay.plans import MOST_TASKS, USUAL_TASKS, Wish, estimate_of, plan_replay
from reviews.replay.reports import CRITERIA, Cell, Column, progress_of, report_of
from reviews.replay.services import adopt_variant, why_not_adopt
from reviews.replay.statistics import Interval
from tasks.models import Task
from workspaces.models import Workspace
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("replays")

ReplayId = Annotated[str, Field(description="The replay's id.")]
Tasks = Annotated[int, Field(description=f"How many approved tasks to rerun, {MOST_TASKS} at most.")]
Judged = Annotated[bool, Field(description="Whether the model for reviews checks each output's criteria.")]
StandIn = Annotated[str, Field(description="The baseline's model, in a workspace with an outside agent.")]
DIGITS = 8


class Variants(Wire):
    """Each one that is given is compared with the present setup."""

    model_config = Wire.model_config | {"extra": "forbid"}

    without_memory: bool = False
    without_lesson_id: str = ""
    draft_mission: str = ""
    model_id: Annotated[str, Field(description="From listModels.")] = ""


class EstimateLine(Wire):
    label: str
    model: str
    calls: int
    tokens: int
    dollars: float | None


class ReplayEstimate(Wire):
    tasks: int
    calls: int
    tokens: int
    dollars: Annotated[float | None, Field(description="Left out where a price is unknown.")]
    lines: list[EstimateLine]
    warnings: list[str]
    why_unjudged: str | None


# A replay as the supervisor's tools give it.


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


class OneReplay(Wire):
    replay: ReplayInfo
    task: TaskTrials | None = None


class ReplayLine(Wire):
    id: str
    state: str
    tasks: int
    variants: list[str]
    started_by: str
    created_at: datetime


class Replays(Paged):
    replays: list[ReplayLine]


class Adopted(Wire):
    change: str


@tools.tool(read_only=True)
def estimate_replay(
    agent: Agent,
    workspace_id: WorkspaceId,
    variants: Variants,
    tasks: Tasks = USUAL_TASKS,
    judged: Judged = True,
    stand_in_model_id: StandIn = "",
) -> ReplayEstimate:
    """Get the calls, tokens and money that startReplay is expected to take with the same arguments. It goes
    by the sizes of the texts, so a model that reasons or retries takes more."""
    workspace = workspace_of(agent, workspace_id)
    plan = plan_replay(
        workspace, _wish(workspace, variants, tasks, judged, stand_in_model_id), by=agent.actor
    )
    estimate = estimate_of(plan)
    lines = [
        EstimateLine(
            label=each.label,
            model=str(each.model),
            calls=each.calls,
            tokens=each.tokens,
            dollars=None if each.dollars is None else float(each.dollars),
        )
        for each in estimate.lines
    ]
    return ReplayEstimate(
        tasks=estimate.tasks,
        calls=estimate.calls,
        tokens=estimate.tokens,
        dollars=None if estimate.dollars is None else float(estimate.dollars),
        lines=lines,
        warnings=estimate.warnings,
        why_unjudged=plan.replay.why_unjudged or None,
    )


@tools.tool()
def start_replay(
    agent: Agent,
    workspace_id: WorkspaceId,
    variants: Variants,
    tasks: Tasks = USUAL_TASKS,
    judged: Judged = True,
    stand_in_model_id: StandIn = "",
) -> OneReplay:
    """Test a change before making it: rerun a sample of tasks that people approved, under the present setup
    and under each variant. It changes nothing in the workspace, but spends from its budget, so call
    estimateReplay first. Follow it with getReplay."""
    workspace = workspace_of(agent, workspace_id)
    wish = _wish(workspace, variants, tasks, judged, stand_in_model_id)
    return OneReplay(replay=replay_info(services.start_replay(workspace, wish, by=agent.actor)))


@tools.tool(read_only=True)
def get_replay(
    agent: Agent,
    replay_id: ReplayId,
    task_id: Annotated[str, Field(description="One of its taskIds, to get that task's outputs too.")] = "",
) -> OneReplay:
    """Read a replay's progress and, once it has ended, its report: each variant's measures with intervals,
    their differences from the baseline, and the winner if there is a clear one."""
    replay = _replay_of(agent, replay_id)
    tasks = Task.objects.filter(trials__replay=replay)
    task = found(tasks, task_id, "task", "Use one of the replay's taskIds.") if task_id else None
    return OneReplay(replay=replay_info(replay), task=task_trials(replay, task) if task else None)


@tools.tool(read_only=True)
def list_replays(agent: Agent, workspace_id: WorkspaceId, limit: Limit = 20, offset: Offset = 0) -> Replays:
    """List a workspace's replays, newest first."""
    replays = workspace_of(agent, workspace_id).replays.prefetch_related("variants")
    page, next_offset = page_of(replays, offset, limit)
    lines = [
        ReplayLine(
            id=each.id,
            state=each.state,
            tasks=each.task_count,
            variants=[variant.label for variant in each.variants.all()],
            started_by=each.by_name,
            created_at=each.created_at,
        )
        for each in page
    ]
    return Replays(replays=lines, next_offset=next_offset)


@tools.tool(destructive=True)
def cancel_replay(agent: Agent, replay_id: ReplayId) -> OneReplay:
    """Stop a running replay for good. Its outputs so far are kept, but it names no winner."""
    replay = _replay_of(agent, replay_id)
    services.cancel_replay(replay, by=agent.actor)
    return OneReplay(replay=replay_info(replay))


@tools.tool(destructive=True)
def adopt_replay_variant(
    agent: Agent,
    replay_id: ReplayId,
    variant_id: Annotated[str, Field(description="Leave it out for the winner.")] = "",
) -> Adopted:
    """Make a variant the workspace's setup: save the draft mission, retire the lesson or change the model.
    Refused if the mission, the lesson or the model has changed since, and for the variant without memory."""
    replay = _replay_of(agent, replay_id)
    variant = (
        found(replay.variants.all(), variant_id, "variant", "getReplay gives the ids.")
        if variant_id
        else None
    )
    return Adopted(change=adopt_variant(replay, variant, by=agent.actor))


def _replay_of(agent: Agent, replay_id: str) -> Replay:
    return found(Replay.objects.visible_to(agent.actor), replay_id, "replay", "listReplays gives the ids.")


def _wish(workspace: Workspace, variants: Variants, tasks: int, is_judged: bool, stand_in_id: str) -> Wish:
    lesson_id = variants.without_lesson_id
    return Wish(
        without_memory=variants.without_memory,
        lesson=found(
            workspace.memory.lessons(), lesson_id, "lesson", "Use the id of one of this workspace's."
        )
        if lesson_id
        else None,
        mission=variants.draft_mission,
        model=_model(variants.model_id),
        tasks=tasks,
        is_judged=is_judged,
        stand_in=_model(stand_in_id),
    )


def _model(model_id: str) -> ChatModel | None:
    return (
        found(ChatModel.objects.all(), model_id, "model", "listModels gives the ids.") if model_id else None
    )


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
