"""The cards that hold erased work's words, and the schedules that cards have made from it."""

from collections.abc import Collection, Iterable, Sequence

from django.db.models import Q, QuerySet

from integrations.automations.models import ErrandFile, Launch, Schedule
from supervision.cards.models import Card
from supervision.requests.models import Request
from tasks.models import Task
from workspaces.models import Workspace
from workspaces.privacy import ERASED


def cards_from(ids: set[str], reworded: Collection[Workspace]) -> QuerySet[Card]:
    """Find those that this work asked for or is copied in, and those of workers whose missions lose words."""
    copying = _naming(Card.objects.exclude(sources="").values_list("pk", "sources"), ids)
    missions = Q(workspace__in=reworded, kind="mission")
    return Card.objects.filter(Q(pk__in=copying) | Q(request__in=ids) | missions)


def schedules_from(ids: set[str]) -> list[Schedule]:
    copying = _naming(Schedule.objects.exclude(sources="").values_list("pk", "sources"), ids)
    return list(Schedule.objects.filter(pk__in=copying))


def work_started_by(schedules: Sequence[Schedule]) -> list[Task | Request]:
    launches = Launch.objects.filter(errand__in=schedules).select_related("task", "request")
    started = (each.task or each.request for each in launches.order_by("created_at"))
    return [work for work in started if work and work.title != ERASED]


def with_files_of(schedules: Sequence[Schedule], work: Sequence[Task | Request]) -> list[Task | Request]:
    """Pick the work that has a copy of one of the schedules' files."""
    files = set(ErrandFile.objects.filter(errand__in=schedules).values_list("filename", "size"))

    def has_one(each: Task | Request) -> bool:
        own = each.attachments if isinstance(each, Task) else each.files
        return not files.isdisjoint(own.values_list("filename", "size"))

    return list(filter(has_one, work)) if files else []


def _naming(rows: Iterable[tuple[str, str]], ids: set[str]) -> list[str]:
    return [pk for pk, sources in rows if not ids.isdisjoint(sources.split())]
