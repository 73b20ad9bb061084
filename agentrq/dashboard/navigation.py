from functools import cache
from typing import Any

from django.http import HttpRequest

from agentrq.dashboard.http import is_poll
from workspaces.models import Need


def navigation(request: HttpRequest) -> dict[str, Any]:
    actor = getattr(request, "actor", None)
    if actor is None:
        return {}
    return {
        "actor": actor,
        "is_poll": is_poll(request),
        "here": request.get_full_path(),
        "need_count": cache(lambda: Need.objects.visible_to(actor).count()),
    }
