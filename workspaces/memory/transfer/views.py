"""Exporting memory, and importing it after a preview."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import Http404, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.text import slugify

from foundation.accounts.actors import Role
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, download, number_in, parameter, posted, show
from foundation.text import estimate_tokens
from workspaces.forms import MemoryFileForm
from workspaces.memory.models import ImportPreview
from workspaces.memory.transfer import services
from workspaces.memory.transfer.formats import read_file, refuse_if_large
from workspaces.shortcuts import get_workspace

PAGE_SIZE = 100


def export(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    if not (asked := parameter(request, "format")):
        counts = dict(workspace.memory.active().values_list("kind").annotate(count=Count("*")))
        return show(
            request,
            "workspaces/memory/transfer/export_memory.html",
            {"workspace": workspace, "counts": counts},
        )
    if asked not in ("markdown", "json"):
        raise Http404
    form: services.Format = "json" if asked == "json" else "markdown"
    parts = list(services.in_parts(services.exported_items(workspace).iterator()))
    texts = (services.export_memory(workspace, part, form, by=request.actor) for part in parts)
    name, ending = slugify(f"{workspace.name} memory", allow_unicode=True), "json" if form == "json" else "md"
    if len(parts) == 1:
        return download(f"{name}.{ending}", next(texts).encode())
    with ZipFile(content := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for number, text in enumerate(texts, 1):
            archive.writestr(f"{name}-{number}.{ending}", text)
    return download(f"{name}.zip", content.getvalue())


def upload(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    request.actor.require(Role.REVIEWER, workspace.id)
    if preview_id := parameter(request, "preview"):
        if preview := services.open_previews(workspace, request.actor).filter(pk=preview_id).first():
            return _answer(request, preview) if request.method == "POST" else _preview(request, preview)
        messages.error(request, services.GONE)
        return redirect(request.path)
    form = MemoryFileForm(posted(request), request.FILES or None)
    if form.is_valid():
        with refusals_in(form):
            file = form.cleaned_data["file"]
            refuse_if_large(file.size)
            preview = services.start_preview(
                workspace, file.name, read_file(file.read(), file.name), by=request.actor
            )
            return redirect(f"{request.path}?preview={preview.id}")
    return show(
        request, "workspaces/memory/transfer/import_memory.html", {"workspace": workspace, "form": form}
    )


def _preview(request: Request, preview: ImportPreview) -> HttpResponse:
    candidates = services.candidates_in(preview.workspace, services.entries_of(preview))
    unticked = set(preview.unticked)
    new = [each for each in candidates if not each.obstacle]
    context = {
        "workspace": preview.workspace,
        "preview": preview,
        "page": Paginator(candidates, PAGE_SIZE).get_page(parameter(request, "page")),
        "unticked": unticked,
        "new_count": len(new),
        "left_out": len(candidates) - len(new),
        "lesson_tokens": sum(estimate_tokens(each.entry.text) for each in new if each.entry.is_lesson),
    }
    return show(request, "workspaces/memory/transfer/import_preview.html", context)


def _answer(request: Request, preview: ImportPreview) -> HttpResponse:
    tab = reverse("memory", args=[preview.workspace_id])
    if "cancel" in request.POST:
        services.cancel_preview(preview, by=request.actor)
        return redirect(tab)
    shown = [number_in(number) for number in request.POST.get("shown", "").split()]
    ticked = [number_in(number) for number in request.POST.getlist("ticked")]
    if "all" in request.POST or "none" in request.POST:
        shown = list(range(1, len(preview.entries) + 1))
        ticked = shown if "all" in request.POST else []
    services.choose(preview, shown, ticked, by=request.actor)
    if "import" not in request.POST:
        page = number_in(request.POST.get("page") or parameter(request, "page")) or 1
        return redirect(f"{request.path}?preview={preview.id}&page={page}")
    done = services.finish_preview(preview, by=request.actor)
    lessons = f"{done.lessons:,} lesson{pluralize(done.lessons)}"
    examples = f"{done.examples:,} example{pluralize(done.examples)}"
    rest = f"; left out {done.left_out:,}" if done.left_out else ""
    messages.success(request, f"Imported {lessons} and {examples}{rest}.")
    return redirect(f"{tab}?kind=example" if done.examples and not done.lessons else tab)
