"""The judge's record, and spot checks."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import urlencode

from foundation.llm.models import ModelCall
from foundation.llm.services import model_for
from foundation.pages.http import Request, page_of, parameter, show
from reviews.judge.queries import (
    JudgeRecord,
    disagreements,
    judge_records,
    pick_spot_check,
    unconfirmed_approvals,
)
from reviews.judge.services import MOST_SEND_BACKS
from workspaces.models import Workspace

PAGE_SIZE = 20
DISAGREEMENTS_SHOWN = 10


def overview(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    records = judge_records(Workspace.objects.values_list("id", flat=True))
    listed = ("task", "workspace")
    approvals = unconfirmed_approvals(request.actor).select_related(*listed).defer("task__brief")
    differing = disagreements(request.actor).select_related(*listed).defer("task__brief")
    context = {
        "model": model_for(ModelCall.Purpose.JUDGING),
        "most_send_backs": MOST_SEND_BACKS,
        "overall": sum(records.values(), JudgeRecord()),
        "rows": [(each, records[each.id]) for each in Workspace.objects.active().filter(is_temporary=False)],
        "disagreements": differing[:DISAGREEMENTS_SHOWN],
        "page": page_of(request, approvals, PAGE_SIZE),
    }
    return show(request, "reviews/judge/overview.html", context)


def spot_check(request: Request) -> HttpResponse:
    workspace_id = parameter(request, "workspace")
    task_id = pick_spot_check(request.actor, workspace_id)
    if task_id is None:
        messages.success(request, "None of the supervisor's approvals is left to check.")
        return redirect("next_review")
    query = {"spot_check": 1} | ({"workspace": workspace_id} if workspace_id else {})
    return redirect(f"{reverse('review', args=[task_id])}?{urlencode(query)}")
