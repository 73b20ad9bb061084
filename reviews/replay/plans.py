"""Plans a replay: checks what is to be compared, draws its tasks, and estimates its cost with no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from hashlib import sha256
from math import ceil
from statistics import fmean

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.errors import Refused, checked_text
from foundation.llm.budgets.spend import cost_of
from foundation.llm.models import Budget, ChatModel, ModelCall
from foundation.llm.services import model_for
from foundation.llm.types import AnswerFormat, Ending, InvalidAnswer, Usage
from foundation.prompts import render_prompt
from foundation.text import estimate_tokens
from reviews.judge.assessment import criteria_in
from reviews.models import Verdict, VerdictQuerySet
from reviews.replay.models import Replay, Variant
from reviews.replay.statistics import fewest_tasks
from reviews.scorecards.corrections import catches_of
from tasks.agent.prompt import Assignment, build_request, task_text
from tasks.models import Output, Task
from tasks.states import State
from tasks.tools.catalog import question_spec
from workspaces.memory.index import tokens_of
from workspaces.memory.models import MemoryItem, MemoryItemQuerySet, MemoryVersion
from workspaces.memory.recall import MAX_EXAMPLES, Recall
from workspaces.models import Workspace

Kind = Variant.Kind
USUAL_TASKS = 30
MOST_TASKS = 200
NO_TASKS = (
    "There is nothing to replay yet. It takes tasks whose output a person approved or edited, "
    "in the workspace's present output shape."
)
NEEDS_STAND_IN = (
    "An outside agent does this workspace's tasks, and AgentRQ cannot rerun it. "
    "Choose a model on which the built-in agent stands in for it."
)
NEWEST_APPROVALS = 1000
READ_AT_ONCE = 100
ITEMS_MEASURED = 500
TOOL_TOKENS = 100
JUDGE_FRAME_TOKENS = 250
TOKENS_A_CHECK = 60
TOKENS_A_QUESTION = 10
# For each task, since a workspace's record may be from before its checks.
FEWEST_EXTRA_TRIES = 0.3


@dataclass(frozen=True)
class ReplayOptions:
    """What to compare. Each of the first four fields that is given makes one variant."""

    without_memory: bool = False
    lesson: MemoryItem | None = None
    mission: str = ""
    model: ChatModel | None = None
    tasks: int = USUAL_TASKS
    is_judged: bool = True
    stand_in: ChatModel | None = None


@dataclass(frozen=True)
class ReplayPlan:
    replay: Replay
    # The baseline is first.
    variants: list[Variant]
    approved: list[Output]


def plan_replay(workspace: Workspace, options: ReplayOptions, *, by: Actor) -> ReplayPlan:
    by.require(Role.VIEWER, workspace.id)
    if workspace.archived_at:
        raise Refused("This workspace is archived. Restore it first.")
    if not 1 <= options.tasks <= MOST_TASKS:
        raise Refused(f"Choose from 1 to {MOST_TASKS} tasks.", field="tasks")
    replay = Replay(
        workspace=workspace,
        mission=workspace.mission,
        shape_kind=workspace.shape_kind,
        shape_spec=workspace.shape_spec,
        is_stand_in=workspace.is_external,
        **by.signature,
    )
    variants = _variants(replay, options)
    if not (approved := sample(workspace, options.tasks)):
        raise Refused(NO_TASKS)
    replay.task_count = len(approved)
    replay.judge, replay.why_unjudged = find_judge() if options.is_judged else (None, "It was not asked for.")
    replay.judge_name = str(replay.judge or "")
    return ReplayPlan(replay, variants, approved)


def find_judge() -> tuple[ChatModel | None, str]:
    """Return the model that can check criteria, or why there is none."""
    model = model_for(ModelCall.Purpose.JUDGING)
    if model is None:
        return None, "There is no model for reviews."
    if model.is_tiny:
        return None, f"“{model}” is too small to review work."
    if model.state != ChatModel.State.READY:
        return None, f"The model for reviews, “{model}”, is not ready."
    return model, ""


def fingerprint_of(model: ChatModel) -> str:
    return sha256(f"{model.id} {model.name} {model.base_url}".encode()).hexdigest()


def _variants(replay: Replay, options: ReplayOptions) -> list[Variant]:
    workspace = replay.workspace
    usual = _baseline_model(workspace, options)
    variants = [Variant(kind=Kind.BASELINE)]
    if options.without_memory:
        if not workspace.memory.active().exists():
            raise Refused("This workspace has no memory to leave out.", field="without_memory")
        variants.append(Variant(kind=Kind.NO_MEMORY))
    if options.lesson:
        variants.append(Variant(kind=Kind.NO_LESSON, lesson=_in_use(workspace, options.lesson).current))
    if draft := checked_text(options.mission, "mission", limits.MISSION, required=False):
        if draft == replay.mission.text:
            raise Refused("The draft is the same as the present mission.", field="mission")
        variants.append(Variant(kind=Kind.MISSION, draft_mission=draft))
    if options.model:
        if options.model == usual:
            raise Refused(f"The baseline runs on “{usual}” already. Choose another model.", field="model")
        variants.append(Variant(kind=Kind.MODEL, model=_ready(options.model, "model")))
    if len(variants) == 1:
        raise Refused("Choose at least one variant to compare with the present setup.")
    for position, variant in enumerate(variants):
        model = variant.model = variant.model or usual
        variant.replay, variant.position = replay, position
        variant.model_name, variant.model_mark = str(model), fingerprint_of(model)
    return variants


def _baseline_model(workspace: Workspace, options: ReplayOptions) -> ChatModel:
    if workspace.is_external:
        if options.stand_in is None:
            raise Refused(NEEDS_STAND_IN, field="stand_in")
        return _ready(options.stand_in, "stand_in")
    if options.stand_in:
        raise Refused("Only a workspace with an outside agent takes a stand-in.", field="stand_in")
    if (model := workspace.model_in_use) is None:
        raise Refused("This workspace has no model yet. An admin must choose one first.")
    return _ready(model, None)


def _in_use(workspace: Workspace, lesson: MemoryItem) -> MemoryItem:
    if current := workspace.memory.lessons().active().filter(pk=lesson.pk).first():
        return current
    raise Refused("This is not a lesson that the workspace uses.", field="lesson")


def _ready(model: ChatModel, field: str | None) -> ChatModel:
    if model.state != ChatModel.State.READY:
        raise Refused(f"“{model}” is {model.state}. Start the replay once it is ready.", field=field)
    return model


def approvals(workspace: Workspace) -> VerdictQuerySet:
    """Find people's approvals of outputs that can still be compared with."""
    comparable = Task.objects.filter(
        pk=OuterRef("task"),
        state=State.APPROVED,
        erased_at=None,
        output__ending=Ending.COMPLETE.value,
        # A trial changes no code, so it could only claim the work that a change's description reports.
        output__change=None,
        output__shape_kind=workspace.shape_kind,
    )
    # Given a join, PostgreSQL expects one match and reads every task to find it.
    verdicts = Verdict.objects.standing().alias(current=Subquery(comparable.order_by().values("output")))
    return (
        verdicts.by_people()
        .approvals()
        .filter(current=Coalesce("edited_output", "output"), workspace=workspace)
    )


