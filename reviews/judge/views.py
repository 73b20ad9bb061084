"""The judge's record, and spot checks."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from foundation.llm.models import ModelCall
from foundation.llm.services import model_for
from foundation.pages.http import Request, page_of, parameter, show
from reviews.judge import queries
from reviews.judge.services import MOST_SEND_BACKS
from reviews.models import load_comments
from reviews.shortcuts import url_within
from workspaces.models import Workspace

PAGE_SIZE = 20
DISAGREEMENTS_SHOWN = 10


def overview(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    records = queries.judge_records(Workspace.objects.values_list("id", flat=True))
    listed = ("task", "workspace")
    approvals = queries.unconfirmed_approvals(request.actor).select_related(*listed).defer("task__brief")
    differing = queries.disagreements(request.actor).select_related(*listed).defer("task__brief")
    load_comments(shown := list(differing[:DISAGREEMENTS_SHOWN]))
    context = {
        "model": model_for(ModelCall.Purpose.JUDGING),
        "most_send_backs": MOST_SEND_BACKS,
        "overall": sum(records.values(), queries.JudgeRecord()),
        "rows": [(each, records[each.id]) for each in Workspace.objects.active().filter(is_temporary=False)],
        "disagreements": shown,
        "page": page_of(request, approvals, PAGE_SIZE),
    }
    return show(request, "reviews/judge/overview.html", context)


def spot_check(request: Request) -> HttpResponse:
    task_id = queries.pick_spot_check(request.actor, parameter(request, "workspace"))
    if task_id is None:
        messages.success(request, "None of the supervisor's approvals is left to check.")
        return redirect("next_review")
    return redirect(url_within(request, "review", task_id, spot_check=1))
