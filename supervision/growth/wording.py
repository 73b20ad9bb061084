"""Has a model word a proposal. If it cannot, or strays from the evidence, the plain wording stays."""

import json
import secrets
from dataclasses import dataclass

from django.db.models.functions import Left

from foundation import limits
from foundation.llm.calls import Meter, call_model
from foundation.llm.duties import chosen_for, model_for
from foundation.llm.formats import JsonFormat
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.similarity import content_words
from foundation.llm.types import ChatRequest, Ending, Message, ModelError
from foundation.prompts import render_prompt
from foundation.text import abridged, one_line, tidy
from reviews.grounding import is_planted
from supervision.growth.drafting import free_name, revised_mission
from supervision.growth.work import texts_of
from supervision.models import Proposal, Request
from tasks.agent.prompt import most_tokens_for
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
