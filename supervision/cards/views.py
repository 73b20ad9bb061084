"""A card's own page, and editing, dismissing and confirming it."""

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_GET, require_POST

from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, back, number_in, posted, show
from supervision.cards import services
from supervision.cards.forms import CardForm
from supervision.cards.models import Card
from supervision.requests import models


@require_GET
def card_page(request: Request, card_id: str) -> HttpResponse:
    card = _get_card(request, card_id)
    sees_request = models.Request.objects.visible_to(request.actor).filter(pk=card.request_id).exists()
    return show(request, "supervision/cards/card.html", {"card": card, "sees_request": sees_request})


def edit(request: Request, card_id: str) -> HttpResponse:
    card = _get_card(request, card_id)
    services.require_may_change(card, request.actor)
    if not card.change.editable or not (card.is_waiting or posted(request)):
        return redirect(card)
    form = CardForm(posted(request), card)
    if form.is_valid():
        with refusals_in(form):
            services.edit_card(card, form.cleaned_data, by=request.actor, check=form.check_version)
            return redirect(card)
    return show(request, "supervision/cards/edit.html", {"card": card, "form": form})


@require_POST
def confirm(request: Request, card_id: str) -> HttpResponse:
    card = _get_card(request, card_id)
    services.confirm_card(card, by=request.actor, version=number_in(request.POST.get("version", "")))
    messages.success(request, f"Confirmed: {card.title}.")
    return back(request, card)


@require_POST
def dismiss(request: Request, card_id: str) -> HttpResponse:
    card = _get_card(request, card_id)
    services.dismiss_card(card, by=request.actor)
    return back(request, card)


def _get_card(request: Request, card_id: str) -> Card:
    card = get_object_or_404(Card.objects.select_related("workspace"), pk=card_id)
    if not card.is_visible_to(request.actor):
        raise Http404
    return card
