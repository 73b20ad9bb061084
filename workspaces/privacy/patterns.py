"""An admin's own regular expressions for identifiers."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

import regex

from foundation.errors import Refused, checked_text
from foundation.text import one_line

MOST_PATTERNS = 20
PATTERN_CHARACTERS = 200
SECONDS_A_SEARCH = 1.0
# The library writes out counted repeats when it compiles them, and no timeout covers that.
_MOST_REPEATS = 100_000
_PROBE_CHARACTERS = 2000
_ORDINARY = "Thank you for your message. We will look into it today, and write to you again."


class TooSlow(Refused):
    def __init__(self, pattern: str) -> None:
        super().__init__(
            f"The pattern “{one_line(pattern, 40)}” takes too long on some texts. An admin must simplify it: "
            "avoid a repeat inside a repeat, and alternatives that match the same text.",
            field="mask_patterns",
        )


def checked_patterns(text: str) -> str:
    text = checked_text(text, "mask_patterns", MOST_PATTERNS * (PATTERN_CHARACTERS + 1), required=False)
    patterns = list(dict.fromkeys(filter(None, map(str.strip, text.split("\n")))))
    if len(patterns) > MOST_PATTERNS:
        raise Refused(f"List {MOST_PATTERNS} patterns at most.", field="mask_patterns")
    for pattern in patterns:
        if fault := _fault(pattern):
            raise Refused(f"The pattern “{one_line(pattern, 40)}” {fault}.", field="mask_patterns")
        for probe in _probes(pattern):
            list(matches(pattern, probe))
    return "\n".join(patterns)


def matches(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    try:
        found = list(_compiled(pattern).finditer(text, timeout=SECONDS_A_SEARCH))
    except (TimeoutError, MemoryError):
        raise TooSlow(pattern) from None
    return (match.span() for match in found if match[0].strip())


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.IGNORECASE | regex.MULTILINE)


def _fault(pattern: str) -> str:
    if len(pattern) > PATTERN_CHARACTERS:
        return f"has more than {PATTERN_CHARACTERS} characters"
    if re.search(r"\(\?(?:[a-zA-Z01]*x|[R0-9&+]|P[>&]|-\d)", pattern):
        return "uses verbose mode or recursion, which are not supported"
    if math.prod(int(count) or 1 for count in re.findall(r"\{(\d+)", pattern)) > _MOST_REPEATS:
        return "has repeat counts that are too large"
    try:
        compiled = _compiled(pattern)
    except (regex.error, ValueError, KeyError, OverflowError) as error:
        return f"is not a regular expression: {error}"
    covered = sum(end - start for start, end in matches(pattern, _ORDINARY))
    if compiled.fullmatch("") or covered > len(_ORDINARY) / 4:
        return "matches ordinary words, or nothing at all"
    return ""


def _probes(pattern: str) -> Iterator[str]:
    """Long runs that almost match, on which backtracking shows. The timeout catches what these miss."""
    start = re.match(r"(?:\^|\\b)?([\w #-]*)", pattern)
    # The library gives up early on a text that lacks one of them.
    literals = pattern.replace("\\", "")
    for run in dict.fromkeys(["a", "1", " ", "a1", "a ", "1-", *filter(str.isalnum, pattern)]):
        yield f"{start[1] if start else ''}{run * (_PROBE_CHARACTERS // len(run))}\u2603{literals}"
