"""Autopilot's settings, and the team's timeline."""

from contextlib import suppress
from datetime import datetime

from django.contrib import messages
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.shortcuts import redirect

from agentrq.dashboard.forms.proposals import AutopilotForm
from agentrq.dashboard.http import Request, parameter, posted, show
from foundation.pages.forms import refusals_in
from supervision.growth.rules import growth_rules, set_growth_rules
from supervision.growth.timeline import timeline

MOMENTS_A_PAGE = 50


def autopilot(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    form = AutopilotForm(
        posted(request), saved=lambda: model_to_dict(growth_rules(), list(AutopilotForm.base_fields))
    )
    if form.is_valid():
        with refusals_in(form):
            set_growth_rules(**form.cleaned_data, by=request.actor, check=form.check_version)
            is_on = form.cleaned_data["autopilot_kinds"]
            messages.success(
                request, "Saved. Autopilot acts at the next look." if is_on else "Saved. Autopilot is off."
            )
            return redirect("autopilot")
    return show(request, "growth/autopilot.html", {"form": form})


def timeline_page(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    moments = timeline(MOMENTS_A_PAGE + 1, _moment(parameter(request, "before")))
    older = moments[MOMENTS_A_PAGE - 1].at.isoformat() if len(moments) > MOMENTS_A_PAGE else ""
    return show(request, "growth/timeline.html", {"moments": moments[:MOMENTS_A_PAGE], "older": older})


def _moment(text: str) -> datetime | None:
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).tzinfo and 2000 < moment.year < 3000:
            return moment
    return None
