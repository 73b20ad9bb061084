from ninja import Query, Router

from agentrq.api.access import Call
from agentrq.api.filters import in_workspace
from agentrq.api.finding import found, output_of, task_of
from agentrq.api.paging import page_after
from agentrq.api.routing import field_names
from agentrq.api.schemas.verdicts import NewVerdict, Verdict, VerdictFilters, Verdicts
from foundation.errors import Refused
from reviews import models, verdicts

router = Router(tags=["Verdicts"], by_alias=True)


@router.post("/verdicts", response={201: Verdict})
@field_names({"output": "editedOutput"})
def record_verdict(request: Call, body: NewVerdict) -> Verdict:
    """Judge an output. "approve" and "edit" end its task and make it an example; "revise" sends it back with
    your note; "reject" ends it; "escalate" leaves it for an admin."""
    if body.edited_output and body.kind != "edit":
        raise Refused('editedOutput goes with the kind "edit".', field="output")
    kind, cause = models.Verdict.Kind(body.kind), models.Verdict.Cause(body.cause)
    judgement = verdicts.Judgement(kind, body.note, body.edited_output, cause, body.this_task_only)
    return Verdict.read(
        verdicts.record_verdict(output_of(request, body.output_id), judgement, by=request.actor)
    )


@router.get("/verdicts", response=Verdicts)
def list_verdicts(request: Call, filters: Query[VerdictFilters]) -> Verdicts:
    """Newest first, with those that were undone."""
    rows = models.Verdict.objects.visible_to(request.actor).filter(in_workspace(request, filters.workspace))
    if filters.task_id:
        rows = rows.filter(task=task_of(request, filters.task_id))
    page, cursor = page_after(rows, filters)
    return Verdicts(items=list(map(Verdict.read, page)), next_cursor=cursor)


@router.post("/verdicts/{id}/undo", response=Verdict)
def undo_verdict(request: Call, id: str) -> Verdict:
    """Put the output back in review and take back what the verdict taught, unless it is too late."""
    verdict = found(models.Verdict.objects.visible_to(request.actor), id, "verdict")
    verdicts.undo_verdict(verdict, by=request.actor)
    return Verdict.read(verdict)
