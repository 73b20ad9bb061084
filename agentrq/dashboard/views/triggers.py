from django.contrib import messages
from django.db.models import Count, OuterRef, Prefetch, Subquery
from django.db.models.functions import Left
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from agentrq.addresses import public_url
from agentrq.dashboard.forms.errands import SubscriptionForm
from agentrq.dashboard.forms.triggers import FireForm, TriggerForm
from agentrq.dashboard.http import Request, is_unchanged, no_news, page_of, plain_text, posted, show
from agentrq.dashboard.new_secrets import redirect_with_secret, take_secret
from foundation.pages.forms import refusals_in
from integrations.models import Firing, Launch, Subscription, Trigger
from integrations.triggers import managing
from integrations.triggers.firing import fire_by_hand
from supervision.heirs import name_with_heir

PAGE_SIZE = 25
PAYLOAD_SHOWN = 300


def trigger_list(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    latest = Firing.objects.filter(trigger=OuterRef("pk")).order_by("-created_at").values("created_at")[:1]
    triggers = Trigger.objects.annotate(count=Count("subscriptions"), fired_at=Subquery(latest))
    return show(request, "triggers/list.html", {"page": page_of(request, triggers.order_by("name"), 100)})


def edit(request: Request, trigger_id: str | None = None) -> HttpResponse:
    request.actor.require_account_admin()
    trigger = _get_trigger(request, trigger_id) if trigger_id else None
    form = TriggerForm(posted(request), trigger)
    if form.is_valid():
        with refusals_in(form):
            return redirect(
                managing.save_trigger(trigger, form.settings(), by=request.actor, check=form.check_version)
            )
    return show(request, "triggers/edit.html", {"form": form, "trigger": trigger})


def trigger_page(request: Request, trigger_id: str) -> HttpResponse:
    trigger = _get_trigger(request, trigger_id)
    if secret := take_secret(request):
        address = public_url(request.build_absolute_uri("/"), reverse("hook", args=[secret]))
        return show(request, "triggers/address.html", {"trigger": trigger, "address": address})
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
    return show(request, "triggers/trigger.html", context)


@require_POST
def change(request: Request, trigger_id: str) -> HttpResponse:
    trigger, by = _get_trigger(request, trigger_id), request.actor
    match request.POST.get("do"):
        case "pause" | "resume" as action:
            managing.pause_trigger(trigger, action == "pause", by=by)
        case "open":
            secret = managing.open_address(trigger, by=by)
            return redirect_with_secret(request, trigger.get_absolute_url(), secret)
        case "close":
            managing.close_address(trigger, by=by)
        case "sign":
            managing.set_signing_secret(trigger, request.POST.get("secret", "").strip(), by=by)
            messages.success(request, "Deliveries must now be signed with that secret.")
        case "unsign":
            managing.set_signing_secret(trigger, None, by=by)
        case "delete":
            managing.delete_trigger(trigger, by=by)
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
            managing.pause_subscription(subscription, action == "pause", by=request.actor)
        case "delete":
            managing.unsubscribe(subscription, by=request.actor)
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
                managing.update_subscription(
                    subscription, form.work(), by=request.actor, check=form.check_version
                )
            else:
                managing.subscribe(trigger, form.work(), by=request.actor)
            return redirect(trigger)
    context = {"trigger": trigger, "subscription": subscription, "form": form}
    return show(request, "triggers/subscription.html", context)


def _get_trigger(request: Request, trigger_id: str) -> Trigger:
    request.actor.require_account_admin()
    return get_object_or_404(Trigger, pk=trigger_id)
