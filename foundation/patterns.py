"""Regular expressions that people supply. Whoever searches with one must also give a timeout."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

import regex

PATTERN_CHARACTERS = 200
ADVICE = "avoid a repeat inside a repeat, and alternatives that match the same text"
_PROBE_CHARACTERS = 2000


@lru_cache(maxsize=256)
def compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.IGNORECASE | regex.MULTILINE)


def fault_of(pattern: str, *, most_repeats: int) -> str:
    """Say why a pattern cannot be used, in words that follow its name, or "" if it can."""
    if len(pattern) > PATTERN_CHARACTERS:
        return f"has more than {PATTERN_CHARACTERS} characters"
    if re.search(r"\(\?(?:[a-zA-Z01]*x|[R0-9&+]|P[>&]|-\d)", pattern):
        return "uses verbose mode or recursion, which are not supported"
    # The library writes out counted repeats when it compiles them, and no timeout covers that.
    if math.prod(int(count) or 1 for count in re.findall(r"\{(\d+)", pattern)) > most_repeats:
        return "has repeat counts that are too large"
    try:
        compiled(pattern)
    except (regex.error, ValueError, KeyError, OverflowError) as error:
        return f"is not a regular expression: {error}"
    return ""


def probes_for(pattern: str) -> Iterator[str]:
    """Yield long runs that almost match, on which backtracking shows. The timeout catches the rest."""
    start = re.match(r"(?:\^|\\b)?([\w #-]*)", pattern)
    # The library gives up early on a text that lacks one of them.
    literals = pattern.replace("\\", "")
    for run in dict.fromkeys(["a", "1", " ", "a1", "a ", "1-", *filter(str.isalnum, pattern)]):
        yield f"{start[1] if start else ''}{run * (_PROBE_CHARACTERS // len(run))}\u2603{literals}"
