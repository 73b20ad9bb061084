"""The job that tests models, and their part of the sweep."""

from pathlib import Path

from foundation.database.prepared import is_any_due
from foundation.jobs import job
from foundation.llm.budgets.reservations import drop_lapsed_reservations
from foundation.llm.checks import check_next_model
from foundation.llm.local import server
from foundation.llm.models import ChatModel
from foundation.signals import wake

check_models = job("check_models", check_next_model, threads=3)


def sweep() -> None:
    if is_any_due(ChatModel, "check_at"):
        wake("check_models")
    drop_lapsed_reservations()
    if running := server.running():
        for path in running - {Path(path) for path in ChatModel.objects.values_list("path", flat=True)}:
            server.stop(path)
