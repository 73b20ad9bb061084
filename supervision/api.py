"""The MCP tools of budgets."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

from django.dispatch import receiver
from pydantic import Field

from foundation.api.schemas import Wire, found
from foundation.api.tools import Toolbox, completing
from foundation.errors import Refused
from foundation.llm.budgets.amounts import Limits
from foundation.llm.budgets.services import lower_limits
from foundation.llm.models import Budget
from supervision.merges import visible_heir
from supervision.requests.models import Request
from workspaces.models import Workspace
from workspaces.notices import account_budget
from workspaces.schemas import WorkspaceInfo
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("budgets")

Scope = Annotated[
    Literal["account", "workspace", "request", "new_requests"],
    Field(description="new_requests holds the limits that each new request starts with."),
]
SubjectId = Annotated[str, Field(description="The workspace's or the request's id, for those scopes.")]


class UseInfo(Wire):
    tokens: int
    dollars: float
    unpriced_calls: Annotated[int, Field(description="Their cost is unknown, so only tokens limit them.")]
    reserved_tokens: int
    reserved_dollars: float


class BudgetInfo(Wire):
    scope: str
    id: str | None
    token_limit: int | None
    dollar_limit: float | None
    used: UseInfo | None
    renews_at: datetime | None
    waiting_because: str | None


class OneBudget(Wire):
    budget: BudgetInfo


@tools.tool(read_only=True)
def get_budget(agent: Agent, scope: Scope = "account", id: SubjectId = "") -> OneBudget:
    """Read a budget: its limits, what is spent and reserved, and why work is waiting for it, if any is.
    The account's and a workspace's run by calendar month. What outside agents spend is not known."""
    return OneBudget(budget=_info(_budget_of(agent, Budget.Scope(scope), id)))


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
    budget = lower_limits(_budget_of(agent, Budget.Scope(scope), id), limits, by=agent.actor)
    return OneBudget(budget=_info(budget))


def _budget_of(agent: Agent, scope: Budget.Scope, subject_id: str) -> Budget:
    if scope == Budget.Scope.WORKSPACE:
        workspace_of(agent, subject_id)
    elif scope == Budget.Scope.REQUEST:
        found(Request.objects.visible_to(agent.actor), subject_id, "request", "submitRequest gives the id.")
    elif subject_id:
        raise Refused(f"The scope {scope} takes no id. For one budget, set scope to workspace or request.")
    return account_budget() if scope == Budget.Scope.ACCOUNT else Budget.objects.of(scope, subject_id)


def _info(budget: Budget) -> BudgetInfo:
    return BudgetInfo(
        scope=budget.scope,
        id=budget.subject_id or None,
        token_limit=budget.token_limit,
        dollar_limit=None if budget.dollar_limit is None else float(budget.dollar_limit),
        used=None if budget.scope == Budget.Scope.NEW_REQUESTS else _use(budget),
        renews_at=budget.renews_at,
        waiting_because=budget.waiting.reason if budget.waiting else None,
    )


def _use(budget: Budget) -> UseInfo:
    return UseInfo(
        tokens=budget.spent.tokens,
        dollars=float(budget.spent.dollars),
        unpriced_calls=budget.spent.unpriced_calls,
        reserved_tokens=budget.reserved.tokens,
        reserved_dollars=float(budget.reserved.dollars),
    )


def limits_of(tokens: int | None, dollars: float | None) -> Limits:
    return Limits(tokens, None if dollars is None else Decimal(str(dollars)))


@receiver(completing, sender=WorkspaceInfo)
def _add_heirs(results: list[WorkspaceInfo], rows: list[Workspace], agent: Agent, **kwargs: object) -> None:
    for info, workspace in zip(results, rows, strict=True):
        info.merged_into_id = heir.id if (heir := visible_heir(workspace, agent.actor)) else None
