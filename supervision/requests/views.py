"""Making a request, reading it, and steering it as a whole."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.core.paginator import Paginator
from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from foundation.accounts.models import hash_secret
from foundation.addresses import public_url
from foundation.errors import Refused
from foundation.pages import http
from foundation.pages.forms import refusals_in
from foundation.pages.http import (
    Request,
    back,
    is_unchanged,
    no_news,
    parameter,
    redirect_with_secret,
    show,
    take_secret,
)
from reviews.shortcuts import last_verdict
from supervision.plans.models import Piece
from supervision.plans.progress import SETTLED, Plan, Stage
from supervision.plans.services import replaced_work
from supervision.plans.similar import similar_on_offer
from supervision.requests import acceptance, display, models, questions, services
from supervision.requests.answers import answer_of
from supervision.requests.forms import RequestForm
from supervision.requests.holds import hold_of_plan, holds_of_requests
from supervision.requests.lifecycle import is_in_charge
from supervision.requests.models import RequestFile, RequestQuerySet
from supervision.requests.shortcuts import get_request
from supervision.talk.queries import reply_for
from supervision.talk.services import may_give_to_supervisor
from supervision.threads.queries import without_continued
from tasks.files.models import Attachment
from tasks.services import NewTask, create_task
from workspaces.models import Workspace
from workspaces.shortcuts import posted_workspace

State = models.Request.State
PAGE_SIZE = 50
MOMENTS_A_PAGE = 100
_LIMITS = ("budget__token_limit", "budget__dollar_limit")
# Characters of outputs: for one, and for a whole page of them.
MOST_SHOWN, SHOWN_IN_ALL = 20_000, 300_000


def request_list(request: Request) -> HttpResponse:
    rows = models.Request.objects.visible_to(request.actor).briefly()
    if state := parameter(request, "state"):
        rows = rows.filter(ended_at=None) if state == "open" else rows.filter(state=state)
    if parameter(request, "mine"):
        rows = rows.filter(by_id=request.actor.id)
    rows = rows.mentioning(parameter(request, "q"))
    if not (state or parameter(request, "q")):
        rows = without_continued(rows)
    page = http.page_of(request, rows, PAGE_SIZE)
    context = {
        "page": page,
        "holds": holds_of_requests(page),
        "states": State.choices,
        "is_filtered": any(parameter(request, name) for name in ("q", "state", "mine")),
    }
    return show(request, "supervision/requests/list.html", context)


def create(request: Request) -> HttpResponse:
    services.require_may_ask(request.actor)
    form = RequestForm(http.posted(request), request.FILES or None)
    if form.is_valid():
        with refusals_in(form):
            if request.POST.get("workspace_id"):
                new = NewTask(form.cleaned_data["text"], files=form.cleaned_data["attachments"])
                task = create_task(posted_workspace(request), new, by=request.actor)
                messages.success(request, f"Added “{task.title}” to {task.workspace}.")
                return back(request, task)
            return redirect(services.submit_request(form.new_request(), by=request.actor))
    return show(request, "supervision/requests/new.html", {"form": form})


def request_page(request: Request, request_id: str) -> HttpResponse:
    cursor = _cursor(models.Request.objects.visible_to(request.actor), request_id, *_LIMITS)
    if is_unchanged(request, cursor):
        return no_news()
    asked = get_request(request, request_id)
    if secret := take_secret(request):
        link = public_url(request.build_absolute_uri("/"), reverse("shared", args=[secret]))
        return show(request, "supervision/requests/link.html", {"asked": asked, "link": link})
    plan, costs = Plan(asked), display.costs_of(asked)
    page = Paginator(display.story_of(asked), MOMENTS_A_PAGE).get_page(parameter(request, "page"))
    can_act, last = request.actor.is_reviewer and not asked.is_final, last_verdict(request.actor)
    cards = display.step_cards(plan, costs)
    unjudged = [each for card in cards for each in card.pieces if each.is_deliverable and each.awaits_verdict]
    can_settle = is_in_charge(asked, request.actor) and acceptance.is_complete(plan)
    with_answer = display.approved_by_accepting(plan, unjudged, _limit(plan)) if can_settle else []
    context = {
        **_overview(plan, with_answer),
        "unjudged": [] if with_answer else unjudged,
        "can_accept": can_settle and (asked.state == State.ANSWERED or bool(with_answer)),
        "can_send_back": can_settle,
        "finding": acceptance.finding_of(plan) if can_settle else None,
        "cursor": cursor,
        "graph": display.graph_of(plan),
        "costs": costs,
        "cards": cards,
        "stopping": [card.progress.step.title for card in cards if card.will_stop],
        "page": page,
        "moments": display.with_outputs(list(page)),
        "decision": asked.decisions.last() if plan.is_single_task else None,
        "offered": display.offered_workers([asked], request.actor).get(asked.id),
        "workspaces": Workspace.objects.visible_to(request.actor).lasting().values_list("id", "name"),
        "specialists": asked.involved.filter(is_temporary=True),
        "similar": similar_on_offer(asked, request.actor),
        "replaced": replaced_work(asked),
        "has_started": bool(plan.pieces),
        "can_act": can_act,
        "may_say_none_fits": can_act and services.may_say_none_fits(plan),
        "can_edit": can_act and not asked.is_thinking and asked.state != State.ASKING,
        "may_give_to_supervisor": may_give_to_supervisor(plan),
        "is_in_charge": is_in_charge(asked, request.actor),
        "last": last
        if last and any(piece.task_id == last.verdict.task_id for piece in plan.pieces)
        else None,
    }
    return show(request, "supervision/requests/request.html", context)


@login_not_required
def shared(request: Request, secret: str) -> HttpResponse:
    asked = get_object_or_404(models.Request.objects.exclude(share_hash=""), share_hash=hash_secret(secret))
    cursor = _cursor(models.Request.objects.all(), asked.id)
    if is_unchanged(request, cursor):
        return no_news()
    plan, story = Plan(asked), display.story_of(asked, is_public=True)
    if parameter(request, "format") == "text":
        return http.text_or_download(request, answer_of(plan).text, asked.title, "md")
    if file_id := parameter(request, "file"):
        files = Attachment.objects.filter(
            pk__in=[f.id for p in answer_of(plan).parts for f in p.shared_files]
        )
        file = get_object_or_404(files, pk=file_id)
        return http.download(file.filename, file.content)
    at = min(http.number_in(parameter(request, "at")), len(story))
    page = Paginator(story, MOMENTS_A_PAGE).get_page(parameter(request, "page"))
    context = {
        **_overview(plan),
        "is_public": True,
        "cursor": "" if at else cursor,
        "at": at,
        "length": len(story),
        "graph": display.graph_of(plan, display.stages_after(story[:at]) if at else None),
        "page": None if at else page,
        "moments": display.with_outputs(story[at - 1 : at] if at else list(page)),
    }
    response = show(request, "supervision/requests/shared.html", context)
    response["X-Robots-Tag"] = "noindex"
    return response


@require_POST
def choose(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    services.choose_worker(asked, posted_workspace(request), by=request.actor)
    return back(request, asked)


@require_POST
def answer_question(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    questions.answer_question(asked, request.POST.get("answer", ""), by=request.actor)
    return back(request, asked)


@require_POST
def none_fits(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    services.say_none_fits(asked, by=request.actor)
    messages.success(request, "It waits under Requests, and counts towards a proposal for a new workspace.")
    return back(request, asked)


@require_POST
def cancel(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    services.cancel_request(asked, by=request.actor)
    return back(request, asked)


@require_POST
def accept(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    version, approves = request.POST.get("version", ""), "approves" in request.POST
    acceptance.accept_answer(asked, by=request.actor, version=version, approves=approves)
    return back(request, asked)


@require_POST
def send_back(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    posted, more_steps = request.POST, "more_steps" in request.POST
    piece_ids = [] if more_steps else posted.getlist("piece")
    if "drop" in posted:
        acceptance.drop_send_back(asked, by=request.actor)
    elif "redo" in posted and not piece_ids:
        raise Refused("Tick a step, or have more steps planned.")
    else:
        note, at_fault = posted.get("note", ""), posted.get("at_fault")
        acceptance.send_answer_back(
            asked, note, piece_ids, by=request.actor, more_steps=more_steps, at_fault=at_fault
        )
    return back(request, asked)


@require_POST
def share(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    if "revoke" in request.POST:
        services.revoke_link(asked, by=request.actor)
        messages.success(request, "The link no longer works.")
        return back(request, asked)
    secret = services.share_request(asked, by=request.actor)
    return redirect_with_secret(request, asked.get_absolute_url(), secret)


def answer_text(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    plan, reply = Plan(asked), reply_for(asked, request.actor)
    answer = answer_of(plan, plan.last_to_judge if "unjudged" in request.GET else ())
    text = reply.text_with_drafts_at(request.build_absolute_uri("/")) if reply else answer.text
    return http.text_or_download(request, text, asked.title, "md")


def request_text(request: Request, request_id: str) -> HttpResponse:
    return http.plain_text(get_request(request, request_id).text)


def request_file(request: Request, file_id: str) -> HttpResponse:
    files = RequestFile.objects.filter(request__in=models.Request.objects.visible_to(request.actor))
    file = get_object_or_404(files, pk=file_id)
    return http.download(file.filename, file.content)


def _cursor(requests: RequestQuerySet, request_id: str, *also: str) -> str:
    pulses: Any = requests.values_list("pulse", *also).annotate(Sum("involved__pulse"))
    return str(get_object_or_404(pulses, pk=request_id))


def _limit(plan: Plan) -> int:
    return min(MOST_SHOWN, SHOWN_IN_ALL // max(len(plan.answer_pieces), 1))


def _overview(plan: Plan, judged: Sequence[Piece] = ()) -> dict[str, Any]:
    answer, limit = answer_of(plan, judged), _limit(plan)
    return {
        "asked": plan.request,
        "plan": plan,
        "hold": hold_of_plan(plan),
        "answer": answer,
        "is_unjudged": bool(judged),
        "under_way": [each for each in plan if each.stage not in (*SETTLED, Stage.PENDING)],
        "limit": limit,
        "step_limit": min(MOST_SHOWN, SHOWN_IN_ALL // max(len(plan.pieces), 1)),
        "is_answer_whole": all(len(part.output.text) <= limit for part in answer.parts),
        "seconds": display.seconds_of_request(plan),
    }
