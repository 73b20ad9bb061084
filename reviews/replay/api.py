"""The MCP tools of replays."""

from datetime import datetime
from math import isfinite
from typing import Annotated

from django.db.models import QuerySet
from pydantic import BeforeValidator, Field
from pydantic.alias_generators import to_camel

from foundation.api.errors import M, find_row
from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import From, JsonModel, Schema
from foundation.api.tools import Toolbox
from foundation.llm.models import ChatModel
from reviews.replay import services
from reviews.replay.models import Replay, Variant
from reviews.replay.plans import MOST_TASKS, USUAL_TASKS, ReplayOptions, estimate_of, plan_replay
from reviews.replay.reports import CRITERIA, Cell, Column, progress_of, report_of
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
# An interval without bounds has infinite ones, which JSON cannot hold.
Rounded = BeforeValidator(lambda x: round(x, DIGITS) if x is not None and isfinite(x) else None)


class Variants(JsonModel):
    """Each one that is given is compared with the present setup."""

    model_config = JsonModel.model_config | {"extra": "forbid"}

    without_memory: bool = False
    without_lesson_id: str = ""
    draft_mission: str = ""
    model_id: Annotated[str, Field(description="From listModels.")] = ""


class EstimateLine(Schema):
    label: str
    model: Annotated[str, BeforeValidator(str)]
    calls: int
    tokens: int
    dollars: float | None


class ReplayEstimate(Schema):
    tasks: int
    calls: int
    tokens: int
    dollars: Annotated[float | None, Field(description="Left out where a price is unknown.")]
    lines: list[EstimateLine]
    warnings: list[str]
    why_unjudged: str | None


class Figure(Schema):
    mean: Annotated[float, Rounded]
    low: Annotated[
        float | None, Rounded, Field(description="Left out with too few tasks for an interval.")
    ] = None
    high: Annotated[float | None, Rounded] = None
    tasks: Annotated[int, From("count")]


class MeasureInfo(Schema):
    name: Annotated[str, Field(description="closeness and criteriaMet are from 0 to 1; cost is in dollars.")]
    is_model_judged: bool
    value: Figure | None
    difference: Annotated[
        Figure | None, From("difference.interval"), Field(description="From the baseline, task by task.")
    ]
    finding: str | None


class VariantInfo(Schema):
    id: str
    kind: str
    label: str
    model: Annotated[str, From("model_name")]
    lesson_id: Annotated[str | None, From("lesson.item_id")]
    draft_mission: str | None
    adopted_at: datetime | None
    measures: list[MeasureInfo] | None
    trials_without_output: int | None
    problem: str | None
    why_not_adoptable: str | None


class ReplayInfo(Schema):
    id: str
    workspace_id: str
    state: str
    is_stand_in: Annotated[bool, Field(description="The built-in agent ran in place of an outside agent.")]
    trials: int
    trials_ended: int
    waiting_because: str | None
    spent_tokens: int
    spent_dollars: float | None
    judge: Annotated[str | None, From("judge_name")]
    why_unjudged: str | None
    variants: list[VariantInfo]
    task_ids: list[str]
    closeness_is: str | None
    conclusion: str | None
    winner_id: str | None


class FailedCheck(Schema):
    lesson_id: Annotated[str, From("item_id")]
    lesson: Annotated[str, From("text")]


class TrialInfo(Schema):
    variant_id: str
    state: str
    output: str
    note: str | None
    closeness: float | None
    criteria_met: float | None
    extra_tries: int
    failed_checks: list[FailedCheck]


class TaskTrials(Schema):
    id: str
    title: str
    approved_output: str
    trials: list[TrialInfo]


class OneReplay(JsonModel):
    replay: ReplayInfo
    task: TaskTrials | None = None


class ReplayLine(Schema):
    id: str
    state: str
    tasks: Annotated[int, From("task_count")]
    variants: list[str]
    started_by: Annotated[str, From("by_name")]
    created_at: datetime


class Replays(Paged):
    replays: list[ReplayLine]


class Adopted(JsonModel):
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
    options = _options(workspace, variants, tasks, judged, stand_in_model_id)
    plan = plan_replay(workspace, options, by=agent.actor)
    return ReplayEstimate.read(estimate_of(plan), why_unjudged=plan.replay.why_unjudged or None)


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
    options = _options(workspace, variants, tasks, judged, stand_in_model_id)
    return OneReplay(replay=_replay_info(services.start_replay(workspace, options, by=agent.actor)))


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
    task = _optional(tasks, task_id, "task", "Use one of the replay's taskIds.")
    return OneReplay(replay=_replay_info(replay), task=_task_trials(replay, task) if task else None)


