"""A trigger's payload is a copy of a task's text, and so is the work that was started from it."""

from django.db.models import Q, QuerySet

from foundation.accounts.actors import Actor
from integrations.erasure.reach import Reach, reach_of
from integrations.models import Firing, Launch, PayloadCopy, Publication
from supervision.models import Request
from tasks.models import Task
from workspaces.models import Need
from workspaces.privacy import ERASED

_EMPTY = Q(payload="", is_erased=False)


def sequels_of(first: Reach, by: Actor) -> list[Task | Request]:
    """All other work that has its payloads or its details, and whatever that has led to in turn."""
    seen = first.ids
    sequels: list[Task | Request] = []
    unvisited = [first]
    while unvisited:
        for work in next_sequels(unvisited.pop()):
            if work.id not in seen:
                seen.add(work.id)
                sequels.append(work)
                unvisited.append(reach_of(work, by=by))
    return sequels


def next_sequels(reach: Reach) -> list[Task | Request]:
    copies = PayloadCopy.objects.filter(Q(source__in=reach.task_ids) | Q(firing_id__in=_causes_of(reach)))
    links: list[Launch | PayloadCopy] = [
        *_launches_of(reach).select_related("task", "request"),
        *copies.select_related("task", "request"),
    ]
    started = [work for each in links if (work := each.task or each.request) and work.title != ERASED]
    return [*started, *reach.reusers]


def lock_launches(reach: Reach) -> None:
    """Before any request or workspace. One that is starting with a payload is waited for."""
    list(_launches_of(reach).order_by("pk").select_for_update().values_list("pk"))


def erase_payloads(reach: Reach) -> None:
    Publication.objects.filter(task__in=reach.task_ids).delete()
    firings = _firings_of(reach).exclude(payload="")
    Need.objects.filter(subject_id__in=Launch.objects.filter(firing__in=firings).values("id")).delete()
    firings.update(payload="", is_erased=True)


def _launches_of(reach: Reach) -> QuerySet[Launch]:
    return Launch.objects.filter(firing__in=_firings_of(reach).exclude(_EMPTY))


def _firings_of(reach: Reach) -> QuerySet[Firing]:
    """Those that it fired, and the one that started it."""
    return Firing.objects.filter(Q(task__in=reach.task_ids) | Q(pk__in=_causes_of(reach)))


def _causes_of(reach: Reach) -> list[str]:
    """The ids of the firings that started it."""
    started = Q(task__in=reach.task_ids) | (Q(request=reach.request) if reach.request else Q())
    return [
        *Launch.objects.filter(started).exclude(firing=None).values_list("firing", flat=True),
        *PayloadCopy.objects.filter(started).values_list("firing_id", flat=True),
    ]
