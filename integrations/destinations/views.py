"""The pages of webhooks and channels."""

import json
from copy import deepcopy
from typing import Any, TypeVar

from django.contrib import messages
from django.db.models import Count, Max, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.pages.forms import refusals_in
from foundation.pages.http import (
    Request,
    back,
    is_unchanged,
    no_news,
    page_of,
    parameter,
    posted,
    redirect_with_secret,
    show,
    take_secret,
)
from integrations.destinations import notices, services, webhooks
from integrations.destinations.forms import ChannelForm, DestinationForm, WebhookForm
from integrations.destinations.models import Channel, Delivery, Webhook
from integrations.destinations.services import Destination

M = TypeVar("M", Webhook, Channel, Delivery)
PAGE_SIZE = 25


def webhook_list(request: Request) -> HttpResponse:
    return _list(request, "integrations/destinations/webhooks.html", WebhookForm, Webhook())


def webhook_page(request: Request, webhook_id: str) -> HttpResponse:
    webhook = _get(request, Webhook, webhook_id)
    if secret := take_secret(request):
        context: dict[str, Any] = {"outlet": webhook, "secret": secret}
        return show(request, "integrations/destinations/webhook_secret.html", context)
    newest = webhook.deliveries.aggregate(at=Max("created_at"))["at"]
    cursor = f"{webhook.busy_until.timestamp()}.{newest and newest.timestamp()}.{webhook.is_paused}"
    if is_unchanged(request, cursor):
        return no_news()
    form = WebhookForm(posted(request), webhook)
    if saved := _save(request, form, webhook):
        return saved
    deliveries = webhook.deliveries.select_related("task", "request").prefetch_related("attempts")
    if state := parameter(request, "state"):
        deliveries = deliveries.filter(state=state)
    deliveries = deliveries.only(
        "webhook", "event", "state", "due_at", "created_at", "task__title", "request__title"
    )
    context = {
        "outlet": webhook,
        "form": form,
        "cursor": cursor,
        "page": page_of(request, deliveries, PAGE_SIZE),
        "states": Delivery.State.choices,
        **webhook.deliveries.filter(state__in=(Delivery.State.PENDING, Delivery.State.FAILED)).aggregate(
            undelivered=Count("id"), given_up=Count("id", filter=Q(state=Delivery.State.FAILED))
        ),
    }
    return show(request, "integrations/destinations/webhook.html", context)


@require_POST
def act_on_webhook(request: Request, webhook_id: str) -> HttpResponse:
    webhook, actor = _get(request, Webhook, webhook_id), request.actor
    if "secret" in request.POST:
        secret = webhooks.replace_secret(webhook, by=actor)
        return redirect_with_secret(request, webhook.get_absolute_url(), secret)
    if "delete" in request.POST:
        services.delete_destination(webhook, by=actor)
        return redirect("webhooks")
    if "test" in request.POST:
        webhooks.send_test(webhook, by=actor)
    elif "discard" in request.POST:
        webhooks.discard_given_up(webhook, by=actor)
    elif "again" in request.POST:
        undelivered = Delivery.objects.exclude(state=Delivery.State.DELIVERED)
        messages.success(request, f"Sending {webhooks.send_again(webhook, undelivered, by=actor):,} again.")
    else:
        services.set_paused(webhook, "resume" not in request.POST, by=actor)
    return back(request, webhook)


def delivery_page(request: Request, delivery_id: str) -> HttpResponse:
    delivery = _get(request, Delivery, delivery_id)
    if request.method == "POST":
        webhooks.send_again(delivery.webhook, Delivery.objects.filter(pk=delivery.pk), by=request.actor)
        return redirect(delivery)
    cursor = f"{delivery.state}.{delivery.attempts.count()}"
    if is_unchanged(request, cursor):
        return no_news()
    body = json.dumps(json.loads(delivery.body), ensure_ascii=False, indent=2)
    context = {"delivery": delivery, "body": body, "cursor": cursor}
    return show(request, "integrations/destinations/delivery.html", context)


def channel_list(request: Request) -> HttpResponse:
    return _list(request, "integrations/destinations/channels.html", ChannelForm, Channel())


def channel_page(request: Request, channel_id: str) -> HttpResponse:
    channel = _get(request, Channel, channel_id)
    sent_at = channel.sent_at and channel.sent_at.timestamp()
    cursor = f"{sent_at}.{channel.failures}.{channel.wants_test}.{channel.is_paused}"
    if is_unchanged(request, cursor):
        return no_news()
    form = ChannelForm(posted(request), channel)
    context = {"outlet": channel, "form": form, "cursor": cursor}
    return _save(request, form, channel) or show(request, "integrations/destinations/channel.html", context)


@require_POST
def act_on_channel(request: Request, channel_id: str) -> HttpResponse:
    channel = _get(request, Channel, channel_id)
    if "delete" in request.POST:
        services.delete_destination(channel, by=request.actor)
        return redirect("channels")
    if "test" in request.POST:
        notices.send_test(channel, by=request.actor)
    else:
        services.set_paused(channel, "resume" not in request.POST, by=request.actor)
    return back(request, channel)


def _get(request: Request, model: type[M], row_id: str) -> M:
    request.actor.require_account_admin()
    return get_object_or_404(model, pk=row_id)


def _list(
    request: Request, template: str, form_class: type[DestinationForm], new: Destination
) -> HttpResponse:
    request.actor.require_account_admin()
    form = form_class(posted(request), new)
    context = {"form": form, "outlets": type(new).objects.all()}
    return _save(request, form, new) or show(request, template, context)


def _save(request: Request, form: DestinationForm, shown: Destination) -> HttpResponse | None:
    if form.is_valid():
        # A refusal must leave the page's own row as it is stored.
        target, given = deepcopy(shown), form.cleaned_data | {"origin": request.build_absolute_uri("/")}
        with refusals_in(form):
            if isinstance(target, Channel):
                notices.save_channel(target, given, by=request.actor, check=form.check_version)
            elif secret := webhooks.save_webhook(target, given, by=request.actor, check=form.check_version):
                return redirect_with_secret(request, target.get_absolute_url(), secret)
            if not shown._state.adding:
                messages.success(request, "Saved.")
            return redirect(target)
    return None
