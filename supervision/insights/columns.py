"""Each figure's name and definition, and the tasks behind it. Pages, the CSV file and MCP all read these."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from supervision.insights.figures import Figures
from supervision.insights.measures import Measure, Tally
from supervision.insights.selections import SEPARATE_REVIEWERS, Reviewers


@dataclass(frozen=True)
class Column:
    key: str
    label: str
    definition: str
    measure: Callable[[Figures], Measure]
    # The names of sets in `selections`: what it counts and, for a rate, out of what.
    counted: str
    sample: str = ""
    # 1 if more is better, -1 if less is, and 0 if that depends.
    better: int = 0
    # Under a heading that says the rest.
    short_label: str = ""


def _rate(key: str, label: str, definition: str, counted: str, sample: str, better: int) -> Column:
    return Column(
        key, label, definition, lambda figures: figures.rate(counted, sample), counted, sample, better
    )


def _tally(name: str, label: str, definition: str, short_label: str = "") -> Column:
    return Column(
        name, label, definition, lambda figures: Tally(figures.sums[name]), name, "", 0, short_label
    )


def _time(key: str, label: str, what: str) -> Column:
    definition = f"The mean time {what}, of the tasks that were approved, rejected or passed in the period."
    return Column(key, label, definition, attrgetter(key), "finished", better=-1)


def _by_reviewers(who: Reviewers) -> list[Column]:
    first = f"Of the tasks whose first verdict {who.label.lower()} gave in the period, those"
    aside = "A verdict that blames the brief or the choice of worker is left out."
    definitions = [
        f"{first} approved unchanged. {aside}",
        f"{first} sent back or edited.",
        f"{first} rejected outright.",
        f"Of the tasks to which {who.label.lower()} gave any verdict in the period, those escalated.",
    ]
    labels = ["First-pass approval", "Revised", "Rejected", "Escalated"]
    if who == Reviewers.JUDGE:
        # Its findings are not verdicts, so they go by the names that its own page gives them.
        labels = ["Passed", "Found at fault", "Rejected", "Left undecided"]
        first = "Of the tasks that the built-in judge first checked in the period and was sure of, those"
        definitions = [
            f"{first} that met every check.",
            f"{first} that it found fault with.",
            "The built-in judge never rejects: it sends work back, or leaves it to a person.",
            "Of the tasks that the built-in judge looked at in the period, those that it left to a person "
            "because it was unsure or could not check them.",
        ]
    rates = [
        ("first_pass", "first_approved", "first", 1),
        ("revision", "first_revised", "first", -1),
        ("rejection", "first_rejected", "first", -1),
        ("escalation", "escalated", "reviewed", -1),
    ]
    return [
        _rate(f"{who}_{key}", label, definition, f"{who}_{counted}", f"{who}_{sample}", better)
        for (key, counted, sample, better), label, definition in zip(rates, labels, definitions, strict=True)
    ]


def _outcome(who: Reviewers, outcome: str) -> Column:
    name = who.label.lower()
    definition = f"Tasks that {name} {outcome} in the period, at any version."
    return _tally(f"{who}_{outcome}", f"{outcome.title()} by {name}", definition, who.value.title())


VOLUME = _tally(
    "received",
    "Tasks",
    "Tasks that the worker received in the period. One that a change to the team moved, such as a merge, "
    "counts only where it went.",
)
RATES = {who: _by_reviewers(who) for who in Reviewers}
ASKED = _rate(
    "asked",
    "Asked a question",
    "Of the tasks that the worker received in the period and has started, those with a question.",
    "asked",
    "started",
    0,
)
TIMES = [
    _time("waiting", "Waiting", "in the queue or waiting for an answer, a model or a budget"),
    _time("running", "Running", "that the worker spent, revisions included"),
    _time("in_review", "In review", "from handing in to the decision, added over all versions"),
]
COST = Column(
    "cost",
    "Cost per approved task",
    "All that the workspace spent on models in the period, without replays, divided by the tasks that were "
    "approved or passed in it. It has no interval, so no change is marked.",
    attrgetter("cost"),
    "approved",
    better=-1,
)
APPROVED = [
    *(_outcome(who, "approved") for who in SEPARATE_REVIEWERS),
    _tally(
        "unreviewed", "Passed unreviewed", "Tasks that went on in the period without any verdict.", "Nobody"
    ),
]
REJECTED = [_outcome(who, "rejected") for who in (Reviewers.PEOPLE, Reviewers.AGENTS)]

COLUMNS = {
    column.key: column
    for group in ([VOLUME], *RATES.values(), [ASKED], TIMES, [COST], APPROVED, REJECTED)
    for column in group
}
