from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse

from agentrq.dashboard.http import Request
from agentrq.operating import heartbeats
from foundation.accounts.models import User
from workspaces.models import Need


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        User.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "the database is not answering"}, status=503)
    return JsonResponse({"status": "ok"})


def status(request: Request) -> JsonResponse:
    """What an open page asks for now and then, even if it is hidden or has no live updates."""
    needs = Need.objects.visible_to(request.actor).count()
    return JsonResponse({"needs": needs, "hasWorker": heartbeats.living().exists()})
