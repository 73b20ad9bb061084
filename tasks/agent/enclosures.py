"""Puts a task's files into the turns that they came with, as far as a budget goes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from foundation import limits
from foundation.documents import Kind, image_type
from foundation.llm.models import ChatModel
from foundation.llm.quirks import NO_IMAGES
from foundation.llm.types import Image, Message
from foundation.prompts import render_prompt
from tasks.agent.conversation import Sent
from tasks.file_texts import by_label, given, text_of, whole_lines
from tasks.models import Attachment, FileText

# In bytes, which follow tokens more closely than characters do. A local model has a small context.
LOCAL_ROOM, TINY_ROOM = 16_000, 4_000
# Of a long file that the model can read on in: enough to see what it is, or a table's columns.
PREVIEW = 1_500
FILES_LISTED = 60


@dataclass(frozen=True)
class Enclosure:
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


def enclosures_of(files: Sequence[Attachment], room: int) -> list[Enclosure]:
    """The newest of those that the worker was given, with none of their text shown yet."""
    wanted = given(files)
    labelled = [(label, file) for label, file in by_label(files).items() if file in wanted]
    return [Enclosure(label, file, text_of(file, 0, room)) for label, file in labelled[-FILES_LISTED:]]


def fitted(enclosures: Sequence[Enclosure], room: int, *, longest_start: int) -> list[Enclosure]:
    """Whole files first, the newest and then the shortest. The others share what is left."""
    shown: dict[str, str] = {}
    for each in sorted(enclosures, key=lambda each: (-each.file.event_id, each.text.characters)):
        size = len(each.text.part.encode())
        if len(each.text.part) == each.text.characters and size <= room:
            shown[each.label] = each.text.part
            room -= size
    long = [each for each in enclosures if each.label not in shown]
    for each in long:
        start = each.text.part.encode()[: min(longest_start, room // len(long))].decode(errors="ignore")
        shown[each.label] = whole_lines(start)
    return [replace(each, shown=shown[each.label]) for each in enclosures]


def enclose(
    turns: Sequence[Message], files: Sequence[Attachment], model: ChatModel, *, can_read_on: bool
) -> list[Message]:
    """The first turn is the task. Each turn with files has shorter forms, for a model with little context."""
    room = room_for(model)
    if not (found := enclosures_of(files, room)):
        return list(turns)
    if not (model.is_local or NO_IMAGES in model.quirks):
        found = _with_images(found)
    places = {turn.event_id: at for at, turn in enumerate(turns) if isinstance(turn, Sent)}
    enclosed = list(turns)
    for size in (0, room // 4, room):
        chosen = fitted(found, size, longest_start=PREVIEW if can_read_on else size)
        for at, own in _by_turn(chosen, places).items():
            own = own if size else [replace(each, image=None) for each in own]
            listing = render_prompt("worker/files", files=own, can_read_on=can_read_on)
            images = tuple(each.image for each in own if each.image)
            turn = Message("user", f"{turns[at].content}\n\n{listing}", images=images)
            if not size or (turn.content, images) != (enclosed[at].content, enclosed[at].images):
                enclosed[at] = replace(turn, shorter=enclosed[at] if size else None)
    return enclosed


def _by_turn(enclosures: Sequence[Enclosure], places: Mapping[int, int]) -> dict[int, list[Enclosure]]:
    turns: dict[int, list[Enclosure]] = {}
    for each in enclosures:
        turns.setdefault(places.get(each.file.event_id, 0), []).append(each)
    return turns


def _with_images(enclosures: Sequence[Enclosure]) -> list[Enclosure]:
    images: dict[str, Image] = {}
    room = limits.IMAGE_BYTES_A_PROMPT
    for each in reversed(enclosures):
        fits = each.file.size <= min(room, limits.IMAGE_BYTES) and len(images) < limits.IMAGES_A_PROMPT
        if each.text.kind == Kind.IMAGE and fits:
            images[each.label] = Image(each.label, image_type(each.file.content), each.file.content)
            room -= each.file.size
    return [replace(each, image=images.get(each.label)) for each in enclosures]
