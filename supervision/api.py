"""The MCP tools of budgets."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

from django.dispatch import receiver
from pydantic import Field

from foundation.api.errors import find_row
from foundation.api.schemas import From, JsonModel, Schema
from foundation.api.tools import Toolbox, completing
from foundation.errors import Refused
from foundation.llm.budgets.amounts import Limits
from foundation.llm.budgets.services import lower_limits
from foundation.llm.models import Budget
from supervision.merges import visible_merge_target
from supervision.requests.models import Request
from workspaces.models import Workspace
from workspaces.rollups.queries import account_budget
from workspaces.schemas import WorkspaceInfo
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("budgets")

Scope = Annotated[
    Literal["account", "workspace", "request", "new_requests"],
    Field(description="new_requests holds the limits that each new request starts with."),
]
SubjectId = Annotated[str, Field(description="The workspace's or the request's id, for those scopes.")]


class UseInfo(Schema):
    tokens: Annotated[int, From("spent.tokens")]
    dollars: Annotated[float, From("spent.dollars")]
    unpriced_calls: Annotated[
        int,
        From("spent.unpriced_calls"),
        Field(description="Their cost is unknown, so only tokens limit them."),
    ]
    reserved_tokens: Annotated[int, From("reserved.tokens")]
    reserved_dollars: Annotated[float, From("reserved.dollars")]


class BudgetInfo(Schema):
    scope: str
    id: Annotated[str | None, From("subject_id")]
    token_limit: int | None
    dollar_limit: float | None
    used: UseInfo | None
    renews_at: datetime | None
    waiting_because: str | None


class OneBudget(JsonModel):
    budget: BudgetInfo


@tools.tool(read_only=True)
def get_budget(agent: Agent, scope: Scope = "account", id: SubjectId = "") -> OneBudget:
    """Read a budget: its limits, what is spent and reserved, and why work is waiting for it, if any is.
    The account's and a workspace's run by calendar month. What outside agents spend is not known."""
    return _one_budget(_budget_of(agent, Budget.Scope(scope), id))


@tools.tool(destructive=True)
def lower_budget(
    agent: Agent,
    scope: Scope,
    id: SubjectId = "",
    token_limit: int | None = None,
    dollar_limit: Annotated[float | None, Field(description="In US dollars.")] = None,
) -> OneBudget:
    """Lower a budget's limits, or set one where there is none. One that is left out stays as it is. Only a
    person can raise or remove a limit, so you cannot undo this."""
    limits = limits_of(token_limit, dollar_limit)
    if not limits:
        raise Refused("Give tokenLimit, dollarLimit or both.")
    return _one_budget(lower_limits(_budget_of(agent, Budget.Scope(scope), id), limits, by=agent.actor))


def _budget_of(agent: Agent, scope: Budget.Scope, subject_id: str) -> Budget:
    if scope == Budget.Scope.WORKSPACE:
        workspace_of(agent, subject_id)
    elif scope == Budget.Scope.REQUEST:
        find_row(
            Request.objects.visible_to(agent.actor), subject_id, "request", "submitRequest gives the id."
        )
    elif subject_id:
        raise Refused(f"The scope {scope} takes no id. For one budget, set scope to workspace or request.")
    return account_budget() if scope == Budget.Scope.ACCOUNT else Budget.objects.of(scope, subject_id)


def _one_budget(budget: Budget) -> OneBudget:
    used = None if budget.scope == Budget.Scope.NEW_REQUESTS else budget
    reason = budget.waiting.reason if budget.waiting else None
    return OneBudget(budget=BudgetInfo.read(budget, used=used, waiting_because=reason))


def limits_of(tokens: int | None, dollars: float | None) -> Limits:
    return Limits(tokens, None if dollars is None else Decimal(str(dollars)))


@receiver(completing, sender=WorkspaceInfo)
def _add_merge_targets(
    results: list[WorkspaceInfo], rows: list[Workspace], agent: Agent, **kwargs: object
) -> None:
    for info, workspace in zip(results, rows, strict=True):
        info.merged_into_id = target.id if (target := visible_merge_target(workspace, agent.actor)) else None
