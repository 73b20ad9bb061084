from django.db.models import BigIntegerField, Count, Func, Max, Subquery, Sum
from django.http import HttpResponse

from agentrq.dashboard.http import Request, is_unchanged, no_news, page_of, parameter, show
from agentrq.dashboard.last_verdict import last_verdict
from agentrq.dashboard.need_cards import need_cards
from workspaces.models import Need, Workspace, Workspaces

PAGE_SIZE = 25
NOTICES = (Need.Kind.MODEL, Need.Kind.BUDGET)


def needs_you(request: Request) -> HttpResponse:
    workspaces = Workspace.objects.visible_to(request.actor).active()
    cursor = _cursor(workspaces)
    if is_unchanged(request, cursor):
        return no_news()
    needs = Need.objects.visible_to(request.actor)
    if kind := parameter(request, "kind"):
        needs = needs.filter(kind=kind)
    if workspace_id := parameter(request, "workspace"):
        needs = needs.filter(workspace_id=workspace_id)
    # These hold up other work, so they come first however new they are.
    notices = list(needs.filter(kind__in=NOTICES))
    page = page_of(request, needs.exclude(kind__in=NOTICES), PAGE_SIZE)
    context = {
        "cursor": cursor,
        "page": page,
        "cards": need_cards([*notices, *page], request.actor),
        "workspaces": workspaces,
        "lasting": [workspace for workspace in workspaces if not workspace.is_temporary],
        "kinds": Need.Kind.choices,
        "is_filtered": bool(kind or workspace_id),
        "last": last_verdict(request.actor),
    }
    return show(request, "home.html", context)


def _cursor(workspaces: Workspaces) -> str:
    """Needs of no workspace raise no pulse. Their ids only rise, so their count and sum tell of a change."""
    rows = Need.objects.filter(workspace=None).order_by()
    count, total = (
        Max(Subquery(rows.values_list(Func("id", function=name, output_field=BigIntegerField()))))
        for name in ("COUNT", "SUM")
    )
    return ".".join(
        map(str, workspaces.aggregate(Count("id"), Sum("pulse"), count=count, total=total).values())
    )
