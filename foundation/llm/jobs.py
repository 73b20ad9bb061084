from pathlib import Path

from celery import shared_task

from foundation.database.leases import Seats
from foundation.database.prepared import is_any_due
from foundation.llm.budgets.reservations import drop_lapsed_reservations
from foundation.llm.checks import check_next_model
from foundation.llm.local import server
from foundation.llm.models import ChatModel
from foundation.signals import wake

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
