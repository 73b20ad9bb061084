from celery import shared_task

from foundation.leases import Seats
from foundation.news import wake
from integrations.errands.launches import start_next_launch
from integrations.models import Launch
from integrations.schedules.clock import due_schedules, take_next_slot
from integrations.triggers.pruning import prune_firings

ERRAND_THREADS = 1
_seats = Seats(ERRAND_THREADS)


@shared_task(name="start_errands")
def start_errands() -> None:
    _seats.work_through(lambda: take_next_slot() | start_next_launch())
    prune_firings()


def sweep() -> None:
    pending = Launch.objects.filter(state=Launch.State.PENDING).values("pk")
    if pending.union(due_schedules().values("pk"), all=True).exists():
        wake("start_errands")
