from celery import shared_task

from foundation.leases import Seats
from foundation.news import wake
from foundation.prepared import is_any_due, prepared
from integrations import intake, releases
from integrations.bulk import running
from integrations.erasure import storage
from integrations.errands import jobs as errand_jobs
from integrations.models import Cleanup, StoredAnswer
from integrations.notices import sending
from integrations.webhooks import delivering

WEBHOOK_THREADS = 4
NOTICE_THREADS = 2
IMPORT_THREADS = 2
INTEGRATION_THREADS = 2 + IMPORT_THREADS + WEBHOOK_THREADS + NOTICE_THREADS + errand_jobs.ERRAND_THREADS

_release_seat = Seats(1)
_cleanup_seat = Seats(1)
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


@shared_task(name="clear_erased_text")
def clear_erased_text() -> None:
    _cleanup_seat.work_through(storage.clear_if_due)


def sweep() -> None:
    if is_any_due(Cleanup, "due_at"):
        wake("clear_erased_text")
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
