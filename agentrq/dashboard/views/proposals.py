"""Proposals: the list, one in full, and what an admin decides."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from agentrq.dashboard.forms.proposals import DraftForm, ProposalForm
from agentrq.dashboard.http import (
    Request,
    back,
    is_unchanged,
    no_news,
    number_in,
    page_of,
    parameter,
    posted,
    posted_workspace,
    show,
)
from foundation.errors import Refused
from foundation.pages.forms import refusals_in
from reviews.differences import differences
from supervision.growth import autopilot, deciding, editing
from supervision.growth.carrying import lost_conflicts
from supervision.growth.consequences import consequences
from supervision.growth.exhibits import rerouted_by, samples_of
from supervision.growth.looking import ask_for_look
from supervision.growth.memories import Fate, meetings_in_merge
from supervision.growth.outcomes import outcomes_of
from supervision.growth.rules import growth_rules
from supervision.models import Proposal
from workspaces.models import MemoryItem, Workspace

PAGE_SIZE = 25
LESSONS_SHOWN = 100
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
    return show(request, "growth/proposals.html", context)


@require_POST
def look(request: Request) -> HttpResponse:
    ask_for_look(by=request.actor)
    return back(request, "proposals")


def draft(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    form = DraftForm(
        posted(request),
        initial={name: value for name in ("kind", "workspace") if (value := parameter(request, name))},
    )
    if form.is_valid():
        with refusals_in(form):
            kind = Proposal.Kind(form.cleaned_data.pop("kind"))
            return redirect(editing.draft_change(kind, by=request.actor, **form.cleaned_data))
    return show(request, "growth/draft.html", {"form": form})


def proposal_page(request: Request, proposal_id: str) -> HttpResponse:
    proposal = _get(request, proposal_id)
    left = len(proposal.examples_to_copy or proposal.tasks_to_return or ())
    cursor = f"{proposal.version}.{proposal.state}.{proposal.routing is None}.{left}"
    if is_unchanged(request, cursor):
        return no_news()
    revised = proposal.revised_mission
    context = {
        "cursor": cursor,
        "proposal": proposal,
        "samples": samples_of(proposal),
        "spans": differences(proposal.mission_before, revised)
        if revised not in ("", proposal.mission_before)
        else None,
        "rerouted": rerouted_by(proposal),
        "outcomes": outcomes_of(proposal),
        "lessons": MemoryItem.objects.filter(
            pk__in=proposal.lesson_ids[:LESSONS_SHOWN] if proposal.makes_workspace else ()
        ).select_related("current"),
        **(_undecided(proposal) if proposal.is_undecided else _decided(proposal)),
    }
    return show(request, "growth/proposal.html", context)


def edit(request: Request, proposal_id: str) -> HttpResponse:
    proposal = _get(request, proposal_id)
    if not (proposal.is_undecided or posted(request)):
        return redirect(proposal)
    form = ProposalForm(posted(request), proposal)
    if form.is_valid():
        with refusals_in(form):
            editing.edit_proposal(proposal, form.edits(), by=request.actor, check=form.check_version)
            return redirect(proposal)
    return show(request, "growth/edit.html", {"proposal": proposal, "form": form})


@require_POST
def decide(request: Request, proposal_id: str) -> HttpResponse:
    proposal, by = _get(request, proposal_id), request.actor
    version = number_in(request.POST.get("version", ""))
    match request.POST.get("decision"):
        case "accept":
            deciding.accept_proposal(proposal, by=by, version=version)
            messages.success(request, "Done. It can be undone here, or on the timeline.")
        case "dismiss":
            deciding.dismiss_proposal(proposal, by=by)
            messages.success(
                request,
                "Dismissed. It returns only with new evidence."
                if proposal.is_observed
                else "Discarded the draft.",
            )
        case "snooze":
            deciding.snooze_proposal(proposal, number_in(request.POST.get("days", "")), by=by)
            messages.success(request, "Snoozed.")
        case "switch":
            other = posted_workspace(request) if request.POST.get("workspace_id") else None
            editing.switch_remedy(proposal, by=by, other=other, version=version)
        case "undo":
            deciding.undo_proposal(proposal, by=by)
            messages.success(request, f"Undone. {proposal.state_note}")
        case _:
            raise Refused("Accept, dismiss, snooze or undo it.")
    return back(request, proposal)


def _get(request: Request, proposal_id: str) -> Proposal:
    request.actor.require_account_admin()
    return get_object_or_404(Proposal.objects.with_workspaces(), pk=proposal_id)


def _undecided(proposal: Proposal) -> dict[str, Any]:
    meetings = meetings_in_merge(proposal)
    alternative = editing.ALTERNATIVES.get(Proposal.Kind(proposal.kind))
    is_for_autopilot = proposal.is_observed and proposal.kind in growth_rules().autopilot_kinds
    return {
        "consequences": consequences(proposal),
        "conflicts": [each for each in meetings if each.fate == Fate.MAY_CONFLICT],
        "joined": [each for each in meetings if each.fate == Fate.JOINED],
        "added": [each for each in meetings if each.fate == Fate.ADDED],
        "alternative": alternative,
        "workspaces": Workspace.objects.lasting(),
        "held_back": autopilot.why_not(proposal) if is_for_autopilot else "",
        "overtaken": deciding.why_overtaken(proposal),
    }


def _decided(proposal: Proposal) -> dict[str, Any]:
    done = {
        "Requests handed over": len(proposal.handed_request_ids),
        "Queued tasks moved": len(proposal.moved_task_ids),
        "Lessons brought along": proposal.carried.filter(
            is_copy=True, item__kind=MemoryItem.Kind.LESSON
        ).count(),
        "Lessons joined": proposal.carried.filter(is_copy=False).count(),
        "Examples brought along": proposal.carried.filter(item__kind=MemoryItem.Kind.EXAMPLE).count(),
        "Examples still to come": len(proposal.examples_to_copy or ()),
        "Queued tasks still to go back": len(proposal.tasks_to_return or ()),
    }
    return {
        "done": [(label, count) for label, count in done.items() if count],
        "lost": lost_conflicts(proposal)[:LESSONS_SHOWN] if proposal.is_merge else (),
    }
