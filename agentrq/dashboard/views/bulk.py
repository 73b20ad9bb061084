from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from agentrq.dashboard.forms.bulk import ChoiceForm, UploadForm
from agentrq.dashboard.http import Request, is_unchanged, no_news, parameter, posted, show
from foundation.errors import Refused
from integrations.bulk import imports
from integrations.bulk.rows import Heading, first_row, heading_of, is_enough, read_rows
from integrations.models import Import

ROWS_PREVIEWED = 10
IMPORTS_LISTED = 20


def upload(request: Request) -> HttpResponse:
    imports.require_may_import(request.actor)
    form = UploadForm(posted(request), request.FILES or None, request.actor, parameter(request, "workspace"))
    refusal = ""
    if form.is_valid():
        sent, name = form.cleaned_data, str(request.FILES["file"])
        try:
            draft = imports.upload(name, sent["file"], sent["workspace"], sent["encoding"], by=request.actor)
            return redirect(draft)
        except Refused as error:
            refusal = str(error)
    recent = imports.imports_seen_by(request.actor)[:IMPORTS_LISTED]
    context = {"form": form, "faults": refusal.splitlines(), "recent": recent}
    return show(request, "imports/upload.html", context, refusal=refusal)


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
    return show(request, "imports/progress.html", {"import": shown, "cursor": cursor})


@require_POST
def cancel(request: Request, import_id: str) -> HttpResponse:
    cancelled = _get_import(request, import_id)
    imports.cancel(cancelled, by=request.actor)
    if cancelled.state != Import.State.DRAFT:
        return redirect(cancelled)
    messages.success(request, "The file was deleted.")
    return redirect("new_import")


def _get_import(request: Request, import_id: str) -> Import:
    found = get_object_or_404(imports.imports_seen_by(request.actor), pk=import_id)
    imports.require_may_import(request.actor)
    return found


def _preview(request: Request, draft: Import) -> HttpResponse:
    data, refusal = imports.file_of(draft) or b"", ""
    heading = Heading(0, {}, list(dict.fromkeys(filter(None, draft.chosen.values()))))
    # Reading the rows, below, gives the same refusal.
    with suppress(Refused):
        heading = heading_of(data, draft.encoding, draft.header_line)
    form = ChoiceForm(posted(request), request.actor, draft, heading)
    context: dict[str, Any] = {"import": draft, "form": form}
    try:
        if form.is_valid():
            is_as_previewed = form.choice().header_line == draft.header_line
            imports.choose(draft, form.choice(), by=request.actor)
            if "start" in request.POST and is_as_previewed:
                imports.start(draft, form.choice(), by=request.actor, again=request.POST["start"] == "again")
            return redirect(draft)
    except Refused as error:
        refusal = str(error)
    if refusal or not heading.columns or is_enough(draft.chosen):
        context |= _as_read(request, draft, data, refusal)
    else:
        # It is only a help. Any fault of the file is named once a column is chosen.
        with suppress(Refused):
            context["first_row"] = list(first_row(data, heading, draft.encoding).items())
    return show(request, "imports/preview.html", context, refusal=refusal)


def _as_read(request: Request, draft: Import, data: bytes, refusal: str) -> dict[str, Any]:
    try:
        table = read_rows(data, draft.chosen, draft.encoding, draft.header_line)
    except Refused as error:
        return {"faults": str(error).splitlines()}
    earlier = imports.earlier_import(draft.digest, draft.workspace, request.actor)
    warning = imports.warning_about(earlier) if earlier else ""
    return {
        "table": table,
        "first_rows": table.rows[:ROWS_PREVIEWED],
        "notes": imports.notes_on(table, draft.workspace),
        "warning": warning,
        "faults": [] if refusal == warning else refusal.splitlines(),
    }
