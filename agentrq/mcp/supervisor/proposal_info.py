"""A proposal as a supervisor agent reads it."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from agentrq.mcp.toolbox import Wire
from foundation.statistics import Rate
from supervision.growth.consequences import consequences
from supervision.growth.exhibits import rerouted_by, samples_of
from supervision.growth.memories import Fate, meetings_in_merge
from supervision.growth.outcomes import outcomes_of
from supervision.growth.timeline import AUTOPILOT
from supervision.models import Proposal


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
