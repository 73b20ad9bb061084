from typing import Any

from django.http import HttpResponse

from agentrq.dashboard.forms.imports import TableForm
from agentrq.dashboard.http import Request, get_workspace, posted, show
from foundation.accounts.actors import Role
from foundation.errors import Refused
from integrations.examples import import_examples, preview_examples

ROWS_PREVIEWED = 10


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
    return show(request, "imports/examples.html", context, refusal=refusal)
