"""The pages that preview and confirm an erasure."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from foundation.errors import Refused
from foundation.pages.http import Request, show
from integrations.erasure.rows import sequels_of
from integrations.erasure.scope import scope_of
from integrations.erasure.services import erase
from supervision.requests import models
from supervision.requests.shortcuts import get_request
from supervision.saved_plans.services import is_visible
from tasks.models import Task
from tasks.shortcuts import get_task


def erase_task(request: Request, task_id: str) -> HttpResponse:
    return _erase(request, get_task(request, task_id))


def erase_request(request: Request, request_id: str) -> HttpResponse:
    return _erase(request, get_request(request, request_id))


def _erase(request: Request, subject: Task | models.Request) -> HttpResponse:
    reach, refusal = scope_of(subject, by=request.actor), ""
    if request.method == "POST":
        try:
            return _confirmed(request, subject)
        except Refused as error:
            refusal = str(error)
    context = {
        "subject": subject,
        "noun": "task" if isinstance(subject, Task) else "request",
        "reach": reach,
        "sequels": sequels_of(reach, request.actor),
        "plans": [plan.name if is_visible(plan, request.actor) else "" for plan in reach.saved_plans],
    }
    return show(request, "integrations/erasure/erase.html", context, refusal=refusal)


def _confirmed(request: Request, subject: Task | models.Request) -> HttpResponse:
    if "confirm" not in request.POST:
        raise Refused("Nothing was erased. Tick the box to confirm.")
    general = "general_lessons" in request.POST
    # The task's own page names it, so a form without the list agrees to that task alone.
    agreed = [subject.id, *request.POST.get("tasks", "").split()]
    erased = erase(subject, by=request.actor, agreed=agreed, general_lessons=general)
    kept = 0 if general else len(erased.reach.memory.general_lessons)
    lessons = f"General lessons that stay in use: {kept}." if kept else ""
    messages.success(request, " ".join(filter(None, ["Erased.", lessons, erased.caveat])))
    return redirect(subject)
