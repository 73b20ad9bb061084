"""Sends what is due. A delivery stays due until its outcome is written, so a crash only repeats it."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now

from foundation.leases import from_now, release_connection
from integrations.models import Attempt, Delivery, Webhook
from integrations.outlets import note_problem
from integrations.webhooks import posting

# The seconds before each retry: about two days in all.
WAITS = (5, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600)
FAILURES_BEFORE_A_NEED = 4
LEASE_SECONDS = 2 * posting.SECONDS
KEPT_FOR = timedelta(days=30)
PRUNED_AT_ONCE = 500


def ready_webhooks() -> QuerySet[Webhook]:
    due = Delivery.objects.filter(webhook=OuterRef("pk"), due_at__lte=Now())
    return Webhook.objects.filter(Exists(due), is_paused=False, busy_until__lte=Now())


def deliver_next() -> bool:
    """Webhooks take turns."""
    webhook = ready_webhooks().order_by("busy_until").first()
    if webhook is None:
        return False
    own = Webhook.objects.filter(pk=webhook.pk)
    if not own.filter(busy_until__lte=Now()).update(busy_until=from_now(LEASE_SECONDS)):
        return True
    if delivery := webhook.deliveries.filter(due_at__lte=Now()).order_by("due_at", "created_at").first():
        release_connection()
        _record(delivery, *posting.post(delivery))
    own.update(busy_until=Now())
    return True


@transaction.atomic
def _record(delivery: Delivery, attempt: Attempt, retry_after: int) -> None:
    row = Delivery.objects.filter(pk=delivery.pk)
    failures = delivery.failures + (not attempt.has_succeeded)
    # The webhook first, as when it is deleted. Its problem must not quote the answer, which may quote a task.
    problem = _losses_of(delivery.webhook) if attempt.has_succeeded else attempt.summary
    note_problem(delivery.webhook, problem, needs_a_person=failures >= FAILURES_BEFORE_A_NEED)
    assert delivery.due_at
    # Unless somebody has asked for it to be sent again meanwhile. SQLite's clock has only milliseconds.
    unchanged = row.filter(due_at__lt=delivery.due_at + timedelta(milliseconds=1))
    if attempt.has_succeeded:
        row.update(state=Delivery.State.DELIVERED, due_at=None)
    elif failures > len(WAITS) or not (delivery.task_id or delivery.request_id):
        unchanged.update(state=Delivery.State.FAILED, due_at=None, failures=failures)
    else:
        wait = max(WAITS[failures - 1], min(retry_after, WAITS[-1]))
        unchanged.update(due_at=from_now(wait), failures=failures)
    if row.select_for_update().exists():
        attempt.save()


def _losses_of(webhook: Webhook) -> str:
    """A receiver that works again must not hide what it never got."""
    given_up = webhook.deliveries.filter(state=Delivery.State.FAILED).exclude(event="ping")
    if webhook.problem and (count := given_up.count()):
        return f"{count:,} {'delivery was' if count == 1 else 'deliveries were'} given up."
    return ""


def prune_log() -> None:
    old = Delivery.objects.filter(created_at__lt=Now() - KEPT_FOR, due_at=None).order_by()
    if ids := list(old.values_list("id", flat=True)[:PRUNED_AT_ONCE]):
        Delivery.objects.filter(pk__in=ids).only("id").delete()
