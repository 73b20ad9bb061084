"""A lesson or an example outside the database, and the limits of a file of them."""

from dataclasses import dataclass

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

    @classmethod
    def of(cls, item: MemoryItem) -> "Entry":
        return cls(item.current.text, None if item.is_lesson else item.current.output, item.is_pinned)

    @property
    def is_lesson(self) -> bool:
        return self.output is None

    @property
    def words(self) -> tuple[str, str]:
        return self.text, self.output or ""
