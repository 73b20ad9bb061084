"""The job that stores the subtotals of every ledger."""

import time

from foundation.leases import stopping
from foundation.news import wake
from reviews.agreement import JUDGE_RECORDS
from supervision.insights.briefs import BRIEFS
from supervision.insights.figures import WORK
from supervision.insights.requests import FLOWS
from supervision.routing.records import DECISIONS, GUESSES
from tasks.models import Task
from workspaces.ledgers import drop_changed
from workspaces.spending import CHARGES, SPEND

LEDGERS = (SPEND, CHARGES, JUDGE_RECORDS, DECISIONS, GUESSES, BRIEFS, FLOWS, WORK)
# With fewer, one pass over a period's rows is quicker than adding its ends to the subtotals.
FEWEST_TASKS = 5_000
SECONDS_BETWEEN = 60
_due_at = time.monotonic() + SECONDS_BETWEEN


def sweep() -> None:
    global _due_at
    if time.monotonic() >= _due_at:
        _due_at = time.monotonic() + SECONDS_BETWEEN
        wake("store_subtotals")


def store_subtotals() -> bool:
    """Always False: days that have changed meanwhile wait for the next round."""
    while drop_changed(LEDGERS):
        pass
    if Task.objects.all()[FEWEST_TASKS:].exists():
        for ledger in LEDGERS:
            for span in ledger.missing_spans():
                if stopping.is_set():
                    return False
                ledger.store(span)
    return False
