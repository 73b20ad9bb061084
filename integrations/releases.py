"""Tells the outside of a task's or a request's new state, once the time to undo it has passed.

Each move replaces the time of release, so a verdict that is undone in time is never heard of.
"""

import logging

from django.db import InterfaceError, OperationalError, transaction
from django.db.models.functions import Now

from foundation.database.leases import from_now
from foundation.database.prepared import is_any_due
from integrations.automations.events import fire_for_approval
from integrations.code_hosts.services import post_approved
from integrations.destinations.models import Webhook
from integrations.destinations.webhooks import publish_request, publish_task
from integrations.shipping.services import ship_approved
from supervision.plans.engine import advance
from supervision.requests import lifecycle as requests
from supervision.requests.models import Request, RequestQuerySet
from tasks import lifecycle as tasks
from tasks.models import Task, TaskQuerySet
from tasks.states import State

logger = logging.getLogger(__name__)

BATCH = 100
SECONDS_AFTER_A_CRASH = 300


def has_work() -> bool:
    return is_any_due(Task, "release_at") or is_any_due(Request, "release_at")


def release_due() -> bool:
    due_tasks = Task.objects.filter(release_at__lte=Now())
    due_requests = Request.objects.filter(release_at__lte=Now())
    if not Webhook.objects.exists():
        _pass_over(due_tasks.exclude(state=State.APPROVED))
        _pass_over(due_requests)
    due: list[Task | Request] = [
        *due_tasks.briefly().order_by("release_at")[:BATCH],
        *due_requests.briefly().order_by("release_at")[:BATCH],
    ]
    for work in due:
        try:
            _release_task(work) if isinstance(work, Task) else _release_request(work)
        except (InterfaceError, OperationalError):
            raise
        except Exception:  # Left due, it would stand in the way of all others.
            logger.exception("Could not release %s", work.id)
            type(work).objects.filter(pk=work.pk).update(release_at=from_now(SECONDS_AFTER_A_CRASH))
    return bool(due)


@transaction.atomic
def _pass_over(rows: TaskQuerySet | RequestQuerySet) -> None:
    """Clear the time of release where nobody listens. Outside the order of locks, it waits for no row."""
    free = list(rows.order_by().select_for_update(skip_locked=True).values_list("pk", flat=True)[:10_000])
    rows.filter(pk__in=free).update(release_at=None)


def _release_task(task: Task) -> None:
    with tasks.changing(task):
        is_due = Task.objects.filter(pk=task.pk, release_at__lte=Now()).update(release_at=None)
        if not is_due or task.erased_at:
            return
        publish_task(task)
        if task.state == State.APPROVED:
            post_approved(task)
            fire_for_approval(task)
            ship_approved(task)


def _release_request(request: Request) -> None:
    with requests.changing(request):
        advance(request)  # A verdict may have been undone a moment ago.
        request.save(update_fields=["release_at"])
        if Request.objects.filter(pk=request.pk, release_at__lte=Now()).exists():
            request.release_at = None
            publish_request(request)
