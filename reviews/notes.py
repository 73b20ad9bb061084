"""Reviewers' notes: their own words apart from what they quote, and the notes worth offering again."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from django.db.models import QuerySet

from foundation.pages.markdown import shown_text
from foundation.text import sameness_key
from reviews.differences import differences
from reviews.models import Verdict
from tasks.models import Output

VERDICTS_READ = 500
MOST_OFFERED = 9
MOST_FREQUENT = 6
_MARKED_LINE = re.compile(r"^[ \t]*>(.*)$", re.MULTILINE)
# Quote ends a long passage with an ellipsis, and people who type one add quotation marks or a full stop.
_AROUND_A_PASSAGE = '>.…"“”'


def without_quotes(note: str, outputs: Sequence[Output]) -> str:
    """Return the note without the `>` lines that are in these outputs, unlike "> 500 needs a manager".
    A quotation is the worker's untrusted text and may hold a customer's details: no lesson may keep it."""
    if not _MARKED_LINE.search(note):
        return note
    sources = [_squeezed(text) for output in outputs for text in _readings(output)]

    def unless_quoted(line: re.Match[str]) -> str:
        passage = _squeezed(line[1]).strip(_AROUND_A_PASSAGE)
        return "" if any(passage in source for source in sources) else line[0]

    return re.sub(r"\n{3,}", "\n\n", _MARKED_LINE.sub(unless_quoted, note)).strip()


def usual_notes(workspace_id: str) -> list[str]:
    """The most frequent, then the most recent. Those meant for one task only are not offered for another."""
    wordings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for note in filter(None, _latest_notes(workspace_id)):
        key = sameness_key(note)
        wordings.setdefault(key, note)
        counts[key] += 1
    frequent = [key for key, count in counts.most_common(MOST_FREQUENT) if count > 1]
    return [wordings[key] for key in dict.fromkeys([*frequent, *wordings])][:MOST_OFFERED]


def _readings(output: Output) -> Iterator[str]:
    """Yield each text from which a reviewer can copy: as written, as shown, and as a page compares it."""
    for version in Output.objects.filter(task=output.task_id):
        yield version.text
        yield shown_text(version.text)
        if version.version < output.version:
            yield "".join(span.text for span in differences(version.text, output.text))


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split())


def _latest_notes(workspace_id: str) -> QuerySet[Verdict, str]:
    latest = Verdict.objects.filter(workspace_id=workspace_id).values("pk")[:VERDICTS_READ]
    verdicts = Verdict.objects.on_the_worker().filter(
        pk__in=latest, kind__in=(Verdict.Kind.REVISE, Verdict.Kind.REJECT), this_task_only=False
    )
    return verdicts.values_list("own_words", flat=True)
