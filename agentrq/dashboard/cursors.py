"""Values that change whenever a live page would. Every open page asks for one each second."""

from typing import Any

from django.db.models import BigIntegerField, Count, Func, Max, OuterRef, QuerySet, Subquery, Sum
from django.http import Http404

from agentrq.dashboard.transcripts import draft_ticks
from foundation.accounts.actors import Actor
from foundation.prepared import Rows, prepared, totals
from tasks.models import Run, Task
from workspaces.models import Need, Workspace

Numbers = QuerySet[Any, tuple[Any, ...]]


def of_workspaces(actor: Actor) -> str:
    return _joined(_pulses(actor=actor))


def of_needs(actor: Actor) -> str:
    return _joined(_pulses_and_needs(actor=actor))


def of_live_text(actor: Actor) -> str:
    return _joined(_pulses_and_drafts(actor=actor))


def of_task(actor: Actor, task_id: str) -> str:
    return _joined(_pulse_and_draft(task_id, actor=actor))


def _joined(numbers: Rows[tuple[Any, ...]]) -> str:
    if (row := numbers.first()) is None:
        raise Http404
    return ".".join(map(str, row))


@prepared
def _pulses(*, actor: Actor) -> Numbers:
    return totals(Workspace.objects.visible_to(actor), Count("id"), Sum("pulse"))


@prepared
def _pulses_and_needs(*, actor: Actor) -> Numbers:
    """Needs of no workspace raise no pulse. Their ids only rise, so their count and sum tell of a change."""
    rows = Need.objects.filter(workspace=None).order_by()
    of_ids = (
        Max(Subquery(rows.values_list(Func("id", function=name, output_field=BigIntegerField()))))
        for name in ("COUNT", "SUM")
    )
    return totals(Workspace.objects.visible_to(actor).active(), Count("id"), Sum("pulse"), *of_ids)


@prepared
def _pulses_and_drafts(*, actor: Actor) -> Numbers:
    ticks = Max(draft_ticks(Run.objects.filter(actor.scope())))
    return totals(Workspace.objects.visible_to(actor), Count("id"), Sum("pulse"), ticks)


@prepared
def _pulse_and_draft(task_id: str, *, actor: Actor) -> Numbers:
    ticks = draft_ticks(Run.objects.filter(task=OuterRef("pk")))
    return Task.objects.visible_to(actor).filter(pk=task_id).values_list("workspace__pulse", ticks)
