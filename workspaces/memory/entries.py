"""A lesson or an example outside the database, and the limits of a file of them."""

from dataclasses import dataclass, field

from workspaces.models import MemoryItem

FILE_BYTES = 10_000_000
ENTRIES_A_FILE = 5_000
STYLE_GUIDE_CHARACTERS = 200_000
STYLE_GUIDE_LINES = 6_000


@dataclass(frozen=True)
class Entry:
    # A lesson's text, or an example's task.
    text: str
    # None for a lesson.
    output: str | None = None
    is_pinned: bool = False
    # The id of the item that was first exported, through however many imports since.
    origin: str = field(default="", compare=False)

    @classmethod
    def of(cls, item: MemoryItem) -> "Entry":
        output = None if item.is_lesson else item.current.output
        return cls(item.current.text, output, item.is_pinned, item.origin_id or item.id)

    @property
    def is_lesson(self) -> bool:
        return self.output is None

    @property
    def words(self) -> tuple[str, str]:
        return self.text, self.output or ""
