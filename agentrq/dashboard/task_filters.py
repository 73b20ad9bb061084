"""The filters that a list of tasks and its download share."""

from datetime import UTC, date, datetime, time

from django.db.models import Q

from agentrq.dashboard.http import Request, parameter
from foundation.errors import Refused
from tasks.models import Priority, Task, Tasks
from tasks.states import AWAITING_VERDICT, UNFINISHED, State

NAMES = ("q", "state", "priority", "workspace", "from", "to")
STATES = [("open", "Open"), *State.choices, ("unreviewed", "Passed unreviewed")]


def is_filtered(request: Request) -> bool:
    return any(parameter(request, name) for name in NAMES)


def filtered_tasks(request: Request) -> Tasks:
    tasks = Task.objects.visible_to(request.actor)
    if workspace_id := parameter(request, "workspace"):
        tasks = tasks.filter(workspace=workspace_id)
    if (state := parameter(request, "state")) == "unreviewed":
        tasks = tasks.filter(is_unreviewed=True)
    elif state:
        tasks = tasks.filter(state__in=(*UNFINISHED, *AWAITING_VERDICT) if state == "open" else [state])
    if (priority := parameter(request, "priority")) in map(str, Priority.values):
        # The second half lets SQLite use the index, which leaves out the usual priority.
        tasks = tasks.filter(Q(priority=priority) & (~Q(priority=0) if int(priority) else Q()))
    for name, lookup, hour in (("from", "gte", time.min), ("to", "lte", time.max)):
        if day := parameter(request, name):
            tasks = tasks.filter(**{f"created_at__{lookup}": datetime.combine(_day(day), hour, UTC)})
    return tasks.mentioning(parameter(request, "q"))


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise Refused("Write a day like 2026-03-31.") from None
