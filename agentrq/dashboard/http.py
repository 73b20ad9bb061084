"""What the views share: the request's type, going back, paging and live pages."""

from collections.abc import AsyncIterator, Iterator
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.contrib import messages
from django.core.handlers.asgi import ASGIRequest
from django.core.paginator import Page
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header, url_has_allowed_host_and_scheme
from django.utils.text import slugify
from django_htmx.middleware import HtmxDetails

from agentrq.dashboard.paging import LongList
from foundation.accounts.actors import Actor
from foundation.prepared import prepared
from foundation.text import storable
from supervision import models
from tasks.models import Task
from workspaces.models import Workspace, Workspaces

M = TypeVar("M", bound=Model)
SEARCH_CHARACTERS = 200
_NEVER_SENT_BACK = {"api_key": "the API key", "secrets": "the secrets"}


class Request(HttpRequest):
    actor: Actor
    htmx: HtmxDetails


def get_workspace(request: Request, workspace_id: str) -> Workspace:
    if workspace := _visible_workspace(workspace_id, actor=request.actor).first():
        return workspace
    raise Http404


@prepared
def _visible_workspace(workspace_id: str, *, actor: Actor) -> Workspaces:
    return Workspace.objects.visible_to(actor).filter(pk=workspace_id).order_by()


def get_task(request: Request, task_id: str) -> Task:
    if task := _visible_task(task_id, actor=request.actor).first():
        return task
    raise Http404


@prepared
def _visible_task(task_id: str, *, actor: Actor) -> QuerySet[Task]:
    return Task.objects.visible_to(actor).select_related("workspace", "output").filter(pk=task_id)


def get_request(request: Request, request_id: str) -> models.Request:
    return get_object_or_404(models.Request.objects.visible_to(request.actor), pk=request_id)


def posted_workspace(request: Request) -> Workspace:
    return get_workspace(request, storable(request.POST.get("workspace_id", "")))


def other_workspaces(request: Request, task: Task) -> list[tuple[str, str]]:
    """The id and name of each that the task could be moved to."""
    others = Workspace.objects.visible_to(request.actor).open().exclude(pk=task.workspace_id)
    return list(others.values_list("id", "name"))


def posted(request: Request) -> Any:
    """A form's data: None until it is submitted."""
    return request.POST if request.method == "POST" else None


def parameter(request: Request, name: str) -> str:
    return storable(request.GET.get(name, "")[:SEARCH_CHARACTERS]).strip()


def page_of(request: Request, rows: QuerySet[M], size: int, *, is_sifted: bool = False) -> Page[M]:
    wanted = max(number_in(parameter(request, "page")), 1)
    # A search or a sifted list has to read each row that it counts, and many that it does not.
    step = 100 if is_sifted or parameter(request, "q") else 1000
    return LongList(rows, size, wanted=wanted, step=step).get_page(wanted)


def back(request: HttpRequest, default: Any = "home") -> HttpResponse:
    """To the page that the form was on, if it named one."""
    target = request.POST.get("next", "")
    is_ours = (
        target.startswith("/") and target.isprintable() and url_has_allowed_host_and_scheme(target, None)
    )
    return redirect(target if is_ours else default)


def is_poll(request: HttpRequest) -> bool:
    return request.method == "GET" and "X-Live-Cursor" in request.headers


def keeps_page(request: HttpRequest) -> bool:
    """Whether a script sent the form, so that the page still has its files."""
    return "X-Keeps-Page" in request.headers


def is_in_place(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers or keeps_page(request)


def is_unchanged(request: Request, cursor: str) -> bool:
    return is_poll(request) and request.headers["X-Live-Cursor"] == cursor


def place_of(request: Request) -> str:
    """What a polling page already shows, in whatever terms its view chose as `place`."""
    return storable(request.headers.get("X-Live-Place", "")) if is_poll(request) else ""


def number_in(text: str) -> int:
    """0 for anything else."""
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def plain_text(text: str) -> HttpResponse:
    return HttpResponse(text, content_type="text/plain; charset=utf-8")


def download(filename: str, content: bytes) -> HttpResponse:
    return HttpResponse(content, headers=_as_file(filename))


def text_or_download(request: Request, text: str, title: str, ending: str) -> HttpResponse:
    if "download" not in request.GET:
        return plain_text(text)
    return download(f"{slugify(title, allow_unicode=True)[:60] or 'output'}.{ending}", f"{text}\n".encode())


def streamed_download(request: Request, filename: str, chunks: Iterator[bytes]) -> StreamingHttpResponse:
    async def one_by_one() -> AsyncIterator[bytes]:
        """Under ASGI, Django would read a plain iterator to its end before it sent anything."""
        while (chunk := await sync_to_async(lambda: next(chunks, None))()) is not None:
            yield chunk

    return StreamingHttpResponse(
        one_by_one() if isinstance(request, ASGIRequest) else chunks, headers=_as_file(filename)
    )


def _as_file(filename: str) -> dict[str, str]:
    """Always plain bytes, so that no file can run as a page of ours."""
    disposition = content_disposition_header(True, filename) or "attachment"
    return {"Content-Disposition": disposition, "Content-Type": "application/octet-stream"}


def no_news() -> HttpResponse:
    return HttpResponse(status=204)


def refusal_in_place(reason: str, status: int, version: str = "") -> HttpResponse:
    """The page's script shows the reason, and gives the form any newer version that the reason told of."""
    headers = {"X-Version": version} if version else {}
    return HttpResponse(reason, status=status, content_type="text/plain; charset=utf-8", headers=headers)


def show(
    request: Request, template: str, context: dict[str, Any], *, refusal: str = "", status: int = 422
) -> HttpResponse:
    """Render a page. A form that was sent in place stays as it is, and gets only the reason for a refusal."""
    form = context.get("form")
    if form is not None and form.errors:
        refusal = " ".join(error for errors in form.errors.values() for error in errors)
    if refusal and request.htmx:
        return refusal_in_place(refusal, status, getattr(form, "newer_version", ""))
    is_unsaved = refusal or "preview" in request.POST
    if is_unsaved and not keeps_page(request) and (lost := _not_sent_back(request)):
        messages.error(request, f"Give {lost} again: a page cannot bring that back without JavaScript.")
    return render(request, template, context | {"refusal": refusal}, status=status if refusal else 200)


def _not_sent_back(request: Request) -> str:
    names = [f"“{file.name}”" for _, files in request.FILES.lists() for file in files]
    return ", ".join(names + [words for name, words in _NEVER_SENT_BACK.items() if request.POST.get(name)])
