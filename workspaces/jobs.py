from celery import shared_task

from foundation.database.leases import Seats
from workspaces.memory.index import embed_next_examples

EMBED_THREADS = 1
_seats = Seats(EMBED_THREADS)


@shared_task(name="embed_examples")
def embed_examples() -> None:
    """No sweep looks for this work: a recall that meets a backlog wakes it, and manages without it."""
    _seats.work_through(embed_next_examples)