def sample(workspace: Workspace, count: int) -> list[Output]:
    """Draw approved outputs. The draw changes with each replay, so an estimate is of the next one's."""
    draw = workspace.replays.count()
    ids = sorted(
        set(approvals(workspace).values_list("task__output", flat=True)[:NEWEST_APPROVALS]),
        key=lambda output_id: sha256(f"{draw} {output_id}".encode()).digest(),
    )
    answer_format = workspace.shape.answer_format
    chosen: list[Output] = []
    for start in range(0, len(ids), READ_AT_ONCE):
        batch = ids[start : start + READ_AT_ONCE]
        outputs = Output.objects.select_related("task").in_bulk(batch)
        chosen += [outputs[each] for each in batch if _fits(outputs[each], answer_format)]
        if len(chosen) >= count:
            break
    return chosen[:count]


def _fits(output: Output, answer_format: AnswerFormat | None) -> bool:
    """Whether it still has the shape, whose choices or schema may have changed since it was approved."""
    try:
        return bool(answer_format.read(output.text) if answer_format else output.text)
    except InvalidAnswer:
        return False


@dataclass(frozen=True)
class CostLine:
    label: str
    model: ChatModel
    calls: int
    tokens: int
    # None where the price is unknown.
    dollars: Decimal | None


@dataclass(frozen=True)
class CostEstimate:
    tasks: int
    lines: list[CostLine]
    warnings: list[str]

    @property
    def calls(self) -> int:
        return sum(line.calls for line in self.lines)

    @property
    def tokens(self) -> int:
        return sum(line.tokens for line in self.lines)

    @property
    def known_dollars(self) -> Decimal:
        return sum((line.dollars or Decimal(0) for line in self.lines), Decimal(0))

    @property
    def dollars(self) -> Decimal | None:
        return None if any(line.dollars is None for line in self.lines) else self.known_dollars


