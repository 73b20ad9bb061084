"""The tools for how the workers are doing, and for one worker's mission and work."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import Count

from foundation.accounts.actors import Actor
from foundation.statistics import Rate
from foundation.text import counted
from reviews.queue.queries import WaitLimits
from reviews.scorecards.queries import Card, card_of, cards_of
from supervision.insights import comparison as table
from supervision.insights.comparison import Column, Row, compare_workers
from supervision.insights.figures import SMALLEST_TREND, Measure, size_of
from supervision.insights.queries import Reviewers
from supervision.insights.reasons import reasons_for
from supervision.insights.shortcuts import Scope, figure_text
from supervision.talk.facts.names import WorkerName, worker_named
from supervision.talk.facts.periods import PeriodWords, during, period_named
from supervision.talk.facts.wording import (
    LISTED,
    TEXT,
    about,
    address,
    bounded,
    left_out,
    quoted,
)
from supervision.talk.tools import Asker, Fact, fact_tool
from tasks.privacy.masked_memory import GivenMemory
from tasks.states import State
from workspaces.models import Workspace
from workspaces.needs.models import Need

USUAL_PERIOD = "30 days"
MISSION = 600
REASONS_LISTED = 3
FIRST_PASS, *_CORRECTED = table.RATES[Reviewers.OVERALL]
_SAMPLE = ("overall_first_approved", "overall_first")


@fact_tool
def review_team(asker: Asker, period: PeriodWords = USUAL_PERIOD) -> list[Fact]:
    """How the workers compare: tasks, approval rate, cost. For "which worker needs attention?"."""
    scope, visible = period_named(period or USUAL_PERIOD), Workspace.objects.visible_to(asker.actor)
    rows, total = compare_workers(visible, scope.period)
    if not rows:
        return [Fact("There are no workers yet.", address("control_room"))]
    rows = table.sorted_by(rows, FIRST_PASS, is_descending=False)
    findings = [
        *(fact for card in cards_of(visible.active()) for fact in holdups(card)),
        *(fact for row in rows for fact in _weaknesses(row, total, scope)),
        *_overdue(asker.actor),
    ]
    url = scope.link("insights", sort=FIRST_PASS.key)
    calm = "No worker stands out: none is held up, has failed or overdue tasks, or is clearly doing worse."
    columns = (table.VOLUME, FIRST_PASS, table.COST)
    return [
        *(bounded(findings, "findings", url) or [Fact(calm, url)]),
        *([Fact(f"All workers {during(scope)}: {_figures(total, *columns)}.", url)] if len(rows) > 1 else []),
        *(
            Fact(f"{row.workspace} {during(scope)}: {_figures(row, *columns)}.", _page_of(row, scope))
            for row in rows[:LISTED]
        ),
        *left_out(len(rows) > LISTED, "workers, with a higher first-pass approval or no verdicts,", url),
    ]


def holdups(card: Card) -> Iterator[Fact]:
    """Say what keeps a worker from its work, and what has failed there."""
    workspace, counts = card.workspace, card.counts
    if card.held and (counts[State.QUEUED] or counts[State.WAITING]):
        queued = f", with {counts[State.QUEUED]:,} queued" if counts[State.QUEUED] else ""
        yield Fact(f"{workspace} is held up{queued}. {card.held[:TEXT]}", _card_url(card))
    for state, words in ((State.FAILED, "that failed"), (State.ESCALATED, "escalated to an admin")):
        if counts[state]:
            url = address("task_list", workspace=workspace.id, state=state)
            yield Fact(f"{workspace} has {counted(counts[state], 'task')} {words}.", url)


def _weaknesses(row: Row, total: Row, scope: Scope) -> Iterator[Fact]:
    """Say where a worker does worse than before or than the others, by more than chance would explain."""
    if row.workspace is None or row.workspace.archived_at:
        return
    ours, everybody = row.now.rate(*_SAMPLE), total.now.rate(*_SAMPLE)
    others = Rate(everybody.count - ours.count, everybody.out_of - ours.out_of)
    verdict = ""
    if row.compared(FIRST_PASS).judgement == "worse":
        verdict = "has fallen"
    elif min(ours.out_of, others.out_of) >= SMALLEST_TREND and others.is_clearly_above(ours):
        verdict = "is clearly below the other workers'"
    elif ours.out_of >= SMALLEST_TREND and ours.high < 0.5:
        verdict = "is clearly below half"
    if verdict:
        text = f"{row.workspace} needs attention: its first-pass approval {verdict}"
        yield Fact(f"{text}, at {_figure(row, FIRST_PASS)}.", _page_of(row, scope))
    elif worse := [each for each in (*_CORRECTED, *table.TIMES) if row.compared(each).judgement == "worse"]:
        yield Fact(f"{row.workspace} does worse than before: {_figures(row, *worse)}.", _page_of(row, scope))


def _overdue(actor: Actor) -> Iterator[Fact]:
    late = WaitLimits.seen_by(actor).overdue(Need.objects.visible_to(actor)).order_by()
    rows = late.values_list("workspace", "workspace__name").annotate(count=Count("*"))
    for (pk, name), count in Counter({(pk, name): count for pk, name, count in rows}).most_common():
        url = address("home", workspace=pk, overdue="1")
        yield Fact(f"{name} has {counted(count, 'task')} overdue, waiting for a person.", url)


@fact_tool
def describe_worker(asker: Asker, worker: WorkerName, period: PeriodWords = USUAL_PERIOD) -> list[Fact]:
    """One worker's mission, what it is doing now, its figures, and why its work is corrected most often."""
    workspace, scope = worker_named(asker.actor, worker), period_named(period or USUAL_PERIOD)
    _, total = compare_workers(Workspace.objects.filter(pk=workspace.pk), scope.period)
    row, card = Row(workspace, total.now, total.before), card_of(workspace)
    url, mission = _page_of(row, scope), quoted(workspace.mission.text, MISSION)
    facts = [
        Fact(f"The mission of {workspace}: {mission}", address("mission", workspace.id), (workspace.id,)),
        *_now(card),
        *holdups(card),
        Fact(f"{workspace} {during(scope)}: {_figures(row, table.VOLUME, table.ASKED, table.COST)}.", url),
        Fact(f"Its reviews in that time: {_figures(row, FIRST_PASS, *_CORRECTED)}.", url),
    ]
    if row.now.sums["finished"]:
        facts.append(Fact(f"Its mean time for a task: {_figures(row, *table.TIMES)}.", url))
    return facts + _reasons(workspace, scope, url)


