from celery import shared_task
from django.db.models.functions import Now

from foundation.leases import Seats
from foundation.news import wake
from reviews.distilling import distil_next_verdict
from reviews.models import Verdict

DISTIL_THREADS = 2
_seats = Seats(DISTIL_THREADS)


@shared_task(name="distil_verdicts")
def distil_verdicts() -> None:
    _seats.work_through(distil_next_verdict)


def sweep() -> None:
    if Verdict.objects.filter(distil_at__lte=Now()).exists():
        wake("distil_verdicts")
