"""The card that sets a budget: a worker's, the account's, or that of each new request."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field

from foundation.accounts.actors import Actor
from foundation.errors import Refused
from foundation.llm.budgets.amounts import Limits
from foundation.llm.budgets.services import checked_limits, set_limits
from foundation.llm.budgets.spend import is_priced
from foundation.llm.models import Budget, ChatModel
from supervision.cards.change import Change, Detail
from supervision.cards.services import draft
from supervision.talk.facts.names import worker_named
from supervision.talk.tools import Asker, Draft, card_tool

Scope = Budget.Scope


class NewLimits(Change):
    kind = "budget"
    result_label = "See the budget"
    outdated = "The budget has changed since the card was made."
    has_words = False

    scope: Scope
    token_limit: int | None
    dollar_limit: Decimal | None
    before: Limits = Limits()

    @property
    def editable(self) -> tuple[str, ...]:
        return ("dollar_limit", "token_limit")

    def checked(self, by: Actor) -> Self:
        if self.workspace_id:
            self.open_workspace()
        limits, before = checked_limits(self._limits), self._budget().limits
        if limits == before:
            raise Refused(f"The budget has {'that limit already' if before else 'no limit'}.")
        return self.having(dollar_limit=limits.dollars, before=before)

    def title(self, worker: str) -> str:
        whose = "each new request" if self.scope == Scope.NEW_REQUESTS else worker or "the whole team"
        return f"Set the budget of {whose} to {self._in_words(self._limits)}"

    def details(self) -> list[Detail]:
        details = [Detail("Before", self._in_words(self.before).capitalize())]
        if self.dollar_limit is not None and (model := self._model()) and not is_priced(model):
            note = f"{model} has no known price, so only a limit on tokens holds it back."
            details.append(Detail("Note", note))
        return details

    def apply(self, by: Actor) -> str:
        def check() -> None:
            if self._budget().limits != self.before:
                raise Refused(self.outdated)

        return set_limits(self._budget(), self._limits, by=by, check=check).get_absolute_url()

    @property
    def _limits(self) -> Limits:
        return Limits(self.token_limit, self.dollar_limit)

    def _budget(self) -> Budget:
        return Budget.objects.of(self.scope, self.workspace_id)

    def _model(self) -> ChatModel | None:
        own = ChatModel.objects.filter(workspaces=self.workspace_id).first() if self.workspace_id else None
        return own or ChatModel.objects.default()

    def _in_words(self, limits: Limits) -> str:
        return f"{limits} a month" if limits and self.scope != Scope.NEW_REQUESTS else str(limits)


@card_tool
def set_budget(
    asker: Asker,
    per: Annotated[Literal["month", "request"], Field(description="No other period is possible.")] = "month",
    worker: Annotated[str, Field(description="Leave it out for the whole team.")] = "",
    dollars: float | None = None,
    tokens: int | None = None,
    remove: Annotated[bool, Field(description="Lifts each limit that is not given.")] = False,
) -> Draft:
    """Limit what may be spent, in US dollars or in tokens, or lift a limit."""
    if worker and per == "request":
        raise Refused("A worker's budget is by the month. A limit for each request holds for the whole team.")
    if dollars is None and tokens is None and not remove:
        raise Refused("No amount was given.\nGive dollars, tokens or remove.")
    workspace_id = worker_named(asker.actor, worker).id if worker else ""
    scope = Scope.WORKSPACE if worker else Scope.ACCOUNT if per == "month" else Scope.NEW_REQUESTS
    limits = Limits(tokens, None if dollars is None else Decimal(str(dollars)))
    if not remove:
        limits = limits.filled_from(Budget.objects.of(scope, workspace_id).limits)
    change = NewLimits(
        workspace_id=workspace_id, scope=scope, token_limit=limits.tokens, dollar_limit=limits.dollars
    )
    return draft(asker, change)
