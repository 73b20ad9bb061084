from celery import shared_task
from django.conf import settings

from foundation.leases import Seats
from foundation.llm.embeddings import unavailable_reason
from foundation.news import wake
from supervision.routing.vectors import embed_next_samples, waiting_samples

EMBED_THREADS = 1
_seats = Seats(EMBED_THREADS)


@shared_task(name="embed_samples")
def embed_samples() -> None:
    _seats.work_through(embed_next_samples)


def sweep() -> None:
    if not unavailable_reason() and waiting_samples(settings.EMBEDDING_MODEL).exists():
        wake("embed_samples")