def estimate_of(plan: ReplayPlan) -> CostEstimate:
    replay, count = plan.replay, len(plan.approved)
    task = fmean(estimate_tokens(task_text(output.task)) for output in plan.approved)
    answer = fmean(estimate_tokens(output.text) for output in plan.approved)
    memory = _memory_tokens(replay.workspace)
    checked = _checked_lessons(replay.workspace)
    extra = ceil(count * _extra_tries(replay.workspace)) if checked else 0
    lines, asked = [], 0
    for variant in plan.variants:
        assert variant.model
        prompt = _instruction_tokens(variant, variant.model) + _recalled_tokens(variant, memory) + task
        lessons = (
            [] if variant.kind == Kind.NO_MEMORY else [each for each in checked if each != variant.lesson]
        )
        calls = count + extra if lessons else count
        # A further try is also given the one before it.
        lines.append(
            _line(variant.label, variant.model, calls, prompt + answer * (1 - count / calls), answer)
        )
        asked += calls if _questions_in(lessons) else 0
    if asked and (judge := find_judge()[0]):
        questions = _questions_in(checked)
        prompt = JUDGE_FRAME_TOKENS + estimate_tokens(" ".join(questions)) + task + answer
        lines.append(_line("Lessons' questions", judge, asked, prompt, len(questions) * TOKENS_A_QUESTION))
    if replay.judge:
        checks = 2 + fmean(len(criteria_in(output.task.criteria)) for output in plan.approved)
        frame = JUDGE_FRAME_TOKENS + estimate_tokens(render_prompt("judging/system") + replay.mission.text)
        calls = count * len(plan.variants)
        lines.append(
            _line("Checking criteria", replay.judge, calls, frame + task + answer, checks * TOKENS_A_CHECK)
        )
    estimate = CostEstimate(count, lines, [])
    estimate.warnings.extend(_warnings(plan, estimate))
    return estimate


def _checked_lessons(workspace: Workspace) -> list[MemoryVersion]:
    items = workspace.memory.lessons().active().checked().select_related("current")
    return [item.current for item in items.defer("current__embedding")[:ITEMS_MEASURED]]


def _questions_in(lessons: Sequence[MemoryVersion]) -> list[str]:
    return [check.question for each in lessons if (check := each.lesson_check) and check.question]


def _extra_tries(workspace: Workspace) -> float:
    catches = catches_of([workspace.id])[workspace.id]
    return max(catches.extra_tries / max(catches.outputs, 1), FEWEST_EXTRA_TRIES)


def _line(label: str, model: ChatModel, calls: int, prompt: float, answer: float) -> CostLine:
    usage = Usage(round(prompt), round(answer), 0)
    each = cost_of(usage, model)
    tokens = calls * (usage.input_tokens + usage.output_tokens)
    return CostLine(label, model, calls, tokens, None if each is None else calls * each)


def _instruction_tokens(variant: Variant, model: ChatModel) -> int:
    mission = variant.draft_mission or variant.replay.mission.text
    request = build_request(
        Assignment(mission, variant.replay.shape, "", Recall(), model), (), [question_spec()]
    )
    return estimate_tokens(request.messages[0].content) + TOOL_TOKENS * len(request.tools)


def _memory_tokens(workspace: Workspace) -> float:
    memory = workspace.memory.active()
    examples = _sizes(memory.examples(), 10 * MAX_EXAMPLES) if workspace.keeps_examples else []
    shown = fmean(examples) * min(len(examples), MAX_EXAMPLES) if examples else 0
    return sum(_sizes(memory.lessons(), ITEMS_MEASURED)) + shown


def _recalled_tokens(variant: Variant, memory: float) -> float:
    if variant.kind == Variant.Kind.NO_MEMORY:
        return 0
    left_out = tokens_of(variant.lesson) if variant.lesson else 0
    return min(memory - left_out, variant.replay.workspace.recall_tokens)


def _sizes(items: MemoryItemQuerySet, count: int) -> Sequence[int]:
    return [
        tokens_of(item.current) for item in items.select_related("current").order_by("-created_at")[:count]
    ]


def _warnings(plan: ReplayPlan, estimate: CostEstimate) -> list[str]:
    workspace, warnings = plan.replay.workspace, []
    if estimate.tasks < (fewest := fewest_tasks(len(plan.variants) - 1)):
        warnings.append(f"With fewer than {fewest} tasks, no difference can be clear.")
    for budget in Budget.objects.over(workspace.id, ""):
        tokens, dollars = budget.spent.tokens + estimate.tokens, budget.spent.dollars + estimate.known_dollars
        if (budget.token_limit is not None and tokens > budget.token_limit) or (
            budget.dollar_limit is not None and dollars > budget.dollar_limit
        ):
            warnings.append(
                f"This is more than is left of the {budget.scope}'s budget. "
                "Once that is spent, the replay waits, and so do real tasks."
            )
    if workspace.is_paused:
        warnings.append("The workspace is paused, so the replay waits until it is resumed.")
    return warnings
