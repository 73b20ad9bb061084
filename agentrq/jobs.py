import logging

from celery import shared_task
from django.db import InterfaceError, OperationalError

from agentrq import subtotals
from agentrq.operating import heartbeats
from foundation.leases import Seats
from foundation.llm import jobs as model_jobs
from integrations import jobs as integration_jobs
from reviews import jobs as review_jobs
from supervision import jobs as supervision_jobs
from tasks import jobs as task_jobs
from workspaces.model_notices import sync_model_notices
from workspaces.sessions import sweep_sessions

logger = logging.getLogger(__name__)
SUBTOTAL_THREADS = 1
_seat, _subtotal_seats = Seats(1), Seats(SUBTOTAL_THREADS)


@shared_task(name="sweep")
def sweep() -> None:
    """Finds, from the database alone, whatever a lost message or a dead process left undone."""
    _seat.work_through(_sweep_once)


@shared_task(name="store_subtotals")
def store_subtotals() -> None:
    _subtotal_seats.work_through(subtotals.store_subtotals)


def _sweep_once() -> bool:
    try:
        heartbeats.beat()
        model_jobs.sweep()
        sync_model_notices()
        sweep_sessions()
        task_jobs.sweep()
        review_jobs.sweep()
        supervision_jobs.sweep()
        integration_jobs.sweep()
        subtotals.sweep()
    except (InterfaceError, OperationalError) as error:
        logger.warning("The sweep could not use the database: %s", error)
    return False
