from celery import shared_task
from django.db.models.functions import Now

from foundation.leases import Seats
from foundation.news import wake
from foundation.prepared import is_any_due, prepared
from supervision.growth import closing, looking, preparing
from supervision.models import GrowthRules, Proposal

GROWTH_THREADS = 3
_looking_seat, _preparing_seat, _tidying_seat = Seats(1), Seats(1), Seats(1)


@shared_task(name="look_at_the_team")
def look_at_the_team() -> None:
    _looking_seat.work_through(looking.look_if_due)


@shared_task(name="prepare_proposals")
def prepare_proposals() -> None:
    _preparing_seat.work_through(preparing.prepare_next_proposal)


@shared_task(name="follow_the_team")
def follow_the_team() -> None:
    _tidying_seat.work_through(lambda: preparing.tidy_proposals() or closing.follow_next_closed())


def sweep() -> None:
    if not GrowthRules.objects.filter(look_at__gt=Now()).exists():
        wake("look_at_the_team")
    if is_any_due(Proposal, "prepare_at"):
        wake("prepare_proposals")
    if prepared(closing.behind)().exists() or preparing.due_to_wake().exists():
        wake("follow_the_team")
