"""The tool only reads the question. The journal decides whether anybody is asked."""

from foundation.llm.types import ToolSpec
from foundation.prompts import render_prompt
from foundation.text import storable
from tasks.tools.contract import BuiltIn, Offer, one_text
from workspaces.models import ToolMode

ASK_QUESTION = "ask_question"


def question_spec() -> ToolSpec:
    return ToolSpec(ASK_QUESTION, render_prompt("worker/ask_question"), one_text("question"))


def _offer() -> Offer:
    spec = question_spec()
    return Offer(spec.description, spec.parameters, lambda arguments: storable(arguments["question"]))


TOOL = BuiltIn(
    name=ASK_QUESTION,
    label="Ask a person a question",
    summary="Pauses the task until somebody answers.",
    default_mode=ToolMode.ALLOW,
    has_side_effects=False,
    serves_choices=True,
    build=lambda _: _offer(),
)
