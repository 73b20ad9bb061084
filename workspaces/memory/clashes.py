"""Tells when no output could pass two checks."""

from functools import lru_cache

from workspaces.memory.checked_text import CheckedText
from workspaces.memory.checks import Check

_FORBIDS = {"opens": "never_opens", "closes": "never_closes"}
# Each phrase meets every other check.
_as_output = lru_cache(maxsize=4096)(CheckedText)


def opposed(first: Check, second: Check) -> bool:
    """Say whether two checks cannot both be met, or set the same limit differently. If unsure, say no."""
    if first.key == second.key or type(first) is not type(second):
        return False
    if first.kind != second.kind:
        return _rules_out(first, second) or _rules_out(second, first)
    match first.kind:
        case "opens" | "closes":
            pairs = ((first, second), (second, first))
            return not any(one.passes(_as_output(each)) for one, other in pairs for each in other.phrases)
        case "length":
            mosts = [each.most for each in (first, second) if each.most is not None]
            least = max(first.least or 0, second.least or 0)
            is_same_limit = len(mosts) == 2 or bool(first.least and second.least)
            return first.unit == second.unit and (is_same_limit or any(most < least for most in mosts))
        case "form" | "pattern":
            is_same = (first.form, first.pattern) == (second.form, second.pattern)
            return is_same and first.present != second.present
    return False


def supersedes(newer: Check, older: Check) -> bool:
    """Say whether a check takes another's place: it opposes it, or sets the same limit anew."""
    is_same_limit = bool((newer.most and older.most) or (newer.least and older.least))
    return opposed(newer, older) or (is_same_limit and newer.unit == older.unit and newer.key != older.key)


def _rules_out(ban: Check, demand: Check) -> bool:
    """Say whether one check forbids the words that another demands."""
    is_ban = ban.kind in ("never", _FORBIDS.get(demand.kind)) or (ban.kind == "form" and not ban.present)
    if not is_ban or not demand.wants_words:
        return False
    failures = (ban.passes(text) is False for text in map(_as_output, demand.phrases))
    return any(failures) if demand.kind == "always" else all(failures)
