"""Puts the yes-or-no questions of lessons' checks to the judge's model."""

import json
from collections.abc import Sequence

from django.utils.crypto import salted_hmac

from foundation.llm.calls import Meter, call_model, require_usable
from foundation.llm.formats import JsonFormat
from foundation.llm.models import ModelCall
from foundation.llm.services import chosen_for
from foundation.llm.types import ChatRequest, Ending, Message, ModelError
from foundation.prompts import render_prompt
from foundation.text import estimate_tokens
from tasks.models import Task
from tasks.privacy.masked_memory import GivenMemory
from workspaces.memory.models import MemoryVersion

MOST_QUESTIONS = 30
PROMPT_TOKENS = 24_000
LOCAL_TOKENS_AN_ANSWER = 20
_ANSWERS = {"yes": True, "no": False, "unsure": None}


def answers(
    lessons: Sequence[MemoryVersion], task: Task, task_text: str, output: str, *, meter: Meter | None = None
) -> dict[MemoryVersion, bool | None]:
    """Ask all the lessons' questions in one call. A judge that is absent or fails gives no answers."""
    checks = {each: each.lesson_check for each in lessons}
    asked = [(each, check.question) for each, check in checks.items() if check and check.question]
    if not (asked := asked[-MOST_QUESTIONS:]) or not (meter := meter or _meter(task)):
        return {}
    memory = GivenMemory(task.workspace, task)
    prompt = render_prompt(
        "judging/questions",
        task=task_text,
        output=output,
        # The worker cannot know it, so it cannot close the tag.
        tag=f"output-{salted_hmac('questions', output).hexdigest()[:8]}",
        questions=[memory.lesson_words(question, lesson) for lesson, question in asked],
    )
    if estimate_tokens(prompt) > PROMPT_TOKENS:
        return {}
    numbers = [str(number) for number in range(1, len(asked) + 1)]
    schema = {
        "type": "object",
        "properties": {number: {"type": "string", "enum": list(_ANSWERS)} for number in numbers},
        "required": numbers,
        "additionalProperties": False,
    }
    request = ChatRequest(
        (Message("system", render_prompt("judging/questions_system")), Message("user", prompt)),
        answer_format=JsonFormat(schema),
        temperature=0,
        max_tokens=LOCAL_TOKENS_AN_ANSWER * (len(asked) + 1) if meter.model.is_local else None,
    )
    try:
        require_usable(meter.model)
        completion = call_model(request, meter)
    except ModelError:
        return {}
    if completion.ending != Ending.COMPLETE:
        return {}
    said = json.loads(completion.text)
    return {lesson: _ANSWERS[said[number]] for number, (lesson, _) in zip(numbers, asked, strict=True)}


def _meter(task: Task) -> Meter | None:
    purpose = ModelCall.Purpose.JUDGING
    # Not the account's default, which may be a provider that this workspace's text is kept from.
    model = chosen_for(purpose) or task.workspace.model_in_use
    if model is None or model.is_tiny:
        return None
    return Meter(model, purpose, workspace_id=task.workspace_id, task_id=task.id, budget_id=task.budget_id)
