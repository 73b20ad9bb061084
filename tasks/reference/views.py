"""The pages of reference material."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.accounts.actors import Role
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, download, is_unchanged, no_news, parameter, posted, show
from tasks.forms import ReferenceForm
from tasks.reference.index import search_reference
from tasks.reference.models import ReferenceFile
from tasks.reference.services import add_reference, delete_reference
from workspaces.shortcuts import get_workspace


def reference(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    cursor = str(workspace.pulse)
    if is_unchanged(request, cursor):
        return no_news()
    form = ReferenceForm(posted(request), request.FILES or None)
    if form.is_bound:
        request.actor.require(Role.ADMIN, workspace.id)
    if form.is_valid():
        with refusals_in(form):
            before = set(workspace.reference_files.values_list("filename", flat=True))
            added = add_reference(workspace, form.cleaned_data["attachments"], by=request.actor)
            done = (f"{'Replaced' if f.filename in before else 'Added'} “{f.filename}”." for f in added)
            messages.success(request, " ".join(done))
            return redirect("reference", workspace.id)
    query = parameter(request, "q")
    context = {
        "workspace": workspace,
        "cursor": "" if query else cursor,
        "form": form,
        "files": workspace.reference_files.all(),
        "query": query,
        "found": search_reference(workspace, query) if query else None,
    }
    return show(request, "tasks/reference/reference.html", context)


def reference_file(request: Request, reference_id: str) -> HttpResponse:
    file = _get_file(request, reference_id)
    return download(file.filename, file.content)


@require_POST
def delete(request: Request, reference_id: str) -> HttpResponse:
    file = _get_file(request, reference_id)
    delete_reference(file, by=request.actor)
    messages.success(request, f"Deleted “{file.filename}”.")
    return redirect("reference", file.workspace_id)


def _get_file(request: Request, reference_id: str) -> ReferenceFile:
    return get_object_or_404(ReferenceFile.objects.filter(request.actor.scope()), pk=reference_id)
