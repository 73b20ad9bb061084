"""The MCP tools of proposals."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from foundation.api.paging import LARGEST_PAGE, Limit, Offset, Paged, page_of
from foundation.api.schemas import Wire, found
from foundation.api.tools import Toolbox
from foundation.statistics import Rate
from supervision.proposals import drafts, services
from supervision.proposals.changes.memory import Fate, meetings_in_merge
from supervision.proposals.consequences import consequences
from supervision.proposals.detection.scan import look
from supervision.proposals.drafts import Edits, draft_change
from supervision.proposals.models import Proposal
from supervision.proposals.queries import AUTOPILOT, outcomes_of, rerouted_by, samples_of, timeline
from supervision.proposals.rules import growth_rules, set_growth_rules
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("proposals")

Kind = Literal["create", "narrow", "split", "redirect", "adopt", "expand", "merge", "prefer"]
State = Literal["open", "snoozed", "accepted", "dismissed", "withdrawn", "undone"]
ProposalId = Annotated[str, Field(description="The proposal's id.")]
Version = Annotated[
    int | None, Field(description="The version that you read. If it has changed, you are told.")
]


# A proposal as a supervisor agent reads it.


class Figure(Wire):
    label: str
    count: int
    sample_size: int

    @classmethod
    def of(cls, label: str, rate: Rate) -> "Figure":
        return cls(label=label, count=rate.count, sample_size=rate.out_of)


class SampleInfo(Wire):
    id: str
    kind: Annotated[str, Field(description="task, request or import.")]
    title: str


class Evidence(Wire):
    summary: str
    figures: list[Figure]
    samples: list[SampleInfo]


class ProposalInfo(Wire):
    id: str
    kind: str
    state: str
    title: str
    version: int
    workspace_ids: Annotated[
        list[str], Field(description="First the one that changes or stays; last any that it made.")
    ]
    evidence: Evidence
    new_name: str | None
    new_mission: str | None
    revised_mission: Annotated[str | None, Field(description="Of the first workspace.")]
    created_workspace_id: str | None
    created_at: datetime
    decided_at: datetime | None
    decided_by: str | None
    note: str | None

    @classmethod
    def of(cls, proposal: Proposal) -> "ProposalInfo":
        evidence = Evidence(
            summary=proposal.summary or f"Drafted by {proposal.by_name}.",
            figures=[Figure.of(label, rate) for label, rate in proposal.rates],
            samples=[
                SampleInfo(id=each.id, kind=each.kind, title=each.title) for each in samples_of(proposal)
            ],
        )
        return cls(
            id=proposal.id,
            kind=proposal.kind,
            state=proposal.state,
            title=proposal.title,
            version=proposal.version,
            workspace_ids=[each.id for each in proposal.workspaces],
            evidence=evidence,
            new_name=proposal.new_name or None,
            new_mission=proposal.new_mission or None,
            revised_mission=proposal.revised_mission or None,
            created_workspace_id=proposal.created_id,
            created_at=proposal.created_at,
            decided_at=proposal.decided_at,
            decided_by=AUTOPILOT if proposal.is_by_autopilot else proposal.decider_name or None,
            note=proposal.state_note or None,
        )


# Changes to the team: proposed, drafted, decided and undone.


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


class LessonConflict(Wire):
    lesson_id: Annotated[str, Field(description="Both stay in use unless it is in editProposal's lessonIds.")]
    text: str
    conflicts_with: str


class Rerouting(Wire):
    id: str
    title: str
    now: Annotated[str | None, Field(description="A workspace's name; absent where a person is asked.")]
    then: str | None


class BeforeAndAfter(Wire):
    before: Figure
    after: Figure


class OneProposal(Wire):
    proposal: ProposalInfo
    task_ids: list[str]
    request_ids: list[str]
    lesson_ids: list[str]
    consequences: list[str]
    conflicts: list[LessonConflict]
    rehearsed: Annotated[
        int | None, Field(description="How many recent requests were routed under it; absent until then.")
    ]
    rerouted: list[Rerouting]
    outcomes: list[BeforeAndAfter]

    @classmethod
    def of(cls, proposal: Proposal) -> "OneProposal":
        return cls(
            proposal=ProposalInfo.of(proposal),
            task_ids=proposal.task_ids,
            request_ids=proposal.request_ids,
            lesson_ids=proposal.lesson_ids,
            consequences=consequences(proposal) if proposal.is_undecided else [],
            conflicts=conflicts_in(proposal) if proposal.is_undecided else [],
            rehearsed=None if proposal.routing is None else len(proposal.routing),
            rerouted=[
                Rerouting(id=each.exhibit.id, title=each.exhibit.title, now=each.now, then=each.then)
                for each in rerouted_by(proposal)
            ],
            outcomes=[
                BeforeAndAfter(
                    before=Figure.of(each.label, each.before), after=Figure.of(each.label, each.after)
                )
                for each in outcomes_of(proposal)
            ],
        )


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
            services.accept_proposal(proposal, by=agent.actor, version=version)
        case "dismiss":
            services.dismiss_proposal(proposal, by=agent.actor)
        case "snooze":
            services.snooze_proposal(proposal, days, by=agent.actor)
        case "undo":
            services.undo_proposal(proposal, by=agent.actor)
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
    edits = Edits(new_name, new_mission, revised_mission, task_ids, request_ids, lesson_ids)
    if switch_remedy:
        other = workspace_of(agent, other_id) if other_id else None
        drafts.switch_remedy(proposal, by=agent.actor, other=other, edits=edits, version=version)
    else:
        drafts.edit_proposal(proposal, edits, by=agent.actor, version=version)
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
        draft_change(Proposal.Kind(kind), by=agent.actor, workspace=workspace, other=other, about=about)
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
    return get_proposal(agent, drafts.merge_workspaces(source, target, by=agent.actor, mission=mission).id)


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


def conflicts_in(proposal: Proposal) -> list[LessonConflict]:
    return [
        LessonConflict(
            lesson_id=each.lesson.id,
            text=each.lesson.current.text,
            conflicts_with=each.met.current.text,
        )
        for each in meetings_in_merge(proposal)
        if each.met and each.fate != Fate.JOINED
    ]