@tools.tool(read_only=True)
def list_replays(agent: Agent, workspace_id: WorkspaceId, limit: Limit = 20, offset: Offset = 0) -> Replays:
    """List a workspace's replays, newest first."""
    replays = workspace_of(agent, workspace_id).replays.prefetch_related("variants")
    page, next_offset = page_of(replays, offset, limit)
    lines = [ReplayLine.read(each, variants=[v.label for v in each.variants.all()]) for each in page]
    return Replays(replays=lines, next_offset=next_offset)


@tools.tool(destructive=True)
def cancel_replay(agent: Agent, replay_id: ReplayId) -> OneReplay:
    """Stop a running replay for good. Its outputs so far are kept, but it names no winner."""
    replay = _replay_of(agent, replay_id)
    services.cancel_replay(replay, by=agent.actor)
    return OneReplay(replay=_replay_info(replay))


@tools.tool(destructive=True)
def adopt_replay_variant(
    agent: Agent,
    replay_id: ReplayId,
    variant_id: Annotated[str, Field(description="Leave it out for the winner.")] = "",
) -> Adopted:
    """Make a variant the workspace's setup: save the draft mission, retire the lesson or change the model.
    Refused if the mission, the lesson or the model has changed since, and for the variant without memory."""
    replay = _replay_of(agent, replay_id)
    variant = _optional(replay.variants.all(), variant_id, "variant", "getReplay gives the ids.")
    return Adopted(change=services.adopt_variant(replay, variant, by=agent.actor))


def _replay_of(agent: Agent, replay_id: str) -> Replay:
    return find_row(Replay.objects.visible_to(agent.actor), replay_id, "replay", "listReplays gives the ids.")


def _optional(rows: QuerySet[M], row_id: str, noun: str, advice: str) -> M | None:
    return find_row(rows, row_id, noun, advice) if row_id else None


def _options(
    workspace: Workspace, variants: Variants, tasks: int, is_judged: bool, stand_in_id: str
) -> ReplayOptions:
    lessons, models = workspace.memory.lessons(), ChatModel.objects.all()
    return ReplayOptions(
        without_memory=variants.without_memory,
        lesson=_optional(
            lessons, variants.without_lesson_id, "lesson", "Use the id of one of this workspace's."
        ),
        mission=variants.draft_mission,
        model=_optional(models, variants.model_id, "model", "listModels gives the ids."),
        tasks=tasks,
        is_judged=is_judged,
        stand_in=_optional(models, stand_in_id, "model", "listModels gives the ids."),
    )


def _replay_info(replay: Replay) -> ReplayInfo:
    progress = progress_of(replay)
    report = None if replay.is_running else report_of(replay)
    columns = {column.variant: column for column in report.columns} if report else {}
    variants = columns or replay.variants.select_related("lesson")
    return ReplayInfo.read(
        replay,
        trials=progress.total,
        trials_ended=progress.ended,
        waiting_because=progress.waiting or None,
        spent_tokens=progress.spend.tokens,
        spent_dollars=None if progress.spend.unpriced_calls else progress.spend.cost,
        variants=[_variant_info(each, columns.get(each)) for each in variants],
        task_ids=list(dict.fromkeys(replay.trials.values_list("task_id", flat=True))),
        closeness_is=report and report.definition,
        conclusion=report and report.conclusion,
        winner_id=report and report.winner and report.winner.variant.id,
    )


def _variant_info(variant: Variant, column: Column | None) -> VariantInfo:
    return VariantInfo.read(
        variant,
        measures=column and [_measure_info(cell) for cell in column.cells.values()],
        trials_without_output=column and column.missing,
        problem=column and (column.problem or None),
        why_not_adoptable=column and (services.why_not_adopt(variant) or None),
    )


def _measure_info(cell: Cell) -> MeasureInfo:
    name, finding = to_camel(cell.measure.name), cell.finding if cell.difference else None
    return MeasureInfo.read(cell, name=name, is_model_judged=cell.measure == CRITERIA, finding=finding)


def _task_trials(replay: Replay, task: Task) -> TaskTrials:
    trials = list(replay.trials.filter(task=task).order_by("variant__position"))
    return TaskTrials.read(task, approved_output=trials[0].approved.text, trials=trials)
