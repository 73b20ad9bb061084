"""Builds what the model is given: the stable part first, then examples, the task and its conversation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from foundation import limits
from foundation.files.kinds import Kind, image_type
from foundation.llm.client.quirks import NO_IMAGES, NO_TOOLS
from foundation.llm.models import ChatModel
from foundation.llm.types import ChatRequest, Image, Message, ToolSpec
from foundation.prompts import render_prompt, today
from foundation.text import one_line
from tasks.agent.conversation import Postscript, RevisionRequest, SentMessage
from tasks.code.tools import READ_CODE
from tasks.code.workbench import EDITING_TOOLS
from tasks.files.models import Attachment, FileText
from tasks.files.text import by_label, input_files, text_of, whole_lines
from tasks.models import Task
from tasks.tools.catalog import ASK_QUESTION, READ_FILE
from workspaces.memory.index import EXAMPLE_TASK_CHARACTERS
from workspaces.memory.recall import Recall
from workspaces.shapes import Shape, ShapeKind

# A small model can repeat itself until its context is full, which takes a CPU many minutes.
LOCAL_MAX_TOKENS = 4096
TINY_MAX_TOKENS = 400
QUESTION_MARK = "QUESTION:"
# In bytes, which follow tokens more closely than characters do. A local model has a small context.
LOCAL_ROOM, TINY_ROOM = 16_000, 4_000
# Of a long file that the model can read on in: enough to see what it is, or a table's columns.
PREVIEW = 1_500
FILES_LISTED = 60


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
    """Write the task as its worker reads it. Examples are stored in the same form."""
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
        lessons=[lesson.as_told for lesson in assignment.memory.lessons],
        has_examples=bool(assignment.memory.examples),
        has_files=bool(files),
        reads_code=any(tool.name == READ_CODE for tool in tools),
        edits_code=any(tool.name in EDITING_TOOLS for tool in tools),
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
            *add_files(_turns(assignment, conversation), files, model, can_read_on=can_read_on),
        ),
        tools=tuple(tools),
        answer_format=assignment.shape.answer_format,
        temperature=0 if assignment.shape.kind == ShapeKind.CHOICE else None,
        max_tokens=most_tokens_for(model),
    )


def _turns(assignment: Assignment, conversation: Sequence[Message]) -> list[Message]:
    """Put the task before its conversation. In a turn of its own, a postscript would be taken for a task."""
    if conversation and isinstance(conversation[0], Postscript):
        postscript, conversation = conversation[0].content, conversation[1:]
    else:
        # A reviewer's note outranks the lessons.
        is_revision = any(isinstance(turn, RevisionRequest) for turn in conversation)
        postscript = "" if is_revision else _reminder(assignment.memory)
    task = f"{assignment.task}\n\n{postscript}" if postscript else assignment.task
    return [Message("user", task), *conversation]


def _reminder(memory: Recall) -> str:
    for lesson in memory.lessons:
        if memory.reminder and lesson.item_id == memory.reminder.item_id:
            return render_prompt("worker/postscript", lesson=lesson.as_told, size=memory.reminder.size)
    return ""


def asks_by_mark(assignment: Assignment, conversation: Sequence[Message], tools: Sequence[ToolSpec]) -> bool:
    """Whether the model is told to open a question with the mark. Not if the work uses it, as in a quiz."""
    model, memory = assignment.model, assignment.memory
    if NO_TOOLS not in model.quirks or model.is_tiny or assignment.shape.spec:
        return False
    given = [assignment.mission, assignment.task, *(lesson.as_told for lesson in memory.lessons)]
    given += [example.output for example in memory.examples]
    given += [message.content for message in conversation if message.role == "user"]
    return any(tool.name == ASK_QUESTION for tool in tools) and not any(
        QUESTION_MARK in text for text in given
    )


def most_tokens_for(model: ChatModel) -> int | None:
    return TINY_MAX_TOKENS if model.is_tiny else LOCAL_MAX_TOKENS if model.is_local else None


def _examples(assignment: Assignment) -> list[Message]:
    """Write the examples as earlier turns, which even a model that ignores written rules follows."""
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


@dataclass(frozen=True)
class PromptFile:
    label: str
    file: Attachment
    text: FileText
    # As much of the text as is given.
    shown: str = ""
    image: Image | None = None

    @property
    def is_whole(self) -> bool:
        return self.text.is_readable and len(self.shown) == self.text.characters


def room_for(model: ChatModel) -> int:
    return TINY_ROOM if model.is_tiny else LOCAL_ROOM if model.is_local else limits.FILE_BYTES_A_PROMPT


def prompt_files_of(files: Sequence[Attachment], room: int) -> list[PromptFile]:
    """List the newest files that the worker was given, with none of their text shown yet."""
    wanted = input_files(files)
    labelled = [(label, file) for label, file in by_label(files).items() if file in wanted]
    return [PromptFile(label, file, text_of(file, 0, room)) for label, file in labelled[-FILES_LISTED:]]


def fit_files(files: Sequence[PromptFile], room: int, *, longest_start: int) -> list[PromptFile]:
    """Share the room among files: whole ones first, newest and then shortest, and the rest equally."""
    shown: dict[str, str] = {}
    for each in sorted(files, key=lambda each: (-each.file.event_id, each.text.characters)):
        size = len(each.text.part.encode())
        if len(each.text.part) == each.text.characters and size <= room:
            shown[each.label] = each.text.part
            room -= size
    long = [each for each in files if each.label not in shown]
    for each in long:
        start = each.text.part.encode()[: min(longest_start, room // len(long))].decode(errors="ignore")
        shown[each.label] = whole_lines(start)
    return [replace(each, shown=shown[each.label]) for each in files]


def add_files(
    turns: Sequence[Message], files: Sequence[Attachment], model: ChatModel, *, can_read_on: bool
) -> list[Message]:
    """Put files into the turns that they came with, each with shorter forms. The first turn is the task."""
    room = room_for(model)
    if not (found := prompt_files_of(files, room)):
        return list(turns)
    if not (model.is_local or NO_IMAGES in model.quirks):
        found = _with_images(found)
    places = {turn.event_id: at for at, turn in enumerate(turns) if isinstance(turn, SentMessage)}
    result = list(turns)
    for size in (0, room // 4, room):
        chosen = fit_files(found, size, longest_start=PREVIEW if can_read_on else size)
        for at, own in _by_turn(chosen, places).items():
            own = own if size else [replace(each, image=None) for each in own]
            listing = render_prompt("worker/files", files=own, can_read_on=can_read_on)
            images = tuple(each.image for each in own if each.image)
            turn = Message("user", f"{turns[at].content}\n\n{listing}", images=images)
            if not size or (turn.content, images) != (result[at].content, result[at].images):
                result[at] = replace(turn, shorter=result[at] if size else None)
    return result


def _by_turn(files: Sequence[PromptFile], places: Mapping[int, int]) -> dict[int, list[PromptFile]]:
    turns: dict[int, list[PromptFile]] = {}
    for each in files:
        turns.setdefault(places.get(each.file.event_id, 0), []).append(each)
    return turns


def _with_images(files: Sequence[PromptFile]) -> list[PromptFile]:
    images: dict[str, Image] = {}
    room = limits.IMAGE_BYTES_A_PROMPT
    for each in reversed(files):
        fits = each.file.size <= min(room, limits.IMAGE_BYTES) and len(images) < limits.IMAGES_A_PROMPT
        if each.text.kind == Kind.IMAGE and fits:
            images[each.label] = Image(each.label, image_type(each.file.content), each.file.content)
            room -= each.file.size
    return [replace(each, image=images.get(each.label)) for each in files]
