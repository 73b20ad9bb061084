"""The pages of proposals, autopilot and the timeline."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.differences import differences
from foundation.errors import Refused
from foundation.pages.forms import refusals_in
from foundation.pages.http import (
    Request,
    back,
    is_unchanged,
    no_news,
    number_in,
    page_of,
    parameter,
    posted,
    show,
)
from supervision.proposals import services
from supervision.proposals.changes.memory import MatchKind, lost_conflicts, matches_in_merge
from supervision.proposals.consequences import consequences
from supervision.proposals.detection.scan import ask_for_look
from supervision.proposals.drafts import ALTERNATIVES, Edits, draft_change, edit_proposal, switch_remedy
from supervision.proposals.forms import AutopilotForm, DraftForm, ProposalForm
from supervision.proposals.models import Proposal, growth_rules
from supervision.proposals.queries import outcomes_of, rerouted_by, samples_of, timeline
from workspaces.memory.models import MemoryItem
from workspaces.models import Workspace
from workspaces.shortcuts import posted_workspace

PAGE_SIZE = 25
LESSONS_SHOWN = 100
MOMENTS_A_PAGE = 50
State = Proposal.State


def proposal_list(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    rules = growth_rules()
    if is_unchanged(request, cursor := f"{rules.pulse}.{rules.is_looking}"):
        return no_news()
    state = parameter(request, "state") or State.OPEN
    context = {
        "cursor": cursor,
        "rules": rules,
        "state": state,
        "states": State.choices,
        "page": page_of(request, Proposal.objects.filter(state=state).with_workspaces(), PAGE_SIZE),
    }
    return show(request, "supervision/proposals/proposals.html", context)


@require_POST
def look(request: Request) -> HttpResponse:
    ask_for_look(by=request.actor)
    return back(request, "proposals")


def draft(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    initial = {name: value for name in ("kind", "workspace") if (value := parameter(request, name))}
    form = DraftForm(posted(request), initial=initial)
    if form.is_valid():
        with refusals_in(form):
            kind = Proposal.Kind(form.cleaned_data.pop("kind"))
            return redirect(draft_change(kind, by=request.actor, **form.cleaned_data))
    return show(request, "supervision/proposals/draft.html", {"form": form})


def proposal_page(request: Request, proposal_id: str) -> HttpResponse:
    proposal = _get(request, proposal_id)
    left = len(proposal.examples_to_copy or proposal.tasks_to_return or ())
    cursor = f"{proposal.version}.{proposal.state}.{proposal.routing is None}.{left}"
    if is_unchanged(request, cursor):
        return no_news()
    before, revised = proposal.mission_before, proposal.revised_mission
    lesson_ids = proposal.lesson_ids[:LESSONS_SHOWN] if proposal.makes_workspace else ()
    context = {
        "cursor": cursor,
        "proposal": proposal,
        "samples": samples_of(proposal),
        "spans": differences(before, revised) if revised not in ("", before) else None,
        "rerouted": rerouted_by(proposal),
        "outcomes": outcomes_of(proposal),
        "lessons": MemoryItem.objects.filter(pk__in=lesson_ids).select_related("current"),
        **(_undecided(proposal) if proposal.is_undecided else _decided(proposal)),
    }
    return show(request, "supervision/proposals/proposal.html", context)


def edit(request: Request, proposal_id: str) -> HttpResponse:
    proposal = _get(request, proposal_id)
    if not (proposal.is_undecided or posted(request)):
        return redirect(proposal)
    form = ProposalForm(posted(request), proposal)
    if form.is_valid():
        with refusals_in(form):
            edit_proposal(proposal, Edits(**form.cleaned_data), by=request.actor, check=form.check_version)
            return redirect(proposal)
    return show(request, "supervision/proposals/edit.html", {"proposal": proposal, "form": form})


@require_POST
def decide(request: Request, proposal_id: str) -> HttpResponse:
    proposal, by = _get(request, proposal_id), request.actor
    version = number_in(request.POST.get("version", ""))
    match request.POST.get("decision"):
        case "accept":
            services.accept_proposal(proposal, by=by, version=version)
            messages.success(request, "Done. It can be undone here, or on the timeline.")
        case "dismiss":
            services.dismiss_proposal(proposal, by=by)
            dismissed = "Dismissed. It returns only with new evidence."
            messages.success(request, dismissed if proposal.is_observed else "Discarded the draft.")
        case "snooze":
            services.snooze_proposal(proposal, number_in(request.POST.get("days", "")), by=by)
            messages.success(request, "Snoozed.")
        case "switch":
            other = posted_workspace(request) if request.POST.get("workspace_id") else None
            switch_remedy(proposal, by=by, other=other, version=version)
        case "undo":
            services.undo_proposal(proposal, by=by)
            messages.success(request, f"Undone. {proposal.state_note}")
        case _:
            raise Refused("Accept, dismiss, snooze or undo it.")
    return back(request, proposal)


def _get(request: Request, proposal_id: str) -> Proposal:
    request.actor.require_account_admin()
    return get_object_or_404(Proposal.objects.with_workspaces(), pk=proposal_id)


def _undecided(proposal: Proposal) -> dict[str, Any]:
    matches = matches_in_merge(proposal)
    alternative = ALTERNATIVES.get(Proposal.Kind(proposal.kind))
    is_for_autopilot = proposal.is_observed and proposal.kind in growth_rules().autopilot_kinds
    return {
        "consequences": consequences(proposal),
        "conflicts": [each for each in matches if each.kind == MatchKind.MAY_CONFLICT],
        "joined": [each for each in matches if each.kind == MatchKind.JOINED],
        "added": [each for each in matches if each.kind == MatchKind.ADDED],
        "alternative": alternative,
        "workspaces": Workspace.objects.lasting(),
        "held_back": services.why_not_on_autopilot(proposal) if is_for_autopilot else "",
        "overtaken": services.why_overtaken(proposal),
    }


def _decided(proposal: Proposal) -> dict[str, Any]:
    done = {
        "Requests handed over": len(proposal.handed_request_ids),
        "Queued tasks moved": len(proposal.moved_task_ids),
        "Lessons brought along": proposal.copied_lessons.count(),
        "Lessons joined": proposal.carried.filter(is_copy=False).count(),
        "Examples brought along": proposal.carried.filter(item__kind=MemoryItem.Kind.EXAMPLE).count(),
        "Examples still to come": len(proposal.examples_to_copy or ()),
        "Queued tasks still to go back": len(proposal.tasks_to_return or ()),
    }
    return {
        "done": [(label, count) for label, count in done.items() if count],
        "lost": lost_conflicts(proposal)[:LESSONS_SHOWN] if proposal.is_merge else (),
    }


def autopilot(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    form = AutopilotForm(
        posted(request), saved=lambda: model_to_dict(growth_rules(), list(AutopilotForm.base_fields))
    )
    if form.is_valid():
        with refusals_in(form):
            services.set_growth_rules(**form.cleaned_data, by=request.actor, check=form.check_version)
            effect = "acts at the next look" if form.cleaned_data["autopilot_kinds"] else "is off"
            messages.success(request, f"Saved. Autopilot {effect}.")
            return redirect("autopilot")
    return show(request, "supervision/proposals/autopilot.html", {"form": form})


def timeline_page(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    moments = timeline(MOMENTS_A_PAGE + 1, _moment(parameter(request, "before")))
    older = moments[MOMENTS_A_PAGE - 1].at.isoformat() if len(moments) > MOMENTS_A_PAGE else ""
    return show(
        request, "supervision/proposals/timeline.html", {"moments": moments[:MOMENTS_A_PAGE], "older": older}
    )


def _moment(text: str) -> datetime | None:
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).tzinfo and 2000 < moment.year < 3000:
            return moment
    return None
