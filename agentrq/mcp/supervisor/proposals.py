"""Changes to the team: proposed, drafted, decided and undone."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from agentrq.api.paging import LARGEST_PAGE, Limit, Offset, Paged, page_of
from agentrq.mcp.arguments import found, workspace_of
from agentrq.mcp.supervisor.proposal_info import OneProposal, ProposalInfo
from agentrq.mcp.toolbox import Toolbox, Wire
from supervision.growth import deciding, editing
from supervision.growth.looking import look
from supervision.growth.rules import growth_rules, set_growth_rules
from supervision.growth.timeline import timeline
from supervision.models import Proposal
from workspaces.sessions import Agent

tools = Toolbox("proposals")

Kind = Literal["create", "narrow", "split", "redirect", "adopt", "expand", "merge", "prefer"]
State = Literal["open", "snoozed", "accepted", "dismissed", "withdrawn", "undone"]
ProposalId = Annotated[str, Field(description="The proposal's id.")]
Version = Annotated[
    int | None, Field(description="The version that you read. If it has changed, you are told.")
]


class Proposals(Paged):
    proposals: list[ProposalInfo]


class MomentInfo(Wire):
    at: datetime
    by: str
    text: str
    remark: str
    proposal_id: str | None


class Timeline(Wire):
    changes: list[MomentInfo]


class AutopilotInfo(Wire):
    kinds: list[str]
    most_a_week: int
    hours_between: int
    expand_percent: int


@tools.tool(read_only=True)
def list_proposals(
    agent: Agent,
    refresh: Annotated[
        bool, Field(description="Look at the data first; autopilot may then act. Not for read-only tokens.")
    ] = False,
    state: State = "open",
    limit: Limit = 25,
    offset: Offset = 0,
) -> Proposals:
    """List proposed changes to the team, newest first, each with its evidence."""
    if refresh:
        look(by=agent.actor)
    page, next_offset = page_of(Proposal.objects.filter(state=state).with_workspaces(), offset, limit)
    return Proposals(proposals=list(map(ProposalInfo.of, page)), next_offset=next_offset)


@tools.tool(read_only=True)
def get_proposal(agent: Agent, id: ProposalId) -> OneProposal:
    """Read a proposal's exact change, how requests would be routed under it, and what came of it."""
    return OneProposal.of(_proposal(id))


@tools.tool(destructive=True)
def decide_proposal(
    agent: Agent,
    id: ProposalId,
    decision: Literal["accept", "dismiss", "snooze", "undo"],
    days: Annotated[int, Field(description="How long to snooze it.")] = 7,
    version: Version = None,
) -> OneProposal:
    """Accept, dismiss or snooze a proposal, or undo an accepted one."""
    proposal = _proposal(id)
    match decision:
        case "accept":
            deciding.accept_proposal(proposal, by=agent.actor, version=version)
        case "dismiss":
            deciding.dismiss_proposal(proposal, by=agent.actor)
        case "snooze":
            deciding.snooze_proposal(proposal, days, by=agent.actor)
        case "undo":
            deciding.undo_proposal(proposal, by=agent.actor)
    return get_proposal(agent, id)


@tools.tool()
def edit_proposal(
    agent: Agent,
    id: ProposalId,
    switch_remedy: Annotated[
        bool, Field(description="Between narrow and split, or redirect and adopt.")
    ] = False,
    other_id: Annotated[str, Field(description="With switchRemedy: the workspace that gets the work.")] = "",
    new_name: str | None = None,
    new_mission: str | None = None,
    revised_mission: str | None = None,
    task_ids: list[str] | None = None,
    request_ids: list[str] | None = None,
    lesson_ids: Annotated[
        list[str] | None, Field(description="Those that go along in a split, or win conflicts in a merge.")
    ] = None,
    version: Version = None,
) -> OneProposal:
    """Change a proposal before it is accepted. What you leave out stays as it is."""
    proposal = _proposal(id)
    edits = editing.Edits(new_name, new_mission, revised_mission, task_ids, request_ids, lesson_ids)
    if switch_remedy:
        other = workspace_of(agent, other_id) if other_id else None
        editing.switch_remedy(proposal, by=agent.actor, other=other, edits=edits, version=version)
    else:
        editing.edit_proposal(proposal, edits, by=agent.actor, version=version)
    return get_proposal(agent, id)


