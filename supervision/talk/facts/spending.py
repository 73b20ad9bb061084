"""The tools for what the team spent, and what a piece of work cost."""

from django.utils import timezone

from foundation.accounts.actors import Actor
from foundation.llm.budgets.spend import spend_on_task
from foundation.llm.models import Budget
from foundation.text import counted
from supervision.insights.spending import TURNS_A_PAGE, Spending, cost_of_thread, spending_of
from supervision.plans.progress import Plan
from supervision.requests.display import costs_of
from supervision.requests.models import Request
from supervision.requests.queries import request_ids_of
from supervision.talk.facts.names import AnyWorker, WorkWords, work_named, worker_or_all
from supervision.talk.facts.periods import PeriodWords, during, period_named
from supervision.talk.facts.wording import (
    LISTED,
    about,
    address,
    as_shown,
    bounded,
    left_out,
    quoted,
    spent,
)
from supervision.talk.tools import Asker, Fact, fact_tool
from supervision.threads.queries import thread_id_of
from tasks.models import Task
from workspaces.models import Workspace
from workspaces.rollups.queries import account_budget, budgets_of

BUDGETS_LISTED = 4
_OUTSIDE = "supervision/insights/_outside.html"


@fact_tool
def get_spend(asker: Asker, period: PeriodWords = "this month", worker: AnyWorker = "") -> list[Fact]:
    """What the team or a worker spent in a period, by worker and by purpose, and how the budgets stand."""
    actor, scope = asker.actor, period_named(period or "this month")
    only = worker_or_all(actor, worker)
    now, before = (spending_of(actor, each, only) for each in (scope.period, scope.period.before))
    url = scope.link("insights_spend", workspace=only.id if only else "")
    whose = only or ("the workers" if now.supervisor is None else "the whole team")
    facts = [Fact(f"Spend of {whose} {during(scope)}: {spent(now.total)}.", url)]
    if now.supervisor is None and not only:
        facts.append(Fact("That leaves out the supervisor's routing and planning.", url))
    if now.has_outside_agents:
        facts.append(Fact(as_shown(_OUTSIDE), url))
    if before.total.calls:
        facts.append(Fact(f"In the equally long time before: {spent(before.total)}.", url))
    facts += _budgets(actor, only)
    facts += [] if only else _by_worker(now, url)
    return facts + [Fact(f"For {name.lower()}: {spent(spend)}.", url) for name, spend in now.by_purpose]


def _by_worker(spending: Spending, url: str) -> list[Fact]:
    rows = spending.by_worker
    # Where a price is unknown, so is who spent the most.
    has_leader = len(rows) > 1 and rows[0][1].cost > rows[1][1].cost and not spending.total.unpriced_calls
    workers = [
        Fact(f"By {workspace}{', the most' * (has_leader and not place)}: {spent(spend)}.", url)
        for place, (workspace, spend) in enumerate(rows[: LISTED + 1])
    ]
    own = spending.supervisor
    supervisor = [Fact(f"By the supervisor: {spent(own)}.", url)] if own and own.calls else []
    return bounded(workers, "workers", url) + supervisor


def _budgets(actor: Actor, only: Workspace | None) -> list[Fact]:
    """Say how the monthly budgets stand, the fullest first."""
    visible = Workspace.objects.visible_to(actor)
    pairs = budgets_of(visible.filter(pk=only.pk) if only else visible)
    limited = [(f"The budget of {workspace}", budget) for workspace, budget in pairs if budget.limits]
    limited.sort(key=lambda pair: -_share_used(pair[1]))
    if actor.is_account_admin and (account := account_budget()).limits:
        limited.insert(len(limited) if only else 0, ("The account's budget", account))
    page = address("budgets" if actor.is_account_admin else "control_room")
    if not limited:
        nothing = f"{only} has no monthly limit" if only else "No worker has a monthly limit"
        return [Fact(f"{nothing} of its own.", address("workspace_budget", only.id) if only else page)]
    facts = [_budget(name, budget) for name, budget in limited[:BUDGETS_LISTED]]
    return facts + left_out(len(limited) > BUDGETS_LISTED, "budgets, which are less full,", page)


