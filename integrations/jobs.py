"""The Celery jobs of work in and out."""

from celery import shared_task

from foundation.database.prepared import is_any_due, prepared
from foundation.jobs import ThreadLimit, job
from foundation.signals import wake
from integrations import releases
from integrations.automations.launches import start_next_launch
from integrations.automations.models import Launch
from integrations.automations.schedules import due_schedules, take_next_slot
from integrations.automations.triggers import prune_firings
from integrations.code_hosts import polling
from integrations.code_hosts.services import hold_up_stranded
from integrations.destinations.notices import due_channels, send_next
from integrations.destinations.webhooks import deliver_next, prune_log, ready_webhooks
from integrations.erasure import storage
from integrations.erasure.models import Cleanup
from integrations.imports.services import due_imports, run_next
from integrations.intake.services import finish_supersessions
from integrations.models import StoredAnswer
from integrations.shipping import drift
from integrations.shipping.models import Shipment
from integrations.shipping.pushing import ship_next

deliver_webhooks = job("deliver_webhooks", deliver_next, threads=4)
send_notices = job("send_notices", send_next, threads=2)
poll_hosts = job("poll_hosts", polling.poll_next, threads=4)
import_rows = job("import_rows", run_next, threads=2)
clear_erased_text = job("clear_erased_text", storage.clear_if_due)
ship_changes = job("ship_changes", ship_next, threads=2)
compare_changes = job("compare_changes", drift.compare_next)
hold_up_stranded_reviews = job("hold_up_stranded_reviews", hold_up_stranded)
_releasing, _launching = ThreadLimit(1), ThreadLimit(1)


@shared_task(name="release_results")
def release_results() -> None:
    _releasing.work_through(releases.release_due)
    prune_log()


@shared_task(name="start_errands")
def start_automations() -> None:
    _launching.work_through(lambda: take_next_slot() | start_next_launch())
    prune_firings()


def sweep() -> None:
    if is_any_due(Cleanup, "due_at"):
        wake("clear_erased_text")
    if prepared(due_imports)().exists():
        wake("import_rows")
    if prepared(polling.due_repositories)().exists():
        wake("poll_hosts")
    StoredAnswer.objects.all().prune()
    finish_supersessions()
    _sweep_automations()
    if releases.has_work():
        wake("release_results")
    if prepared(ready_webhooks)().exists():
        wake("deliver_webhooks")
    if prepared(due_channels)().exists():
        wake("send_notices")
    if is_any_due(Shipment, "due_at"):
        wake("ship_changes")
    if prepared(drift.due_repositories)().exists():
        wake("compare_changes")


def _sweep_automations() -> None:
    pending = Launch.objects.filter(state=Launch.State.PENDING).values("pk")
    if pending.union(due_schedules().values("pk"), all=True).exists():
        wake("start_errands")
