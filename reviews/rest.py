from datetime import datetime
from typing import Annotated, Literal

from ninja import Query, Router
from pydantic import Field

from foundation.api.paging import Page, Paging, page_after
from foundation.api.schemas import From, Input, Schema, field_names, visible_row
from foundation.errors import Refused
from reviews import models, services
from reviews.services import Judgement
from tasks.shortcuts import visible_output, visible_task
from workspaces.schemas import WorkspaceName
from workspaces.shortcuts import in_workspace
from workspaces.tokens.auth import Call

router = Router(tags=["Verdicts"], by_alias=True)
VerdictKind = Literal["approve", "edit", "revise", "reject", "escalate"]
Cause = Literal["worker", "brief", "wrong_worker"]


class Verdict(Schema):
    id: str
    task_id: str
    workspace_id: str
    output_id: Annotated[str, Field(description="The version that was judged.")]
    edited_output_id: Annotated[str | None, Field(description="The version that an edit made.")]
    kind: VerdictKind
    note: str
    cause: Cause
    this_task_only: bool
    is_automatic: Annotated[bool, Field(description="The built-in judge gave it.")]
    created_by: Annotated[str, From("by_name")]
    created_at: datetime
    undone_at: datetime | None


class NewVerdict(Input):
    output_id: Annotated[str, Field(description="The version that you read.")]
    kind: VerdictKind
    note: Annotated[str, Field(description='Needed for "revise" and "reject". It becomes a lesson.')] = ""
    edited_output: Annotated[str, Field(description='For "edit": the whole corrected text.')] = ""
    cause: Annotated[Cause, Field(description='Whose fault it is. Only "worker" teaches the worker.')] = (
        "worker"
    )
    this_task_only: Annotated[bool, Field(description="Learn nothing from the note or the edit.")] = False


@router.post("/verdicts", response={201: Verdict})
@field_names({"output": "editedOutput"})
def record_verdict(request: Call, body: NewVerdict) -> Verdict:
    """Judge an output. "approve" and "edit" end its task and make it an example; "revise" sends it back with
    your note; "reject" ends it; "escalate" leaves it for an admin."""
    if body.edited_output and body.kind != "edit":
        raise Refused('editedOutput goes with the kind "edit".', field="output")
    kind, cause = models.Verdict.Kind(body.kind), models.Verdict.Cause(body.cause)
    judgement = Judgement(kind, body.note, body.edited_output, cause, body.this_task_only)
    return Verdict.read(
        services.record_verdict(visible_output(request, body.output_id), judgement, by=request.actor)
    )


class Verdicts(Page):
    items: list[Verdict]


class VerdictFilters(Paging):
    workspace: WorkspaceName = ""
    task_id: str = ""


@router.get("/verdicts", response=Verdicts)
def list_verdicts(request: Call, filters: Query[VerdictFilters]) -> Verdicts:
    """Newest first, with those that were undone."""
    rows = models.Verdict.objects.visible_to(request.actor).filter(in_workspace(request, filters.workspace))
    if filters.task_id:
        rows = rows.filter(task=visible_task(request, filters.task_id))
    page, cursor = page_after(rows, filters)
    return Verdicts(items=list(map(Verdict.read, page)), next_cursor=cursor)


@router.post("/verdicts/{id}/undo", response=Verdict)
def undo_verdict(request: Call, id: str) -> Verdict:
    """Put the output back in review and take back what the verdict taught, unless it is too late."""
    verdict = visible_row(models.Verdict.objects.visible_to(request.actor), id, "verdict")
    services.undo_verdict(verdict, by=request.actor)
    return Verdict.read(verdict)
