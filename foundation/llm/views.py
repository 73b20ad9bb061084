"""The pages of models and their duties."""

import hashlib
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from foundation.errors import Refused
from foundation.llm import services
from foundation.llm.budgets.spend import Spend, spend_by
from foundation.llm.forms import DutiesForm, LocalModelForm, PricesForm, ServerModelForm
from foundation.llm.local import OFFERS, TINY, is_installed
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.servers import PRESETS
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, back, is_unchanged, no_news, posted, show


def model_list(request: Request) -> HttpResponse:
    return page_with_models(request, "foundation/llm/models.html", {"duties_form": DutiesForm})


def page_with_models(request: Request, template: str, context: dict[str, Any]) -> HttpResponse:
    """Show a page that lists the models live, and takes the two forms that add one."""
    request.actor.require_account_admin()
    models = list(ChatModel.objects.all())
    states = [
        (m.id, m.revision, m.state, m.state_note, m.is_default, m.downloaded_bytes, m.quirks) for m in models
    ]
    cursor = hashlib.sha256(repr(states).encode()).hexdigest()[:16]
    if is_unchanged(request, cursor):
        return no_news()
    local_form = LocalModelForm(request.POST if "local_name" in request.POST else None)
    server_form = ServerModelForm(request.POST if "preset" in request.POST else None)
    if _add_local(request, local_form) or _save_server(request, server_form, None):
        return redirect(request.path)
    if "list" in request.POST:
        return _names_fragment(request, server_form)
    context |= {
        "cursor": cursor,
        "models": models,
        "form": local_form if local_form.is_bound else server_form,
        "server_form": server_form,
        "local_form": local_form,
        "presets": PRESETS,
        "offers": OFFERS,
        "tiny": TINY,
        "has_tiny": any(model.is_tiny for model in models),
        "can_run_local": is_installed(),
    }
    return show(request, template, context)


def edit(request: Request, model_id: str) -> HttpResponse:
    model = _get_model(request, model_id)
    stored = ChatModel.objects.filter(pk=model.pk)
    values = stored.values("preset", "name", "base_url", *PricesForm.base_fields, api_key=F("encrypted_key"))
    form: PricesForm
    if model.source == ChatModel.Source.SERVER:
        form = ServerModelForm(posted(request), saved=values.get)
        if model.encrypted_key:
            hint = "A key is stored. Leave this empty to keep it; another host needs it again."
            form.fields["api_key"].help_text = hint
        is_saved = _save_server(request, form, model)
    else:
        form = PricesForm(posted(request), saved=stored.values(*PricesForm.base_fields).get)
        is_saved = _save_prices(request, form, model)
    if is_saved:
        return redirect("models")
    if "list" in request.POST:
        return _names_fragment(request, form)
    calls = ModelCall.objects.filter(
        model_name=str(model), created_at__gte=timezone.now() - timedelta(days=30)
    )
    spend = spend_by("model_name", calls).get(str(model), Spend())
    context = {"model": model, "form": form, "presets": PRESETS, "spend": spend}
    return show(request, "foundation/llm/model.html", context)


@require_POST
def check(request: Request, model_id: str) -> HttpResponse:
    services.request_check(_get_model(request, model_id), by=request.actor)
    return back(request, "models")


@require_POST
def choose_default(request: Request, model_id: str) -> HttpResponse:
    services.make_default(_get_model(request, model_id), by=request.actor)
    return back(request, "models")


@require_POST
def assign_duties(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    form = DutiesForm(request.POST)
    if form.is_valid():
        with refusals_in(form):
            services.assign_duties(form.choices(), by=request.actor, check=form.check_version)
            messages.success(request, "Saved the duties.")
            return back(request, "models")
    return show(request, "foundation/llm/duties.html", {"form": form})


@require_POST
def remove(request: Request, model_id: str) -> HttpResponse:
    model = _get_model(request, model_id)
    services.remove_model(model, by=request.actor)
    messages.success(request, f"Removed {model}.")
    return back(request, "models")


def _get_model(request: Request, model_id: str) -> ChatModel:
    request.actor.require_account_admin()
    return get_object_or_404(ChatModel, pk=model_id)


def _names_fragment(request: Request, form: PricesForm) -> HttpResponse:
    problem = " ".join(str(error) for errors in form.errors.values() for error in errors)
    return render(request, "foundation/llm/_model_names.html", {"form": form, "problem": problem})


def _add_local(request: Request, form: LocalModelForm) -> bool:
    if form.is_valid():
        try:
            services.add_local_model(form.cleaned_data["local_name"], by=request.actor)
        except Refused as refusal:
            form.add_error("local_name", str(refusal))
    return form.is_valid()


def _save_server(request: Request, form: ServerModelForm, model: ChatModel | None) -> bool:
    if form.is_valid():
        with refusals_in(form):
            server = form.settings()
            if "list" in request.POST or not server.name:
                form.listed = services.listed_models(model, server, by=request.actor)
                if "list" not in request.POST:
                    form.add_error("name", "Choose one of the server's models.")
                return False
            services.save_server_model(model, server, by=request.actor, check=form.check_version)
    return form.is_valid()


def _save_prices(request: Request, form: PricesForm, model: ChatModel) -> bool:
    if form.is_valid():
        with refusals_in(form):
            services.set_prices(model, form.prices(), by=request.actor, check=form.check_version)
    return form.is_valid()
