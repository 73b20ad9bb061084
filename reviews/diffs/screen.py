"""A diff as one person sees it, with their marks and the comments. Only what is shown is read."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from itertools import groupby

from django.urls import reverse
from django.utils.http import urlencode
from django.utils.safestring import SafeString

from foundation.accounts.actors import Actor
from foundation.diffs import Line
from reviews.comments.models import Comment
from reviews.comments.shown import Comments
from reviews.diffs.code import visible
from reviews.diffs.outline import File, Outline, Part
from reviews.diffs.rows import Rows
from reviews.diffs.services import viewed_in
from reviews.diffs.sources import ChangeDiff, Source, lines_in, outline
from reviews.models import Verdict
from tasks.code.models import Change
from tasks.models import Task

FILES_AT_ONCE = 20
# A page comes with parts until it has so many lines, which fill a few screens.
FIRST_LINES = 80
# Up to so many, the rest is fetched without waiting for a scroll, so that the browser's search finds it.
PREFETCHED_LINES = 6000
_NO_COMMENTS = Comments([], [], "", [], can_add=False)


@dataclass(frozen=True)
class Placed:
    """A comment at its line of this diff."""

    comment: Comment
    side: str
    line: int | None
    is_earlier: bool = False


@dataclass
class ShownFile:
    file: File
    is_viewed: bool
    # Why it starts folded, if it does.
    fold: str
    comments: list[Placed]
    # Each part, with its rows if they come with the page.
    parts: list[tuple[Part, SafeString | None]] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return bool(self.file.parts) and not self.is_viewed and (not self.fold or bool(self.comments))

    @property
    def elsewhere(self) -> list[Comment]:
        """The comments on lines that this diff does not have."""
        return [
            each.comment
            for each in self.comments
            if not each.is_earlier and not self.file.part_with(each.side, each.line)
        ]


@dataclass
class Screen:
    source: Source
    task: Task
    actor: Actor
    # Renders a comment, with or without what it quotes.
    card: Callable[[Placed, bool], str]
    change: Change | None = None
    comments: Comments = _NO_COMMENTS

    @cached_property
    def outline(self) -> Outline:
        return outline(self.source)

    @cached_property
    def url(self) -> str:
        """Its address, ready for another parameter."""
        return f"{self.source.url}?{'since=1&' * self.source.is_since}"

    @cached_property
    def viewed(self) -> set[int]:
        marks = viewed_in(self.task, self.actor)
        return {file.number for file in self.outline.files if marks and self.digest_of(file) in marks}

    @property
    def is_prefetched(self) -> bool:
        parts = (part for file in self.outline.files if not self._fold(file) for part in file.parts)
        return (
            len(self.outline.files) <= 10 * FILES_AT_ONCE and sum(p.size for p in parts) <= PREFETCHED_LINES
        )

    @property
    def later_files(self) -> list[range]:
        count = len(self.outline.files)
        starts = range(FILES_AT_ONCE, count, FILES_AT_ONCE)
        return [range(start, min(start + FILES_AT_ONCE, count)) for start in starts]

    def digest_of(self, file: File) -> str:
        """Return what a mark on the file is kept under, which is the same in both views of a change."""
        if isinstance(self.source, ChangeDiff) and self.source.is_since:
            return outline(replace(self.source, is_since=False)).by_path.get(file.path, file).digest
        return file.digest

    def files(self, start: int = 0) -> list[ShownFile]:
        """Show the next few files, with the rows of their first lines."""
        shown = [self.shown(file) for file in self.outline.files[start : start + FILES_AT_ONCE]]
        room = FIRST_LINES
        for each in shown:
            for part in each.file.parts:
                is_wanted = each.is_open and room > 0
                each.parts.append((part, self.rows(each.file, part) if is_wanted else None))
                # Each file costs a query, and takes some room of its own.
                room -= is_wanted * (part.size + 10)
        return shown

    def shown(self, file: File) -> ShownFile:
        return ShownFile(file, file.number in self.viewed, self._fold(file), self._placed[file.path])

    def rows(self, file: File, part: Part) -> SafeString:
        at: dict[tuple[str, int | None], list[Placed]] = defaultdict(list)
        for each in (each for each in self._placed[file.path] if each.line):
            at[each.side, each.line].append(each)

        def thread(line: Line) -> str:
            found = [*at.get(("old", line.old), ()), *at.get(("new", line.new), ())]
            return "".join(self.card(each, not _quotes(each.comment, line)) for each in found)

        rows = Rows(file.path, self._links(file), thread)
        return SafeString(rows.html(list(lines_in(self.source, [part]).items())))

    def jump_list(self) -> SafeString:
        """List the files by folder. There may be too many for a template."""
        html, url = [], escape(self.url)
        for folder, files in groupby(self.outline.files, lambda file: file.path.rpartition("/")[0]):
            html.append(f"<div><p>{visible(folder)}</p>" if folder else "<div>")
            for file in files:
                number = file.number
                link = f"#file-{number}" if number < FILES_AT_ONCE else f"{url}file={number}"
                html.append(
                    f'<a href="{link}" class="{file.facts.status}{" viewed" * (number in self.viewed)}" '
                    f'data-jump="{number}"><span>{visible(file.path.rpartition("/")[2])}</span>'
                    f"{counts(file.added, file.removed)}</a>"
                )
            html.append("</div>")
        return SafeString("".join(html))

    def earlier(self) -> Iterator[tuple[Comment, str]]:
        """Pair each comment of the last review with "changed" or "unchanged", where its lines tell."""
        for comment in self.comments.earlier:
            if not (isinstance(self.source, ChangeDiff) and self._follows_comments and comment.path):
                yield comment, ""
            else:
                yield comment, _fate_of(comment, replace(self.source, is_since=True))

    @property
    def since(self) -> str:
        """Name what the new part is counted from. A worker may hand in a version that nobody reviews."""
        commit = self.change.since if self.change else ""
        judged = Verdict.objects.standing().filter(task=self.task.id, output__change__commit=commit)
        return "last review" if judged.exists() else commit[:7]

    @property
    def _follows_comments(self) -> bool:
        """Whether what is new is counted from the commit that the earlier comments were on."""
        return bool(self.change and self.change.since and self.change.since == self.comments.earlier_commit)

    @cached_property
    def _placed(self) -> dict[str, list[Placed]]:
        placed: dict[str, list[Placed]] = defaultdict(list)
        if self.source.is_since and self._follows_comments:
            renamed = {file.facts.old_path: file.path for file in self.outline.files}
            for each in (each for each in self.comments.earlier if each.side == "new"):
                placed[renamed.get(each.path, each.path)].append(
                    Placed(each, "old", each.last_line, is_earlier=True)
                )
        for comment in self.comments.here:
            # What is new since has another old side than the whole change.
            line = None if self.source.is_since and comment.side == "old" else comment.last_line
            placed[comment.path].append(Placed(comment, comment.side, line))
        return placed

    @cached_property
    def _generated(self) -> set[str]:
        return set(self.change.generated if self.change else ())

    def _fold(self, file: File) -> str:
        if file.facts.is_binary:
            return "binary"
        if file.facts.status == "deleted":
            return "deleted"
        return "generated" if file.path in self._generated else file.origin

    def _links(self, file: File) -> dict[str, str]:
        if not (isinstance(self.source, ChangeDiff) and self.comments.can_add):
            return {}
        url = reverse("comments", args=[self.source.output_id])
        query = {"file": file.number} | ({"since": 1} if self.source.is_since else {})
        return {side: escape(f"{url}?{urlencode(query | {'side': side})}&line=") for side in ("old", "new")}


def counts(added: int, removed: int) -> SafeString:
    plus, minus = f"<ins>+{added:,}</ins>" * bool(added), f"<del>\u2212{removed:,}</del>" * bool(removed)
    return SafeString(f'<span class="counts">{plus} {minus}</span>')


def _quotes(comment: Comment, line: Line) -> bool:
    return comment.quote.rstrip().endswith(line.text.strip())


def _fate_of(comment: Comment, since: ChangeDiff) -> str:
    file = next((each for each in outline(since).files if each.facts.old_path == comment.path), None)
    if file is None:
        return "unchanged"
    if comment.side != "new" or not (comment.first_line and comment.last_line):
        return ""
    first, last = comment.first_line, comment.last_line
    near = [part for part in file.parts if part.old.start <= last + 1 and part.old.stop >= first]
    for run, lines in lines_in(since, near).items():
        before = run.old.start - 1
        for line in lines:
            before = line.old or before
            # Lines that were put in just above or below count too.
            if (line.sign == "-" and first <= before <= last) or (
                line.sign == "+" and first - 1 <= before <= last
            ):
                return "changed"
    return "unchanged"
