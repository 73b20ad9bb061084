"""The page that tries out masking."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from foundation.accounts.actors import Role
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, posted, show
from tasks.privacy.masked_memory import flagged_lessons, try_masking
from workspaces.forms import MaskingForm
from workspaces.services import configure_workspace
from workspaces.shortcuts import get_workspace

LESSONS_SHOWN = 100


def masking(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    request.actor.require(Role.ADMIN, workspace.id)
    form = MaskingForm(posted(request), saved=lambda: {"mask_patterns": workspace.mask_patterns})
    masked = None
    if form.is_valid():
        with refusals_in(form):
            if "save" in request.POST:
                patterns = form.cleaned_data["mask_patterns"]
                configure_workspace(
                    workspace, by=request.actor, check=form.check_version, mask_patterns=patterns
                )
                messages.success(request, "Saved the patterns.")
                return redirect("masking", workspace.id)
            masked = try_masking(workspace, form.cleaned_data["text"], form.cleaned_data["mask_patterns"])
        workspace.refresh_from_db()
    lessons = flagged_lessons(workspace)
    context = {
        "workspace": workspace,
        "form": form,
        "masked": masked,
        "keeping": workspace.examples,
        "lessons": lessons[:LESSONS_SHOWN],
        "more_lessons": len(lessons[LESSONS_SHOWN:]),
    }
    return show(request, "tasks/privacy/masking.html", context)
