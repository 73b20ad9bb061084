"""The Celery jobs of tasks, and their part of the sweep."""

from celery import shared_task
from django.conf import settings
from django.db.models.functions import Now

from foundation.database.leases import Seats
from foundation.database.prepared import is_any_due, prepared
from foundation.signals import wake
from tasks import queries
from tasks.agent.runner import run_next_task
from tasks.external.reservations import abandoned_runs
from tasks.lifecycle import changing, move
from tasks.models import Task, TaskQuerySet
from tasks.queue import ThreadWaker, resume_what_has_room, waiting_needlessly, wake_if_ready
from tasks.reference.index import due, index_next
from tasks.runs import take_over
from tasks.states import Move
from tasks.tools.servers.listing import list_next_server, servers_to_list
from workspaces.notices import sync_budget_notices

INDEX_THREADS = 1
LISTING_THREADS = 2
_seats = Seats(settings.RUN_THREADS)
_index_seats = Seats(INDEX_THREADS)
_listing_seats = Seats(LISTING_THREADS)


@shared_task(name="run_tasks")
def run_tasks() -> None:
    waker = ThreadWaker()
    _seats.work_through(lambda: run_next_task(waker.pass_on))


@shared_task(name="index_reference")
def index_reference() -> None:
    _index_seats.work_through(index_next)


@shared_task(name="list_tools")
def list_tools() -> None:
    _listing_seats.work_through(list_next_server)


def follow_news() -> None:
    """Wake a thread if a change has freed a task. One that runs tasks looks for its next anyway."""
    if not _seats.is_seated():
        wake_if_ready()


def sweep() -> None:
    if prepared(due)().exists():
        wake("index_reference")
    for run in [*queries.lapsed_runs(), *abandoned_runs()]:
        take_over(run)
    if is_any_due(Task, "resume_at"):
        _resume(Task.objects.filter(resume_at__lte=Now()))
    if prepared(waiting_needlessly)().exists():
        _resume(waiting_needlessly())
    if prepared(servers_to_list)().exists():
        wake("list_tools")
    resume_what_has_room()
    sync_budget_notices()
    wake_if_ready()


def _resume(due: TaskQuerySet) -> None:
    for task in due.all():
        with changing(task):
            if due.filter(pk=task.pk).exists():
                move(task, Move.RESUME)
