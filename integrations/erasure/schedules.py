"""The schedules that cards have made from erased work, and the copies of it that they have started."""

from collections.abc import Sequence

from integrations.automations.models import ErrandFile, Launch, Schedule
from supervision.requests.models import Request
from tasks.models import Task
from workspaces.privacy import ERASED


def schedules_from(ids: set[str]) -> list[Schedule]:
    made = Schedule.objects.exclude(sources="").defer("text")
    return [schedule for schedule in made if not ids.isdisjoint(schedule.sources.split())]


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