@tools.tool()
def draft_proposal(
    agent: Agent,
    kind: Kind,
    workspace_id: Annotated[
        str, Field(description="The one that changes or gives work away; in a merge, the one that stays.")
    ] = "",
    other_id: Annotated[
        str, Field(description="The one that gets the work; in a merge, the one that goes.")
    ] = "",
    about: Annotated[str, Field(description="A few words for the kind of work. Not for a merge.")] = "",
) -> OneProposal:
    """Draft a change of your own. Nothing happens until decideProposal accepts it."""
    workspace, other = (workspace_of(agent, each) if each else None for each in (workspace_id, other_id))
    return OneProposal.of(
        editing.draft_change(
            Proposal.Kind(kind), by=agent.actor, workspace=workspace, other=other, about=about
        )
    )


@tools.tool(destructive=True)
def merge_workspaces(
    agent: Agent,
    source_id: Annotated[str, Field(description="The workspace that goes.")],
    target_id: Annotated[str, Field(description="The workspace that stays.")],
    mission: Annotated[
        str, Field(description="By default the target's, with whatever the source's adds.")
    ] = "",
) -> OneProposal:
    """Merge two workspaces at once: memory and queued tasks go to the target, and no lesson is lost.
    decideProposal undoes it. To see it first, use draftProposal."""
    source, target = workspace_of(agent, source_id), workspace_of(agent, target_id)
    return get_proposal(agent, editing.merge_workspaces(source, target, by=agent.actor, mission=mission).id)


@tools.tool(read_only=True)
def get_timeline(agent: Agent, before: AwareDatetime | None = None, limit: Limit = 50) -> Timeline:
    """List how the team has changed, newest first, and who or what changed it."""
    return Timeline(
        changes=[
            MomentInfo(
                at=each.at,
                by=each.by_name,
                text=each.text,
                remark=each.remark,
                proposal_id=each.proposal.id if each.proposal else None,
            )
            for each in timeline(min(limit, LARGEST_PAGE), before)
        ]
    )


@tools.tool(read_only=True)
def get_autopilot(agent: Agent) -> AutopilotInfo:
    """Read which kinds of proposal apply themselves, and within what limits."""
    rules = growth_rules()
    return AutopilotInfo(
        kinds=rules.autopilot_kinds,
        most_a_week=rules.most_a_week,
        hours_between=rules.hours_between,
        expand_percent=rules.expand_percent,
    )


@tools.tool(destructive=True)
def set_autopilot(
    agent: Agent,
    kinds: Annotated[list[Kind] | None, Field(description="An empty list turns it off.")] = None,
    most_a_week: int | None = None,
    hours_between: int | None = None,
    expand_percent: Annotated[
        int | None, Field(description="First-pass approval needed to expand a mission.")
    ] = None,
) -> AutopilotInfo:
    """Let kinds of proposal apply themselves. What you leave out stays as it is."""
    old = get_autopilot(agent)
    set_growth_rules(
        old.kinds if kinds is None else kinds,
        most_a_week=old.most_a_week if most_a_week is None else most_a_week,
        hours_between=old.hours_between if hours_between is None else hours_between,
        expand_percent=old.expand_percent if expand_percent is None else expand_percent,
        by=agent.actor,
    )
    return get_autopilot(agent)


def _proposal(proposal_id: str) -> Proposal:
    return found(Proposal.objects.with_workspaces(), proposal_id, "proposal", "listProposals gives the ids.")
