"""What came of an accepted proposal: the same figures before and after it."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from foundation.statistics import Rate
from supervision.insights.figures import figures_of
from supervision.insights.measures import real_change
from supervision.insights.periods import Period
from supervision.insights.requests import needed_a_person
from supervision.models import Proposal

SPAN = timedelta(days=30)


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
    figures = {"Requests that needed a person, in the whole team": needed_a_person(period.start, period.end)}
    each = {
        workspace: figures_of([workspace.id], period.start, period.end) for workspace in proposal.workspaces
    }
    received = sum(own.volume.count for own in each.values())
    if len(each) > 1:
        figures["Together: approved by people at the first pass"] = sum(
            (own.people.first_pass for own in each.values()), Rate(0, 0)
        )
    for workspace, own in each.items():
        figures[f"{workspace}: approved by people at the first pass"] = own.people.first_pass
        figures[f"{workspace}: revised by people"] = own.people.revision
        if len(each) > 1:
            figures[f"{workspace}: share of their tasks"] = Rate(own.volume.count, received)
    return figures
