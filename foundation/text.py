"""Small helpers for text that came from people and models."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Only where it ends a word. Standing alone, as in "End each line with !", it is what the text is about.
_CLOSING_PUNCTUATION = re.compile(r"(?<=[\w%)\]\"'\u2019”»」])[.!?…。\uff01\uff1f।]+$")


def storable(text: str) -> str:
    """Replace what PostgreSQL or UTF-8 cannot hold: NUL and lone surrogates."""
    return _UNSTORABLE.sub("\ufffd", text)


def has_escaped_nul(json_text: str) -> bool:
    return "\\u0000" in json_text.replace("\\\\", "")


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def tidy(text: str) -> str:
    """Typed text as it is stored: one kind of line end, and no blank edges."""
    return with_plain_line_ends(storable(text)).strip()


def sameness_key(text: str) -> str:
    """Return a key that texts share only if they differ in spacing, first capital or closing punctuation."""
    line = " ".join(text.split())
    # In "MW" and "mW", the first letter's case is no matter of style.
    return _CLOSING_PUNCTUATION.sub("", line if line[1:2].isupper() else line[:1].lower() + line[1:])


def one_line(text: str, length: int) -> str:
    line = " ".join(text[: length * 8].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def estimate_tokens(text: str) -> int:
    """Counts bytes, not characters, so that scripts such as Chinese are not underestimated."""
    return math.ceil(len(text.encode(errors="replace")) / 4)


def abridged(text: str, tokens: int) -> str:
    """Its start and its end, where requests tend to say what they want, within about so many tokens."""
    data, room = text.encode(errors="replace"), tokens * 4
    if len(data) <= room:
        return text
    return (
        f"{data[: room * 3 // 4].decode(errors='ignore')} […] {data[-(room // 5) :].decode(errors='ignore')}"
    )


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the nearest known name. Empty if none is near."""
    by_folded = {each.lstrip("-").casefold(): each for each in known}
    nearest = get_close_matches(name[:100].lstrip("-").casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean “{by_folded[nearest[0]]}”?" if nearest else ""
