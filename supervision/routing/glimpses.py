"""What the router sees of attached files. "Have a look at this" says nothing about whose work it is."""

from collections.abc import Iterable

from foundation.text import one_line
from tasks.file_texts import start_of
from tasks.models import Event, StoredFile, Task

FILES = 3
CHARACTERS = 300
NAME = 60
# Of a larger file only the name is used, since the requests behind it would wait while it is read.
BYTES = 2_000_000


def with_glimpses(text: str, files: Iterable[StoredFile], *, is_quick: bool = False) -> str:
    """Each file is one quoted line, so that nothing in it is taken for something that the request asks."""
    chosen = sorted(files, key=lambda file: file.filename)[:FILES]
    lines = [_glimpse(file, CHARACTERS // len(chosen), is_quick) for file in chosen]
    return "\n".join([text, *lines])


def routed_text(task: Task) -> str:
    """As the router saw its request, or would have. It can be called in a transaction."""
    return with_glimpses(task.brief, task.attachments.filter(event__kind=Event.Kind.CREATED), is_quick=True)


def _glimpse(file: StoredFile, length: int, is_quick: bool) -> str:
    start = start_of(file, 2 * length, is_quick=is_quick) if file.size <= BYTES else ""
    return f"> Attached {one_line(file.filename, NAME)}: {one_line(start, length)}".removesuffix(": ")
