"""The diffs that can be shown. Their texts never change, so each process keeps the latest ones' outlines."""

from dataclasses import dataclass, field
from functools import lru_cache

from django.db.models.functions import Substr
from django.urls import reverse

from foundation.diffs import Line
from foundation.text import storable
from reviews.diffs.outline import Outline, Part, Run, outline_of
from tasks.code.models import Change
from tasks.files.models import Attachment

ENDINGS = (".diff", ".patch")
_NAMED = 5


@dataclass(frozen=True)
class ChangeDiff:
    """An output's change: all of it, or what is new since the change before."""

    change_id: str
    is_since: bool
    output_id: str = field(compare=False)

    @property
    def url(self) -> str:
        return reverse("diff", args=[self.output_id])

    def read(self, start: int = 0, end: int | None = None) -> str:
        column = "diff_since" if self.is_since else "diff"
        wanted = column if end is None else Substr(column, start + 1, end - start)
        return str(Change.objects.filter(pk=self.change_id).values_list(wanted, flat=True).first() or "")


@dataclass(frozen=True)
class AttachedDiff:
    attachment_id: str
    is_since = False

    @property
    def url(self) -> str:
        return reverse("attached_diff", args=[self.attachment_id])

    def read(self, start: int = 0, end: int | None = None) -> str:
        data = Attachment.objects.filter(pk=self.attachment_id).values_list("stored__data", flat=True).first()
        return storable(bytes(data or b"").decode("utf-8-sig", "replace"))[start:end]


Source = ChangeDiff | AttachedDiff


@lru_cache(maxsize=16)
def outline(source: Source) -> Outline:
    return outline_of(source.read())


@dataclass(frozen=True)
class Summary:
    files: int
    added: int
    removed: int
    # Of the first few files.
    names: str


@lru_cache(maxsize=1024)
def summary(source: Source) -> Summary:
    """Sum a diff up. A list may show more of them than there are outlines kept."""
    whole = outline(source)
    names = [file.path for file in whole.files[:_NAMED]] + ["…"] * (len(whole.files) > _NAMED)
    return Summary(len(whole.files), whole.added, whole.removed, ", ".join(names))


def lines_in(source: Source, parts: list[Part]) -> dict[Run, list[Line]]:
    """Read these parts, which are in the diff's order, with one query."""
    runs = [run for part in parts for run in part.runs]
    if not runs:
        return {}
    start = runs[0].start
    text = source.read(start, runs[-1].end)
    return {run: run.lines(text[run.start - start : run.end - start]) for run in runs}
