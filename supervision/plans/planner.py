"""Asks a model for a plan, or for the one question without which it cannot make one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from foundation.llm.models import ModelCall
from foundation.llm.services import model_for
from foundation.llm.types import ChatRequest, Ending
from foundation.text import one_line
from supervision.plans.models import Step
from supervision.plans.plan_format import PlanDraft, PlanFormat, Question
from supervision.plans.plan_prompt import THREAD, PlanningPrompt, in_words
from supervision.plans.progress import Plan
from supervision.plans.services import remainder_of
from supervision.plans.specialists import may_spawn, specialist_rules
from supervision.requests.models import Request
from supervision.routing.llm_router import Ask, is_small
from supervision.routing.phrases import with_attachments
from supervision.routing.router import shortlist, weigh_choice
from supervision.routing.services import Routed
from supervision.threads.context import thread_context
from tasks.files.outlines import outline_of
from tasks.tools.abilities import abilities_of
from tasks.tools.catalog import RUN_PYTHON

CANDIDATES = 12
_NAMED = 60


@dataclass(frozen=True)
class PlanResult:
    steps: list[Step] = field(default_factory=list)
    # The ids of the steps whose place they take.
    replaced_ids: list[str] = field(default_factory=list)
    # Why a person has to finish it, if they do.
    problem: str = ""
    # What a person should know before they approve a valid plan.
    warning: str = ""
    decisions: Mapping[str, Routed] = field(default_factory=dict)
    # In the place of all the rest.
    question: Question | None = None


def make_plan(request: Request, ask: Ask) -> PlanResult:
    """Ask the model for a plan, and send a faulty one back once. Raises ModelError."""
    prompt = _prompt_for(request)

    def attempt(repair: str = "") -> PlanDraft:
        completion = ask(ChatRequest(prompt.messages(repair), answer_format=prompt.form))
        if completion.ending != Ending.COMPLETE:
            return PlanDraft([], [completion.problem or "The answer was not complete."])
        draft = prompt.form.draft(completion.text)
        _equip_specialists(draft.steps, prompt)
        return draft

    draft = first = attempt()
    if faults := [*first.problems, *_misplaced_tables(first.steps, prompt)]:
        second = attempt(prompt.repair(first, faults))
        draft = first if second.problems and not first.problems else second
    if draft.question:
        return PlanResult(question=draft.question)
    steps = draft.steps or first.steps
    if prompt.thread and not (prompt.kept or any(step.gets_request for step in steps)):
        # Otherwise no worker would see the work that it carries on from.
        for step in steps:
            step.gets_request = not step.after
    decisions = {
        step.id: weigh_choice(step.goal, step.workspace, step.rationale, request.workspaces) for step in steps
    }
    for step in steps:
        step.confidence = decisions[step.id].confidence
    replaced_ids, warning = (
        [each.step.id for each in prompt.remainder],
        in_words(_misplaced_tables(steps, prompt)),
    )
    return PlanResult(steps, replaced_ids, in_words(draft.problems), warning, decisions)


def _prompt_for(request: Request) -> PlanningPrompt:
    plan, thread = Plan(request), thread_context(request, THREAD)
    files = [*request.files.all(), *thread.files]
    remainder = remainder_of(plan)
    kept = [each for each in plan if each not in remainder]
    subject = [turn.asked.start for turn in thread.turns[:1]]
    text = "\n\n".join([*subject, request.text, request.best_guess or request.chosen, request.planning_note])
    candidates = shortlist(with_attachments(text, files), request.workspaces, CANDIDATES)
    workspaces = [candidate.workspace for candidate in candidates]
    form = PlanFormat(
        workspaces=workspaces,
        kept={number: each.step for number, each in enumerate(kept, 1)},
        filenames=[file.filename for file in files],
        specialist_tools=specialist_rules().tool_names if may_spawn(request) else None,
        may_ask=request.may_ask
        and not (request.steps.exists() or is_small(model_for(ModelCall.Purpose.PLANNING))),
    )
    outlines = [outline_of(file) for file in files]
    return PlanningPrompt(
        request,
        form,
        candidates,
        abilities_of(workspaces),
        outlines,
        kept,
        remainder,
        thread,
        plan.deliverable,
    )


def _equip_specialists(steps: Sequence[Step], prompt: PlanningPrompt) -> None:
    """Let a specialist that is given a table compute, if specialists may."""
    if RUN_PYTHON.name in (prompt.form.specialist_tools or ()):
        for step in steps:
            if step.specialist_role and set(prompt.tables) & set(step.filenames):
                step.specialist_tools = [*dict.fromkeys([*step.specialist_tools, RUN_PYTHON.name])]


def _misplaced_tables(steps: Sequence[Step], prompt: PlanningPrompt) -> list[str]:
    """Name the tables that only workers who cannot compute are given, if another could."""

    def may_compute(step: Step) -> bool:
        if step.workspace is None:
            return RUN_PYTHON.name in step.specialist_tools
        can = prompt.abilities[step.workspace]
        return can.can_compute or can.is_outside

    if not (able := [str(workspace) for workspace, can in prompt.abilities.items() if can.can_compute]):
        return []
    faults = []
    for name in prompt.tables:
        given = [
            step for step in steps if name in step.filenames and (step.workspace or step.specialist_role)
        ]
        if given and not any(map(may_compute, given)):
            worker = given[0].workspace or given[0].specialist_role
            faults.append(
                f"“{one_line(name, _NAMED)}” goes to {worker}, which cannot compute on a table. "
                f"{' or '.join(able[:2])} could."
            )
    return faults
