"""The reads and writes that every task or poll makes, prepared once. Those of the claim are in `queue.py`."""

from collections.abc import Callable
from typing import Any, ParamSpec

from django.db.models import (
    BigIntegerField,
    Count,
    Exists,
    Func,
    IntegerField,
    Max,
    OuterRef,
    QuerySet,
    Subquery,
    Sum,
)
from django.db.models.functions import Now
from django.http import Http404

from foundation.accounts.actors import Actor
from foundation.database.prepared import prepared, totals
from tasks.agent.conversation import SPOKEN
from tasks.code.models import Repository
from tasks.files.models import Attachment
from tasks.models import Event, Run, Task
from tasks.reference.models import ReferenceFile
from tasks.states import State
from workspaces.models import Workspace
from workspaces.needs.models import Need
from workspaces.tools.models import ServerTool

P = ParamSpec("P")
Numbers = QuerySet[Any, tuple[Any, ...]]


@prepared
def task_row(task_id: str) -> QuerySet[Task]:
    return Task.objects.filter(pk=task_id)


@prepared
def task_with_workspace(task_id: str) -> QuerySet[Task]:
    return Task.objects.filter(pk=task_id).select_related("workspace")


@prepared
def visible_task(task_id: str, *, actor: Actor) -> QuerySet[Task]:
    return Task.objects.visible_to(actor).select_related("workspace", "output").filter(pk=task_id)


@prepared
def last_seq(task_id: str) -> QuerySet[Task, int]:
    return Task.objects.filter(pk=task_id).values_list("last_seq", flat=True)


@prepared
def task_at(task_id: str, seq: int) -> QuerySet[Task]:
    """Find the task if its transcript still ends at `seq`."""
    return Task.objects.filter(pk=task_id, last_seq=seq)


@prepared
def run_row(run_id: str) -> QuerySet[Run]:
    return Run.objects.filter(pk=run_id)


@prepared
def held_run(run_id: str) -> QuerySet[Run]:
    return Run.objects.held().filter(pk=run_id)


@prepared
def lapsed_runs() -> QuerySet[Run]:
    return Run.objects.live().filter(token=None, lease_until__lte=Now())


def live_run(task: Task) -> Run | None:
    if run := _live_runs(task.id).first() if task.state in (State.QUEUED, State.RUNNING) else None:
        run.task = task
    return run


@prepared
def _live_runs(task_id: str) -> QuerySet[Run]:
    return Run.objects.live().filter(task=task_id)


@prepared
def spoken_events(task_id: str) -> QuerySet[Event]:
    return Event.objects.filter(task=task_id, kind__in=SPOKEN).select_related("output")


@prepared
def events_without_texts(task_id: str, *, kinds: tuple[Event.Kind, ...]) -> QuerySet[Event]:
    return Event.objects.filter(task=task_id, kind__in=kinds).defer("text")


@prepared
def messages_after(task_id: str, seq: int) -> QuerySet[Event]:
    return Event.objects.filter(task=task_id, kind=Event.Kind.MESSAGE, seq__gt=seq)


@prepared
def attachments_of(task_id: str) -> QuerySet[Attachment]:
    return Attachment.objects.filter(task=task_id)


@prepared
def tool_settings(workspace_id: str) -> QuerySet[Workspace, tuple[dict[str, str], bool, bool, bool]]:
    reference = ReferenceFile.objects.filter(workspace=workspace_id)
    served = ServerTool.objects.filter(server__workspace=workspace_id)
    workspace = Workspace.objects.filter(pk=workspace_id).order_by()
    repository = Repository.objects.filter(workspace=workspace_id)
    return workspace.values_list("tool_modes", Exists(reference), Exists(served), Exists(repository))


def _cursor(query: Callable[P, Numbers]) -> Callable[P, str]:
    """Turn a row of numbers into a value that changes whenever a live page would. Pages ask each second."""
    numbers = prepared(query)

    def cursor(*arguments: P.args, **fixed: P.kwargs) -> str:
        if (row := numbers(*arguments, **fixed).first()) is None:
            raise Http404
        return ".".join(map(str, row))

    return cursor


@_cursor
def workspaces_cursor(*, actor: Actor) -> Numbers:
    return totals(Workspace.objects.visible_to(actor), Count("id"), Sum("pulse"))


@_cursor
def needs_cursor(*, actor: Actor) -> Numbers:
    # Needs of no workspace raise no pulse. Their ids only rise, so their count and sum tell of a change.
    rows = Need.objects.filter(workspace=None).order_by()
    of_ids = (
        Max(Subquery(rows.values_list(Func("id", function=name, output_field=BigIntegerField()))))
        for name in ("COUNT", "SUM")
    )
    return totals(Workspace.objects.visible_to(actor).active(), Count("id"), Sum("pulse"), *of_ids)


@_cursor
def live_text_cursor(*, actor: Actor) -> Numbers:
    ticks = Max(_draft_ticks(Run.objects.filter(actor.scope())))
    return totals(Workspace.objects.visible_to(actor), Count("id"), Sum("pulse"), ticks)


@_cursor
def task_cursor(task_id: str, *, actor: Actor) -> Numbers:
    ticks = _draft_ticks(Run.objects.filter(task=OuterRef("pk")))
    return Task.objects.visible_to(actor).filter(pk=task_id).values_list("workspace__pulse", ticks)


def _draft_ticks(runs: QuerySet[Run]) -> Subquery:
    """Make a number that rises whenever one of these runs streams more text."""
    total = Func("draft_ticks", function="SUM")
    return Subquery(runs.filter(ended_at=None).annotate(total=total).values("total"), IntegerField())
