"""The tool with which the supervisor says what is scheduled or proposed."""

from foundation.text import one_line
from integrations.automations.models import STUCK, Launch, Schedule, Trigger
from integrations.automations.queries import schedules_in_turn
from supervision.proposals.models import Proposal
from supervision.talk.facts.wording import LISTED, TEXT, address, ago, bounded, quoted
from supervision.talk.tools import Asker, Fact, fact_tool

OTHERS_LISTED = 4


@fact_tool
def list_upcoming(asker: Asker) -> list[Fact]:
    """The schedules with their next starts, the triggers, and the proposed changes to the team."""
    schedules = [_schedule(each, each.latest) for each in schedules_in_turn(asker.actor)[: LISTED + 1]]
    facts = _listed(schedules, "schedules", address("schedules"), LISTED)
    if not asker.actor.is_account_admin:
        return [*facts, Fact("Only an admin of every workspace sees proposals and triggers.")]
    proposals = Proposal.objects.filter(state=Proposal.State.OPEN).with_workspaces()[: OTHERS_LISTED + 1]
    triggers = Trigger.objects.order_by("name")[: OTHERS_LISTED + 1]
    return [
        *facts,
        *_listed(list(map(_proposal, proposals)), "open proposals", address("proposals"), OTHERS_LISTED),
        *_listed(list(map(_trigger, triggers)), "triggers", address("triggers"), OTHERS_LISTED),
    ]


def _listed(facts: list[Fact], things: str, url: str, most: int) -> list[Fact]:
    return bounded(facts, things, url, most) or [Fact(f"There are no {things}.", url)]


def _schedule(schedule: Schedule, latest: str | None) -> Fact:
    if schedule.is_paused or schedule.next_at is None:
        upcoming = "It is paused." if schedule.is_paused else "It has finished."
    else:
        upcoming = f"Next: {schedule.timing.spelled(schedule.next_at)}."
    stuck = f" Its last start: {Launch.State(latest).label}." if latest in STUCK else ""
    text = (
        f"The schedule {quoted(schedule.title)}: {one_line(schedule.timing.words, TEXT)}. {upcoming}{stuck}"
    )
    return Fact(text, schedule.get_absolute_url())


def _proposal(proposal: Proposal) -> Fact:
    title, summary = one_line(proposal.title, TEXT), one_line(proposal.summary, TEXT)
    text = f"Proposed {ago(proposal.created_at)}: {title}. {summary}"
    return Fact(text.strip(), proposal.get_absolute_url(), (proposal.id, *sorted(proposal.source_ids)))


def _trigger(trigger: Trigger) -> Fact:
    text = f"The trigger {quoted(trigger.name)} is {'paused' if trigger.is_paused else 'on'}."
    return Fact(f"{text} {one_line(trigger.description, TEXT)}".strip(), trigger.get_absolute_url())
