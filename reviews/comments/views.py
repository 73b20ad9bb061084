"""Writing, changing and deleting a draft: on a page of its own, or in place for a script."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from foundation.accounts.actors import Role
from foundation.errors import Refused
from foundation.pages import http
from foundation.pages.http import Request, parameter
from reviews.comments import services
from reviews.comments.forms import CommentForm, LinesForm, PassageForm
from reviews.comments.models import Comment
from reviews.diffs.shortcuts import change_screen, get_file, get_output
from tasks.models import Output


def comments(request: Request, output_id: str) -> HttpResponse:
    """Add a comment: on lines of the file that the address names, or else on a passage."""
    output = get_output(request, output_id)
    request.actor.require(Role.REVIEWER, output.task.workspace_id)
    if request.htmx and request.method == "GET":
        return _in_place(request, output, list(services.drafts_of(output, request.actor)))
    form: CommentForm = PassageForm(http.posted(request))
    path = ""
    if "file" in request.GET:
        path = get_file(change_screen(request, output), parameter(request, "file")).path
        form = LinesForm(http.posted(request), initial={"first_line": parameter(request, "line")})
    if form.is_valid():
        side, is_since = parameter(request, "side") or Comment.Side.NEW, "since" in request.GET
        new = services.NewComment(path=path, side=side, is_since=is_since, **form.cleaned_data)
        try:
            return _done(request, output, services.add_draft(output, new, by=request.actor))
        except Refused as refusal:
            form.add_error(None, str(refusal))
    return _page(request, output, form, path)


def comment(request: Request, comment_id: str) -> HttpResponse:
    visible = Comment.objects.filter(request.actor.scope("output__task__workspace_id"))
    found = get_object_or_404(visible.select_related("output__task"), pk=comment_id, by_id=request.actor.id)
    if "delete" in request.POST:
        services.delete_draft(found, by=request.actor)
        return _done(request, found.output, None)
    form = CommentForm(http.posted(request), initial={"text": found.text, "teaches": found.teaches})
    if form.is_valid():
        text, teaches = form.cleaned_data["text"], form.cleaned_data["teaches"]
        try:
            return _done(
                request, found.output, services.edit_draft(found, text, teaches=teaches, by=request.actor)
            )
        except Refused as refusal:
            form.add_error(None, str(refusal))
    return _page(request, found.output, form, found.path, found.quote)


def _page(request: Request, output: Output, form: CommentForm, path: str, quote: str = "") -> HttpResponse:
    context = {"output": output, "form": form, "path": path, "quote": quote}
    return http.show(request, "reviews/comments/page.html", context)


def _done(request: Request, output: Output, saved: Comment | None) -> HttpResponse:
    if request.htmx:
        return _in_place(request, output, [saved] if saved else [])
    return redirect(f"{reverse('review', args=[output.task_id])}?version={output.version}")


def _in_place(request: Request, output: Output, cards: list[Comment]) -> HttpResponse:
    drafts = list(services.drafts_of(output, request.actor))
    context = {"output": output, "cards": cards, "drafts": drafts}
    return http.show(request, "reviews/comments/_saved.html", context)
