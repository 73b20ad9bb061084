"""How the supervisor writes briefs, and the specialists that it may spawn."""

from django.contrib import messages
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from agentrq.dashboard.forms.requests import SpecialistRulesForm
from agentrq.dashboard.forms.workspaces import LessonForm
from agentrq.dashboard.http import Request, back, get_workspace, page_of, parameter, posted, show
from foundation.pages.forms import refusals_in
from supervision.models import BriefLesson
from supervision.plans import brief_lessons, specialists
from workspaces.models import Workspace

PAGE_SIZE = 50
IN_USE = "The next plan is written with it."


def briefs(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    form = LessonForm(posted(request))
    if form.is_valid():
        with refusals_in(form):
            brief_lessons.add_brief_lesson(form.cleaned_data["lesson"], by=request.actor)
            return redirect("briefs")
    status = parameter(request, "status") or BriefLesson.Status.ACTIVE
    lessons = BriefLesson.objects.filter(status=status).select_related("piece__step")
    context = {
        "form": form,
        "record": brief_lessons.brief_record(),
        "status": status,
        "suggested": BriefLesson.objects.filter(status=BriefLesson.Status.SUGGESTED).count(),
        "page": page_of(request, lessons, PAGE_SIZE),
    }
    return show(request, "supervisor/briefs.html", context)


@require_POST
def change_lesson(request: Request, lesson_id: str) -> HttpResponse:
    request.actor.require_account_admin()
    lesson = get_object_or_404(BriefLesson, pk=lesson_id)
    if "lesson" not in request.POST:
        is_active = "retire" not in request.POST
        brief_lessons.change_brief_lesson(lesson, by=request.actor, text=None, is_active=is_active)
        messages.success(request, IN_USE if is_active else "Retired the lesson.")
        return back(request, "briefs")
    form = LessonForm(request.POST, saved=lambda: {"lesson": lesson.text})
    if form.is_valid():
        with refusals_in(form):
            brief_lessons.change_brief_lesson(
                lesson,
                by=request.actor,
                text=form.cleaned_data["lesson"],
                is_active=True,
                check=form.check_version,
            )
            messages.success(request, IN_USE)
            return back(request, "briefs")
    return show(request, "supervisor/brief_lesson.html", {"form": form})


def specialist_list(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    form = SpecialistRulesForm(posted(request), saved=lambda: model_to_dict(specialists.specialist_rules()))
    if form.is_valid():
        with refusals_in(form):
            specialists.set_specialist_rules(**form.cleaned_data, by=request.actor, check=form.check_version)
            messages.success(request, "Saved. It applies to specialists that are spawned from now on.")
            return redirect("specialists")
    spawned = Workspace.objects.filter(is_temporary=True).order_by("-created_at")
    return show(
        request, "supervisor/specialists.html", {"form": form, "page": page_of(request, spawned, PAGE_SIZE)}
    )


@require_POST
def keep(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    specialists.keep_specialist(workspace, by=request.actor)
    messages.success(request, f"{workspace} is now an ordinary workspace.")
    return back(request, workspace)
