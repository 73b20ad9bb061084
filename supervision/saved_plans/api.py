"""The MCP tools of saved plans."""

from typing import Annotated

from pydantic import Field

from foundation.api.errors import find_row
from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import Done, Schema
from foundation.api.tools import Toolbox
from supervision.plans.models import SavedPlan
from supervision.requests.schemas import OneRequest, RequestId, one_request
from supervision.requests.shortcuts import request_of
from supervision.saved_plans import services
from tasks.schemas import ToolUpload, files_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("plans")


class SavedPlanInfo(Schema):
    id: str
    name: str
    text_inputs: list[str]
    file_inputs: list[str]
    step_titles: list[str]


class SavedPlans(Paged):
    plans: list[SavedPlanInfo]


@tools.tool(destructive=True)
def save_plan(
    agent: Agent,
    request_id: RequestId,
    name: Annotated[str, Field(description="A plan of yours with this name is replaced.")],
    inputs: Annotated[
        dict[str, str] | None, Field(description="Each text input's name, and its words in this run.")
    ] = None,
    files: Annotated[
        dict[str, str] | None, Field(description="Each file's name, and its input's name.")
    ] = None,
    keeps_items: Annotated[bool, Field(description="Its lists of items are the same each time.")] = False,
    keeps_request: Annotated[bool, Field(description="The request's text is the same each time.")] = False,
    passages: Annotated[
        dict[str, bool] | None,
        Field(description="For each passage that a refusal named, whether it starts with an input."),
    ] = None,
) -> SavedPlanInfo:
    """Keep an approved plan under a name, with blanks for what differs from run to run."""
    declared = services.DeclaredInputs(inputs or {}, files or {}, keeps_items, keeps_request, passages or {})
    saved = services.save_plan(request_of(agent, request_id), name, declared, by=agent.actor)
    return SavedPlanInfo.read(saved)


@tools.tool(read_only=True)
def list_saved_plans(agent: Agent, limit: Limit = 25, offset: Offset = 0) -> SavedPlans:
    """List the saved plans, with the inputs that each takes."""
    page, next_offset = page_of(SavedPlan.objects.all(), offset, limit)
    return SavedPlans(plans=list(map(SavedPlanInfo.read, page)), next_offset=next_offset)


@tools.tool()
def run_saved_plan(
    agent: Agent,
    plan_id: str,
    inputs: Annotated[dict[str, str] | None, Field(description="A value for each of its textInputs.")] = None,
    file_inputs: Annotated[
        dict[str, ToolUpload] | None, Field(description="A file for each of its fileInputs.")
    ] = None,
    as_draft: Annotated[bool, Field(description="Propose it instead of starting it.")] = False,
) -> OneRequest:
    """Start a request from a saved plan, with no planning call."""
    uploads = dict(zip(file_inputs or {}, files_of([*(file_inputs or {}).values()]), strict=True))
    given = services.PlanInputs(inputs or {}, uploads)
    return one_request(services.run_saved_plan(_plan_of(plan_id), given, by=agent.actor, is_draft=as_draft))


@tools.tool(destructive=True)
def delete_saved_plan(agent: Agent, plan_id: str) -> Done:
    """Delete a saved plan. Requests that were made from it stay."""
    services.delete_saved_plan(_plan_of(plan_id), by=agent.actor)
    return Done()


def _plan_of(plan_id: str) -> SavedPlan:
    return find_row(SavedPlan.objects.all(), plan_id, "plan", "listSavedPlans gives the ids.")
