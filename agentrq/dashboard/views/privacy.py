from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from agentrq.dashboard.forms.workspaces import MaskingForm
from agentrq.dashboard.http import Request, get_request, get_task, get_workspace, posted, show
from foundation.accounts.actors import Role
from foundation.errors import Refused
from foundation.pages.forms import refusals_in
from integrations.erasure.erasing import erase
from integrations.erasure.payloads import sequels_of
from integrations.erasure.reach import reach_of
from supervision import models
from supervision.plans.saved import is_visible
from tasks.given_memory import try_masking
from tasks.lesson_details import flagged_lessons
from tasks.models import Task
from workspaces.administration import set_mask_patterns
from workspaces.memory.examples import Keeping

LESSONS_SHOWN = 100


def masking(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    request.actor.require(Role.ADMIN, workspace.id)
    form = MaskingForm(posted(request), saved=lambda: {"mask_patterns": workspace.mask_patterns})
    masked = None
    if form.is_valid():
        with refusals_in(form):
            if "save" in request.POST:
                set_mask_patterns(
                    workspace, form.cleaned_data["mask_patterns"], by=request.actor, check=form.check_version
                )
                messages.success(request, "Saved the patterns.")
                return redirect("masking", workspace.id)
            masked = try_masking(workspace, form.cleaned_data["text"], form.cleaned_data["mask_patterns"])
        workspace.refresh_from_db()
    lessons = flagged_lessons(workspace)
    context = {
        "workspace": workspace,
        "form": form,
        "masked": masked,
        "keeping": Keeping.of(workspace),
        "lessons": lessons[:LESSONS_SHOWN],
        "more_lessons": len(lessons[LESSONS_SHOWN:]),
    }
    return show(request, "privacy/masking.html", context)


def erase_task(request: Request, task_id: str) -> HttpResponse:
    return _erase(request, get_task(request, task_id))


def erase_request(request: Request, request_id: str) -> HttpResponse:
    return _erase(request, get_request(request, request_id))


def _erase(request: Request, subject: Task | models.Request) -> HttpResponse:
    reach, refusal = reach_of(subject, by=request.actor), ""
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
    return show(request, "privacy/erase.html", context, refusal=refusal)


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
