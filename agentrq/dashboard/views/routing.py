from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from agentrq.dashboard.forms.routing import ThresholdForm, TrialForm
from agentrq.dashboard.http import Request, page_of, parameter, show
from foundation.llm.embeddings import unavailable_reason
from foundation.pages.forms import refusals_in
from supervision.models import Decision, Sample
from supervision.routing.calibration import CHAT
from supervision.routing.records import checked_by_model, decisions_by_decider
from supervision.routing.results import Routed
from supervision.routing.threshold import set_threshold, threshold
from supervision.routing.trials import try_routing
from supervision.routing.vectors import waiting_samples

DECISIONS_A_PAGE = 25


def routing(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    is_trial = "text" in request.POST
    trial = TrialForm(request.POST if is_trial else None)
    rules = ThresholdForm(
        request.POST if request.method == "POST" and not is_trial else None,
        saved=lambda: {"percent": f"{100 * threshold():g}"},
    )
    if rules.is_valid():
        with refusals_in(rules):
            set_threshold(rules.cleaned_data["percent"] / 100, by=request.actor, check=rules.check_version)
            messages.success(request, "Saved the threshold.")
            return redirect("routing")
    tried: Routed | None = None
    if trial.is_valid():
        with refusals_in(trial):
            tried = try_routing(trial.cleaned_data["text"], by=request.actor)
    context = {"rules": rules, "trial": trial, "form": trial if is_trial else rules, "tried": tried}
    return show(request, "routing/routing.html", context | _learning() | _log(request))


def _learning() -> dict[str, Any]:
    problem = unavailable_reason()
    return {
        "embedding_model": settings.EMBEDDING_MODEL,
        "embedding_problem": problem,
        "sample_count": Sample.objects.count(),
        "waiting_count": 0 if problem else waiting_samples(settings.EMBEDDING_MODEL).count(),
        "reliability": [(name.removeprefix(CHAT), bands) for name, bands in checked_by_model().items()],
    }


def _log(request: Request) -> dict[str, Any]:
    counts = decisions_by_decider()
    decisions, decider = Decision.objects.for_log(), parameter(request, "decider")
    return {
        "page": page_of(
            request, decisions.filter(decider=decider) if decider else decisions, DECISIONS_A_PAGE
        ),
        "decider": decider,
        "deciders": [(each, counts[each]) for each in Decision.Decider if each in counts],
    }
