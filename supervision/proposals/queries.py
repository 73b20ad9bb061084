"""A proposal's evidence and outcome, and the team's timeline."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR
from foundation.accounts.models import AuditLine
from foundation.statistics import Rate
from foundation.text import one_line
from supervision.insights.figures import figures_by_workspace, pooled, real_change
from supervision.insights.queries import Period
from supervision.insights.supervisor import flows_of
from supervision.proposals.detection.overlaps import IMPORTED
from supervision.proposals.dry_run import NEW
from supervision.proposals.models import Proposal
from supervision.requests.models import Request
from supervision.routing.models import Sample
from tasks.models import Task
from workspaces.models import Mission, Workspace

SAMPLES_SHOWN = 8
_TITLE = 100
SPAN = timedelta(days=30)
AUTOPILOT = "Autopilot"
_AUDITED = {
    "archive_workspace": "Archived",
    "restore_workspace": "Restored",
    "keep_specialist": "Kept the specialist",
}


# The tasks and requests that a proposal refers to, read when it is shown.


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


# What came of an accepted proposal: the same figures before and after it.


@dataclass(frozen=True)
class Outcome:
    label: str
    before: Rate
    after: Rate

    @property
    def change(self) -> int:
        return real_change(self.after, self.before)


def outcomes_of(proposal: Proposal) -> list[Outcome]:
    """Up to 30 days on each side, and only until an undo."""
    if proposal.decided_at is None or proposal.state not in (Proposal.State.ACCEPTED, Proposal.State.UNDONE):
        return []
    start = proposal.decided_at
    periods = (
        Period(start - SPAN, start),
        Period(start, min(start + SPAN, proposal.undone_at or timezone.now())),
    )
    before, after = (_figures(proposal, period) for period in periods)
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


# How the team has changed, and who or what changed it.


@dataclass(frozen=True)
class Moment:
    at: datetime
    by_name: str
    text: str
    url: str
    # Its reason, or how it came about.
    remark: str = ""
    proposal: Proposal | None = None


def timeline(count: int, before: datetime | None = None) -> list[Moment]:
    """Newest first."""

    def earlier(field: str) -> Q:
        return Q(**{f"{field}__lt": before} if before else {f"{field}__isnull": False})

    moments = [
        *_of_proposals(earlier("decided_at"), earlier("undone_at"), count),
        *_of_missions(earlier("created_at"), count),
        *_of_archives(earlier("created_at"), count),
    ]
    return sorted(moments, key=lambda moment: moment.at, reverse=True)[:count]


def _of_proposals(decided: Q, undone: Q, count: int) -> Iterator[Moment]:
    made = Proposal.objects.filter(
        state__in=(Proposal.State.ACCEPTED, Proposal.State.UNDONE)
    ).with_workspaces()
    for each in made.filter(decided).order_by("-decided_at")[:count]:
        remark = f"Proposed by the supervisor. {each.summary}" if each.is_observed else "Made by hand."
        name = AUTOPILOT if each.is_by_autopilot else each.decider_name
        yield Moment(
            each.decided_at or each.created_at, name, each.title, each.get_absolute_url(), remark, each
        )
    for each in made.filter(undone).order_by("-undone_at")[:count]:
        yield Moment(
            each.undone_at or each.created_at,
            each.undoer_name,
            f"Undid: {each.title}",
            each.get_absolute_url(),
            each.state_note,
        )


def _of_missions(earlier: Q, count: int) -> Iterator[Moment]:
    by_hand = Mission.objects.filter(earlier, workspace__is_temporary=False).exclude(
        pk__in=Proposal.missions.through.objects.values("mission")
    )
    for each in by_hand.select_related("workspace").defer("text").order_by("-created_at")[:count]:
        url = reverse("mission", args=[each.workspace_id])
        if each.version == 1:
            yield Moment(each.created_at, each.by_name, f"Created {each.workspace}", url)
        else:
            yield Moment(
                each.created_at, each.by_name, f"Changed the mission of {each.workspace}", url, each.reason
            )


def _of_archives(earlier: Q, count: int) -> Iterator[Moment]:
    """The supervisor's own are those of specialists, or follow from a proposal."""
    lines = list(
        AuditLine.objects.filter(earlier, action__in=_AUDITED)
        .exclude(by_id=SUPERVISOR.id)
        .order_by("-id")[:count]
    )
    workspaces = Workspace.objects.in_bulk([line.subject_id for line in lines])
    for line in lines:
        if workspace := workspaces.get(line.subject_id):
            yield Moment(
                line.created_at,
                line.by_name,
                f"{_AUDITED[line.action]} {workspace}",
                workspace.get_absolute_url(),
            )
