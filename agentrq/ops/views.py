"""The health check, the status page and the audit log."""

import json

from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.db.models import Model
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse

from agentrq.models import Heartbeat
from foundation.accounts.models import AuditLine, User
from foundation.llm.models import ChatModel
from foundation.pages.http import Request, parameter, show
from integrations.automations.models import Trigger
from integrations.destinations.models import Channel, Webhook
from supervision.requests import models
from tasks.models import Task
from workspaces.memory.models import MemoryItem
from workspaces.models import Workspace
from workspaces.needs.models import Need
from workspaces.tokens.models import Token

PAGE_SIZE = 50
# The field that names each kind of subject, and its page if it has one.
_NAMED: dict[type[Model], tuple[str, str]] = {
    Task: ("title", "task"),
    models.Request: ("title", "request"),
    Workspace: ("name", "inbox"),
    User: ("username", "person"),
    ChatModel: ("name", "model"),
    MemoryItem: ("kind", "memory_item"),
    Token: ("name", ""),
    Webhook: ("name", "webhook"),
    Channel: ("name", "channel"),
    Trigger: ("name", "trigger"),
}


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        User.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "the database is not answering"}, status=503)
    return JsonResponse({"status": "ok"})


def status(request: Request) -> JsonResponse:
    """Tell an open page, even a hidden one, how many needs there are and whether a worker is alive."""
    needs = Need.objects.visible_to(request.actor).count()
    return JsonResponse({"needs": needs, "hasWorker": Heartbeat.objects.living().exists()})


def audit_log(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    lines = AuditLine.objects.order_by("-id")
    action = "_".join(parameter(request, "action").lower().split())
    for field, value in (
        ("action", action),
        ("by_name", parameter(request, "who")),
        ("subject_id", parameter(request, "id")),
    ):
        lines = lines.filter(**{field: value}) if value else lines
    if (before := parameter(request, "before")).isdecimal() and len(before) < 19:
        lines = lines.filter(pk__lt=int(before))
    page = list(lines[: PAGE_SIZE + 1])
    subjects = _subjects([line.subject_id for line in page])
    rows = [
        (line, line.action.replace("_", " "), subjects.get(line.subject_id), _details(line))
        for line in page[:PAGE_SIZE]
    ]
    older = page[PAGE_SIZE - 1].id if len(page) > PAGE_SIZE else None
    return show(request, "agentrq/ops/audit.html", {"rows": rows, "older": older})


def _subjects(ids: list[str]) -> dict[str, dict[str, str]]:
    return {
        id_: {"name": name, "url": page and reverse(page, args=[id_])}
        for model, (field, page) in _NAMED.items()
        for id_, name in model._base_manager.filter(pk__in=ids).values_list("pk", field)
    }


def _details(line: AuditLine) -> str:
    shown = {name: json.dumps(value, ensure_ascii=False).strip('"') for name, value in line.detail.items()}
    return " · ".join(f"{name.replace('_', ' ')}: {value}" for name, value in shown.items() if value)
