"""Turns a finding into an exact change, worded plainly by code and then by a model."""

import json
import secrets
from collections.abc import Sequence

from django.db.models.functions import Left, Now

from foundation import limits
from foundation.ids import new_id
from foundation.llm.calls import Meter, call_model
from foundation.llm.formats import JsonFormat, closed_object
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.services import chosen_for, model_for
from foundation.llm.similarity.words import content_words
from foundation.llm.types import ChatRequest, Ending, Message, ModelError
from foundation.prompts import render_prompt
from foundation.text import abridged, one_line, sameness_key, tidy
from reviews.learning.grounding import is_planted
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
_ANSWER = JsonFormat(closed_object({name: {"type": "string"} for name in _PARTS}))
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
    proposal.lesson_ids = list(finding.lesson_ids)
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
    """Word the workspace's new mission. Empty if it stays as it is, or nothing names the kind of work."""
    if proposal.workspace is None:
        return ""
    mission = proposal.workspace.mission.text
    if proposal.is_merge and proposal.other:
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
    is_taken = Workspace.objects.active().filter(name__iexact=name).exists()
    return f"{name} ({new_id()[:4]})" if is_taken else name


def _new_mission(proposal: Proposal) -> str:
    topics = listed(proposal.topics)
    scope = f"Handle requests about {topics}." if topics else "Handle the kind of request that you are given."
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


def word_by_model(proposal: Proposal) -> None:
    """Have a model word a proposal. If it cannot, or departs from the evidence, the plain wording stays."""
    is_wanted = proposal.is_observed and not (proposal.is_edited or proposal.worded_by)
    has_words = proposal.makes_workspace or proposal.revised_mission
    if not (is_wanted and has_words and (model := _model(proposal))):
        return
    missions = [each.mission.text for each in proposal.workspaces[: 2 if proposal.is_merge else 1]]
    if sum(len(mission.encode()) for mission in missions) > MISSION_BYTES:
        return
    samples = [] if proposal.is_merge else _samples(proposal)
    question = render_prompt(
        "growth/change",
        kind=proposal.kind,
        missions=missions,
        samples=samples,
        topics=proposal.topics,
        tag=f"samples-{secrets.token_hex(4)}",
    )
    messages = Message("system", render_prompt("growth/system")), Message("user", question)
    chat = ChatRequest(messages, answer_format=_ANSWER, max_tokens=most_tokens_for(model))
    try:
        completion = call_model(chat, Meter(model, PURPOSE))
    except ModelError:
        return
    if completion.ending != Ending.COMPLETE:
        return
    subject, name, mission = (tidy(json.loads(completion.text)[part]) for part in _PARTS)
    subject, name = " ".join(subject.split()).rstrip("."), one_line(name, limits.NAME)
    if not _is_true_to(proposal, subject, name, mission, samples, " ".join(missions)):
        return
    proposal.worded_by, proposal.worded_from = (
        str(model),
        list({*proposal.worded_from, *proposal.evidence_ids}),
    )
    if proposal.is_merge:
        proposal.revised_mission = mission
        return
    proposal.topics, proposal.revised_mission = [subject], revised_mission(proposal, subject)
    if proposal.makes_workspace:
        proposal.new_name, proposal.new_mission = free_name(name), mission


def _model(proposal: Proposal) -> ChatModel | None:
    """Use the planning model or else the workspace's own, so that its text goes to no other provider."""
    models = {chosen_for(PURPOSE) or each.model_in_use for each in proposal.workspaces}
    model, *others = models or [model_for(PURPOSE)]
    if others or model is None or model.is_tiny:
        return None
    return model if ChatModel.objects.usable().filter(pk=model.pk).exists() else None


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


def _is_true_to(
    proposal: Proposal, subject: str, name: str, mission: str, samples: list[str], missions: str
) -> bool:
    if len(mission) > limits.MISSION:
        return False
    if proposal.is_merge:
        words = content_words(missions)
        return len(words & content_words(mission)) >= max(1, _KEPT_IN_A_MERGE * len(words))
    if not 0 < len(subject) <= SUBJECT or (proposal.makes_workspace and not (name and mission)):
        return False
    written = f"{subject}. {name}. {mission if proposal.makes_workspace else ''}"
    is_related = bool(content_words(written) & content_words(" ".join(proposal.topics or samples)))
    return is_related and not is_planted(written, untrusted=" | ".join(samples), feedback=missions)
