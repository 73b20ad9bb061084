"""Accepts, dismisses and undoes proposals, by an admin's hand or on autopilot within an admin's limits."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR, Actor, Role
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused
from foundation.llm.budgets.amounts import Limits
from foundation.signals import wake
from supervision.proposals.changes.apply import apply, budget_of, lock_all, reverse
from supervision.proposals.changes.memory import MatchKind, matches_in_merge
from supervision.proposals.consequences import integrations_of
from supervision.proposals.models import GrowthRules, Proposal, changing_the_team, growth_rules
from supervision.proposals.wording import word_plainly
from tasks.code.services import repository_of
from tasks.tools.services import all_modes
from workspaces.models import Workspace
from workspaces.needs.models import Need

Kind = Proposal.Kind
State = Proposal.State
SNOOZE_DAYS = range(1, 366)
RANGES = {"expand_percent": range(50, 100), "most_a_week": range(1, 1001), "hours_between": range(721)}
logger = logging.getLogger(__name__)


def accept_proposal(proposal: Proposal, *, by: Actor, version: int | None = None) -> None:
    """Make the proposal's change, all of it or none. `version` is the one that the admin saw."""
    with deciding(proposal, by, "accept_proposal", version):
        requests = lock_all(proposal, proposal.request_ids)
        if reason := why_overtaken(proposal):
            raise Refused(f"This proposal is out of date. {reason}")
        _decide(proposal, State.ACCEPTED, by)
        apply(proposal, requests, by=by)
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
    """Reverse the proposal's own changes, and keep what has been learned since."""
    by.require_account_admin()
    with changing_the_team():
        proposal.refresh_from_db()
        if proposal.state != State.ACCEPTED:
            raise Refused(f"Only an accepted proposal can be undone, and this one is {proposal.state}.")
        requests = lock_all(proposal, proposal.handed_request_ids)
        proposal.state_note = " ".join(reverse(proposal, requests, by=by))
        proposal.state, proposal.undone_at, proposal.undoer_name = State.UNDONE, timezone.now(), by.name
        save(proposal)
        audit(by, "undo_proposal", proposal.id)
        withdraw_overtaken()


@contextmanager
def deciding(proposal: Proposal, by: Actor, action: str, version: int | None = None) -> Iterator[None]:
    """Lock and check an undecided proposal, and afterwards save it and audit the action."""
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
    """Save a proposal and keep "Needs you" in step. A draft is its author's own business."""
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


def tidy_proposals() -> bool:
    """Wake the snoozed, and withdraw what a change to a workspace has overtaken since the last look."""
    snoozed = Proposal.objects.due_to_wake()
    if snoozed.exists() or any(map(why_overtaken, Proposal.objects.undecided().with_workspaces())):
        with changing_the_team():
            withdraw_overtaken()
            for proposal in snoozed:
                proposal.state = State.OPEN
                save(proposal)
    return False


def withdraw(proposal: Proposal, reason: str) -> None:
    proposal.state, proposal.state_note = State.WITHDRAWN, reason
    save(proposal)


def withdraw_overtaken() -> None:
    """Withdraw every proposal that is out of date. The caller is `changing_the_team`."""
    for proposal in Proposal.objects.undecided().with_workspaces():
        if reason := why_overtaken(proposal):
            withdraw(proposal, reason)


def why_overtaken(proposal: Proposal) -> str:
    for workspace in proposal.workspaces:
        if workspace.why_closed:
            return workspace.why_closed
        if proposal.based_on.get(workspace.id) != workspace.mission_version:
            return f"The mission of {workspace} has changed."
    if proposal.is_merge and len({workspace.shape for workspace in proposal.workspaces}) > 1:
        both = f"{proposal.workspace} and {proposal.other}"
        return f"The outputs of {both} have different shapes. Give them the same first."
    return ""


def _decide(proposal: Proposal, state: State, by: Actor) -> None:
    proposal.state, proposal.decided_at = state, timezone.now()
    proposal.decider_kind, proposal.decider_id, proposal.decider_name = by.kind, by.id, by.name
    proposal.save()


