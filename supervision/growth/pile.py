"""The pile of recent work for which the router found no worker, with what people then said of it."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Left
from django.utils import timezone

from supervision.growth.findings import WINDOW
from supervision.growth.space import Space, Text
from supervision.models import Decision, Request, Step
from supervision.routing.texts import EXCERPT, gist
from workspaces.privacy import ERASED

REQUESTS_READ = 600
STEPS_READ = 200
_CHOOSERS = (Decision.Decider.PERSON, Decision.Decider.PROPOSAL)


@dataclass(frozen=True, eq=False)
class Unserved:
    text: Text
    request_id: str
    is_waiting: bool = False
    none_fits_at: datetime | None = None
    # The workspace that somebody gave it to after all.
    chosen_id: str | None = None
    had_specialist: bool = False


Group = list[Unserved]


def without_worker(group: Group) -> Group:
    return [each for each in group if not each.chosen_id]


def pile_of_unserved(space: Space) -> list[Unserved]:
    """Not the requests of people who see only some workspaces, since another may well fit those."""
    return [*_requests(space), *_specialists_steps(space)]


def _requests(space: Space) -> list[Unserved]:
    decisions = Decision.objects.filter(request=OuterRef("pk"))
    is_left = Exists(decisions.filter(decider=Decision.Decider.NOBODY))
    is_served = Exists(decisions.filter(decider__in=(Decision.Decider.PROPOSAL, Decision.Decider.PLANNER)))
    requests = Request.objects.filter(
        Q(is_left, ~is_served) | Q(state=Request.State.UNROUTED) | Q(none_fits_at__isnull=False),
        created_at__gte=timezone.now() - WINDOW,
        scope__isnull=True,
    ).exclude(text=ERASED)
    rows = list(
        requests.values_list("id", Left("text", 2 * EXCERPT), "state", "none_fits_at")[:REQUESTS_READ]
    )
    unserved = (Request.State.UNROUTED, Request.State.CANCELLED)
    served = [each for each, _, state, _ in rows if state not in unserved]
    chosen = dict(
        Decision.objects.filter(request__in=served, decider__in=_CHOOSERS).values_list("request", "workspace")
    )
    rows = [row for row in rows if row[2] in unserved or row[0] in chosen]
    texts = space.stored({each: gist(text) for each, text, _, _ in rows})
    return [
        Unserved(text, each, state == Request.State.UNROUTED, none_fits_at, chosen.get(each))
        for text, (each, _, state, none_fits_at) in zip(texts, rows, strict=True)
    ]


def _specialists_steps(space: Space) -> list[Unserved]:
    steps = Step.objects.filter(
        workspace__is_temporary=True, workspace__created_at__gte=timezone.now() - WINDOW
    )
    rows = (
        steps.exclude(specialist_role="")
        .order_by("-workspace__created_at")
        .values_list("id", "request", "specialist_role", Left("goal", EXCERPT))
    )
    # Several steps of one request are one occasion.
    firsts = {(request_id, role): (each, goal) for each, request_id, role, goal in rows[:STEPS_READ]}
    texts = space.stored({each: f"{role}: {goal}" for (_, role), (each, goal) in firsts.items()})
    return [
        Unserved(text, request_id, had_specialist=True)
        for text, (request_id, _) in zip(texts, firsts, strict=True)
    ]
