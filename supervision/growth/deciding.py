"""What an admin can do with a proposal."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import Refused
from foundation.news import wake
from supervision.growth import applying
from supervision.growth.rules import changing_the_team
from supervision.models import Proposal
from workspaces.models import Need

State = Proposal.State
SNOOZE_DAYS = range(1, 366)


def accept_proposal(proposal: Proposal, *, by: Actor, version: int | None = None) -> None:
    """All of it happens, or none. `version` is the one that they saw."""
    with deciding(proposal, by, "accept_proposal", version):
        requests = applying.lock_all(proposal, proposal.request_ids)
        if reason := why_overtaken(proposal):
            raise Refused(f"This proposal is out of date. {reason}")
        _decide(proposal, State.ACCEPTED, by)
        applying.apply(proposal, requests, by=by)
        withdraw_overtaken()


def dismiss_proposal(proposal: Proposal, *, by: Actor) -> None:
    with deciding(proposal, by, "dismiss_proposal"):
        _decide(proposal, State.DISMISSED, by)


def snooze_proposal(proposal: Proposal, days: int, *, by: Actor) -> None:
    with deciding(proposal, by, "snooze_proposal"):
        if days not in SNOOZE_DAYS:
            raise Refused(f"Snooze it for {SNOOZE_DAYS[0]} to {SNOOZE_DAYS[-1]} days.", field="days")
        proposal.state, proposal.snoozed_until = State.SNOOZED, timezone.now() + timedelta(days=days)


def undo_proposal(proposal: Proposal, *, by: Actor) -> None:
    """Reverses its own changes, and keeps what has been learned since."""
    by.require_account_admin()
    with changing_the_team():
        proposal.refresh_from_db()
        if proposal.state != State.ACCEPTED:
            raise Refused(f"Only an accepted proposal can be undone, and this one is {proposal.state}.")
        requests = applying.lock_all(proposal, proposal.handed_request_ids)
        proposal.state_note = " ".join(applying.reverse(proposal, requests, by=by))
        proposal.state, proposal.undone_at, proposal.undoer_name = State.UNDONE, timezone.now(), by.name
        save(proposal)
        audit(by, "undo_proposal", proposal.id)
        withdraw_overtaken()


@contextmanager
def deciding(proposal: Proposal, by: Actor, action: str, version: int | None = None) -> Iterator[None]:
    by.require_account_admin()
    with changing_the_team():
        proposal.refresh_from_db()
        if not proposal.is_undecided:
            raise Refused(f"This proposal is already {proposal.state}. {proposal.state_note}".strip())
        if version not in (None, proposal.version):
            raise Refused("This proposal has changed since you opened it. Look at it again.")
        yield
        save(proposal)
        audit(by, action, proposal.id, kind=proposal.kind)


def save(proposal: Proposal) -> None:
    """Also keeps "Needs you" in step. A draft is its author's own business."""
    if not proposal.is_undecided:
        proposal.prepare_at = None
    if proposal.prepare_at is not None:
        wake("prepare_proposals")
    proposal.save()
    need = {"kind": Need.Kind.PROPOSAL, "subject_id": proposal.id}
    if proposal.state == State.OPEN and proposal.is_observed:
        Need.objects.get_or_create(**need, defaults={"role": Role.ADMIN})
    else:
        Need.objects.filter(**need).delete()


def withdraw(proposal: Proposal, reason: str) -> None:
    proposal.state, proposal.state_note = State.WITHDRAWN, reason
    save(proposal)


def withdraw_overtaken() -> None:
    """The caller is `changing_the_team`."""
    for proposal in Proposal.objects.undecided().with_workspaces():
        if reason := why_overtaken(proposal):
            withdraw(proposal, reason)


def why_overtaken(proposal: Proposal) -> str:
    for workspace in proposal.workspaces:
        if workspace.why_closed:
            return workspace.why_closed
        if proposal.based_on.get(workspace.id) != workspace.mission_version:
            return f"The mission of {workspace} has changed."
    shapes = {workspace.shape for workspace in proposal.workspaces}
    if proposal.kind == Proposal.Kind.MERGE and len(shapes) > 1:
        return (
            f"The outputs of {proposal.workspace} and {proposal.other} have different shapes. Give "
            "them the same first."
        )
    return ""


def _decide(proposal: Proposal, state: State, by: Actor) -> None:
    proposal.state, proposal.decided_at = state, timezone.now()
    proposal.decider_kind, proposal.decider_id, proposal.decider_name = by.kind, by.id, by.name
    proposal.save()
