"""A diff on a page of its own, the pieces that the review page fetches later, and its download."""

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.text import slugify

from foundation.pages import http
from foundation.pages.http import Request, number_in, parameter
from reviews.diffs.screen import FILES_AT_ONCE, Screen
from reviews.diffs.services import mark_viewed
from reviews.diffs.shortcuts import attached_screen, change_screen, get_file, get_output
from tasks.files.models import Attachment


def diff(request: Request, output_id: str) -> HttpResponse:
    output = get_output(request, output_id)
    screen = change_screen(request, output)
    if "download" in request.GET:
        name = slugify(output.task.title, allow_unicode=True)[:60] or "change"
        return http.download(f"{name}.patch", screen.source.read().encode())
    return _show(request, screen, {"output": output})


def attached_diff(request: Request, attachment_id: str) -> HttpResponse:
    attachments = Attachment.objects.filter(request.actor.scope("task__workspace_id"))
    file = get_object_or_404(attachments.select_related("task"), pk=attachment_id)
    if "download" in request.GET:
        return redirect(file)
    return _show(request, attached_screen(request, file, file.task), {"attachment": file})


def _show(request: Request, screen: Screen, context: dict[str, object]) -> HttpResponse:
    if request.method == "POST":
        return _mark(request, screen)
    context |= {"diff": screen, "task": screen.task}
    if "file" in request.GET:
        file = get_file(screen, parameter(request, "file"))
        number = number_in(parameter(request, "part"))
        if number >= max(len(file.parts), 1):
            raise Http404
        rows = screen.rows(file, file.parts[number]) if file.parts else None
        if request.htmx:
            return http.show(request, "reviews/diffs/_part.html", {"rows": rows})
        shown = screen.shown(file)
        shown.parts = [(part, rows if part.number == number else None) for part in file.parts[number:][:2]]
        context |= {"files": [shown], "is_single": True, "next_url": _next(screen, "file", file.number + 1)}
    elif "from" in request.GET:
        start = get_file(screen, parameter(request, "from")).number
        context |= {"files": screen.files(start), "next_url": _next(screen, "from", start + FILES_AT_ONCE)}
        if request.htmx:
            return http.show(request, "reviews/diffs/_files.html", context)
    return http.show(request, "reviews/diffs/page.html", context)


def _mark(request: Request, screen: Screen) -> HttpResponse:
    is_viewed = "viewed" in request.POST
    file = get_file(screen, request.POST.get("viewed" if is_viewed else "unviewed", ""))
    mark_viewed(screen.task, screen.digest_of(file), is_viewed=is_viewed, by=request.actor)
    if request.htmx:
        return http.no_news()
    return redirect(f"{http.back(request, screen.url)['Location']}#file-{file.number}")


def _next(screen: Screen, name: str, number: int) -> str:
    return f"{screen.url}{name}={number}" if number < len(screen.outline.files) else ""
