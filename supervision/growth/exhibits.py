"""The tasks and requests that a proposal refers to, read when it is shown."""

from collections.abc import Collection
from dataclasses import dataclass

from foundation.text import one_line
from supervision.growth.overlaps import IMPORTED
from supervision.growth.rehearsal import NEW
from supervision.models import Proposal, Request, Sample
from tasks.models import Task
from workspaces.models import Workspace

SAMPLES_SHOWN = 8
_TITLE = 100


@dataclass(frozen=True)
class Exhibit:
    id: str
    kind: str
    title: str
    detail: str
    url: str = ""


@dataclass(frozen=True)
class Rerouted:
    """A name is None where a person would be asked."""

    exhibit: Exhibit
    now: str | None
    then: str | None


def exhibits(ids: Collection[str]) -> list[Exhibit]:
    found = {}
    for task in Task.objects.filter(pk__in=ids).briefly().select_related("workspace"):
        found[task.id] = Exhibit(
            task.id,
            "task",
            task.title,
            f"{task.workspace} · {task.get_state_display()}",
            task.get_absolute_url(),
        )
    for request in Request.objects.filter(pk__in=ids).briefly():
        detail = "No worker fits" if request.none_fits_at else request.get_state_display()
        found[request.id] = Exhibit(request.id, "request", request.title, detail, request.get_absolute_url())
    imported = [int(each.removeprefix(IMPORTED)) for each in ids if each.startswith(IMPORTED)]
    for sample in Sample.objects.filter(pk__in=imported).select_related("workspace"):
        name = f"{IMPORTED}{sample.pk}"
        found[name] = Exhibit(name, "import", one_line(sample.text, _TITLE), f"{sample.workspace} · Imported")
    return [found[each] for each in ids if each in found]


def samples_of(proposal: Proposal) -> list[Exhibit]:
    return exhibits(proposal.some_evidence(SAMPLES_SHOWN))


def rerouted_by(proposal: Proposal) -> list[Rerouted]:
    """Those of its rehearsal that go elsewhere."""
    rows = {each: (now, then) for each, now, then in proposal.routing or () if now != then}
    workspaces = Workspace.objects.filter(pk__in={each for row in rows.values() for each in row if each})
    names = dict(workspaces.values_list("id", "name")) | {NEW: proposal.new_name}
    return [Rerouted(each, *map(names.get, rows[each.id])) for each in exhibits(rows)]
