"""The MCP tools of proposals."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, Field

from foundation.api.errors import find_row
from foundation.api.paging import LARGEST_PAGE, Limit, Offset, Paged, page_of
from foundation.api.schemas import From, Schema
from foundation.api.tools import Toolbox
from supervision.proposals import drafts, services
from supervision.proposals.changes.memory import conflicts_in
from supervision.proposals.consequences import consequences
from supervision.proposals.detection.scan import look
from supervision.proposals.drafts import Edits, draft_change
from supervision.proposals.models import Proposal, growth_rules
from supervision.proposals.queries import outcomes_of, rerouted_by, samples_of, timeline
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("proposals")

Kind = Literal["create", "narrow", "split", "redirect", "adopt", "expand", "merge", "prefer"]
State = Literal["open", "snoozed", "accepted", "dismissed", "withdrawn", "undone"]
ProposalId = Annotated[str, Field(description="The proposal's id.")]
Version = Annotated[
    int | None, Field(description="The version that you read. If it has changed, you are told.")
]


class LabelledRate(Schema):
    label: str
    count: int
    sample_size: Annotated[int, From("out_of")]


class SampleInfo(Schema):
    id: str
    kind: Annotated[str, Field(description="task, request or import.")]
    title: str


class EvidenceInfo(Schema):
    summary: str
    figures: list[LabelledRate]
    samples: list[SampleInfo]


class ProposalInfo(Schema):
    id: str
    kind: str
    state: str
    title: str
    version: int
    workspace_ids: Annotated[
        list[str], Field(description="First the one that changes or stays; last any that it made.")
    ]
    evidence: EvidenceInfo
    new_name: str | None
    new_mission: str | None
    revised_mission: Annotated[str | None, Field(description="Of the first workspace.")]
    created_workspace_id: Annotated[str | None, From("created_id")]
    created_at: datetime
    decided_at: datetime | None
    decided_by: str | None
    note: Annotated[str | None, From("state_note")]

    @classmethod
    def read(cls, row: Any, **given: Any) -> Self:
        evidence = EvidenceInfo(
            summary=row.summary or f"Drafted by {row.by_name}.",
            figures=[LabelledRate.read(rate, label=label) for label, rate in row.rates],
            samples=list(map(SampleInfo.read, samples_of(row))),
        )
        return super().read(row, evidence=evidence, workspace_ids=[each.id for each in row.workspaces])


class LessonConflict(Schema):
    lesson_id: Annotated[str, Field(description="Both stay in use unless it is in editProposal's lessonIds.")]
    text: str
    conflicts_with: str


class Rerouting(Schema):
    id: Annotated[str, From("item.id")]
    title: Annotated[str, From("item.title")]
    now: Annotated[str | None, Field(description="A workspace's name; absent where a person is asked.")]
    then: str | None


class BeforeAndAfter(Schema):
    before: LabelledRate
    after: LabelledRate

    @classmethod
    def read(cls, row: Any, **given: Any) -> Self:
        before, after = (LabelledRate.read(rate, label=row.label) for rate in (row.before, row.after))
        return cls(before=before, after=after)


class OneProposal(Schema):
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
    def read(cls, row: Any, **given: Any) -> Self:
        return super().read(
            row,
            proposal=row,
            consequences=consequences(row) if row.is_undecided else [],
            conflicts=[
                LessonConflict(lesson_id=ours.id, text=ours.current.text, conflicts_with=theirs.current.text)
                for ours, theirs in (conflicts_in(row) if row.is_undecided else ())
            ],
            rehearsed=None if row.routing is None else len(row.routing),
            rerouted=rerouted_by(row),
            outcomes=outcomes_of(row),
        )


class Proposals(Paged):
    proposals: list[ProposalInfo]


class TimelineEntryInfo(Schema):
    at: datetime
    by: Annotated[str, From("by_name")]
    text: str
    remark: str
    proposal_id: str | None


class Timeline(Schema):
    changes: list[TimelineEntryInfo]


class AutopilotInfo(Schema):
    kinds: Annotated[list[str], From("autopilot_kinds")]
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
    return Proposals(proposals=list(map(ProposalInfo.read, page)), next_offset=next_offset)


@tools.tool(read_only=True)
def get_proposal(agent: Agent, id: ProposalId) -> OneProposal:
    """Read a proposal's exact change, how requests would be routed under it, and what came of it."""
    return OneProposal.read(_proposal(id))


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
    draft = draft_change(Proposal.Kind(kind), by=agent.actor, workspace=workspace, other=other, about=about)
    return OneProposal.read(draft)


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
    return Timeline(changes=list(map(TimelineEntryInfo.read, timeline(min(limit, LARGEST_PAGE), before))))


@tools.tool(read_only=True)
def get_autopilot(agent: Agent) -> AutopilotInfo:
    """Read which kinds of proposal apply themselves, and within what limits."""
    return AutopilotInfo.read(growth_rules())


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
    services.set_growth_rules(
        kinds,
        most_a_week=most_a_week,
        hours_between=hours_between,
        expand_percent=expand_percent,
        by=agent.actor,
    )
    return get_autopilot(agent)


def _proposal(proposal_id: str) -> Proposal:
    return find_row(
        Proposal.objects.with_workspaces(), proposal_id, "proposal", "listProposals gives the ids."
    )
