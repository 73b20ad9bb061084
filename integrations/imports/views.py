"""The pages that import tasks, requests and examples."""

from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.accounts.actors import Role
from foundation.errors import Refused
from foundation.pages.forms import TableForm
from foundation.pages.http import Request, is_unchanged, no_news, parameter, posted, show
from integrations.imports import services
from integrations.imports.examples import import_examples, preview_examples
from integrations.imports.forms import ChoiceForm, UploadForm
from integrations.imports.models import Import
from integrations.imports.rows import Heading, first_row, heading_of, is_enough, read_rows
from workspaces.shortcuts import get_workspace

ROWS_PREVIEWED = 10
IMPORTS_LISTED = 20


def upload(request: Request) -> HttpResponse:
    services.require_may_import(request.actor)
    form = UploadForm(posted(request), request.FILES or None, request.actor, parameter(request, "workspace"))
    refusal = ""
    if form.is_valid():
        sent, name = form.cleaned_data, str(request.FILES["file"])
        try:
            draft = services.upload(name, sent["file"], sent["workspace"], sent["encoding"], by=request.actor)
            return redirect(draft)
        except Refused as error:
            refusal = str(error)
    recent = services.imports_seen_by(request.actor)[:IMPORTS_LISTED]
    context = {"form": form, "faults": refusal.splitlines(), "recent": recent}
    return show(request, "integrations/imports/upload.html", context, refusal=refusal)


def detail(request: Request, import_id: str) -> HttpResponse:
    shown = _get_import(request, import_id)
    if shown.state == Import.State.DRAFT:
        return _preview(request, shown)
    if request.method == "POST":
        # The button was pressed twice.
        return redirect(shown)
    cursor = f"{shown.state}-{shown.rows_done}"
    if is_unchanged(request, cursor):
        return no_news()
    return show(request, "integrations/imports/progress.html", {"import": shown, "cursor": cursor})


@require_POST
def cancel(request: Request, import_id: str) -> HttpResponse:
    cancelled = _get_import(request, import_id)
    services.cancel(cancelled, by=request.actor)
    if cancelled.state != Import.State.DRAFT:
        return redirect(cancelled)
    messages.success(request, "The file was deleted.")
    return redirect("new_import")


def _get_import(request: Request, import_id: str) -> Import:
    found = get_object_or_404(services.imports_seen_by(request.actor), pk=import_id)
    services.require_may_import(request.actor)
    return found


def _preview(request: Request, draft: Import) -> HttpResponse:
    data, refusal = services.file_of(draft) or b"", ""
    heading = Heading(0, {}, list(dict.fromkeys(filter(None, draft.chosen.values()))))
    # Reading the rows, below, gives the same refusal.
    with suppress(Refused):
        heading = heading_of(data, draft.encoding, draft.header_line)
    form = ChoiceForm(posted(request), request.actor, draft, heading)
    context: dict[str, Any] = {"import": draft, "form": form}
    try:
        if form.is_valid():
            is_as_previewed = form.choice().header_line == draft.header_line
            services.choose(draft, form.choice(), by=request.actor)
            if "start" in request.POST and is_as_previewed:
                services.start(draft, form.choice(), by=request.actor, again=request.POST["start"] == "again")
            return redirect(draft)
    except Refused as error:
        refusal = str(error)
    if refusal or not heading.columns or is_enough(draft.chosen):
        context |= _as_read(request, draft, data, refusal)
    else:
        # It is only a help. Any fault of the file is named once a column is chosen.
        with suppress(Refused):
            context["first_row"] = list(first_row(data, heading, draft.encoding).items())
    return show(request, "integrations/imports/preview.html", context, refusal=refusal)


def _as_read(request: Request, draft: Import, data: bytes, refusal: str) -> dict[str, Any]:
    try:
        table = read_rows(data, draft.chosen, draft.encoding, draft.header_line)
    except Refused as error:
        return {"faults": str(error).splitlines()}
    earlier = services.earlier_import(draft.digest, draft.workspace, request.actor)
    warning = services.warning_about(earlier) if earlier else ""
    return {
        "table": table,
        "first_rows": table.rows[:ROWS_PREVIEWED],
        "notes": services.notes_on(table, draft.workspace),
        "warning": warning,
        "faults": [] if refusal == warning else refusal.splitlines(),
    }


def examples(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    request.actor.require(Role.REVIEWER, workspace.id)
    form = TableForm(posted(request), request.FILES or None)
    context: dict[str, Any] = {"workspace": workspace, "form": form}
    refusal = ""
    if form.is_valid():
        data, encoding = form.cleaned_data["file"], form.cleaned_data["encoding"]
        try:
            if "check" in request.POST:
                table = preview_examples(workspace, data, by=request.actor, encoding=encoding)
                context |= {"table": table, "first_rows": table.rows[:ROWS_PREVIEWED]}
            else:
                # No redirect: its notes must outlast a toast, and sending the file again adds nothing.
                context["imported"] = import_examples(workspace, data, by=request.actor, encoding=encoding)
        except Refused as error:
            refusal = str(error)
    context["faults"] = refusal.splitlines()
    return show(request, "integrations/imports/examples.html", context, refusal=refusal)
