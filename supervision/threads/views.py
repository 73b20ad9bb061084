"""Continuing a task or a request."""

from django.http import HttpResponse
from django.shortcuts import redirect

from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, posted, show
from supervision.requests import models
from supervision.requests.services import require_may_ask
from supervision.requests.shortcuts import get_request
from supervision.threads.forms import FollowUpForm
from supervision.threads.queries import Work
from supervision.threads.services import follow_up, why_not_continue
from tasks.shortcuts import get_task

About = models.Request.About


def continue_task(request: Request, task_id: str) -> HttpResponse:
    return _continue(request, get_task(request, task_id))


def continue_request(request: Request, request_id: str) -> HttpResponse:
    return _continue(request, get_request(request, request_id))


def _continue(request: Request, earlier: Work) -> HttpResponse:
    require_may_ask(request.actor)
    form = FollowUpForm(posted(request), request.FILES or None)
    # It shares its draft with the box on the page before.
    form.fields["text"].widget.attrs |= {"data-draft": f"continue-{earlier.id}", "autofocus": True}
    if form.is_valid():
        with refusals_in(form):
            text, files = form.cleaned_data["text"], form.cleaned_data["attachments"]
            made = follow_up(earlier, text, files, by=request.actor, may_ask=True, about=About.AUTO)
            return redirect(made)
    context = {
        "form": form,
        "earlier": earlier,
        "why_not": "" if form.is_bound else why_not_continue(earlier),
    }
    return show(request, "supervision/threads/continue.html", context)
