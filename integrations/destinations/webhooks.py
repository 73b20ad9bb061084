"""Sets up signed webhooks, and delivers each event at least once. Receivers rely on the payloads' keys."""

import asyncio
import base64
import json
import secrets
import time
from collections.abc import Collection
from datetime import timedelta
from importlib.metadata import version

import httpx2
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from standardwebhooks import Webhook as Signer

from foundation.accounts.actors import SYSTEM, Actor
from foundation.accounts.models import audit
from foundation.addresses import UNPROXIED, certificates, checked_link
from foundation.database.leases import claim_next, from_now, release_connection
from foundation.database.versions import VersionCheck
from foundation.encryption import Unreadable, decrypt, encrypt
from foundation.errors import Refused
from foundation.llm.servers import host_of
from foundation.llm.types import Json
from foundation.signals import wake
from foundation.text import one_line, storable
from integrations.destinations.models import Attempt, Delivery, Webhook
from integrations.destinations.services import note_problem, store
from reviews.models import Verdict
from supervision.plans.progress import Plan
from supervision.requests.answers import RequestAnswer, answer_of
from supervision.requests.models import Request
from supervision.requests.queries import request_ids_of
from supervision.services import moved_to
from tasks.code.models import Change
from tasks.files.models import Attachment
from tasks.files.services import files_of_output
from tasks.models import Output, Task
from workspaces.privacy import ERASED

# The seconds before each retry: about two days in all.
WAITS = (5, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600)
FAILURES_BEFORE_A_NEED = 4
KEPT_FOR = timedelta(days=30)
PRUNED_AT_ONCE = 500
Event = Webhook.Event
SECONDS = 15
LEASE_SECONDS = 2 * SECONDS
ANSWER_KEPT = 300


@transaction.atomic
def save_webhook(webhook: Webhook, given: Json, *, by: Actor, check: VersionCheck) -> str:
    """Save a webhook. Return the secret of a new one, which is not shown again."""
    by.require_owner()
    webhook.events = [event for event in Webhook.Event.values if event in given["events"]]
    if not webhook.events:
        raise Refused("Choose at least one event.", field="events")
    if url := given["url"].strip():
        webhook.destination = host_of(checked_link(url, "url"))
    secret = "" if webhook.encrypted_secret else _give_secret(webhook)
    store(webhook, given, ["events"], by=by, check=check)
    if url:
        webhook.deliveries.exclude(due_at=None).update(due_at=Now())
    return secret


@transaction.atomic
def replace_secret(webhook: Webhook, *, by: Actor) -> str:
    by.require_owner()
    secret = _give_secret(webhook)
    webhook.save(update_fields=["encrypted_secret"])
    audit(by, "replace_webhook_secret", webhook.id)
    return secret


@transaction.atomic
def send_test(webhook: Webhook, *, by: Actor) -> None:
    by.require_owner()
    queue_delivery(webhook, "ping", {})
    audit(by, "test_webhook", webhook.id)


@transaction.atomic
def send_again(webhook: Webhook, deliveries: QuerySet[Delivery], *, by: Actor) -> int:
    """Send these deliveries now, with the same ids and with all their retries ahead of them."""
    by.require_owner()
    count = deliveries.filter(webhook=webhook).update(state=Delivery.State.PENDING, due_at=Now(), failures=0)
    audit(by, "send_again", webhook.id, count=count)
    wake("deliver_webhooks")
    return count


@transaction.atomic
def discard_given_up(webhook: Webhook, *, by: Actor) -> None:
    by.require_owner()
    note_problem(webhook, "")
    webhook.deliveries.filter(state=Delivery.State.FAILED).only("id").delete()
    audit(by, "discard_given_up", webhook.id)


def _give_secret(webhook: Webhook) -> str:
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    webhook.encrypted_secret = encrypt(secret)
    return secret


def ready_webhooks() -> QuerySet[Webhook]:
    due = Delivery.objects.filter(webhook=OuterRef("pk"), due_at__lte=Now())
    return Webhook.objects.filter(Exists(due), is_paused=False, busy_until__lte=Now())


def deliver_next() -> bool:
    """Send one due delivery, the webhooks taking turns. It stays due until its outcome is written."""
    webhook = claim_next(ready_webhooks().order_by("busy_until"), "busy_until", seconds=LEASE_SECONDS)
    if webhook is None:
        return False
    if delivery := webhook.deliveries.filter(due_at__lte=Now()).order_by("due_at", "created_at").first():
        release_connection()
        _record(delivery, *post(delivery))
    Webhook.objects.filter(pk=webhook.pk).update(busy_until=Now())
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
    """Say how many deliveries were given up, which a receiver that works again must not hide."""
    given_up = webhook.deliveries.filter(state=Delivery.State.FAILED).exclude(event="ping")
    if webhook.problem and (count := given_up.count()):
        return f"{count:,} {'delivery was' if count == 1 else 'deliveries were'} given up."
    return ""


def prune_log() -> None:
    old = Delivery.objects.filter(created_at__lt=Now() - KEPT_FOR, due_at=None).order_by()
    if ids := list(old.values_list("id", flat=True)[:PRUNED_AT_ONCE]):
        Delivery.objects.filter(pk__in=ids).only("id").delete()


def publish_task(task: Task) -> None:
    event = f"task.{task.state}"
    for webhook in _wanting(event, [task.workspace_id]):
        queue_delivery(webhook, event, {"task": task_payload(task, webhook)}, task=task)
        Task.objects.filter(pk=task.pk).update(is_sent=True)


