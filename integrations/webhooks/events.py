"""Turns a released task or request into one delivery for each webhook that wants it."""

import json
from collections.abc import Collection

from django.db.models.functions import Now
from django.utils import timezone

from foundation.llm.types import Json
from foundation.news import wake
from integrations.models import Delivery, Webhook
from integrations.webhooks.payloads import request_payload, task_payload
from supervision.models import Request
from supervision.plans.progress import Plan
from supervision.requests.answers import answer_of
from tasks.models import Task
from workspaces.privacy import ERASED

Event = Webhook.Event


def publish_task(task: Task) -> None:
    event = f"task.{task.state}"
    for webhook in _wanting(event, [task.workspace_id]):
        queue_delivery(webhook, event, {"task": task_payload(task, webhook)}, task=task)
        Task.objects.filter(pk=task.pk).update(is_sent=True)


def publish_request(request: Request) -> None:
    """An answer that is accepted at once is announced as complete first. The caller is `changing` it."""
    request.refresh_from_db(fields=["title"])
    if request.title == ERASED:
        return
    answer = None if request.state == Request.State.CANCELLED else answer_of(Plan(request))
    events = [] if request.state == Request.State.ANSWERED else [f"request.{request.state}"]
    if answer and answer.version != request.released_answer:
        events.insert(0, Event.REQUEST_ANSWERED)
        request.released_answer = answer.version
    involved = list(request.involved.values_list("id", flat=True))
    task_ids = [part.piece.task_id for part in answer.parts] if answer else []
    for event in events:
        for webhook in _wanting(event, involved):
            queue_delivery(
                webhook, event, {"request": request_payload(request, answer, webhook)}, request=request
            )
            Task.objects.filter(pk__in=task_ids).update(is_sent=True)


def queue_delivery(
    webhook: Webhook, event: str, data: Json, *, task: Task | None = None, request: Request | None = None
) -> None:
    body = json.dumps(
        {"type": event, "timestamp": timezone.now().isoformat(), "data": data}, ensure_ascii=False
    )
    Delivery.objects.create(webhook=webhook, event=event, body=body, task=task, request=request, due_at=Now())
    wake("deliver_webhooks")


def _wanting(event: str, workspace_ids: Collection[str]) -> list[Webhook]:
    """They are locked, after any request and workspace, so that none is deleted under its new delivery."""
    subscribed = [each for each in Webhook.objects.select_for_update(no_key=True) if event in each.events]
    return [each for each in subscribed if (ids := each.watched_ids()) is None or ids & set(workspace_ids)]
