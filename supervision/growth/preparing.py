"""Does the slow parts of a proposal under a lease: its wording, and then its rehearsal."""

from django.db.models.functions import Now
from django.utils import timezone

from foundation.leases import holding, lease_end
from supervision.growth.deciding import save, why_overtaken, withdraw_overtaken
from supervision.growth.rehearsal import rehearse
from supervision.growth.rules import changing_the_team
from supervision.growth.wording import wording_for
from supervision.models import Proposal
from supervision.models.growth import Proposals


def prepare_next_proposal() -> bool:
    proposal = Proposal.objects.filter(prepare_at__lte=Now()).with_workspaces().first()
    if proposal is None:
        return False
    # Matches nothing once it has been edited, updated or decided.
    ours = Proposal.objects.undecided().filter(pk=proposal.pk, version=proposal.version)
    if not Proposal.objects.filter(pk=proposal.pk, prepare_at__lte=Now()).update(prepare_at=lease_end()):
        return True
    routing: list[list[str | None]] = []
    try:
        with holding(
            lambda: bool(ours.update(prepare_at=lease_end())), lambda: ours.update(prepare_at=Now())
        ):
            if wording := wording_for(proposal):
                wording.apply_to(proposal)
            routing = rehearse(proposal)
    finally:
        # Also after a crash, which would otherwise ask the model again and again.
        worded = {
            name: getattr(proposal, name)
            for name in ("worded_by", "worded_from", "topics", "revised_mission", "new_name", "new_mission")
        }
        with changing_the_team():
            is_reworded = not ours.filter(worded_by=proposal.worded_by).exists()
            ours.update(routing=routing, prepare_at=None, version=proposal.version + is_reworded, **worded)
    return True


def due_to_wake() -> Proposals:
    return Proposal.objects.filter(state=Proposal.State.SNOOZED, snoozed_until__lte=timezone.now())


def tidy_proposals() -> bool:
    """Between looks: wakes the snoozed, and withdraws what a change to a workspace has overtaken."""
    if due_to_wake().exists() or any(map(why_overtaken, Proposal.objects.undecided().with_workspaces())):
        with changing_the_team():
            withdraw_overtaken()
            for proposal in due_to_wake():
                proposal.state = Proposal.State.OPEN
                save(proposal)
    return False
