from pathlib import Path

from celery import shared_task
from django.db.models.functions import Now

from foundation.leases import Seats
from foundation.llm.checks import check_next_model
from foundation.llm.local import server
from foundation.llm.models import ChatModel
from foundation.llm.reservations import drop_lapsed_reservations
from foundation.news import wake

CHECK_THREADS = 3
_seats = Seats(CHECK_THREADS)


@shared_task(name="check_models")
def check_models() -> None:
    _seats.work_through(check_next_model)


def sweep() -> None:
    if ChatModel.objects.filter(check_at__lte=Now()).exists():
        wake("check_models")
    drop_lapsed_reservations()
    wanted = {Path(path) for path in ChatModel.objects.values_list("path", flat=True)}
    for path in server.running() - wanted:
        server.stop(path)
