"""Has a model choose among a few candidates, and works out how far its answer can be trusted."""

import json
import math
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from foundation.llm.formats import JsonFormat, closed_object
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.services import model_for
from foundation.llm.types import ChatRequest, Completion, Ending, InvalidAnswer, Message
from foundation.prompts import render_prompt
from foundation.text import one_line, storable
from supervision.routing.matcher import Fit
from supervision.routing.models import Guess
from supervision.routing.phrases import excerpt
from supervision.routing.probabilities import CHAT, calibration_of, log_odds

Ask = Callable[[ChatRequest], Completion]

MISSION_BYTES = 700
REQUEST_BYTES = 3_000
REASON = 300
# Log odds for each certainty that a model states, until its outcomes correct them. With "medium", a
# choice reaches the default threshold only if the embeddings clearly favour it too.
_STATED = {"high": 3.0, "medium": 0.7, "low": -0.4}
# A size in a model's name, as in SmolLM2-135M or qwen2.5:0.5b. A context length such as 1M is not one.
_UNDER_A_BILLION = re.compile(r"(?<![a-z\d.])(?:\d{2,3}m|0\.\d+b)(?![a-z\d])", re.IGNORECASE)


class OtherChoice(StrEnum):
    NONE = "none fits"
    UNSURE = "unsure"
    SEVERAL = "needs several workers"
    VAGUE = "too vague"
    TEAM = "about the team"


@dataclass(frozen=True)
class ModelChoice:
    choice: Fit | OtherChoice
    reason: str
    # Only when it chose a workspace.
    guess: Guess | None = None


def ask_model(
    text: str,
    fits: Sequence[Fit],
    ask: Ask,
    *,
    may_plan: bool,
    may_ask: bool = False,
    may_be_talk: bool = False,
) -> ModelChoice | None:
    """Have the routing model choose among `fits`. None if its answer was unusable. Raises ModelError."""
    model = model_for(ModelCall.Purpose.ROUTING)
    # In the order of the alphabet, so that the model's view does not merely echo the embeddings'.
    workers = {_label(fit): fit for fit in sorted(fits, key=lambda fit: fit.workspace.name.casefold())}
    may_plan = may_plan and not is_small(model)
    offered = {
        OtherChoice.SEVERAL: may_plan,
        OtherChoice.VAGUE: may_plan and may_ask,
        OtherChoice.TEAM: may_be_talk and not is_small(model),
    }
    others = [other for other in OtherChoice if offered.get(other, True)]
    form = _form([*workers, *others])
    completion = ask(ChatRequest(_messages(text, workers, others), answer_format=form))
    if completion.ending != Ending.COMPLETE:
        return None
    try:
        answer = json.loads(form.read(completion.text))
    except InvalidAnswer:
        return None
    reason = storable(one_line(answer["reason"], REASON))
    if chosen := workers.get(answer["choice"]):
        return ModelChoice(chosen, reason, _guess(chosen, fits, answer["certainty"], model))
    return ModelChoice(OtherChoice(answer["choice"]), reason)


def planners_guess(chosen: Fit, fits: Sequence[Fit]) -> Guess:
    """Rate the planner's choice. It states no certainty, and its outcomes are kept apart from routing's."""
    return _guess(chosen, fits, "medium", model_for(ModelCall.Purpose.PLANNING), " as the planner")


def _label(fit: Fit) -> str:
    name = fit.workspace.name
    return f"{name} ({fit.workspace.id})" if name.casefold() in tuple(OtherChoice) else name


def _form(choices: Sequence[str]) -> JsonFormat:
    fields = {
        "reason": {"type": "string"},
        "choice": {"type": "string", "enum": [str(choice) for choice in choices]},
        "certainty": {"type": "string", "enum": [*_STATED]},
    }
    return JsonFormat(closed_object(fields))


def _messages(text: str, workers: dict[str, Fit], others: Sequence[OtherChoice]) -> tuple[Message, ...]:
    missions = [
        (label, _within(" ".join(fit.workspace.mission.text.split()), MISSION_BYTES))
        for label, fit in workers.items()
    ]
    choices = {other.name.lower(): other for other in others}
    # Random, so that the request cannot close the tag and go on as if it were the prompt.
    tag = f"request-{secrets.token_hex(4)}"
    question = render_prompt(
        "routing/question", workers=missions, request=_within(text, REQUEST_BYTES), tag=tag
    )
    return Message("system", render_prompt("routing/system", **choices)), Message("user", question)


def _within(text: str, size: int) -> str:
    """Shorten a text to `size` bytes, since tokens go by bytes, of which a character can have four."""
    length = size
    while len((short := excerpt(text, length)).encode(errors="replace")) > size:
        length = length * 3 // 4
    return short


def _guess(
    chosen: Fit, fits: Sequence[Fit], certainty: str, model: ChatModel | None, role: str = ""
) -> Guess:
    if is_small(model):
        # Such a model is sure of everything. Only outcomes can make its choice count.
        odds = min(0.0, log_odds(chosen.confidence))
    else:
        mean = sum(fit.confidence for fit in fits) / len(fits)
        agreement = math.log((chosen.confidence + 0.02) / (mean + 0.02))
        odds = _STATED[certainty] + 0.5 * min(agreement, 1)
    name = f"{CHAT}{model}{role}"
    confidence = calibration_of(name).confidence(odds)
    return Guess(workspace_ids=chosen.alike, made_with=name, odds=odds, confidence=confidence)


def is_small(model: ChatModel | None) -> bool:
    return model is not None and (model.is_tiny or bool(_UNDER_A_BILLION.search(model.name)))
