"""How the team has changed, and who or what changed it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q
from django.urls import reverse

from foundation.accounts.actors import SUPERVISOR
from foundation.accounts.models import AuditLine
from supervision.models import Proposal
from workspaces.models import Mission, Workspace

AUTOPILOT = "Autopilot"
_AUDITED = {
    "archive_workspace": "Archived",
    "restore_workspace": "Restored",
    "keep_specialist": "Kept the specialist",
}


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
