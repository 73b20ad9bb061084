import json

from django.contrib import messages
from django.db.models import Count, Max, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from agentrq.dashboard.forms.outlets import WebhookForm
from agentrq.dashboard.http import Request, back, is_unchanged, no_news, page_of, parameter, posted, show
from agentrq.dashboard.new_secrets import redirect_with_secret, take_secret
from foundation.pages.forms import refusals_in
from integrations import outlets
from integrations.models import Delivery, Webhook
from integrations.webhooks import administration

PAGE_SIZE = 25


def webhooks(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    new = Webhook()
    form = WebhookForm(posted(request), new)
    if secret := _save(request, new, form):
        return redirect_with_secret(request, new.get_absolute_url(), secret)
    return show(request, "integrations/webhooks.html", {"form": form, "outlets": Webhook.objects.all()})


def webhook_page(request: Request, webhook_id: str) -> HttpResponse:
    webhook = _get(request, webhook_id)
    if secret := take_secret(request):
        return show(request, "integrations/webhook_secret.html", {"outlet": webhook, "secret": secret})
    newest = webhook.deliveries.aggregate(at=Max("created_at"))["at"]
    cursor = f"{webhook.busy_until.timestamp()}.{newest and newest.timestamp()}.{webhook.is_paused}"
    if is_unchanged(request, cursor):
        return no_news()
    form = WebhookForm(posted(request), webhook)
    _save(request, _get(request, webhook_id), form)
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
    return show(request, "integrations/webhook.html", context)


@require_POST
def act(request: Request, webhook_id: str) -> HttpResponse:
    webhook, actor = _get(request, webhook_id), request.actor
    if "secret" in request.POST:
        secret = administration.replace_secret(webhook, by=actor)
        return redirect_with_secret(request, webhook.get_absolute_url(), secret)
    if "delete" in request.POST:
        outlets.delete_outlet(webhook, by=actor)
        return redirect("webhooks")
    if "test" in request.POST:
        administration.send_test(webhook, by=actor)
    elif "discard" in request.POST:
        administration.discard_given_up(webhook, by=actor)
    elif "again" in request.POST:
        undelivered = Delivery.objects.exclude(state=Delivery.State.DELIVERED)
        messages.success(
            request, f"Sending {administration.send_again(webhook, undelivered, by=actor):,} again."
        )
    else:
        outlets.set_paused(webhook, "resume" not in request.POST, by=actor)
    return back(request, webhook)


def delivery_page(request: Request, delivery_id: str) -> HttpResponse:
    request.actor.require_account_admin()
    delivery = get_object_or_404(Delivery.objects.select_related("webhook"), pk=delivery_id)
    if request.method == "POST":
        administration.send_again(delivery.webhook, Delivery.objects.filter(pk=delivery.pk), by=request.actor)
        return redirect(delivery)
    cursor = f"{delivery.state}.{delivery.attempts.count()}"
    if is_unchanged(request, cursor):
        return no_news()
    body = json.dumps(json.loads(delivery.body), ensure_ascii=False, indent=2)
    return show(request, "integrations/delivery.html", {"delivery": delivery, "body": body, "cursor": cursor})


def _get(request: Request, webhook_id: str) -> Webhook:
    request.actor.require_account_admin()
    return get_object_or_404(Webhook, pk=webhook_id)


def _save(request: Request, webhook: Webhook, form: WebhookForm) -> str:
    if form.is_valid():
        with refusals_in(form):
            settings = form.settings(request.build_absolute_uri("/"))
            return administration.save_webhook(
                webhook, settings, form.cleaned_data["events"], by=request.actor, check=form.check_version
            )
    return ""
