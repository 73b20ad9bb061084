from celery import shared_task

from foundation.leases import Seats
from foundation.news import wake
from foundation.prepared import prepared
from integrations import intake, releases
from integrations.bulk import running
from integrations.errands import jobs as errand_jobs
from integrations.models import StoredAnswer
from integrations.notices import sending
from integrations.webhooks import delivering

WEBHOOK_THREADS = 4
NOTICE_THREADS = 2
IMPORT_THREADS = 2
INTEGRATION_THREADS = 1 + IMPORT_THREADS + WEBHOOK_THREADS + NOTICE_THREADS + errand_jobs.ERRAND_THREADS

_release_seat = Seats(1)
_import_seats = Seats(IMPORT_THREADS)
_webhook_seats = Seats(WEBHOOK_THREADS)
_notice_seats = Seats(NOTICE_THREADS)


@shared_task(name="release_results")
def release_results() -> None:
    _release_seat.work_through(releases.release_due)
    delivering.prune_log()


@shared_task(name="deliver_webhooks")
def deliver_webhooks() -> None:
    _webhook_seats.work_through(delivering.deliver_next)


@shared_task(name="send_notices")
def send_notices() -> None:
    _notice_seats.work_through(sending.send_next)


@shared_task(name="import_rows")
def import_rows() -> None:
    _import_seats.work_through(running.run_next)


def sweep() -> None:
    if prepared(running.due_imports)().exists():
        wake("import_rows")
    StoredAnswer.objects.all().prune()
    intake.finish_supersessions()
    errand_jobs.sweep()
    if releases.has_work():
        wake("release_results")
    if prepared(delivering.ready_webhooks)().exists():
        wake("deliver_webhooks")
    if prepared(sending.due_channels)().exists():
        wake("send_notices")
