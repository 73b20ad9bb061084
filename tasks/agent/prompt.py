"""Builds what the model is given: the stable part first, then examples, the task and its conversation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from foundation.llm.models import ChatModel
from foundation.llm.quirks import NO_TOOLS
from foundation.llm.types import ChatRequest, Message, ToolSpec
from foundation.prompts import render_prompt, today
from foundation.text import one_line
from tasks.agent.enclosures import enclose
from tasks.models import Attachment, Task
from tasks.tools.questions import ASK_QUESTION
from tasks.tools.reading import READ_FILE
from workspaces.memory.recall import EXAMPLE_TASK_CHARACTERS, Recall
from workspaces.shapes import Shape, ShapeKind

# A small model can repeat itself until its context is full, which takes a CPU many minutes.
LOCAL_MAX_TOKENS = 4096
TINY_MAX_TOKENS = 400
QUESTION_MARK = "QUESTION:"


@dataclass(frozen=True)
class Assignment:
    """Everything that a run is given, apart from its conversation."""

    mission: str
    shape: Shape
    task: str
    memory: Recall
    model: ChatModel
    # Read before every turn, since a message can bring more.
    files: Callable[[], Sequence[Attachment]] = list


def task_text(task: Task) -> str:
    """The task as its worker reads it. Examples are stored in the same form."""
    opening = one_line(task.brief, 2 * len(task.title))
    repeats_brief = opening.startswith(task.title.removesuffix("…"))
    title = "" if repeats_brief else task.title
    return render_prompt("worker/task", title=title, brief=task.brief, criteria=task.criteria)


def build_request(
    assignment: Assignment, conversation: Sequence[Message], tools: Sequence[ToolSpec]
) -> ChatRequest:
    model = assignment.model
    by_mark = asks_by_mark(assignment, conversation, tools)
    tools = () if NO_TOOLS in model.quirks else tools
    files = assignment.files()
    can_read_on = any(tool.name == READ_FILE for tool in tools)
    system = render_prompt(
        "worker/system",
        mission=assignment.mission,
        shape=assignment.shape,
        lessons=[lesson.text for lesson in assignment.memory.lessons],
        has_examples=bool(assignment.memory.examples),
        has_files=bool(files),
        asks_by_tool=any(tool.name == ASK_QUESTION for tool in tools),
        asks_by_mark=by_mark,
        # A model that is too small for tools tends to write the remarks in place of the work.
        writes_remarks=NO_TOOLS not in model.quirks,
    )
    return ChatRequest(
        messages=(
            Message("system", system),
            Message("system", today()),
            *_examples(assignment),
            *enclose(
                [Message("user", assignment.task), *conversation], files, model, can_read_on=can_read_on
            ),
        ),
        tools=tuple(tools),
        answer_format=assignment.shape.answer_format,
        temperature=0 if assignment.shape.kind == ShapeKind.CHOICE else None,
        max_tokens=most_tokens_for(model),
    )


def asks_by_mark(assignment: Assignment, conversation: Sequence[Message], tools: Sequence[ToolSpec]) -> bool:
    """Whether the model is told to open a question with the mark. Not if the work uses it, as in a quiz."""
    model, memory = assignment.model, assignment.memory
    if NO_TOOLS not in model.quirks or model.is_tiny or assignment.shape.spec:
        return False
    given = [assignment.mission, assignment.task, *(lesson.text for lesson in memory.lessons)]
    given += [example.output for example in memory.examples]
    given += [message.content for message in conversation if message.role == "user"]
    return any(tool.name == ASK_QUESTION for tool in tools) and not any(
        QUESTION_MARK in text for text in given
    )


def most_tokens_for(model: ChatModel) -> int | None:
    return TINY_MAX_TOKENS if model.is_tiny else LOCAL_MAX_TOKENS if model.is_local else None


def _examples(assignment: Assignment) -> list[Message]:
    """As earlier turns, which even a model that ignores written rules will follow."""
    # JSON is given as it is stored: laid out afresh, it would be a copy that no erasure finds in the prompt.
    choices = assignment.shape.answer_format if assignment.shape.kind == ShapeKind.CHOICE else None
    turns = []
    for example in assignment.memory.examples:
        task = example.text[:EXAMPLE_TASK_CHARACTERS]
        answer = choices.write(choices.read(example.output)) if choices else example.output
        turns += [
            Message("user", task if task == example.text else f"{task}\n[…]", is_example=True),
            Message("assistant", answer, is_example=True),
        ]
    return turns
