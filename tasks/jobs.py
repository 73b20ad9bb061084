"""The Celery jobs of tasks, and their part of the sweep."""

from celery import shared_task
from django.conf import settings
from django.db.models.functions import Now

from foundation.database.prepared import is_any_due, prepared
from foundation.jobs import ThreadLimit, job
from foundation.signals import wake
from tasks import queries
from tasks.agent.runner import run_next_task
from tasks.code import upkeep
from tasks.code.models import Repository
from tasks.external.reservations import abandoned_runs
from tasks.external.services import hand_in_unanswered
from tasks.lifecycle import changing, move
from tasks.models import Task, TaskQuerySet
from tasks.queue import ThreadWaker, resume_what_has_room, waiting_needlessly, wake_if_ready
from tasks.reference.index import due, index_next
from tasks.runs import take_over
from tasks.states import Move
from tasks.tools.servers.listing import list_next_server, servers_to_list
from workspaces.notices import sync_budget_notices

index_reference = job("index_reference", index_next)
list_tools = job("list_tools", list_next_server, threads=2)
fetch_repositories = job("fetch_repositories", upkeep.fetch_next, threads=2)
remove_mirrors = job("remove_mirrors", upkeep.remove_mirrors)
_run_threads = ThreadLimit(settings.RUN_THREADS)


@shared_task(name="run_tasks")
def run_tasks() -> None:
    waker = ThreadWaker()
    _run_threads.work_through(lambda: run_next_task(waker.pass_on))


def follow_news() -> None:
    """Wake a thread if a change has freed a task. One that runs tasks looks for its next anyway."""
    if not _run_threads.is_working():
        wake_if_ready()


def sweep() -> None:
    if prepared(due)().exists():
        wake("index_reference")
    for run in [*queries.lapsed_runs(), *abandoned_runs()]:
        take_over(run)
    hand_in_unanswered()
    if is_any_due(Task, "resume_at"):
        _resume(Task.objects.filter(resume_at__lte=Now()))
    if prepared(waiting_needlessly)().exists():
        _resume(waiting_needlessly())
    if prepared(servers_to_list)().exists():
        wake("list_tools")
    if is_any_due(Repository, "fetch_at"):
        wake("fetch_repositories")
    resume_what_has_room()
    sync_budget_notices()
    wake_if_ready()


def _resume(due: TaskQuerySet) -> None:
    for task in due.all():
        with changing(task):
            if due.filter(pk=task.pk).exists():
                move(task, Move.RESUME)
