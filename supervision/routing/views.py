"""The routing page and its two forms."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from foundation import limits
from foundation.llm.similarity.embeddings import unavailable_reason
from foundation.pages.forms import EditForm, long_text, refusals_in
from foundation.pages.http import Request, page_of, parameter, show
from supervision.routing.index import waiting_samples
from supervision.routing.models import Decision, Sample
from supervision.routing.probabilities import CHAT
from supervision.routing.queries import bands_by_model, decisions_by_decider
from supervision.routing.router import try_routing
from supervision.routing.services import DEFAULT, LOWEST, Routed, set_threshold, threshold

DECISIONS_A_PAGE = 25


class ThresholdForm(EditForm):
    percent = forms.FloatField(
        label="Route without asking from this confidence (%)",
        min_value=round(100 * LOWEST),
        max_value=100,
        help_text=f"Below it the routing model is asked, and then a person. The default is {DEFAULT:.0%}; "
        "at 100% a person routes everything.",
    )


class TrialForm(forms.Form):
    text = long_text("Request", limits.BRIEF, rows=3, help_text="No model is called and nothing is saved.")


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
    return show(request, "supervision/routing/routing.html", context | _learning() | _log(request))


def _learning() -> dict[str, Any]:
    problem = unavailable_reason()
    return {
        "embedding_model": settings.EMBEDDING_MODEL,
        "embedding_problem": problem,
        "sample_count": Sample.objects.count(),
        "waiting_count": 0 if problem else waiting_samples(settings.EMBEDDING_MODEL).count(),
        "reliability": [(name.removeprefix(CHAT), bands) for name, bands in bands_by_model().items()],
    }


def _log(request: Request) -> dict[str, Any]:
    counts = decisions_by_decider()
    decisions, decider = Decision.objects.for_log(), parameter(request, "decider")
    chosen = decisions.filter(decider=decider) if decider else decisions
    return {
        "page": page_of(request, chosen, DECISIONS_A_PAGE),
        "decider": decider,
        "deciders": [(each, counts[each]) for each in Decision.Decider if each in counts],
    }