def _share_used(budget: Budget) -> float:
    pairs = (budget.spent.tokens, budget.token_limit), (budget.spent.dollars, budget.dollar_limit)
    return max(float(used) / float(limit) if limit else 1 for used, limit in pairs if limit is not None)


def _budget(name: str, budget: Budget) -> Fact:
    used = []
    if budget.dollar_limit is not None:
        used.append(as_shown("supervision/budgets/_money.html", budget=budget))
    if budget.token_limit is not None:
        used.append(f"{as_shown('supervision/budgets/_tokens.html', budget=budget)} tokens")
    waiting = " Work is waiting for it." * bool(budget.waiting and budget.waiting.is_exhausted)
    return Fact(f"{name} this month (UTC): {' and '.join(used)} used.{waiting}", budget.get_absolute_url())


@fact_tool
def get_cost(asker: Asker, work: WorkWords = "") -> list[Fact]:
    """What a task or a request cost, and its whole thread of follow-ups. For "what did that cost?"."""
    subject = work_named(asker, work)
    if isinstance(subject, Task):
        facts = [
            about(subject, f"Cost of the task {quoted(subject.title)}: {spent(spend_on_task(subject.id))}.")
        ]
        request_id = request_ids_of([subject.id], asker.actor).get(subject.id)
        whole = Request.objects.briefly().filter(pk=request_id).first()
    else:
        facts, whole = [], subject
    own, steps = _request_cost(whole) if whole else ([], [])
    # A step's task can begin a thread of its own.
    is_first = whole is None or Request.objects.visible_to(asker.actor).filter(thread_id=subject.id).exists()
    thread_id = thread_id_of(whole if whole and not is_first else subject)
    return facts + own + _thread_cost(thread_id, asker.actor) + steps


def _request_cost(request: Request) -> tuple[list[Fact], list[Fact]]:
    """Give a request's cost, and that of its steps."""
    costs, plan = costs_of(request), Plan(request)
    so_far = "" if request.is_over or request.state == Request.State.ANSWERED else " so far"
    text = f"Cost of {quoted(request.title)}{so_far}, with routing and planning: {spent(costs.total)}."
    steps = [
        about(request, f"Of that request, the step {quoted(each.step.title)}: {spent(spend)}.")
        for each in plan
        if not plan.is_single_task and (spend := costs.by_step.get(each.step.id))
    ]
    return [about(request, text)], bounded(steps, "steps", request.get_absolute_url())


def _thread_cost(thread_id: str, actor: Actor) -> list[Fact]:
    now = timezone.now()
    cost, url = cost_of_thread(thread_id, actor, now), address("thread_cost", thread_id, at=now.isoformat())
    facts = []
    if is_long := len(cost.turns) > 1:
        turns = counted(len(cost.turns), "turn")
        facts.append(Fact(f"Cost of the whole thread, {turns} of work: {spent(cost.total)}.", url))
    if cost.has_outside_agents:
        facts.append(Fact(as_shown(_OUTSIDE), url))
    if cost.supervisor.calls:
        whose = "the thread's cost" if is_long else "the request's cost"
        facts.append(Fact(f"Of {whose}, routing and planning: {spent(cost.supervisor)}.", url))
    if cost.talk.calls:
        facts.append(Fact(f"Not included, questions about the team so far: {spent(cost.talk)}.", url))
    if is_long:
        facts += [
            about(
                turn,
                f"The turn {quoted(turn.title)}: {spent(spend)}.",
                f"{url}&page={place // TURNS_A_PAGE + 1}",
            )
            for place, (turn, spend) in list(enumerate(cost.turns))[-LISTED:]
        ]
    return facts + left_out(len(cost.turns) > LISTED, "turns, which came earlier,", url)