def _now(card: Card) -> Iterator[Fact]:
    workspace, counts = card.workspace, card.counts
    if workspace.archived_at:
        yield Fact(f"{workspace} is archived.", workspace.get_absolute_url())
        return
    queue = f"{counts[State.QUEUED]:,} queued and {counts[State.IN_REVIEW]:,} to review"
    yield Fact(f"{workspace} is {card.state} now, with {queue}.", _card_url(card))
    if card.run:
        others = ", among others" * (counts[State.RUNNING] > 1)
        yield about(card.run.task, f"It has {quoted(card.run.task.title)} in hand{others}.")


def _reasons(workspace: Workspace, scope: Scope, url: str) -> list[Fact]:
    reasons, _ = reasons_for(workspace.id, scope.period, scope.who)
    shown, memory, facts = reasons[:REASONS_LISTED], GivenMemory(workspace), []
    lessons = workspace.memory.select_related("current").in_bulk([each.lesson_id for each in shown])
    for reason in shown:
        lesson = lessons.get(reason.lesson_id)
        words = memory.lesson_words(reason.text, lesson.current) if lesson else reason.text
        text = f"Corrected on {counted(len(reason.task_ids), 'task')} for: {quoted(words, TEXT)}"
        facts.append(Fact(text, url, (*sorted(reason.task_ids), *([lesson.id] if lesson else []))))
    return facts + left_out(len(reasons) > len(shown), "reasons", url)


def _figures(row: Row, *columns: Column) -> str:
    known = [column for column in columns if figure_text(column.measure(row.now))]
    unjudged = ["no verdicts"] if FIRST_PASS in columns and FIRST_PASS not in known else []
    return "; ".join([*(f"{column.label.lower()} {_figure(row, column)}" for column in known), *unjudged])


def _figure(row: Row, column: Column) -> str:
    """Word a figure with its sample, and the earlier one if it has really changed."""
    compared = row.compared(column)
    text = figure_text(compared.now)
    change = f", {compared.change} from {figure_text(compared.before)}" if compared.change else ""
    return f"{text}{'' if column is table.VOLUME else f' ({_sample(compared.now)})'}{change}"


def _sample(measure: Measure) -> str:
    if isinstance(measure, Rate):
        return f"{measure.count:,} of {measure.out_of:,}"
    return counted(size_of(measure), "task")


def _page_of(row: Row, scope: Scope) -> str:
    assert row.workspace is not None
    return scope.link("worker_insights", row.workspace.id)


def _card_url(card: Card) -> str:
    return f"{address('control_room', open=card.workspace.id)}#card-{card.workspace.id}"
