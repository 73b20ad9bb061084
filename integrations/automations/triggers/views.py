"""The pages of triggers, and a trigger's inbound address."""

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, OuterRef, Prefetch, Subquery
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from foundation import limits
from foundation.addresses import public_url
from foundation.encryption import Unreadable
from foundation.errors import Refused
from foundation.pages.forms import refusals_in
from foundation.pages.http import (
    Request,
    is_unchanged,
    no_news,
    page_of,
    plain_text,
    posted,
    redirect_with_secret,
    show,
    take_secret,
)
from integrations.automations.forms import FireForm, SubscriptionForm, TriggerForm
from integrations.automations.models import Firing, Launch, Subscription, Trigger
from integrations.automations.triggers import services
from integrations.automations.triggers.firing import (
    BadSignature,
    Paused,
    TooOften,
    fire_by_hand,
    receive,
    trigger_at,
)
from supervision.merges import name_with_heir

PAGE_SIZE = 25
PAYLOAD_SHOWN = 300
_ANSWERS: dict[type[Refused], tuple[int, str]] = {
    BadSignature: (401, "bad_signature"),
    Paused: (409, "paused"),
    TooOften: (429, "rate_limited"),
    Unreadable: (503, "secret_unreadable"),
}


def trigger_list(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    latest = Firing.objects.filter(trigger=OuterRef("pk")).order_by("-created_at").values("created_at")[:1]
    triggers = Trigger.objects.annotate(count=Count("subscriptions"), fired_at=Subquery(latest))
    return show(
        request,
        "integrations/automations/triggers/list.html",
        {"page": page_of(request, triggers.order_by("name"), 100)},
    )


def edit(request: Request, trigger_id: str | None = None) -> HttpResponse:
    request.actor.require_account_admin()
    trigger = _get_trigger(request, trigger_id) if trigger_id else None
    form = TriggerForm(posted(request), trigger)
    if form.is_valid():
        with refusals_in(form):
            return redirect(
                services.save_trigger(trigger, form.settings(), by=request.actor, check=form.check_version)
            )
    return show(request, "integrations/automations/triggers/edit.html", {"form": form, "trigger": trigger})


def trigger_page(request: Request, trigger_id: str) -> HttpResponse:
    trigger = _get_trigger(request, trigger_id)
    if secret := take_secret(request):
        address = public_url(request.build_absolute_uri("/"), reverse("hook", args=[secret]))
        return show(
            request,
            "integrations/automations/triggers/address.html",
            {"trigger": trigger, "address": address},
        )
    newest = trigger.firings.order_by("-created_at")
    states = Launch.objects.filter(firing__in=newest.values("pk")[:PAGE_SIZE]).values_list("state")
    counts = states.annotate(count=Count("*")).order_by("state")
    cursor = f"{newest.values_list('pk', flat=True).first()}.{'.'.join(f'{s}{n}' for s, n in counts)}"
    if is_unchanged(request, cursor):
        return no_news()
    form = FireForm(posted(request))
    if form.is_valid():
        with refusals_in(form):
            fire_by_hand(trigger, form.cleaned_data["payload"], by=request.actor)
            messages.success(request, "Fired.")
            return redirect(trigger)
    launches = Prefetch("launches", Launch.objects.select_related("errand").defer("errand__text"))
    firings = (
        newest.defer("payload").annotate(start=Left("payload", PAYLOAD_SHOWN)).prefetch_related(launches)
    )
    context = {
        "cursor": cursor,
        "trigger": trigger,
        "form": form,
        "watched": list(map(name_with_heir, trigger.watched.all())),
        "publishers": list(map(name_with_heir, trigger.publishers.all())),
        "subscriptions": trigger.subscriptions.select_related("workspace", "plan").order_by("created_at"),
        "page": page_of(request, firings, PAGE_SIZE),
    }
    return show(request, "integrations/automations/triggers/trigger.html", context)


@require_POST
def change(request: Request, trigger_id: str) -> HttpResponse:
    trigger, by = _get_trigger(request, trigger_id), request.actor
    match request.POST.get("do"):
        case "pause" | "resume" as action:
            services.pause_trigger(trigger, action == "pause", by=by)
        case "open":
            secret = services.open_address(trigger, by=by)
            return redirect_with_secret(request, trigger.get_absolute_url(), secret)
        case "close":
            services.close_address(trigger, by=by)
        case "sign":
            services.set_signing_secret(trigger, request.POST.get("secret", "").strip(), by=by)
            messages.success(request, "Deliveries must now be signed with that secret.")
        case "unsign":
            services.set_signing_secret(trigger, None, by=by)
        case "delete":
            services.delete_trigger(trigger, by=by)
            messages.success(request, f"Deleted “{trigger.name}”.")
            return redirect("triggers")
    return redirect(trigger)


def subscribe(request: Request, trigger_id: str) -> HttpResponse:
    return _subscription_form(request, _get_trigger(request, trigger_id), None)


def subscription_page(request: Request, subscription_id: str) -> HttpResponse:
    request.actor.require_account_admin()
    subscription = get_object_or_404(Subscription, pk=subscription_id)
    match request.POST.get("do"):
        case "pause" | "resume" as action:
            services.pause_subscription(subscription, action == "pause", by=request.actor)
        case "delete":
            services.unsubscribe(subscription, by=request.actor)
        case _:
            return _subscription_form(request, subscription.trigger, subscription)
    return redirect(subscription.trigger)


def payload_text(request: Request, firing_id: str) -> HttpResponse:
    request.actor.require_account_admin()
    return plain_text(get_object_or_404(Firing, pk=firing_id).payload)


def _subscription_form(request: Request, trigger: Trigger, subscription: Subscription | None) -> HttpResponse:
    form = SubscriptionForm(request, subscription)
    if form.is_valid():
        with refusals_in(form):
            if subscription:
                services.update_subscription(
                    subscription, form.work(), by=request.actor, check=form.check_version
                )
            else:
                services.subscribe(trigger, form.work(), by=request.actor)
            return redirect(trigger)
    context = {"trigger": trigger, "subscription": subscription, "form": form}
    return show(request, "integrations/automations/triggers/subscription.html", context)


def _get_trigger(request: Request, trigger_id: str) -> Trigger:
    request.actor.require_account_admin()
    return get_object_or_404(Trigger, pk=trigger_id)


# A trigger's inbound address. Its secret stands in for a login.


@csrf_exempt
@login_not_required
@require_POST
def hook(request: HttpRequest, secret: str) -> JsonResponse:
    trigger = trigger_at(secret)
    if trigger is None:
        return _refusal(404, "not_found", "No trigger has this address.")
    body = request.read(limits.PAYLOAD + 1)
    if len(body) > limits.PAYLOAD:
        return _refusal(413, "too_large", f"The body is over the limit of {limits.PAYLOAD:,} bytes.")
    try:
        fired = receive(trigger, body, request.headers)
    except Refused as refusal:
        return _refusal(*_ANSWERS.get(type(refusal), (400, "refused")), str(refusal))
    if fired is None:
        return JsonResponse({"status": "ready"})
    status = "repeated" if fired.is_repeat else "fired"
    return JsonResponse({"status": status, "id": fired.firing.id}, status=200 if fired.is_repeat else 202)


def _refusal(status: int, code: str, message: str) -> JsonResponse:
    headers = {"Retry-After": "60"} if status == 429 else {}
    return JsonResponse({"error": {"code": code, "message": message}}, status=status, headers=headers)
