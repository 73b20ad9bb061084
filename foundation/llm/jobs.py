from pathlib import Path

from celery import shared_task

from foundation.leases import Seats
from foundation.llm.checks import check_next_model
from foundation.llm.local import server
from foundation.llm.models import ChatModel
from foundation.llm.reservations import drop_lapsed_reservations
from foundation.news import wake
from foundation.prepared import is_any_due

CHECK_THREADS = 3
_seats = Seats(CHECK_THREADS)


@shared_task(name="check_models")
def check_models() -> None:
    _seats.work_through(check_next_model)


def sweep() -> None:
    if is_any_due(ChatModel, "check_at"):
        wake("check_models")
    drop_lapsed_reservations()
    if running := server.running():
        for path in running - {Path(path) for path in ChatModel.objects.values_list("path", flat=True)}:
            server.stop(path)
