"""Tells what a reviewer has copied from an output from what they wrote themselves."""

import re
from collections.abc import Iterator, Sequence

from foundation.differences import differences
from tasks.models import Output

_MARKED_LINE = re.compile(r"^[ \t]*>(.*)$", re.MULTILINE)
# People who type a passage add an ellipsis, quotation marks or a full stop.
_AROUND_A_PASSAGE = '>.…"“”'


def without_quotes(note: str, outputs: Sequence[Output]) -> str:
    """Return the note without the `>` lines that are in these outputs, unlike "> 500 needs a manager".
    A quotation is the worker's untrusted text and may hold a customer's details: no lesson may keep it."""
    if not _MARKED_LINE.search(note):
        return note
    sources = _sources(outputs)

    def unless_quoted(line: re.Match[str]) -> str:
        return "" if _is_in(line[1], sources) else line[0]

    return re.sub(r"\n{3,}", "\n\n", _MARKED_LINE.sub(unless_quoted, note)).strip()


def is_passage_of(passage: str, output: Output) -> bool:
    return _is_in(passage, [_without_spaces(output.text)]) or _is_in(passage, _sources([output]))


def _is_in(passage: str, sources: list[str]) -> bool:
    bare = _without_spaces(passage).strip(_AROUND_A_PASSAGE)
    return any(bare in source for source in sources)


def _sources(outputs: Sequence[Output]) -> list[str]:
    return [_without_spaces(text) for output in outputs for text in _copyable_texts(output)]


def _copyable_texts(output: Output) -> Iterator[str]:
    """Yield each text from which a reviewer can copy: as written, as shown, and as a page compares it."""
    # Only a note that quotes gets here, so a worker process need not load the Markdown libraries.
    from foundation.pages.markdown import shown_text

    for version in Output.objects.filter(task=output.task_id):
        yield version.text
        yield shown_text(version.text)
        if version.version < output.version:
            yield "".join(span.text for span in differences(version.text, output.text))
    if output.change:
        yield output.change.diff


def _without_spaces(text: str) -> str:
    return "".join(text.casefold().split())
