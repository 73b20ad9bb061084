import json

from django.http import HttpResponse

from agentrq.dashboard.http import Request, parameter, show
from foundation.accounts.models import AuditLine
from supervision import models
from tasks.models import Task
from workspaces.models import Workspace

PAGE_SIZE = 50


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
    ids = [line.subject_id for line in page]
    subjects = {
        **Workspace.objects.only("name").in_bulk(ids),
        **Task.objects.only("title").in_bulk(ids),
        **models.Request.objects.only("title").in_bulk(ids),
    }
    rows = [
        (line, line.action.replace("_", " "), subjects.get(line.subject_id), _details(line))
        for line in page[:PAGE_SIZE]
    ]
    older = page[PAGE_SIZE - 1].id if len(page) > PAGE_SIZE else None
    return show(request, "settings/audit.html", {"rows": rows, "older": older})


def _details(line: AuditLine) -> str:
    return ", ".join(
        f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in line.detail.items()
    )
