"""A proposal's evidence and outcome, and the team's timeline."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain

from django.urls import reverse
from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR
from foundation.accounts.models import AuditLine
from foundation.statistics import Rate
from foundation.text import one_line
from supervision.insights.figures import figures_by_workspace, pooled, real_change
from supervision.insights.queries import Period
from supervision.insights.supervisor import flows_of
from supervision.proposals.detection.workers import IMPORTED
from supervision.proposals.dry_run import NEW
from supervision.proposals.models import Proposal
from supervision.requests.models import Request
from supervision.routing.models import Sample
from tasks.models import Task
from workspaces.models import Mission, Workspace
from workspaces.rollups.queries import NEVER

SAMPLES_SHOWN = 8
_TITLE = 100
SPAN = timedelta(days=30)
_APPLIED = (Proposal.State.ACCEPTED, Proposal.State.UNDONE)
_AUDITED = {
    "archive_workspace": "Archived",
    "restore_workspace": "Restored",
    "keep_specialist": "Kept the specialist",
}


@dataclass(frozen=True)
class WorkItem:
    """A task, a request or an imported sample that a proposal refers to, read when it is shown."""

    id: str
    kind: str
    title: str
    detail: str
    url: str = ""


@dataclass(frozen=True)
class Rerouted:
    """Where one request goes now and would go. A name is None where a person would be asked."""

    item: WorkItem
    now: str | None
    then: str | None


def work_items(ids: Collection[str]) -> list[WorkItem]:
    found = {}
    for task in Task.objects.filter(pk__in=ids).briefly().select_related("workspace"):
        detail = f"{task.workspace} · {task.get_state_display()}"
        found[task.id] = WorkItem(task.id, "task", task.title, detail, task.get_absolute_url())
    for request in Request.objects.filter(pk__in=ids).briefly():
        detail = "No worker fits" if request.none_fits_at else request.get_state_display()
        found[request.id] = WorkItem(request.id, "request", request.title, detail, request.get_absolute_url())
    imported = [int(each.removeprefix(IMPORTED)) for each in ids if each.startswith(IMPORTED)]
    for sample in Sample.objects.filter(pk__in=imported).select_related("workspace"):
        name = f"{IMPORTED}{sample.pk}"
        found[name] = WorkItem(
            name, "import", one_line(sample.text, _TITLE), f"{sample.workspace} · Imported"
        )
    return [found[each] for each in ids if each in found]


def samples_of(proposal: Proposal) -> list[WorkItem]:
    return work_items(proposal.some_evidence(SAMPLES_SHOWN))


def rerouted_by(proposal: Proposal) -> list[Rerouted]:
    """List the requests of the proposal's dry run that would go elsewhere."""
    rows = {each: (now, then) for each, now, then in proposal.routing or () if now != then}
    workspaces = Workspace.objects.filter(pk__in={each for row in rows.values() for each in row if each})
    names = dict(workspaces.values_list("id", "name")) | {NEW: proposal.new_name}
    return [Rerouted(each, *map(names.get, rows[each.id])) for each in work_items(rows)]


@dataclass(frozen=True)
class Outcome:
    label: str
    before: Rate
    after: Rate

    @property
    def change(self) -> int:
        return real_change(self.after, self.before)


def outcomes_of(proposal: Proposal) -> list[Outcome]:
    """Compare figures before and after a proposal was accepted: up to 30 days each, and only until an
    undo."""
    if proposal.decided_at is None or proposal.state not in _APPLIED:
        return []
    start = proposal.decided_at
    before = _figures(proposal, Period(start - SPAN, start))
    after = _figures(proposal, Period(start, min(start + SPAN, proposal.undone_at or timezone.now())))
    return [
        Outcome(label, rate, after[label])
        for label, rate in before.items()
        if rate.out_of or after[label].out_of
    ]


def _figures(proposal: Proposal, period: Period) -> dict[str, Rate]:
    figures = {"Requests that needed a person, in the whole team": flows_of(period).total.needed_a_person}
    team = {each: figures_by_workspace([each.id], period)[each.id] for each in proposal.workspaces}
    together, first_pass = pooled(team.values()), ("people_first_approved", "people_first")
    if len(team) > 1:
        figures["Together: approved by people at the first pass"] = together.rate(*first_pass)
    for workspace, own in team.items():
        figures[f"{workspace}: approved by people at the first pass"] = own.rate(*first_pass)
        figures[f"{workspace}: revised by people"] = own.rate("people_first_revised", "people_first")
        if len(team) > 1:
            figures[f"{workspace}: share of their tasks"] = Rate(
                own.sums["received"], together.sums["received"]
            )
    return figures


@dataclass(frozen=True)
class TimelineEntry:
    at: datetime
    by_name: str
    text: str
    url: str
    # Its reason, or how it came about.
    remark: str = ""
    proposal: Proposal | None = None

    @property
    def proposal_id(self) -> str | None:
        return self.proposal.id if self.proposal else None


def timeline(count: int, before: datetime | None = None) -> list[TimelineEntry]:
    """List how the team has changed, and who or what changed it, newest first."""
    moments = chain(*(read(before or NEVER, count) for read in (_of_proposals, _of_missions, _of_archives)))
    return sorted(moments, key=lambda moment: moment.at, reverse=True)[:count]


def _of_proposals(before: datetime, count: int) -> Iterator[TimelineEntry]:
    made = Proposal.objects.with_workspaces().filter(state__in=_APPLIED)
    for each in made.filter(decided_at__lt=before).order_by("-decided_at")[:count]:
        at, url = each.decided_at or each.created_at, each.get_absolute_url()
        remark = f"Proposed by the supervisor. {each.summary}" if each.is_observed else "Made by hand."
        yield TimelineEntry(at, each.decided_by, each.title, url, remark, each)
    for each in made.filter(undone_at__lt=before).order_by("-undone_at")[:count]:
        at, url = each.undone_at or each.created_at, each.get_absolute_url()
        yield TimelineEntry(at, each.undoer_name, f"Undid: {each.title}", url, each.state_note)


def _of_missions(before: datetime, count: int) -> Iterator[TimelineEntry]:
    missions = Mission.objects.filter(created_at__lt=before, workspace__is_temporary=False)
    by_hand = missions.exclude(pk__in=Proposal.missions.through.objects.values("mission"))
    for each in by_hand.select_related("workspace").defer("text").order_by("-created_at")[:count]:
        act, reason = ("Created", "") if each.version == 1 else ("Changed the mission of", each.reason)
        url = reverse("mission", args=[each.workspace_id])
        yield TimelineEntry(each.created_at, each.by_name, f"{act} {each.workspace}", url, reason)


def _of_archives(before: datetime, count: int) -> Iterator[TimelineEntry]:
    """Leave out the supervisor's own acts, which concern specialists or follow from a proposal."""
    audited = AuditLine.objects.filter(created_at__lt=before, action__in=_AUDITED)
    lines = list(audited.exclude(by_id=SUPERVISOR.id).order_by("-id")[:count])
    workspaces = Workspace.objects.in_bulk([line.subject_id for line in lines])
    for line in lines:
        if workspace := workspaces.get(line.subject_id):
            text = f"{_AUDITED[line.action]} {workspace}"
            yield TimelineEntry(line.created_at, line.by_name, text, workspace.get_absolute_url())