def set_growth_rules(
    autopilot_kinds: Collection[str] | None,
    *,
    by: Actor,
    check: VersionCheck = any_version,
    **numbers: int | None,
) -> None:
    """Set autopilot's kinds of proposal, and the numbers in `RANGES`. None leaves one as it is."""
    by.require_account_admin()
    changes: dict[str, object] = {name: value for name, value in numbers.items() if value is not None}
    for name, allowed in RANGES.items():
        if name in changes and changes[name] not in allowed:
            raise Refused(f"Choose a number from {allowed[0]:,} to {allowed[-1]:,}.", field=name)
    if autopilot_kinds is not None:
        changes["autopilot_kinds"] = [kind for kind in Kind.values if kind in autopilot_kinds]
    with changing_the_team():
        check()
        GrowthRules.objects.update(**changes)
        audit(by, "set_growth_rules", "", **GrowthRules.objects.values("autopilot_kinds", *RANGES).get())


def run_autopilot(proposals: Sequence[Proposal]) -> None:
    """Accept what autopilot may. It makes one new workspace at most: the next must be asked for by people who
    have seen this one."""
    has_created = False
    for proposal in proposals if growth_rules().autopilot_kinds else ():
        try:
            with changing_the_team():
                proposal.refresh_from_db()
                is_one_too_many = has_created and proposal.makes_workspace
                if proposal.is_undecided and not (is_one_too_many or why_not_on_autopilot(proposal)):
                    # Nobody will read the wording, so none is used that a request could have steered.
                    word_plainly(proposal)
                    save(proposal)
                    accept_proposal(proposal, by=SUPERVISOR)
                    has_created |= proposal.makes_workspace
        except Refused as refusal:
            logger.info("Autopilot left proposal %s to a person: %s", proposal.id, refusal)


def why_not_on_autopilot(proposal: Proposal) -> str:
    rules = growth_rules()
    if proposal.kind not in rules.autopilot_kinds:
        return "Autopilot is off for this kind of change."
    if proposal.is_edited or proposal.snoozed_until or not proposal.is_observed:
        return "A person has taken it in hand."
    if not proposal.is_confirmed:
        return "The evidence is not strong enough to act on unasked, or a person has turned this down before."
    if proposal.kind not in (Kind.PREFER, Kind.REDIRECT, Kind.MERGE) and not proposal.topics:
        return "Only a person can put this kind of work into words."
    return _why_too_much(proposal) or _why_too_soon(rules)


def _why_too_much(proposal: Proposal) -> str:
    workspace, other = proposal.workspace, None if proposal.kind == Kind.ADOPT else proposal.other
    if workspace and (other or proposal.makes_workspace):
        if any(budget_of(each).limits != Limits() for each in proposal.workspaces):
            return "It would move work out from under a workspace's budget."
        if workspace.is_external and proposal.makes_workspace:
            return "A new outside agent needs a token, which only a person can make."
        if proposal.makes_workspace and workspace.tool_servers.exists():
            return "The new workspace would need its MCP servers, which only a person can attach."
        if repository_of(workspace) or (other and repository_of(other)):
            return "It would change which work reaches a repository, which only a person can decide."
        if integrations_of(workspace) != (integrations_of(other) if other else set()):
            return "It would change which work reaches a trigger, a webhook or a channel."
    if workspace and other and _terms(workspace) != _terms(other):
        return "The two workspaces differ in their settings, tools or people."
    if any(each.kind == MatchKind.MAY_CONFLICT for each in matches_in_merge(proposal)):
        return "Some of their lessons conflict."
    return ""


def _terms(workspace: Workspace) -> tuple[object, ...]:
    """Collect what decides who and what gets to see or touch a workspace's work."""
    settings = workspace.settings | dict.fromkeys(["name", "runs_at_once", "review_limit", "recall_tokens"])
    servers = set(workspace.tool_servers.values_list("command", "encrypted_url", "encrypted_secrets"))
    tools = all_modes(workspace), servers, {tool.name for tool in workspace.allowed_tools.all()}
    agents = set(workspace.tokens.filter(revoked_at=None).values_list("id", flat=True))
    return settings, tools, agents, set(workspace.members.values_list("user_id", flat=True))


def _why_too_soon(rules: GrowthRules) -> str:
    now = timezone.now()
    applied = Proposal.objects.filter(decider_id=SUPERVISOR.id)
    if applied.filter(decided_at__gt=now - timedelta(days=7)).count() >= rules.most_a_week:
        return f"Autopilot has reached its limit of {rules.most_a_week:,} in seven days."
    if applied.filter(decided_at__gt=now - timedelta(hours=rules.hours_between)).exists():
        return f"Autopilot waits {rules.hours_between:,} h between changes."
    return ""
