"""Finds the worker for a text: by embeddings, then by a model, and otherwise leaves it to a person."""

import json
from collections.abc import Callable

from foundation.llm.formats import JsonFormat
from foundation.llm.similarity import word_overlap
from foundation.llm.types import ChatRequest, Completion, Ending, Message
from foundation.prompts import render_prompt
from foundation.text import one_line
from supervision.models import Decision
from supervision.routing.availability import standings_of
from supervision.routing.results import Candidate, Routed
from workspaces.models import Workspaces

__all__ = ["Candidate", "Routed", "preview", "route", "shortlist"]

Ask = Callable[[ChatRequest], Completion]
Decider = Decision.Decider
NONE, UNSURE, SEVERAL = "none fits", "unsure", "needs several workers"


def shortlist(text: str, workspaces: Workspaces, count: int) -> list[Candidate]:
    rows = list(workspaces.select_related("model"))
    weights = 2.0 ** (40 * word_overlap(text, [f"{row.name} {row.mission.text}" for row in rows]))
    standings = standings_of(rows)
    found = [
        Candidate(row, float(weight / (weights.sum() + 2)), standings[row.id].held)
        for row, weight in zip(rows, weights, strict=True)
    ]
    return sorted(found, key=lambda candidate: -candidate.confidence)[:count]


def preview(text: str, workspaces: Workspaces) -> Routed:
    return route(text, workspaces, ask=None, may_plan=False)


def route(text: str, workspaces: Workspaces, *, ask: Ask | None, may_plan: bool) -> Routed:
    candidates = shortlist(text, workspaces, 5)
    if candidates and (best := candidates[0]).confidence >= 0.8:
        return Routed(best.workspace, candidates, best.confidence, "It fits best.", Decider.EMBEDDINGS)
    unsure = Routed(None, candidates, None, "No workspace clearly fits.", Decider.NOBODY)
    if ask is None or not candidates:
        return unsure
    named = {candidate.workspace.name: candidate for candidate in candidates}
    fields = {
        "reason": {"type": "string"},
        "choice": {"type": "string", "enum": [*named, NONE, UNSURE, *[SEVERAL] * may_plan]},
        "certainty": {"type": "string", "enum": ["high", "medium", "low"]},
    }
    schema = {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}
    workers = [(name, one_line(c.workspace.mission.text, 600)) for name, c in named.items()]
    system = render_prompt("routing/system", none=NONE, unsure=UNSURE, several=SEVERAL, may_plan=may_plan)
    question = render_prompt("routing/question", workers=workers, request=text[:3000])
    messages = (Message("system", system), Message("user", question))
    completion = ask(ChatRequest(messages, answer_format=JsonFormat(schema)))
    if completion.ending != Ending.COMPLETE:
        return unsure
    answer = json.loads(completion.text)
    reason = one_line(answer["reason"], 300)
    if answer["choice"] == SEVERAL:
        return Routed(None, candidates, None, reason, Decider.MODEL, needs_plan=True)
    if (chosen := named.get(answer["choice"])) and answer["certainty"] == "high":
        return Routed(chosen.workspace, candidates, chosen.confidence, reason, Decider.MODEL)
    return unsure
