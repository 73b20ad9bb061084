"""Lets chosen kinds of proposal apply themselves, within an admin's limits."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR
from foundation.errors import Refused
from foundation.llm.budgets import Limits
from supervision.growth.deciding import accept_proposal, save
from supervision.growth.drafting import word_plainly
from supervision.growth.founding import budget_of
from supervision.growth.memories import Fate, meetings_in_merge
from supervision.growth.rules import changing_the_team, growth_rules
from supervision.growth.ties import ties_of
from supervision.models import GrowthRules, Proposal
from tasks.tools.modes import all_modes
from workspaces.administration import WorkspaceSettings
from workspaces.models import Workspace

logger = logging.getLogger(__name__)
Kind = Proposal.Kind


def apply_what_it_may(proposals: Sequence[Proposal]) -> None:
    """One new workspace at most: the next must be asked for by people who have seen this one."""
    has_created = False
    for proposal in proposals if growth_rules().autopilot_kinds else ():
        try:
            with changing_the_team():
                proposal.refresh_from_db()
                if (
                    proposal.is_undecided
                    and not why_not(proposal)
                    and not (has_created and proposal.makes_workspace)
                ):
                    # Nobody will read the wording, so none is used that a request could have steered.
                    word_plainly(proposal)
                    save(proposal)
                    accept_proposal(proposal, by=SUPERVISOR)
                    has_created |= proposal.makes_workspace
        except Refused as refusal:
            logger.info("Autopilot left proposal %s to a person: %s", proposal.id, refusal)


def why_not(proposal: Proposal) -> str:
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
        if ties_of(workspace) != (ties_of(other) if other else set()):
            return "It would change which work reaches a trigger, a webhook or a channel."
    if workspace and other and _terms(workspace) != _terms(other):
        return "The two workspaces differ in their settings, tools or people."
    if any(each.fate == Fate.MAY_CONFLICT for each in meetings_in_merge(proposal)):
        return "Some of their lessons conflict."
    return ""


def _terms(workspace: Workspace) -> tuple[object, ...]:
    """What decides who and what gets to see or touch its work."""
    settings = replace(
        WorkspaceSettings.of(workspace),
        name="",
        runs_at_once=None,
        review_limit=None,
        recall_tokens=0,
    )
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
