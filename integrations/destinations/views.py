"""The pages of webhooks and channels."""

import json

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
from integrations.destinations import notices, services
from integrations.destinations.forms import ChannelForm, WebhookForm
from integrations.destinations.models import Channel, Delivery, Webhook
from integrations.destinations.notices import save_channel
from integrations.destinations.webhooks import (
    discard_given_up,
    replace_secret,
    save_webhook,
    send_again,
    send_test,
)

PAGE_SIZE = 25


def webhooks(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    new = Webhook()
    form = WebhookForm(posted(request), new)
    if secret := _save_webhook(request, new, form):
        return redirect_with_secret(request, new.get_absolute_url(), secret)
    return show(
        request, "integrations/destinations/webhooks.html", {"form": form, "outlets": Webhook.objects.all()}
    )


def webhook_page(request: Request, webhook_id: str) -> HttpResponse:
    webhook = _get_webhook(request, webhook_id)
    if secret := take_secret(request):
        return show(
            request, "integrations/destinations/webhook_secret.html", {"outlet": webhook, "secret": secret}
        )
    newest = webhook.deliveries.aggregate(at=Max("created_at"))["at"]
    cursor = f"{webhook.busy_until.timestamp()}.{newest and newest.timestamp()}.{webhook.is_paused}"
    if is_unchanged(request, cursor):
        return no_news()
    form = WebhookForm(posted(request), webhook)
    _save_webhook(request, _get_webhook(request, webhook_id), form)
    if form.is_valid():
        messages.success(request, "Saved.")
        return redirect(webhook)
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
    webhook, actor = _get_webhook(request, webhook_id), request.actor
    if "secret" in request.POST:
        secret = replace_secret(webhook, by=actor)
        return redirect_with_secret(request, webhook.get_absolute_url(), secret)
    if "delete" in request.POST:
        services.delete_outlet(webhook, by=actor)
        return redirect("webhooks")
    if "test" in request.POST:
        send_test(webhook, by=actor)
    elif "discard" in request.POST:
        discard_given_up(webhook, by=actor)
    elif "again" in request.POST:
        undelivered = Delivery.objects.exclude(state=Delivery.State.DELIVERED)
        messages.success(request, f"Sending {send_again(webhook, undelivered, by=actor):,} again.")
    else:
        services.set_paused(webhook, "resume" not in request.POST, by=actor)
    return back(request, webhook)


def delivery_page(request: Request, delivery_id: str) -> HttpResponse:
    request.actor.require_account_admin()
    delivery = get_object_or_404(Delivery.objects.select_related("webhook"), pk=delivery_id)
    if request.method == "POST":
        send_again(delivery.webhook, Delivery.objects.filter(pk=delivery.pk), by=request.actor)
        return redirect(delivery)
    cursor = f"{delivery.state}.{delivery.attempts.count()}"
    if is_unchanged(request, cursor):
        return no_news()
    body = json.dumps(json.loads(delivery.body), ensure_ascii=False, indent=2)
    return show(
        request,
        "integrations/destinations/delivery.html",
        {"delivery": delivery, "body": body, "cursor": cursor},
    )


def _get_webhook(request: Request, webhook_id: str) -> Webhook:
    request.actor.require_account_admin()
    return get_object_or_404(Webhook, pk=webhook_id)


def _save_webhook(request: Request, webhook: Webhook, form: WebhookForm) -> str:
    if form.is_valid():
        with refusals_in(form):
            settings = form.settings(request.build_absolute_uri("/"))
            return save_webhook(
                webhook, settings, form.cleaned_data["events"], by=request.actor, check=form.check_version
            )
    return ""


def channels(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    new = Channel()
    form = ChannelForm(posted(request), new)
    if _save_channel(request, new, form):
        return redirect(new)
    return show(
        request, "integrations/destinations/channels.html", {"form": form, "outlets": Channel.objects.all()}
    )


def channel_page(request: Request, channel_id: str) -> HttpResponse:
    channel = _get_channel(request, channel_id)
    sent_at = channel.sent_at and channel.sent_at.timestamp()
    cursor = f"{sent_at}.{channel.failures}.{channel.wants_test}.{channel.is_paused}"
    if is_unchanged(request, cursor):
        return no_news()
    form = ChannelForm(posted(request), channel)
    if _save_channel(request, _get_channel(request, channel_id), form):
        messages.success(request, "Saved.")
        return redirect(channel)
    return show(
        request, "integrations/destinations/channel.html", {"outlet": channel, "form": form, "cursor": cursor}
    )


@require_POST
def act_on_channel(request: Request, channel_id: str) -> HttpResponse:
    channel = _get_channel(request, channel_id)
    if "delete" in request.POST:
        services.delete_outlet(channel, by=request.actor)
        return redirect("channels")
    if "test" in request.POST:
        notices.send_test(channel, by=request.actor)
    else:
        services.set_paused(channel, "resume" not in request.POST, by=request.actor)
    return back(request, channel)


def _get_channel(request: Request, channel_id: str) -> Channel:
    request.actor.require_account_admin()
    return get_object_or_404(Channel, pk=channel_id)


def _save_channel(request: Request, channel: Channel, form: ChannelForm) -> bool:
    if form.is_valid():
        with refusals_in(form):
            chosen = {name: form.cleaned_data[name] for name in ("kinds", "minutes_between", "shows_titles")}
            settings = form.settings(request.build_absolute_uri("/"))
            save_channel(channel, settings, by=request.actor, check=form.check_version, **chosen)
    return form.is_valid()
