"""What the views share: reading a request, live pages, showing a form, downloads and paging."""

from collections.abc import AsyncIterator, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from asgiref.sync import sync_to_async
from django.contrib import messages
from django.core.handlers.asgi import ASGIRequest
from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header, url_has_allowed_host_and_scheme
from django.utils.text import slugify
from django_htmx.http import trigger_client_event
from django_htmx.middleware import HtmxDetails

from foundation.accounts.actors import Actor
from foundation.encryption import decrypt, encrypt
from foundation.text import storable

M = TypeVar("M", bound=Model)
SEARCH_CHARACTERS = 200
_NEVER_SENT_BACK = {"api_key": "the API key", "secrets": "the secrets", "token": "the token"}
# Beyond this, reading the keys costs more than searching a second time.
MOST_KEYS = 1000


class Request(HttpRequest):
    actor: Actor
    htmx: HtmxDetails


def posted(request: Request) -> Any:
    """Return a form's data, or None until it is submitted."""
    return request.POST if request.method == "POST" else None


def parameter(request: Request, name: str) -> str:
    return storable(request.GET.get(name, "")[:SEARCH_CHARACTERS]).strip()


def number_in(text: str) -> int:
    """Read a whole number of up to nine digits. Anything else is 0."""
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def back(request: HttpRequest, default: Any = "home") -> HttpResponse:
    """Redirect to the page that the form was on, or to `default` if it named none."""
    target = request.POST.get("next", "")
    is_ours = (
        target.startswith("/") and target.isprintable() and url_has_allowed_host_and_scheme(target, None)
    )
    return redirect(target if is_ours else default)


def is_poll(request: HttpRequest) -> bool:
    return request.method == "GET" and "X-Live-Cursor" in request.headers


def keeps_page(request: HttpRequest) -> bool:
    """Whether HTMX will swap in the whole answer, so that the page still has its files."""
    return request.headers.get("HX-Target") == "main"


def is_in_place(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def is_unchanged(request: Request, cursor: str) -> bool:
    """Whether this is a poll from a page that is up to date."""
    return is_poll(request) and request.headers["X-Live-Cursor"] == cursor


def place_of(request: Request) -> str:
    """Return what a polling page already shows, in whatever terms its view chose as `place`."""
    return storable(request.headers.get("X-Live-Place", "")) if is_poll(request) else ""


def no_news() -> HttpResponse:
    """Tell a polling page that nothing has changed."""
    return HttpResponse(status=204)


def refusal_in_place(reason: str, status: int, version: str = "") -> HttpResponse:
    """Refuse a form that a script sent. The script shows the reason, and gives the form any newer version."""
    response = HttpResponse(reason, status=status, content_type="text/plain; charset=utf-8")
    return trigger_client_event(response, "newer-version", {"version": version}) if version else response


def show(
    request: Request, template: str, context: dict[str, Any], *, refusal: str = "", status: int = 422
) -> HttpResponse:
    """Render a page. A form that was sent in place stays as it is, and gets only the reason for a refusal."""
    form = context.get("form")
    if form is not None and form.errors:
        refusal = " ".join(error for errors in form.errors.values() for error in errors)
    if refusal and request.htmx and not keeps_page(request):
        return refusal_in_place(refusal, status, getattr(form, "newer_version", ""))
    is_unsaved = refusal or "preview" in request.POST
    if is_unsaved and not keeps_page(request) and (lost := _not_sent_back(request)):
        messages.error(request, f"Give {lost} again: a page cannot bring that back without JavaScript.")
    return render(request, template, context | {"refusal": refusal}, status=status if refusal else 200)


def _not_sent_back(request: Request) -> str:
    names = [f"“{file.name}”" for _, files in request.FILES.lists() for file in files]
    return ", ".join(names + [words for name, words in _NEVER_SENT_BACK.items() if request.POST.get(name)])


def redirect_with_secret(request: Request, path: str, secret: str) -> HttpResponse:
    """Redirect to a page that shows a new secret once, so that reloading it makes no other."""
    request.session[f"secret:{path}"] = encrypt(secret)
    return redirect(f"{path}?new")


def take_secret(request: Request) -> str:
    """Return the secret that was left for this page, once. Otherwise it is empty."""
    if "new" not in request.GET or request.method != "GET" or request.htmx:
        return ""
    secret = decrypt(request.session.pop(f"secret:{request.path}", ""), "secret")
    if not secret:
        messages.info(request, "A new secret or link is shown only once. Reloading has not changed it.")
    return secret


def plain_text(text: str) -> HttpResponse:
    return HttpResponse(text, content_type="text/plain; charset=utf-8")


def download(filename: str, content: bytes) -> HttpResponse:
    return HttpResponse(content, headers=_download_headers(filename))


def text_or_download(request: Request, text: str, title: str, ending: str) -> HttpResponse:
    if "download" not in request.GET:
        return plain_text(text)
    return download(f"{slugify(title, allow_unicode=True)[:60] or 'output'}.{ending}", f"{text}\n".encode())


def streamed_download(request: Request, filename: str, chunks: Iterator[bytes]) -> StreamingHttpResponse:
    async def one_by_one() -> AsyncIterator[bytes]:
        """Yield the chunks asynchronously. Under ASGI, Django reads a plain iterator to its end first."""
        while (chunk := await sync_to_async(lambda: next(chunks, None))()) is not None:
            yield chunk

    return StreamingHttpResponse(
        one_by_one() if isinstance(request, ASGIRequest) else chunks, headers=_download_headers(filename)
    )


def _download_headers(filename: str) -> dict[str, str]:
    """Return a download's headers. It is always plain bytes, so that no file can run as a page of ours."""
    disposition = content_disposition_header(True, filename) or "attachment"
    return {"Content-Disposition": disposition, "Content-Type": "application/octet-stream"}


def page_of(request: Request, rows: QuerySet[M], size: int, *, is_sifted: bool = False) -> Page[M]:
    wanted = max(number_in(parameter(request, "page")), 1)
    # A search or a sifted list has to read each row that it counts, and many that it does not.
    step = 100 if is_sifted or parameter(request, "q") else 1000
    return CappedPaginator(rows, size, wanted=wanted, step=step).get_page(wanted)


if TYPE_CHECKING:
    _Paginator = Paginator[Any]
else:
    _Paginator = Paginator


class CappedPaginator(_Paginator):
    """Pages a list that may be too long to count: it counts to the next `step` past the wanted page."""

    def __init__(self, rows: QuerySet[Any], size: int, *, wanted: int, step: int) -> None:
        super().__init__(rows, size)
        self._rows, self._most = rows, wanted * size + -(wanted * size) % step

    @cached_property
    def count(self) -> int:
        return len(self._keys) if self._most <= MOST_KEYS else int(self._keys.count())

    def page(self, number: int | str) -> "Page[Any]":
        """Return a page, without searching again for rows that the count has found."""
        if self._most > MOST_KEYS:
            return super().page(number)
        number = self.validate_number(number)
        keys = self._keys[(number - 1) * self.per_page : number * self.per_page]
        return Page(self._rows.filter(pk__in=keys), number, self)

    @cached_property
    def _keys(self) -> Any:
        return self._rows.values_list("pk", flat=True)[: self._most + 1]

    @property
    def size_in_words(self) -> str:
        return f"more than {self._most:,}" if self.count > self._most else f"{self.count:,}"
