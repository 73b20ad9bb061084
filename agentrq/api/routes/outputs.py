from django.http import HttpResponse
from ninja import Query, Router

from agentrq.api.access import Bearer, Call, Kind
from agentrq.api.finding import may_read, missing, output_of, requests_of, task_of
from agentrq.api.paging import Paging, page_after
from agentrq.api.routing import DOWNLOAD
from agentrq.api.schemas.outputs import Output, Outputs
from agentrq.dashboard.http import download
from supervision.models import RequestFile
from tasks.models import Attachment, StoredFile
from workspaces.shapes import ShapeKind

router = Router(tags=["Outputs"], by_alias=True)


@router.get("/tasks/{id}/outputs", response=Outputs, auth=Bearer(Kind.SUBMIT_ONLY))
def list_outputs(request: Call, id: str, filters: Query[Paging]) -> Outputs:
    """Every version of a task's output, newest first, with its files."""
    page, cursor = page_after(task_of(request, id).outputs.all(), filters)
    return Outputs(items=Output.of_all(page), next_cursor=cursor)


@router.get("/outputs/{id}", response=Output, auth=Bearer(Kind.SUBMIT_ONLY))
def get_output(request: Call, id: str) -> Output:
    """One version. Its text never changes, unless its task is erased."""
    return Output.of(output_of(request, id))


@router.get("/outputs/{id}/download", openapi_extra=DOWNLOAD, auth=Bearer(Kind.SUBMIT_ONLY))
def download_output(request: Call, id: str) -> HttpResponse:
    """Its text alone, as a file in UTF-8."""
    output = output_of(request, id)
    ending = "json" if output.shape_kind == ShapeKind.JSON else "md"
    return download(f"{output.task_id}-v{output.version}.{ending}", output.text.encode())


@router.get("/files/{id}", openapi_extra=DOWNLOAD, auth=Bearer(Kind.WORKER, Kind.SUBMIT_ONLY))
def download_file(request: Call, id: str) -> HttpResponse:
    """A file of an output, or an attachment of a task or a request."""
    file = _file_of(request, id)
    if file is None:
        raise missing("file")
    return download(file.filename, file.content)


def _file_of(call: Call, file_id: str) -> StoredFile | None:
    if file := Attachment.objects.filter(call.actor.scope("task__workspace_id"), pk=file_id).first():
        return file if may_read(call, file.task) else None
    return RequestFile.objects.filter(request__in=requests_of(call), pk=file_id).first()
