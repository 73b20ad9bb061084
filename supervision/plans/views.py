"""The pages that edit a plan and act on its pieces, and those of lessons on briefs and of specialists."""

from django.contrib import messages
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, back, number_in, page_of, parameter, posted, show
from reviews.models import Verdict
from reviews.services import Judgement
from supervision.plans import recovery, services, specialists
from supervision.plans.forms import SpecialistRulesForm, StepForm
from supervision.plans.lessons import add_brief_lesson, brief_record, change_brief_lesson
from supervision.plans.models import BriefLesson, Piece, Step
from supervision.plans.recovery import set_skipped
from supervision.plans.services import keep_earlier_plan
from supervision.plans.similar import use_similar_plan
from supervision.requests import models
from supervision.requests.lifecycle import require_reviewer
from supervision.requests.services import ask_for_plan
from supervision.requests.shortcuts import get_request
from workspaces.forms import LessonForm
from workspaces.models import Workspace
from workspaces.shortcuts import get_workspace, posted_workspace

PAGE_SIZE = 50
IN_USE = "The next plan is written with it."


@require_POST
def approve(request: Request, request_id: str) -> HttpResponse:
    asked, version = get_request(request, request_id), request.POST.get("version")
    services.approve_plan(asked, by=request.actor, version=None if version is None else number_in(version))
    return back(request, asked)


@require_POST
def replan(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    ask_for_plan(asked, request.POST.get("note", ""), by=request.actor)
    return back(request, asked)


@require_POST
def keep_plan(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    keep_earlier_plan(asked, by=request.actor)
    return back(request, asked)


@require_POST
def use_similar(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    use_similar_plan(asked, by=request.actor)
    return back(request, asked)


def new_step(request: Request, request_id: str) -> HttpResponse:
    return _step_page(request, Step(request=get_request(request, request_id)))


def edit_step(request: Request, step_id: str) -> HttpResponse:
    return _step_page(request, _get_step(request, step_id))


@require_POST
def remove_step(request: Request, step_id: str) -> HttpResponse:
    step = _get_step(request, step_id)
    services.remove_step(step, by=request.actor)
    messages.success(request, f"Removed “{step.title}”.")
    return back(request, step.request)


@require_POST
def reorder_step(request: Request, step_id: str) -> HttpResponse:
    step = _get_step(request, step_id)
    services.reorder_step(step, number_in(request.POST.get("number", "")), by=request.actor)
    return back(request, step.request)


@require_POST
def mark_step(request: Request, step_id: str) -> HttpResponse:
    step = _get_step(request, step_id)
    services.mark_step(
        step, Step.InAnswer.NO if "out" in request.POST else Step.InAnswer.YES, by=request.actor
    )
    return back(request, step.request)


@require_POST
def skip_step(request: Request, step_id: str) -> HttpResponse:
    step = _get_step(request, step_id)
    set_skipped(step, "restore" not in request.POST, by=request.actor)
    return back(request, step.request)


@require_POST
def retry_piece(request: Request, piece_id: str) -> HttpResponse:
    piece = _get_piece(request, piece_id)
    recovery.retry_piece(piece, by=request.actor)
    return back(request, piece.step.request)


@require_POST
def reassign_piece(request: Request, piece_id: str) -> HttpResponse:
    piece = _get_piece(request, piece_id)
    recovery.reassign_piece(piece, posted_workspace(request), by=request.actor)
    return back(request, piece.step.request)


@require_POST
def skip_piece(request: Request, piece_id: str) -> HttpResponse:
    piece = _get_piece(request, piece_id)
    recovery.skip_piece(piece, by=request.actor)
    return back(request, piece.step.request)


@require_POST
def revise_piece(request: Request, piece_id: str) -> HttpResponse:
    piece = _get_piece(request, piece_id)
    judgement = Judgement(
        Verdict.Kind.REVISE,
        request.POST.get("note", ""),
        cause=Verdict.Cause.BRIEF if "brief_at_fault" in request.POST else Verdict.Cause.WORKER,
        this_task_only="this_task_only" in request.POST,
    )
    recovery.revise_piece(piece, judgement, by=request.actor)
    return back(request, piece.step.request)


def _step_page(request: Request, step: Step) -> HttpResponse:
    asked, is_new = step.request, step._state.adding
    require_reviewer(asked, request.actor)
    form = StepForm(posted(request), step, request.actor)
    if form.is_valid():
        with refusals_in(form):
            if is_new:
                step = services.add_step(asked, form.step_fields(), by=request.actor)
            else:
                services.change_step(step, form.step_fields(), by=request.actor, check=form.check_version)
            return redirect(f"{asked.get_absolute_url()}#step-{step.id}")
    return show(request, "supervision/plans/step_form.html", {"asked": asked, "form": form, "is_new": is_new})


def _get_step(request: Request, step_id: str) -> Step:
    visible = models.Request.objects.visible_to(request.actor)
    return get_object_or_404(Step.objects.filter(request__in=visible).select_related("request"), pk=step_id)


def _get_piece(request: Request, piece_id: str) -> Piece:
    pieces = Piece.objects.filter(step__request__in=models.Request.objects.visible_to(request.actor))
    return get_object_or_404(pieces.select_related("step__request"), pk=piece_id)


def briefs(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    form = LessonForm(posted(request))
    if form.is_valid():
        with refusals_in(form):
            add_brief_lesson(form.cleaned_data["lesson"], by=request.actor)
            return redirect("briefs")
    status = parameter(request, "status") or BriefLesson.Status.ACTIVE
    lessons = BriefLesson.objects.filter(status=status).select_related("piece__step")
    context = {
        "form": form,
        "record": brief_record(),
        "status": status,
        "suggested": BriefLesson.objects.filter(status=BriefLesson.Status.SUGGESTED).count(),
        "page": page_of(request, lessons, PAGE_SIZE),
    }
    return show(request, "supervision/plans/briefs.html", context)


@require_POST
def change_lesson(request: Request, lesson_id: str) -> HttpResponse:
    request.actor.require_account_admin()
    lesson = get_object_or_404(BriefLesson, pk=lesson_id)
    if "lesson" not in request.POST:
        is_active = "retire" not in request.POST
        change_brief_lesson(lesson, by=request.actor, text=None, is_active=is_active)
        messages.success(request, IN_USE if is_active else "Retired the lesson.")
        return back(request, "briefs")
    form = LessonForm(request.POST, saved=lambda: {"lesson": lesson.text})
    if form.is_valid():
        with refusals_in(form):
            text = form.cleaned_data["lesson"]
            change_brief_lesson(lesson, by=request.actor, text=text, is_active=True, check=form.check_version)
            messages.success(request, IN_USE)
            return back(request, "briefs")
    return show(request, "supervision/plans/brief_lesson.html", {"form": form})


def specialist_list(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    form = SpecialistRulesForm(posted(request), saved=lambda: model_to_dict(specialists.specialist_rules()))
    if form.is_valid():
        with refusals_in(form):
            specialists.set_specialist_rules(**form.cleaned_data, by=request.actor, check=form.check_version)
            messages.success(request, "Saved. It applies to specialists that are spawned from now on.")
            return redirect("specialists")
    spawned = Workspace.objects.filter(is_temporary=True).order_by("-created_at")
    context = {"form": form, "page": page_of(request, spawned, PAGE_SIZE)}
    return show(request, "supervision/plans/specialists.html", context)


@require_POST
def keep(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    specialists.keep_specialist(workspace, by=request.actor)
    messages.success(request, f"{workspace} is now an ordinary workspace.")
    return back(request, workspace)
