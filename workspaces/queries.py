"""The prepared queries of pages, polls and calls. Those of the workspace's lock are in `models.py`."""

from datetime import datetime

from django.db.models import QuerySet

from foundation.accounts.actors import Actor
from foundation.database.prepared import prepared
from foundation.llm.models import BudgetWait, ChatModel
from workspaces.models import Workspace, WorkspaceQuerySet
from workspaces.needs.models import Need
from workspaces.tokens.models import Token


@prepared
def workspace_for(workspace_id: str, *, actor: Actor) -> WorkspaceQuerySet:
    return Workspace.objects.visible_to(actor).filter(pk=workspace_id).order_by()


@prepared
def faulty_model_ids() -> QuerySet[ChatModel, str]:
    return ChatModel.objects.filter(state=ChatModel.State.FAULTY).values_list("id", flat=True)


@prepared
def exhausted_budget_ids() -> QuerySet[BudgetWait, str]:
    holding_up = BudgetWait.objects.filter(is_exhausted=True).exclude(budget=None)
    return holding_up.values_list("budget_id", flat=True).distinct()


@prepared
def subjects_of_needs(*, kind: Need.Kind) -> QuerySet[Need, str]:
    return Need.objects.filter(kind=kind).values_list("subject_id", flat=True)


@prepared
def token_with_hash(secret_hash: str) -> QuerySet[Token]:
    return Token.objects.filter(secret_hash=secret_hash, revoked_at=None)


@prepared
def token_past_its_minute(token_id: str, now: datetime) -> QuerySet[Token]:
    return Token.objects.filter(pk=token_id, calls_reset_at__lte=now)


@prepared
def token_below(token_id: str, limit: int) -> QuerySet[Token]:
    return Token.objects.filter(pk=token_id, calls__lt=limit)