def publish_request(request: Request) -> None:
    """Queue a request's events, `changing` it. An answer accepted at once is first announced as complete."""
    request.refresh_from_db(fields=["title"])
    if request.title == ERASED:
        return
    if (plan := Plan(request)).has_unseen_answer:
        return
    answer = None if request.state == Request.State.CANCELLED else answer_of(plan)
    events = [] if request.state == Request.State.ANSWERED else [f"request.{request.state}"]
    if answer and answer.version != request.released_answer:
        events.insert(0, Event.REQUEST_ANSWERED)
        request.released_answer = answer.version
    involved = list(request.involved.values_list("id", flat=True))
    task_ids = [part.piece.task_id for part in answer.parts] if answer else []
    for event in events:
        for webhook in _wanting(event, involved):
            payload = request_payload(request, answer, webhook)
            queue_delivery(webhook, event, {"request": payload}, request=request)
            Task.objects.filter(pk__in=task_ids).update(is_sent=True)


def queue_delivery(webhook: Webhook, event: str, data: Json, **subject: Task | Request) -> None:
    body = {"type": event, "timestamp": timezone.now().isoformat(), "data": data}
    webhook.deliveries.create(event=event, body=json.dumps(body, ensure_ascii=False), due_at=Now(), **subject)
    wake("deliver_webhooks")


def _wanting(event: str, workspace_ids: Collection[str]) -> list[Webhook]:
    """Lock the webhooks that want an event, after any request and workspace, so that none is deleted."""
    subscribed = [each for each in Webhook.objects.select_for_update(no_key=True) if event in each.events]
    return [each for each in subscribed if (ids := each.watched_ids()) is None or ids & set(workspace_ids)]


def task_payload(task: Task, webhook: Webhook) -> Json:
    output, successor = task.output, moved_to(task, SYSTEM)
    return _common(task, webhook) | {
        "workspaceId": task.workspace_id,
        "workspaceName": task.workspace.name,
        "requestId": request_ids_of([task.id], SYSTEM).get(task.id),
        "output": output and _output(output),
        "verdict": _verdict(task),
        "isUnreviewed": task.is_unreviewed,
        "movedToId": successor and successor.id,
    }


def request_payload(request: Request, answer: RequestAnswer | None, webhook: Webhook) -> Json:
    parts = answer.parts if answer else []
    return _common(request, webhook) | {
        "answer": answer and _answer(answer),
        "followsRequestId": request.follows_request_id,
        "followsTaskId": request.follows_task_id,
        "threadId": request.thread_id or None,
        "taskIds": [part.piece.task_id for part in parts],
    }


def _common(work: Task | Request, webhook: Webhook) -> Json:
    return {
        "id": work.id,
        "url": webhook.link(work.get_absolute_url()),
        "title": work.title,
        "state": work.state,
        "stateNote": work.state_note,
        "reference": work.reference,
        "sourceUrl": work.source_url,
        "metadata": work.metadata,
    }


def _answer(answer: RequestAnswer) -> Json:
    files = [_file(file) | {"taskId": file.task_id} for file in answer.files]
    return {
        "version": answer.version,
        "text": answer.text,
        "missing": answer.missing,
        "files": files,
        "isUnreviewed": answer.is_unreviewed,
    }


def _output(output: Output) -> Json:
    files = list(map(_file, files_of_output(output)))
    told: Json = {"id": output.id, "version": output.version, "text": output.text, "files": files}
    if output.change_id:
        change = Change.objects.briefly().get(pk=output.change_id)
        told["change"] = {"branch": change.branch, "base": change.base, "commit": change.commit}
    return told


def _file(file: Attachment) -> Json:
    return {"id": file.id, "filename": file.filename, "mimeType": file.mime_type, "size": file.size}


def _verdict(task: Task) -> Json | None:
    verdict = Verdict.objects.standing().filter(task=task).order_by("-seq").first()
    if not (verdict and verdict.has_decided(task)):
        return None
    return {"kind": verdict.kind, "note": verdict.said, "by": verdict.by_name, "byKind": verdict.by_kind}


def post(delivery: Delivery) -> tuple[Attempt, int]:
    """Make one signed POST within a fixed time. Return the unsaved attempt, and the seconds to wait."""
    attempt, started, retry_after = Attempt(delivery=delivery), time.monotonic(), ""
    try:
        url = decrypt(delivery.webhook.encrypted_url, "address")
        attempt.status, attempt.detail, retry_after = asyncio.run(_send(url, delivery))
    except Unreadable as error:
        attempt.detail = str(error)
    except TimeoutError:
        attempt.detail = f"No answer came within {SECONDS} seconds."
    except (httpx2.ConnectError, httpx2.ProxyError) as error:
        attempt.detail = f"Could not connect ({one_line(str(error), 200) or type(error).__name__})."
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        attempt.detail = f"The exchange broke off ({type(error).__name__})."
    attempt.seconds = time.monotonic() - started
    return attempt, int(retry_after) if retry_after.isdecimal() and len(retry_after) < 10 else 0


def _headers(delivery: Delivery) -> dict[str, str]:
    now, signer = timezone.now(), Signer(decrypt(delivery.webhook.encrypted_secret, "signing secret"))
    return {
        "content-type": "application/json",
        "accept-encoding": "identity",
        "user-agent": f"AgentRQ/{version('agentrq')}",
        "webhook-id": delivery.message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(delivery.message_id, now, delivery.body),
    }


async def _send(url: str, delivery: Delivery) -> tuple[int, str, str]:
    async with (
        asyncio.timeout(SECONDS),
        httpx2.AsyncClient(timeout=None, verify=certificates(), mounts=UNPROXIED) as client,
        client.stream("POST", url, headers=_headers(delivery), content=delivery.body.encode()) as response,
    ):
        start = await anext(response.aiter_raw(), b"")
        said = one_line(storable(start[:ANSWER_KEPT].decode(errors="replace")), ANSWER_KEPT)
        return response.status_code, said, response.headers.get("retry-after", "")
