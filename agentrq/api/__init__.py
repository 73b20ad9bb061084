"""The REST API at /api/v1/. Its routes are in each app's `api.py`, and `gateway` has the NinjaAPI."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt


@csrf_exempt
@login_not_required
def api(request: HttpRequest) -> HttpResponse:
    """Answer a call to /api/v1/. It reads no cookie, so there is nothing for another site to forge."""
    # Building its schemas takes time, which a start need not wait for.
    from agentrq.api.gateway import answer

    return answer(request)
