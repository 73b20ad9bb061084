"""What a replay is expected to take, from the sizes of its texts. No model is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import fmean

from foundation.llm.models import Budget, ChatModel
from foundation.llm.spend import cost_of
from foundation.llm.types import Usage
from foundation.prompts import render_prompt
from foundation.text import estimate_tokens
from reviews.evidence import criteria_in
from reviews.models.replays import Variant
from reviews.replay.intervals import fewest_tasks
from reviews.replay.plans import Plan
from tasks.agent.prompt import Assignment, build_request, task_text
from tasks.tools.questions import question_spec
from workspaces.memory.nearest import MAX_EXAMPLES
from workspaces.memory.recall import Recall, tokens_of
from workspaces.models import Workspace
from workspaces.models.memory import MemoryItems

ITEMS_MEASURED = 500
TOOL_TOKENS = 100
JUDGE_FRAME_TOKENS = 250
TOKENS_A_CHECK = 60


@dataclass(frozen=True)
class Line:
    label: str
    model: ChatModel
    calls: int
    tokens: int
    # None where the price is unknown.
    dollars: Decimal | None


@dataclass(frozen=True)
class Estimate:
    tasks: int
    lines: list[Line]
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


def estimate_of(plan: Plan) -> Estimate:
    replay, count = plan.replay, len(plan.approved)
    task = fmean(estimate_tokens(task_text(output.task)) for output in plan.approved)
    answer = fmean(estimate_tokens(output.text) for output in plan.approved)
    memory = _memory_tokens(replay.workspace)
    lines = []
    for variant in plan.variants:
        assert variant.model
        prompt = _instruction_tokens(variant, variant.model) + _recalled_tokens(variant, memory) + task
        lines.append(_line(variant.label, variant.model, count, prompt, answer))
    if replay.judge:
        checks = 2 + fmean(len(criteria_in(output.task.criteria)) for output in plan.approved)
        frame = JUDGE_FRAME_TOKENS + estimate_tokens(render_prompt("judging/system") + replay.mission.text)
        calls = count * len(plan.variants)
        lines.append(
            _line("Checking criteria", replay.judge, calls, frame + task + answer, checks * TOKENS_A_CHECK)
        )
    estimate = Estimate(count, lines, [])
    estimate.warnings.extend(_warnings(plan, estimate))
    return estimate


def _line(label: str, model: ChatModel, calls: int, prompt: float, answer: float) -> Line:
    usage = Usage(round(prompt), round(answer), 0)
    each = cost_of(usage, model)
    tokens = calls * (usage.input_tokens + usage.output_tokens)
    return Line(label, model, calls, tokens, None if each is None else calls * each)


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


def _sizes(items: MemoryItems, count: int) -> Sequence[int]:
    return [
        tokens_of(item.current) for item in items.select_related("current").order_by("-created_at")[:count]
    ]


def _warnings(plan: Plan, estimate: Estimate) -> list[str]:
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
