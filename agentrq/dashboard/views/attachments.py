from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404

from agentrq.dashboard.http import Request, download, show
from agentrq.dashboard.previews import picture_type, preview_as_read
from tasks.models import Attachment


def attachment(request: Request, attachment_id: str) -> HttpResponse:
    file = _get(request, attachment_id)
    return download(file.filename, file.content)


def preview(request: Request, attachment_id: str) -> HttpResponse:
    return show(request, "review/_preview.html", {"preview": preview_as_read(_get(request, attachment_id))})


def picture(request: Request, attachment_id: str) -> HttpResponse:
    """For an <img>, where no script of an SVG runs. Opened by itself, it is downloaded."""
    file = _get(request, attachment_id)
    if not (media_type := picture_type(file.filename, file.content)):
        raise Http404
    response = download(file.filename, file.content)
    response["Content-Type"] = media_type
    response["Content-Security-Policy"] = "default-src 'none'; style-src 'unsafe-inline'; sandbox"
    return response


def _get(request: Request, attachment_id: str) -> Attachment:
    return get_object_or_404(
        Attachment.objects.filter(request.actor.scope("task__workspace_id")), pk=attachment_id
    )
