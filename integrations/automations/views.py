"""What the pages of schedules and triggers share."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, back, download, posted, show
from integrations.automations.forms import AnswersForm
from integrations.automations.launches import open_inputs, skip_stuck, start_stuck
from integrations.automations.models import ErrandFile
from integrations.automations.services import (
    is_in_charge,
    launches_seen_by,
    require_in_charge,
    schedules_seen_by,
)


def launch_page(request: Request, launch_id: str) -> HttpResponse:
    launch = get_object_or_404(launches_seen_by(request.actor), pk=launch_id)
    if request.method == "POST":
        require_in_charge(launch.errand, request.actor)
    if "skip" in request.POST:
        skip_stuck(launch, by=request.actor)
        return back(request, launch.errand_url)
    form = AnswersForm(posted(request), request.FILES or None, open_inputs(launch.errand), launch.id)
    if form.is_valid():
        with refusals_in(form):
            start_stuck(launch, form.answers(), by=request.actor)
            messages.success(request, f"Started “{launch.errand.title}”.")
            return back(request, launch.errand_url)
    if not (launch.is_stuck or form.is_bound):
        return redirect(launch.errand_url)
    context = {"subject": launch, "form": form, "can_act": is_in_charge(launch.errand, request.actor)}
    return show(request, "integrations/automations/launch.html", context)


def errand_file(request: Request, errand_file_id: str) -> HttpResponse:
    files = ErrandFile.objects.all()
    if not request.actor.is_account_admin:
        files = files.filter(errand__in=schedules_seen_by(request.actor))
    file = get_object_or_404(files, pk=errand_file_id)
    return download(file.filename, file.content)
