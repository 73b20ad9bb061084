from django.http import HttpResponse
from ninja import Query, Router

from foundation.api.paging import Paging, page_after
from foundation.api.schemas import DOWNLOAD
from foundation.pages.http import download
from tasks.schemas import Output, Outputs
from tasks.shortcuts import visible_output, visible_task
from workspaces.shapes import ShapeKind
from workspaces.tokens.auth import Bearer, Call, Kind

router = Router(tags=["Outputs"], by_alias=True)


@router.get("/tasks/{id}/outputs", response=Outputs, auth=Bearer(Kind.SUBMIT_ONLY))
def list_outputs(request: Call, id: str, filters: Query[Paging]) -> Outputs:
    """Every version of a task's output, newest first, with its files."""
    page, cursor = page_after(visible_task(request, id).outputs.all(), filters)
    return Outputs(items=Output.of_all(page), next_cursor=cursor)


@router.get("/outputs/{id}", response=Output, auth=Bearer(Kind.SUBMIT_ONLY))
def get_output(request: Call, id: str) -> Output:
    """One version. Its text never changes, unless its task is erased."""
    return Output.of(visible_output(request, id))


@router.get("/outputs/{id}/download", openapi_extra=DOWNLOAD, auth=Bearer(Kind.SUBMIT_ONLY))
def download_output(request: Call, id: str) -> HttpResponse:
    """Its text alone, as a file in UTF-8."""
    output = visible_output(request, id)
    ending = "json" if output.shape_kind == ShapeKind.JSON else "md"
    return download(f"{output.task_id}-v{output.version}.{ending}", output.text.encode())
