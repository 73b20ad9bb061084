from celery import shared_task

from foundation.leases import Seats
from foundation.news import wake
from foundation.prepared import is_any_due
from supervision import reports
from supervision.growth import jobs as growth_jobs
from supervision.models import Request
from supervision.requests.thinking import think_on_next_request
from supervision.routing import jobs as routing_jobs

THINKING_THREADS = 4
REPORT_THREADS = 1
SUPERVISION_THREADS = (
    THINKING_THREADS + REPORT_THREADS + routing_jobs.EMBED_THREADS + growth_jobs.GROWTH_THREADS
)

_thinking_seats = Seats(THINKING_THREADS)
_report_seats = Seats(REPORT_THREADS)


@shared_task(name="think_on_requests")
def think_on_requests() -> None:
    _thinking_seats.work_through(think_on_next_request)


@shared_task(name="read_reports")
def read_reports() -> None:
    _report_seats.work_through(reports.read_reports)


def sweep() -> None:
    if is_any_due(Request, "think_at"):
        wake("think_on_requests")
    if reports.is_any_unread():
        wake("read_reports")
    reports.report_stranded()
    routing_jobs.sweep()
    growth_jobs.sweep()
