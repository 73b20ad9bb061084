"""Words that a host acts on: mentions, and "Closes #1". A stranger's text can lead a worker to write them."""

import re
from collections.abc import Callable, Collection

from foundation.accounts.actors import ActorKind
from tasks.models import Output

_ISSUE = r"(?:[\w.-]+/[\w.-]+)?[#!]\d+|GH-\d+|https?://\S{1,300}/(?:issues|pulls?)/\d+"
_CLOSING = re.compile(
    rf"\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)[:*_]{{0,3}}\s{{0,9}})({_ISSUE})",
    re.IGNORECASE,
)
_MENTION = re.compile(r"(?<![^\W_]|/)@(?=\w)")
_CODE_SPAN = re.compile(r"((?<![\\`])`[^`\n]+`(?!`))")


def issues_in(text: str) -> set[str]:
    """List the issues that a text names, as it writes them."""
    return set(re.findall(rf"(?<![\w./-])(?:{_ISSUE})", text))


def closed_by(text: str) -> set[str]:
    return {match[2] for match in _CLOSING.finditer(text)}


def without_closings(text: str, but: Collection[str] = ()) -> str:
    """Write "Closes issue #1", which links to it and closes nothing."""
    return _CLOSING.sub(
        lambda match: match[0] if match[2] in but else f"{match[1].rstrip()} issue {match[2]}", text
    )


def text_for_host(output: Output, may_close: Collection[str] = ()) -> str:
    """Return an output's text so that it calls nobody and closes nothing, unless a person has edited it."""
    if output.by_kind == ActorKind.PERSON:
        return output.text
    return _outside_code(
        output.text, lambda prose: _MENTION.sub("@\u200b", without_closings(prose, may_close))
    )


def _outside_code(text: str, change: Callable[[str], str]) -> str:
    # It is slow to import, and most worker processes never need it.
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("commonmark").disable("inline").parse(text)
    blocks = [each.map for each in tokens if each.map and each.type in ("fence", "code_block")]
    code = {number for first, end in blocks for number in range(first, end)}
    lines = text.split("\n")
    for number in set(range(len(lines))) - code:
        parts = _CODE_SPAN.split(lines[number])
        parts[::2] = map(change, parts[::2])
        lines[number] = "".join(parts)
    return "\n".join(lines)
