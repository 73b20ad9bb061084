"""The pages of launches, schedules and triggers, and a trigger's inbound address."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Max, OuterRef, Prefetch, Q, Subquery
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from foundation import limits
from foundation.accounts.models import hash_secret
from foundation.addresses import public_url
from foundation.encryption import Unreadable
from foundation.errors import Refused
from foundation.pages.forms import refusals_in
from foundation.pages.http import (
    Request,
    back,
    download,
    is_unchanged,
    no_news,
    page_of,
    plain_text,
    posted,
    redirect_with_secret,
    show,
    take_secret,
)
from integrations.automations import schedules, triggers
from integrations.automations.firing import BadSignature, Paused, TooOften, fire_by_hand, receive
from integrations.automations.forms import (
    AnswersForm,
    AutomationForm,
    FireForm,
    SubscriptionForm,
    TimingForm,
    TriggerForm,
)
from integrations.automations.launches import open_inputs, skip_stuck, start_stuck
from integrations.automations.models import STUCK, ErrandFile, Firing, Launch, Schedule, Subscription, Trigger
from integrations.automations.queries import launches_seen_by, schedules_in_turn, schedules_seen_by
from integrations.automations.services import is_in_charge, require_in_charge
from integrations.automations.timing import Timing, zone_names
from supervision.merges import name_with_merge
from supervision.requests.services import require_may_ask

PAGE_SIZE = 25
TIMES_SHOWN = 5
PAYLOAD_SHOWN = 300
_ANSWERS: dict[type[Refused], tuple[int, str]] = {
    BadSignature: (401, "bad_signature"),
    Paused: (409, "paused"),
    TooOften: (429, "rate_limited"),
    Unreadable: (503, "secret_unreadable"),
}


def launch_page(request: Request, launch_id: str) -> HttpResponse:
    launch = get_object_or_404(launches_seen_by(request.actor), pk=launch_id)
    if request.method == "POST":
        require_in_charge(launch.errand, request.actor)
    if "skip" in request.POST:
        skip_stuck(launch, by=request.actor)
        return back(request, launch.automation_url)
    form = AnswersForm(posted(request), request.FILES or None, open_inputs(launch.errand), launch.id)
    if form.is_valid():
        with refusals_in(form):
            start_stuck(launch, form.answers(), by=request.actor)
            messages.success(request, f"Started “{launch.errand.title}”.")
            return back(request, launch.automation_url)
    if not (launch.is_stuck or form.is_bound):
        return redirect(launch.automation_url)
    context = {"subject": launch, "form": form, "can_act": is_in_charge(launch.errand, request.actor)}
    return show(request, "integrations/automations/launch.html", context)


def automation_file(request: Request, errand_file_id: str) -> HttpResponse:
    files = ErrandFile.objects.all()
    if not request.actor.is_account_admin:
        files = files.filter(errand__in=schedules_seen_by(request.actor))
    file = get_object_or_404(files, pk=errand_file_id)
    return download(file.filename, file.content)


def schedule_list(request: Request) -> HttpResponse:
    page = page_of(request, schedules_in_turn(request.actor), PAGE_SIZE)
    rows = [(each, each.timing.words, each.latest in STUCK and Launch.State(each.latest)) for each in page]
    return show(request, "integrations/automations/schedules/list.html", {"page": page, "rows": rows})


def schedule_page(request: Request, schedule_id: str) -> HttpResponse:
    schedule = _get_schedule(request, schedule_id)
    recent = Launch.objects.filter(pk__in=schedule.launches.order_by("-created_at").values("pk")[:PAGE_SIZE])
    stuck, pending = Count("pk", filter=Q(state__in=STUCK)), Count("pk", filter=Q(state=Launch.State.PENDING))
    changes = recent.aggregate(last=Max("created_at"), stuck=stuck, pending=pending).values()
    cursor = ".".join(map(str, [schedule.updated_at, *changes]))
    if is_unchanged(request, cursor):
        return no_news()
    context = {
        "cursor": cursor,
        "schedule": schedule,
        "asked_for": [name for names in open_inputs(schedule) for name in names],
        "can_change": is_in_charge(schedule, request.actor),
        "page": page_of(request, schedule.launches.order_by("-created_at"), PAGE_SIZE),
        **_described(schedule.timing),
    }
    return show(request, "integrations/automations/schedules/schedule.html", context)


def edit_schedule(request: Request, schedule_id: str | None = None) -> HttpResponse:
    schedule = _get_schedule(request, schedule_id) if schedule_id else Schedule()
    require_in_charge(schedule, request.actor) if schedule_id else require_may_ask(request.actor)
    form, when = AutomationForm(request, schedule), TimingForm(posted(request), schedule)
    context = {"form": form, "when": when, "schedule": schedule_id and schedule, "zones": zone_names()}
    refusal = ""

    def check() -> None:
        form.check_version()
        when.check_version()

    if form.is_valid() and when.is_valid():
        try:
            schedules.save_schedule(schedule, form.changes(), when.timing(), by=request.actor, check=check)
            return redirect(schedule)
        except Refused as error:
            refusal = str(error)
            # The preview already says what is wrong with the timing, and keeps up as it is corrected.
            if error.field not in when.fields:
                form.add_error(error.field if error.field in form.fields else None, refusal)
    return show(
        request, "integrations/automations/schedules/edit.html", context | _preview(when), refusal=refusal
    )


def preview_schedule(request: Request) -> HttpResponse:
    context = _preview(TimingForm(request.GET, Schedule()))
    return render(request, "integrations/automations/schedules/_preview.html", context)


@require_POST
def pause_schedule(request: Request, schedule_id: str) -> HttpResponse:
    schedule = _get_schedule(request, schedule_id)
    schedules.pause_schedule(schedule, "resume" not in request.POST, by=request.actor)
    return back(request, schedule)


@require_POST
def run_schedule(request: Request, schedule_id: str) -> HttpResponse:
    schedule = _get_schedule(request, schedule_id)
    launch = schedules.run_now(schedule, by=request.actor)
    if launch.is_stuck:
        return redirect(launch)
    messages.success(request, "Started.")
    return redirect(schedule)


@require_POST
def delete_schedule(request: Request, schedule_id: str) -> HttpResponse:
    schedule = _get_schedule(request, schedule_id)
    schedules.delete_schedule(schedule, by=request.actor)
    messages.success(request, f"Deleted “{schedule.title}”.")
    return redirect("schedules")


def _get_schedule(request: Request, schedule_id: str) -> Schedule:
    return get_object_or_404(schedules_seen_by(request.actor), pk=schedule_id)


def _preview(when: TimingForm) -> dict[str, Any]:
    try:
        return _described(when.timing())
    except Refused as refusal:
        return {"problem": str(refusal)}


def _described(timing: Timing) -> dict[str, Any]:
    times = timing.upcoming(timezone.now(), TIMES_SHOWN)
    return {"words": timing.words, "times": [(moment, timing.spelled(moment)) for moment in times]}


def trigger_list(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    latest = Firing.objects.filter(trigger=OuterRef("pk")).order_by("-created_at").values("created_at")[:1]
    rows = Trigger.objects.annotate(count=Count("subscriptions"), fired_at=Subquery(latest))
    page = page_of(request, rows.order_by("name"), 100)
    return show(request, "integrations/automations/triggers/list.html", {"page": page})


def edit_trigger(request: Request, trigger_id: str | None = None) -> HttpResponse:
    request.actor.require_account_admin()
    trigger = _get_trigger(request, trigger_id) if trigger_id else None
    form = TriggerForm(posted(request), trigger)
    if form.is_valid():
        with refusals_in(form):
            saved = triggers.save_trigger(
                trigger, form.cleaned_data, by=request.actor, check=form.check_version
            )
            return redirect(saved)
    return show(request, "integrations/automations/triggers/edit.html", {"form": form, "trigger": trigger})


def trigger_page(request: Request, trigger_id: str) -> HttpResponse:
    trigger = _get_trigger(request, trigger_id)
    if secret := take_secret(request):
        address = public_url(request.build_absolute_uri("/"), reverse("hook", args=[secret]))
        context = {"trigger": trigger, "address": address}
        return show(request, "integrations/automations/triggers/address.html", context)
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
    firings = newest.defer("payload").annotate(start=Left("payload", PAYLOAD_SHOWN))
    context = {
        "cursor": cursor,
        "trigger": trigger,
        "form": form,
        "watched": list(map(name_with_merge, trigger.watched.all())),
        "publishers": list(map(name_with_merge, trigger.publishers.all())),
        "subscriptions": trigger.subscriptions.select_related("workspace", "plan").order_by("created_at"),
        "page": page_of(request, firings.prefetch_related(launches), PAGE_SIZE),
    }
    return show(request, "integrations/automations/triggers/trigger.html", context)


@require_POST
def change_trigger(request: Request, trigger_id: str) -> HttpResponse:
    trigger, by = _get_trigger(request, trigger_id), request.actor
    match request.POST.get("do"):
        case "pause" | "resume" as action:
            triggers.pause_trigger(trigger, action == "pause", by=by)
        case "open":
            secret = triggers.open_address(trigger, by=by)
            return redirect_with_secret(request, trigger.get_absolute_url(), secret)
        case "close":
            triggers.close_address(trigger, by=by)
        case "sign":
            triggers.set_signing_secret(trigger, request.POST.get("secret", "").strip(), by=by)
            messages.success(request, "Deliveries must now be signed with that secret.")
        case "unsign":
            triggers.set_signing_secret(trigger, None, by=by)
        case "delete":
            triggers.delete_trigger(trigger, by=by)
            messages.success(request, f"Deleted “{trigger.name}”.")
            return redirect("triggers")
    return redirect(trigger)


def subscribe(request: Request, trigger_id: str) -> HttpResponse:
    return _subscription_form(request, Subscription(trigger=_get_trigger(request, trigger_id)))


def subscription_page(request: Request, subscription_id: str) -> HttpResponse:
    request.actor.require_account_admin()
    subscription = get_object_or_404(Subscription, pk=subscription_id)
    match request.POST.get("do"):
        case "pause" | "resume" as action:
            triggers.pause_subscription(subscription, action == "pause", by=request.actor)
        case "delete":
            triggers.unsubscribe(subscription, by=request.actor)
        case _:
            return _subscription_form(request, subscription)
    return redirect(subscription.trigger)


def payload_text(request: Request, firing_id: str) -> HttpResponse:
    request.actor.require_account_admin()
    return plain_text(get_object_or_404(Firing, pk=firing_id).payload)


def _subscription_form(request: Request, subscription: Subscription) -> HttpResponse:
    form = SubscriptionForm(request, subscription)
    stored = None if subscription._state.adding else subscription
    context = {"trigger": subscription.trigger, "subscription": stored, "form": form}
    if form.is_valid():
        with refusals_in(form):
            triggers.save_subscription(
                subscription, form.changes(), by=request.actor, check=form.check_version
            )
            return redirect(subscription.trigger)
    return show(request, "integrations/automations/triggers/subscription.html", context)


def _get_trigger(request: Request, trigger_id: str) -> Trigger:
    request.actor.require_account_admin()
    return get_object_or_404(Trigger, pk=trigger_id)


@csrf_exempt
@login_not_required
@require_POST
def hook(request: HttpRequest, secret: str) -> JsonResponse:
    """Take a delivery at a trigger's inbound address. Its secret stands in for a login."""
    trigger = Trigger.objects.filter(address_hash=hash_secret(secret)).first()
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
