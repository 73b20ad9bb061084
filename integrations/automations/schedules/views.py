"""The pages of schedules."""

from typing import Any

from django.contrib import messages
from django.db.models import Count, F, Max, OuterRef, Q, QuerySet, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from foundation.errors import Refused
from foundation.pages.http import Request, back, is_unchanged, no_news, page_of, posted, show
from integrations.automations.forms import ErrandForm, TimingForm
from integrations.automations.launches import open_inputs
from integrations.automations.models import STUCK, Launch, Schedule
from integrations.automations.schedules import services
from integrations.automations.schedules.timing import Timing, zone_names
from integrations.automations.services import is_in_charge, require_in_charge, schedules_seen_by
from supervision.requests.services import require_may_ask

PAGE_SIZE = 25
TIMES_SHOWN = 5


def schedule_list(request: Request) -> HttpResponse:
    latest = Launch.objects.filter(errand=OuterRef("pk")).order_by("-created_at").values("state")[:1]
    schedules: QuerySet[Any] = schedules_seen_by(request.actor).annotate(latest=Subquery(latest))
    schedules = schedules.defer("text", "inputs")
    page = page_of(request, schedules.order_by(F("next_at").asc(nulls_last=True), "-created_at"), PAGE_SIZE)
    rows = [
        (each, Timing.of(each).words, each.latest in STUCK and Launch.State(each.latest)) for each in page
    ]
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
        **_described(Timing.of(schedule)),
    }
    return show(request, "integrations/automations/schedules/schedule.html", context)


def edit(request: Request, schedule_id: str | None = None) -> HttpResponse:
    schedule = _get_schedule(request, schedule_id) if schedule_id else None
    require_in_charge(schedule, request.actor) if schedule else require_may_ask(request.actor)
    form, when = ErrandForm(request, schedule), TimingForm(posted(request), schedule)
    refusal = ""

    def check() -> None:
        form.check_version()
        when.check_version()

    if form.is_valid() and when.is_valid():
        try:
            if schedule:
                services.update_schedule(schedule, form.work(), when.timing(), by=request.actor, check=check)
            return redirect(
                schedule or services.create_schedule(form.work(), when.timing(), by=request.actor)
            )
        except Refused as error:
            at_fault = when if error.field in when.fields else form
            at_fault.add_error(error.field if error.field in at_fault.fields else None, refusal := str(error))
    context = {"form": form, "when": when, "schedule": schedule, "zones": zone_names(), **_preview(when)}
    return show(request, "integrations/automations/schedules/edit.html", context, refusal=refusal)


def preview(request: Request) -> HttpResponse:
    return render(
        request, "integrations/automations/schedules/_preview.html", _preview(TimingForm(request.GET))
    )


@require_POST
def pause(request: Request, schedule_id: str) -> HttpResponse:
    schedule = _get_schedule(request, schedule_id)
    services.pause_schedule(schedule, "resume" not in request.POST, by=request.actor)
    return back(request, schedule)


@require_POST
def run(request: Request, schedule_id: str) -> HttpResponse:
    schedule = _get_schedule(request, schedule_id)
    launch = services.run_now(schedule, by=request.actor)
    if launch.is_stuck:
        return redirect(launch)
    messages.success(request, "Started.")
    return redirect(schedule)


@require_POST
def delete(request: Request, schedule_id: str) -> HttpResponse:
    schedule = _get_schedule(request, schedule_id)
    services.delete_schedule(schedule, by=request.actor)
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
