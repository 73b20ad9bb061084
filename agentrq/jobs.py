"""The sweep, and the job that stores subtotals."""

import logging
import time

from django.db import InterfaceError, OperationalError

from agentrq.models import Heartbeat
from foundation.database.leases import stopping
from foundation.jobs import job
from foundation.llm import jobs as model_jobs
from foundation.signals import wake
from integrations import jobs as integration_jobs
from reviews import jobs as review_jobs
from reviews.judge.queries import JUDGE_RECORDS
from supervision import jobs as supervision_jobs
from supervision.insights.queries import WORK
from supervision.insights.supervisor import BRIEFS, FLOWS
from supervision.routing.queries import DECISIONS, GUESSES
from tasks import jobs as task_jobs
from tasks.models import Task
from workspaces.notices import sync_model_notices
from workspaces.rollups.queries import CHARGES, PURPOSES, SPEND, drop_changed
from workspaces.tokens.sessions import sweep_sessions

logger = logging.getLogger(__name__)
LEDGERS = (SPEND, CHARGES, PURPOSES, JUDGE_RECORDS, DECISIONS, GUESSES, BRIEFS, FLOWS, WORK)
# With fewer, one pass over a period's rows is quicker than adding its ends to the subtotals.
FEWEST_TASKS = 5_000
SECONDS_BETWEEN = 60
_due_at = time.monotonic() + SECONDS_BETWEEN


def _sweep_once() -> bool:
    """Find, from the database alone, whatever a lost message or a dead process left undone."""
    try:
        Heartbeat.objects.beat()
        model_jobs.sweep()
        sync_model_notices()
        sweep_sessions()
        task_jobs.sweep()
        review_jobs.sweep()
        supervision_jobs.sweep()
        integration_jobs.sweep()
        _sweep_now_and_then()
    except (InterfaceError, OperationalError) as error:
        logger.warning("The sweep could not use the database: %s", error)
    return False


def _sweep_now_and_then() -> None:
    global _due_at
    if time.monotonic() >= _due_at:
        _due_at = time.monotonic() + SECONDS_BETWEEN
        wake("store_subtotals")
        # Each host has mirrors of its own, and only one hears of a disconnection.
        wake("remove_mirrors")
        wake("hold_up_stranded_reviews")


def _store_next() -> bool:
    """Store the missing subtotals.

    It returns False, so days that change meanwhile wait for the next round.
    """
    while drop_changed(LEDGERS):
        pass
    if Task.objects.all()[FEWEST_TASKS:].exists():
        for ledger in LEDGERS:
            for span in ledger.missing_spans():
                if stopping.is_set():
                    return False
                ledger.store(span)
    return False


sweep = job("sweep", _sweep_once)
store_subtotals = job("store_subtotals", _store_next)
