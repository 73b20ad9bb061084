"""The Celery jobs of work in and out."""

from celery import shared_task

from foundation.database.leases import Seats
from foundation.database.prepared import is_any_due, prepared
from foundation.signals import wake
from integrations import releases
from integrations.automations.launches import start_next_launch
from integrations.automations.models import Launch
from integrations.automations.schedules import due_schedules, take_next_slot
from integrations.automations.triggers import prune_firings
from integrations.destinations.notices import due_channels, send_next
from integrations.destinations.webhooks import deliver_next, prune_log, ready_webhooks
from integrations.erasure import storage
from integrations.erasure.models import Cleanup
from integrations.imports.services import due_imports, run_next
from integrations.intake.services import finish_supersessions
from integrations.models import StoredAnswer

WEBHOOK_THREADS = 4
NOTICE_THREADS = 2
IMPORT_THREADS = 2

_release_seat = Seats(1)
_cleanup_seat = Seats(1)
_import_seats = Seats(IMPORT_THREADS)
_webhook_seats = Seats(WEBHOOK_THREADS)
_notice_seats = Seats(NOTICE_THREADS)
ERRAND_THREADS = 1
_seats = Seats(ERRAND_THREADS)


INTEGRATION_THREADS = 2 + IMPORT_THREADS + WEBHOOK_THREADS + NOTICE_THREADS + ERRAND_THREADS


@shared_task(name="release_results")
def release_results() -> None:
    _release_seat.work_through(releases.release_due)
    prune_log()


@shared_task(name="deliver_webhooks")
def deliver_webhooks() -> None:
    _webhook_seats.work_through(deliver_next)


@shared_task(name="send_notices")
def send_notices() -> None:
    _notice_seats.work_through(send_next)


@shared_task(name="import_rows")
def import_rows() -> None:
    _import_seats.work_through(run_next)


@shared_task(name="clear_erased_text")
def clear_erased_text() -> None:
    _cleanup_seat.work_through(storage.clear_if_due)


def sweep() -> None:
    if is_any_due(Cleanup, "due_at"):
        wake("clear_erased_text")
    if prepared(due_imports)().exists():
        wake("import_rows")
    StoredAnswer.objects.all().prune()
    finish_supersessions()
    _sweep_automations()
    if releases.has_work():
        wake("release_results")
    if prepared(ready_webhooks)().exists():
        wake("deliver_webhooks")
    if prepared(due_channels)().exists():
        wake("send_notices")


@shared_task(name="start_errands")
def start_errands() -> None:
    _seats.work_through(lambda: take_next_slot() | start_next_launch())
    prune_firings()


def _sweep_automations() -> None:
    pending = Launch.objects.filter(state=Launch.State.PENDING).values("pk")
    if pending.union(due_schedules().values("pk"), all=True).exists():
        wake("start_errands")
