from functools import cache
from typing import Any

from django.http import HttpRequest

from agentrq.dashboard.http import is_poll
from agentrq.operating import heartbeats
from workspaces.models import Need

SUPERVISOR_TABS = ("routing", "briefs", "judging", "specialists", "budgets", "supervisor")


def navigation(request: HttpRequest) -> dict[str, Any]:
    actor = getattr(request, "actor", None)
    if actor is None:
        return {}
    return {
        "actor": actor,
        "is_poll": is_poll(request),
        "in_supervisor_tabs": getattr(request.resolver_match, "url_name", "") in SUPERVISOR_TABS,
        "in_insights": request.path_info.startswith("/insights/"),
        "here": request.get_full_path(),
        "has_worker": lambda: heartbeats.living().exists(),
        "need_count": cache(lambda: Need.objects.visible_to(actor).count()),
    }
