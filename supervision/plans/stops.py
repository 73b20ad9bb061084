"""Which steps stop for a person: the answer, what acts on the outside, and what an admin has required."""

from collections.abc import Callable, Collection

from supervision.plans.models import Step
from supervision.plans.progress import Plan
from supervision.plans.specialists import specialists_plan_review
from tasks.code.models import Repository
from tasks.lifecycle import Reviewer, reviewer_under
from tasks.models import Task
from tasks.tools.catalog import CATALOG
from tasks.tools.services import modes_from
from workspaces.models import Workspace
from workspaces.tools.models import ServerTool, ToolMode

Review = Task.Review
WITHOUT_PERSON = (Reviewer.NOBODY, Reviewer.JUDGE)

# Picks the ids of the workspaces whose approvals fire a trigger or a webhook. `agentrq/apps.py` sets it.
listened_to: Callable[[set[str]], set[str]] = set


def needed_review(workspace: Workspace) -> Task.Review:
    """Say what a step that is not the answer needs here. It is asked as each output is handed in."""
    return _needed_in(workspace, _reaching_out([workspace]))


def review_of(step: Step, plan: Plan) -> Task.Review:
    """Say how a step's tasks are reviewed, as far as its place in the plan decides that."""
    if step.review != Review.IF_NEEDED:
        return Review(step.review)
    acting = _acting([each.workspace for each in plan.steps if each.workspace and step.id in each.after])
    return Review.PERSON if step.id in _seen_ids(plan, acting) else Review.IF_NEEDED


def reviewers_of(plan: Plan) -> dict[str, Reviewer]:
    """Say who would review each step as things stand, by its id, in a fixed number of queries."""
    is_open = any(step.review == Review.IF_NEEDED for step in plan.steps)
    specialist = Workspace()
    if is_open and not all(step.workspace for step in plan.steps):
        specialist.plan_review = specialists_plan_review()
    workspaces = {step.workspace or specialist for step in plan.steps if is_open}
    seen, outside = _seen_ids(plan, _acting(workspaces)), _reaching_out(workspaces)

    def reviewer(step: Step) -> Reviewer:
        workspace, review = step.workspace or specialist, step.review
        if review == Review.IF_NEEDED:
            review = Review.PERSON if step.id in seen else _needed_in(workspace, outside)
        return reviewer_under(workspace.review_policy, review)

    return {step.id: reviewer(step) for step in plan.steps}


def stopping_ids(plan: Plan) -> set[str]:
    return {step_id for step_id, reviewer in reviewers_of(plan).items() if reviewer not in WITHOUT_PERSON}


def _seen_ids(plan: Plan, acting: set[str]) -> set[str]:
    """Name the answer's steps, and those whose outputs go to a worker that acts before it is reviewed."""
    handed_on = {each for step in plan.steps if step.workspace_id in acting for each in step.after}
    return handed_on | {each.step.id for each in plan.deliverable}


def _needed_in(workspace: Workspace, outside: set[str]) -> Task.Review:
    if workspace.id in outside:
        return Review.PERSON
    return Review.USUAL if workspace.reviews_every_step else Review.UNATTENDED


def _reaching_out(workspaces: Collection[Workspace]) -> set[str]:
    """Pick the ids of those whose work, or its approval, has effects outside."""
    if not (ids := {each.id for each in workspaces}):
        return set()
    with_code = Repository.objects.filter(workspace__in=ids).values_list("workspace_id", flat=True)
    return {*_acting(workspaces), *with_code, *listened_to(ids)}


def _acting(workspaces: Collection[Workspace]) -> set[str]:
    """Pick the ids of those that can act on the outside while they work."""
    tools = ServerTool.objects.filter(server__workspace__in=workspaces).exclude(mode=ToolMode.DENY)
    own = {each.id for each in workspaces if _acts_unasked(each)}
    return {*own, *tools.values_list("server__workspace_id", flat=True)}


def _acts_unasked(workspace: Workspace) -> bool:
    modes = modes_from(workspace.tool_modes)
    return any(tool.has_side_effects and modes[tool.name] == ToolMode.ALLOW for tool in CATALOG)
