"""Editing and approving a plan, and acting on its steps and pieces."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from agentrq.dashboard.forms.requests import StepForm
from agentrq.dashboard.http import Request, back, get_request, number_in, posted, posted_workspace, show
from foundation.pages.forms import refusals_in
from reviews.models import Verdict
from reviews.verdicts import Judgement
from supervision import models
from supervision.models import Piece, Step
from supervision.plans import editing, recovering
from supervision.plans.remembered import use_similar_plan
from supervision.plans.replacing import keep_earlier_plan
from supervision.requests.lifecycle import require_reviewer
from supervision.requests.submitting import ask_for_plan


@require_POST
def approve(request: Request, request_id: str) -> HttpResponse:
    asked, version = get_request(request, request_id), request.POST.get("version")
    editing.approve_plan(asked, by=request.actor, version=None if version is None else number_in(version))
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
    return _step_page(request, Step(request=get_request(request, request_id)), is_new=True)


def edit_step(request: Request, step_id: str) -> HttpResponse:
    return _step_page(request, _get_step(request, step_id), is_new=False)


@require_POST
def remove_step(request: Request, step_id: str) -> HttpResponse:
    step = _get_step(request, step_id)
    editing.remove_step(step, by=request.actor)
    messages.success(request, f"Removed “{step.title}”.")
    return back(request, step.request)


@require_POST
def reorder_step(request: Request, step_id: str) -> HttpResponse:
    step = _get_step(request, step_id)
    editing.reorder_step(step, number_in(request.POST.get("number", "")), by=request.actor)
    return back(request, step.request)


@require_POST
def skip_step(request: Request, step_id: str) -> HttpResponse:
    step = _get_step(request, step_id)
    recovering.set_skipped(step, "restore" not in request.POST, by=request.actor)
    return back(request, step.request)


@require_POST
def retry_piece(request: Request, piece_id: str) -> HttpResponse:
    piece = _get_piece(request, piece_id)
    recovering.retry_piece(piece, by=request.actor)
    return back(request, piece.step.request)


@require_POST
def reassign_piece(request: Request, piece_id: str) -> HttpResponse:
    piece = _get_piece(request, piece_id)
    recovering.reassign_piece(piece, posted_workspace(request), by=request.actor)
    return back(request, piece.step.request)


@require_POST
def skip_piece(request: Request, piece_id: str) -> HttpResponse:
    piece = _get_piece(request, piece_id)
    recovering.skip_piece(piece, by=request.actor)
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
    recovering.revise_piece(piece, judgement, by=request.actor)
    return back(request, piece.step.request)


def _step_page(request: Request, step: Step, *, is_new: bool) -> HttpResponse:
    asked = step.request
    require_reviewer(asked, request.actor)
    form = StepForm(posted(request), step, request.actor)
    if form.is_valid():
        with refusals_in(form):
            if is_new:
                step = editing.add_step(asked, form.step_fields(), by=request.actor)
            else:
                editing.change_step(step, form.step_fields(), by=request.actor, check=form.check_version)
            return redirect(f"{asked.get_absolute_url()}#step-{step.id}")
    return show(request, "requests/step_form.html", {"asked": asked, "form": form, "is_new": is_new})


def _get_step(request: Request, step_id: str) -> Step:
    visible = models.Request.objects.visible_to(request.actor)
    return get_object_or_404(Step.objects.filter(request__in=visible).select_related("request"), pk=step_id)


def _get_piece(request: Request, piece_id: str) -> Piece:
    pieces = Piece.objects.filter(step__request__in=models.Request.objects.visible_to(request.actor))
    return get_object_or_404(pieces.select_related("step__request"), pk=piece_id)
