"""Words a proposal: plainly by code, and then by a model that keeps to the evidence."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models.functions import Left, Now

from foundation import limits
from foundation.ids import new_id
from foundation.llm.calls import Meter, call_model
from foundation.llm.formats import JsonFormat
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.services import chosen_for, model_for
from foundation.llm.similarity.words import content_words
from foundation.llm.types import ChatRequest, Ending, Message, ModelError
from foundation.prompts import render_prompt
from foundation.text import abridged, one_line, sameness_key, tidy
from reviews.learning.distiller import is_planted
from supervision.proposals.detection.findings import Finding, texts_of
from supervision.proposals.models import Proposal
from supervision.requests.models import Request
from supervision.routing.phrases import sentences_of
from tasks.agent.prompt import most_tokens_for
from workspaces.models import Workspace
from workspaces.privacy.identifiers import details_in
from workspaces.privacy.masking import Masker, masked
from workspaces.shapes import Shape

Kind = Proposal.Kind
PURPOSE = ModelCall.Purpose.PLANNING
SAMPLES, SAMPLE_TOKENS, MISSION_BYTES, SUBJECT = 12, 80, 8_000, 120
# Of the words of two missions, the share that one for both must keep.
_KEPT_IN_A_MERGE = 0.6
_PARTS = ("subject", "name", "mission")
_ANSWER = JsonFormat(
    {
        "type": "object",
        "properties": {name: {"type": "string"} for name in _PARTS},
        "required": [*_PARTS],
        "additionalProperties": False,
    }
)
# Accepting is one transaction, and on SQLite everything else waits for it.
MOST_HANDED = 200
TOPICS_IN_A_NAME = 3
TOPICS_IN_A_SENTENCE = 6


# Has a model word a proposal. If it cannot, or strays from the evidence, the plain wording stays.


@dataclass(frozen=True)
class Wording:
    subject: str
    name: str
    mission: str
    model: str

    def apply_to(self, proposal: Proposal) -> None:
        proposal.worded_by = self.model
        proposal.worded_from = list({*proposal.worded_from, *proposal.evidence_ids})
        if proposal.kind == Kind.MERGE:
            proposal.revised_mission = self.mission
            return
        proposal.topics, proposal.revised_mission = [self.subject], revised_mission(proposal, self.subject)
        if proposal.makes_workspace:
            proposal.new_name, proposal.new_mission = free_name(self.name), self.mission


def wording_for(proposal: Proposal) -> Wording | None:
    is_wanted = proposal.is_observed and not (proposal.is_edited or proposal.worded_by)
    if not (is_wanted and (proposal.makes_workspace or proposal.revised_mission)) or not (
        model := _model(proposal)
    ):
        return None
    missions = [each.mission.text for each in proposal.workspaces[: 2 if proposal.kind == Kind.MERGE else 1]]
    if sum(len(mission.encode()) for mission in missions) > MISSION_BYTES:
        return None
    samples = [] if proposal.kind == Kind.MERGE else _samples(proposal)
    question = render_prompt(
        "growth/change",
        kind=proposal.kind,
        missions=missions,
        samples=samples,
        topics=proposal.topics,
        tag=f"samples-{secrets.token_hex(4)}",
    )
    messages = Message("system", render_prompt("growth/system")), Message("user", question)
    try:
        completion = call_model(
            ChatRequest(messages, answer_format=_ANSWER, max_tokens=most_tokens_for(model)),
            Meter(model, PURPOSE),
        )
    except ModelError:
        return None
    if completion.ending != Ending.COMPLETE:
        return None
    subject, name, mission = (tidy(json.loads(completion.text)[part]) for part in _PARTS)
    wording = Wording(" ".join(subject.split()).rstrip("."), one_line(name, limits.NAME), mission, str(model))
    return wording if _is_true_to(proposal, wording, samples, " ".join(missions)) else None


def _model(proposal: Proposal) -> ChatModel | None:
    """A workspace's own, unless one was chosen for planning, so that its text goes to no other provider."""
    models = {chosen_for(PURPOSE) or each.model_in_use for each in proposal.workspaces} or {
        model_for(PURPOSE)
    }
    model = models.pop() if len(models) == 1 else None
    return (
        model
        if model and not model.is_tiny and ChatModel.objects.usable().filter(pk=model.pk).exists()
        else None
    )


def _samples(proposal: Proposal) -> list[str]:
    ids = proposal.some_evidence(SAMPLES)
    requests = Request.objects.filter(pk__in=ids).values_list(Left("text", 4000), flat=True)
    samples = [
        abridged(" ".join(text.split()), SAMPLE_TOKENS) for text in (*requests, *texts_of(ids).values())
    ]
    # Every later task is given the mission that is worded from them.
    return [
        masked(
            sample, Masker("", Shape()).masks(each for each in details_in([sample])[0] if each.is_personal)
        )
        for sample in samples
    ]


def _is_true_to(proposal: Proposal, wording: Wording, samples: list[str], missions: str) -> bool:
    if len(wording.mission) > limits.MISSION:
        return False
    if proposal.kind == Kind.MERGE:
        words = content_words(missions)
        return len(words & content_words(wording.mission)) >= max(1, _KEPT_IN_A_MERGE * len(words))
    if not 0 < len(wording.subject) <= SUBJECT or (
        proposal.makes_workspace and not (wording.name and wording.mission)
    ):
        return False
    written = f"{wording.subject}. {wording.name}. {wording.mission if proposal.makes_workspace else ''}"
    is_related = bool(content_words(written) & content_words(" ".join(proposal.topics or samples)))
    return is_related and not is_planted(written, untrusted=" | ".join(samples), feedback=missions)


# Turns a finding into an exact change, in words that are plain and true and need no model.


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
