from celery import shared_task

from foundation.database.leases import Seats
from workspaces.memory.index import embed_next_examples

EMBED_THREADS = 1
_seats = Seats(EMBED_THREADS)


@shared_task(name="embed_examples")
def embed_examples() -> None:
    """Embed a backlog of examples. No sweep looks for one: a recall that meets it wakes this job."""
    _seats.work_through(embed_next_examples)
