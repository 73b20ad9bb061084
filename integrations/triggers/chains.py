"""Which chain of triggers a task belongs to, however it came about."""

from django.db.models import Q

from foundation.accounts.actors import Actor
from integrations.models import Launch, Offshoot
from supervision.models import Piece, Redirect
from tasks.models import Run, Task


def launch_behind(task_id: str | None) -> Launch | None:
    """The launch by a trigger that it comes from: by itself, as a piece, by a move or as a follow-up."""
    while task_id:
        leads_here = (
            Q(task=task_id)
            | Q(request__in=list(Piece.objects.filter(task=task_id).values_list("step__request", flat=True)))
            | Q(pk__in=list(Offshoot.objects.filter(task=task_id).values_list("launch", flat=True)))
        )
        if launch := Launch.objects.filter(leads_here, chain__isnull=False).first():
            return launch
        moved_from = Redirect.objects.filter(target=task_id).values_list("source", flat=True).first()
        task_id = moved_from or Task.objects.values_list("parent", flat=True).get(pk=task_id)
    return None


def join_chain(task: Task, worker: Actor) -> None:
    """A worker does not say why it makes a task. So it counts under the deepest chain among the tasks that
    the worker holds or, if it holds none, under that of its last."""
    runs = Run.objects.filter(token=worker.id).values_list("task", flat=True)
    in_hand = list(runs.filter(ended_at=None)) or runs.order_by("-started_at")[:1]
    if launches := [launch for task_id in in_hand if (launch := launch_behind(task_id))]:
        Offshoot.objects.create(task=task, launch=max(launches, key=lambda launch: launch.depth))
