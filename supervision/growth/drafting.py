"""Turns a finding into an exact change, in words that are plain and true and need no model."""

from collections.abc import Sequence

from django.db.models.functions import Now

from foundation import limits
from foundation.ids import new_id
from foundation.text import one_line, sameness_key
from supervision.growth.findings import Finding
from supervision.models import Proposal
from supervision.routing.texts import sentences_of
from workspaces.models import Workspace

Kind = Proposal.Kind
# Accepting is one transaction, and on SQLite everything else waits for it.
MOST_HANDED = 200
TOPICS_IN_A_NAME = 3
TOPICS_IN_A_SENTENCE = 6


def set_evidence(proposal: Proposal, finding: Finding) -> None:
    proposal.summary, proposal.is_confirmed = finding.summary, finding.is_confirmed
    proposal.figures = [[label, rate.count, rate.out_of] for label, rate in finding.figures.items()]
    proposal.evidence_ids = list(finding.evidence_ids)


def set_change(proposal: Proposal, finding: Finding) -> None:
    proposal.kind, proposal.workspace, proposal.other = finding.kind, finding.workspace, finding.other
    proposal.task_ids, proposal.request_ids = list(finding.task_ids), list(finding.request_ids[:MOST_HANDED])
    proposal.offered = {"task_ids": proposal.task_ids, "request_ids": proposal.request_ids}
    if not proposal.worded_by:
        proposal.topics, proposal.worded_from = list(finding.topics), list(finding.evidence_ids)
        word_plainly(proposal)
    proposal.based_on = {each.id: each.mission_version for each in proposal.workspaces}
    proposal.routing, proposal.prepare_at = None, Now()


def word_plainly(proposal: Proposal) -> None:
    proposal.worded_by = ""
    proposal.revised_mission = revised_mission(proposal, listed(proposal.topics[:TOPICS_IN_A_SENTENCE]))
    proposal.new_name = proposal.new_mission = ""
    if proposal.makes_workspace:
        name = listed(proposal.topics[:TOPICS_IN_A_NAME]) or "New work"
        proposal.new_name = free_name(name[0].upper() + name[1:])
        proposal.new_mission = _new_mission(proposal)


def revised_mission(proposal: Proposal, subject: str) -> str:
    """Empty where the mission stays as it is, or nothing names the kind of work."""
    if proposal.workspace is None:
        return ""
    mission = proposal.workspace.mission.text
    if proposal.kind == Kind.MERGE and proposal.other:
        return _with(mission, _missing_from(mission, proposal.other.mission.text))
    if subject and proposal.kind in (Kind.NARROW, Kind.SPLIT):
        return _with(mission, f"Do not take on tasks about {subject}.")
    if subject and proposal.kind in (Kind.ADOPT, Kind.EXPAND):
        return _with(mission, f"Also handle requests about {subject}.")
    return ""


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def free_name(name: str) -> str:
    name = one_line(name, limits.NAME - 7)
    return (
        f"{name} ({new_id()[:4]})" if Workspace.objects.active().filter(name__iexact=name).exists() else name
    )


def _new_mission(proposal: Proposal) -> str:
    scope = (
        f"Handle requests about {listed(proposal.topics)}."
        if proposal.topics
        else "Handle the kind of request that you are given."
    )
    if proposal.workspace is None:
        return scope
    # The old mission's first sentence names its scope, which would draw all of its work here.
    mission = proposal.workspace.mission.text
    rest = mission.partition(sentences_of(mission)[0])[2]
    return _with(scope, rest.strip()) or scope


def _missing_from(mission: str, other: str) -> str:
    known = set(map(sameness_key, sentences_of(mission)))
    return "\n".join(
        line
        for line in other.splitlines()
        if not line.strip() or not known.issuperset(map(sameness_key, sentences_of(line)))
    ).strip()


def _with(mission: str, addition: str) -> str:
    return f"{mission}\n\n{addition}" if _missing_from(mission, addition) else ""
