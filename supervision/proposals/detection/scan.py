"""Looks at the data, and brings the open proposals into line with what it finds."""

from collections.abc import Iterator, Sequence

from django.db.models.functions import Now
from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR, Actor
from foundation.database.leases import from_now, lease_end, leased
from foundation.signals import wake
from supervision.proposals import services
from supervision.proposals.changes.memory import with_lessons
from supervision.proposals.detection.clusters import Space, erased_among
from supervision.proposals.detection.findings import LEAST_GROUP, WINDOW, Finding, Work, work_of
from supervision.proposals.detection.unrouted import UnservedFinder
from supervision.proposals.detection.workers import off_mission, overlaps, weak_spot
from supervision.proposals.drafts import ALTERNATIVES
from supervision.proposals.models import (
    LOOK_EVERY_SECONDS,
    GrowthRules,
    Proposal,
    TextVector,
    changing_the_team,
    growth_rules,
)
from supervision.proposals.wording import MOST_HANDED, set_change, set_evidence
from workspaces.models import Workspace

Kind, State = Proposal.Kind, Proposal.State
# A proposal that was turned down returns with as much new evidence as it had, or with this much.
ENOUGH_NEW = 50
DECISIONS_REMEMBERED = 500
_OF_PAIRS = (Kind.MERGE, Kind.PREFER)


def ask_for_look(*, by: Actor) -> None:
    by.require_account_admin()
    with changing_the_team():
        GrowthRules.objects.filter(is_looking=False).update(look_at=Now(), is_looking=True)
        wake("look_at_the_team")


def look_if_due() -> bool:
    growth_rules()
    if not GrowthRules.objects.filter(look_at__lte=Now()).update(look_at=lease_end(), is_looking=True):
        return False
    looking = GrowthRules.objects.filter(is_looking=True)
    try:
        with leased(looking, "look_at"):
            look(by=SUPERVISOR)
    finally:
        with changing_the_team():
            looking.update(look_at=from_now(LOOK_EVERY_SECONDS), is_looking=False)
    return False


def look(*, by: Actor) -> None:
    """Bring the proposals up to date, with no chat model, and then run autopilot."""
    by.require_account_admin()
    space, since = Space(), timezone.now()
    findings = [with_lessons(each, space) for each in _observe(space)]
    with changing_the_team():
        # Whoever has changed the team meanwhile has made these findings stale.
        if Proposal.objects.filter(state=State.ACCEPTED, decided_at__gte=since).exists():
            return
        if erased_among({each for finding in findings for each in finding.evidence_ids}):
            return
        services.withdraw_overtaken()
        current = _reconcile(findings)
        GrowthRules.objects.update(looked_at=timezone.now())
    services.run_autopilot(current)
    TextVector.objects.filter(created_at__lt=since - WINDOW).delete()


def _observe(space: Space) -> list[Finding]:
    team = [work_of(workspace, space) for workspace in Workspace.objects.lasting()]
    findings = list(overlaps(team, space))
    findings += [found for work in team if (found := weak_spot(work, team) or off_mission(work, team))]
    return [*findings, *_unserved(team, space)]


def _unserved(team: Sequence[Work], space: Space) -> Iterator[Finding]:
    """Find work that has no worker. Only a few workspaces are proposed at once, so one that was turned down
    must not take up a place."""
    creations = Proposal.objects.filter(kind=Kind.CREATE).only("kind", "workspace", "evidence_ids")
    proposed = [each.evidence_ids for each in creations.undecided().observed().order_by("created_at")]
    refused = creations.filter(state__in=(State.DISMISSED, State.UNDONE))[:DECISIONS_REMEMBERED]

    def is_wanted(finding: Finding) -> bool:
        return all(_has_new_evidence(each, finding) for each in refused if _is_about(each, finding))

    return UnservedFinder(team, space, growth_rules().expand_percent / 100).findings(proposed, is_wanted)


def _reconcile(findings: Sequence[Finding]) -> list[Proposal]:
    undecided = list(Proposal.objects.undecided().observed().with_workspaces())
    latest = Proposal.objects.exclude(decided_at=None).order_by("-decided_at").defer("moved_sample_ids")
    decided = list(latest[:DECISIONS_REMEMBERED])
    current = []
    for finding in findings:
        proposal = _closest([each for each in undecided if _is_about(each, finding)], finding)
        earlier = [each for each in decided if _was_about(each, finding)]
        if proposal:
            undecided.remove(proposal)
        elif all(_has_new_evidence(each, finding) for each in earlier):
            proposal = Proposal(**SUPERVISOR.signature)
        else:
            continue
        _update(proposal, finding)
        # What a person has turned down or undone comes back to a person.
        proposal.is_confirmed &= all(each.state == State.ACCEPTED for each in earlier)
        if not services.why_overtaken(proposal):
            services.save(proposal)
            current.append(proposal)
    for proposal in undecided:
        services.withdraw(proposal, "The latest data no longer supports it.")
    return current


def _closest(proposals: Sequence[Proposal], finding: Finding) -> Proposal | None:
    """Pick the proposal with most evidence in common. A request or two may pass from one kind to another,
    which must not swap their proposals."""
    evidence = set(finding.evidence_ids)
    return max(proposals, key=lambda each: len(evidence.intersection(each.evidence_ids)), default=None)


def _update(proposal: Proposal, finding: Finding) -> None:
    is_new = not proposal.kind
    handed = finding.request_ids[:MOST_HANDED]
    change = finding.kind, finding.workspace, finding.other, {*finding.task_ids, *handed}
    was = proposal.kind, proposal.workspace, proposal.other, {*proposal.task_ids, *proposal.request_ids}
    set_evidence(proposal, finding)
    if is_new or (change != was and not proposal.is_edited):
        proposal.worded_by = proposal.worded_by if change[:3] == was[:3] else ""
        proposal.version += not is_new
        set_change(proposal, finding)


def _is_about(proposal: Proposal, finding: Finding) -> bool:
    if finding.kind not in (proposal.kind, ALTERNATIVES.get(Kind(proposal.kind))):
        return False
    if finding.kind in _OF_PAIRS:
        return _pair_of(proposal, finding)
    is_same_workspace = proposal.workspace_id == (finding.workspace.id if finding.workspace else None)
    return is_same_workspace and not set(proposal.evidence_ids).isdisjoint(finding.evidence_ids)


def _was_about(decided: Proposal, finding: Finding) -> bool:
    """Say whether a decided proposal answered the finding. Sending work to the better of two also answers the
    question of whether to merge them."""
    if decided.kind == Kind.PREFER and finding.kind == Kind.MERGE:
        return decided.state == State.ACCEPTED and _pair_of(decided, finding)
    return _is_about(decided, finding)


def _pair_of(proposal: Proposal, finding: Finding) -> bool:
    return {proposal.workspace_id, proposal.other_id} == {
        each.id for each in (finding.workspace, finding.other) if each
    }


def _has_new_evidence(decided: Proposal, finding: Finding) -> bool:
    seen = set(decided.evidence_ids)
    return len(set(finding.evidence_ids) - seen) >= min(max(len(seen), LEAST_GROUP), ENOUGH_NEW)
