from django.http import HttpResponse

from agentrq.dashboard.http import Request, is_unchanged, no_news, page_of, parameter, show
from agentrq.dashboard.last_verdict import last_verdict
from agentrq.dashboard.need_cards import need_cards
from workspaces.models import Need, Workspace

PAGE_SIZE = 25


def needs_you(request: Request) -> HttpResponse:
    workspaces = Workspace.objects.visible_to(request.actor).active()
    cursor = workspaces.cursor()
    if is_unchanged(request, cursor):
        return no_news()
    needs = Need.objects.visible_to(request.actor)
    if kind := parameter(request, "kind"):
        needs = needs.filter(kind=kind)
    if workspace_id := parameter(request, "workspace"):
        needs = needs.filter(workspace_id=workspace_id)
    # A model that is down holds up everything else, so it comes first however new it is.
    notices = list(needs.filter(kind=Need.Kind.MODEL))
    page = page_of(request, needs.exclude(kind=Need.Kind.MODEL), PAGE_SIZE)
    context = {
        "cursor": cursor,
        "page": page,
        "cards": need_cards([*notices, *page]),
        "workspaces": workspaces,
        "kinds": Need.Kind.choices,
        "is_filtered": bool(kind or workspace_id),
        "last": last_verdict(request.actor),
    }
    return show(request, "home.html", context)
