"""Swaps the opening or closing of a replaced lesson for that of its successor, where that cannot go wrong."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import regex

from workspaces.memory.checked_text import CheckedText, Phrase, Words
from workspaces.memory.checks import Check, stored_check
from workspaces.memory.models import Conflict, MemoryVersion
from workspaces.privacy.masking import Mask, masked

# A lesson may have replaced one that replaced another.
_GENERATIONS = 5
# An opening or a closing is sought in so many characters.
_EDGE = 1000
_WORD = regex.compile(r"\w++")
_JSON = regex.compile(r'\s*+(?:```\w*+\s*+)?[\[{]\s*+["\[{]')
_STOPS = ".!?:,"
_AFTER_SENTENCE = regex.compile(r"(?:[.!?][\"”)*]*+\s++|[^,\s][ \t]*+\n\s*\n[ \t]*+)[*_]*+\Z")
_AFTER_COMMA_LINE = regex.compile(r",[ \t]*+\n\s*+\Z")
_LINE_START = regex.compile(r"\n[ \t*_]*+\Z")
_LINE_END = regex.compile(r"[*_ \t]*+\r?\n")
_NAME_ALONE = regex.compile(r"(?: \p{Lu}[\w.'-]*+){1,3}[,!:]")


class Mend(NamedTuple):
    """A stretch of a text, and the lesson whose words take its place."""

    start: int
    end: int
    lesson: MemoryVersion

    def as_mask(self, text: str) -> Mask:
        # An erased lesson has no check.
        check = self.lesson.lesson_check
        words = _laid_out(check.phrases[0], text[self.start : self.end]) if check else self.lesson.text
        return self.start, self.end, words


def mended(text: str, lessons: Sequence[MemoryVersion], *, task: str = "") -> tuple[str, list[MemoryVersion]]:
    """Mend an output under the checks that apply to its task. Return it, and the lessons now kept."""
    mends = Mender(lessons).mends(text, lessons, task)
    return with_mends(text, mends), [mend.lesson for mend in mends]


def with_mends(text: str, mends: Sequence[Mend]) -> str:
    return masked(text, sorted(mend.as_mask(text) for mend in mends))


class Mender:
    """Mends texts for some lessons. It reads what they replaced once, and only if a text fails one."""

    def __init__(self, lessons: Sequence[MemoryVersion]) -> None:
        self._lessons = {each.item_id: each for each in lessons if _gives_words(each.lesson_check)}

    def mends(self, text: str, lessons: Sequence[MemoryVersion], task: str = "") -> list[Mend]:
        """List the mends that make the text pass one of these checks, and fail none that it passed."""
        if self._lessons.keys().isdisjoint(each.item_id for each in lessons) or _JSON.match(text):
            return []
        mends: list[Mend] = []
        failed = failed_by(text, lessons, task)
        for lesson in list(failed):
            for mend in self._candidates(text, lesson):
                if all(mend.end <= each.start or each.end <= mend.start for each in mends):
                    left = failed_by(with_mends(text, [*mends, mend]), lessons, task)
                    if lesson not in left and set(left) < set(failed):
                        mends, failed = [*mends, mend], left
                        break
        return mends

    def _candidates(self, text: str, lesson: MemoryVersion) -> Iterator[Mend]:
        new = lesson.lesson_check
        if not (new and lesson.item_id in self._lessons and self._replaced[lesson.item_id]):
            return
        words = new.phrases[0].strip()
        # With the new words elsewhere in it, it would say them twice.
        if Words(text).has(Phrase(words)):
            return
        for old in self._replaced[lesson.item_id]:
            kinds = {old.kind, new.kind} - {"always"}
            for phrase in sorted(old.phrases, key=len, reverse=True):
                for kind, find in (("closes", _closing), ("opens", _opening)):
                    span = find(text, phrase, words) if kinds <= {kind} else None
                    # Words that may stand anywhere are a greeting or a sign-off only on a line of their own.
                    if span and (kinds or (words[0].isupper() and _is_own_line(text, *span))):
                        yield Mend(*span, lesson)

    @cached_property
    def _replaced(self) -> dict[str, list[Check]]:
        """By a lesson's item, the checks of its earlier versions and of the lessons that it replaced."""
        heirs = predecessors(list(self._lessons))
        versions = MemoryVersion.objects.filter(item__in=[*self._lessons, *heirs]).exclude(check_json="")
        rows = versions.order_by("-id").values_list("item", "check_json", "item__workspace__shape_spec")
        found = defaultdict(list)
        for item_id, check_json, shape_spec in rows:
            if not shape_spec and _gives_words(check := stored_check(check_json)):
                for heir in heirs.get(item_id, {item_id}):
                    found[heir].append(check)
        return found


def predecessors(item_ids: Sequence[str]) -> dict[str, set[str]]:
    """Find the lessons that these replaced, directly or not, each with those of these that succeed it."""
    heirs: dict[str, set[str]] = {}
    latest = {item_id: {item_id} for item_id in item_ids}
    for _ in range(_GENERATIONS):
        replaced = Conflict.objects.filter(
            newer__in=list(latest), state=Conflict.State.REPLACED, older__is_active=False
        )
        pairs = [(older, latest[newer]) for newer, older in replaced.values_list("newer", "older")]
        for older, successors in pairs:
            heirs.setdefault(older, set()).update(successors)
        latest = {older: heirs[older] for older, _ in pairs}
    return heirs


def failed_by(text: str, lessons: Sequence[MemoryVersion], task: str = "") -> list[MemoryVersion]:
    checked = CheckedText(text, task)
    return [each for each in lessons if (check := each.lesson_check) and check.passes(checked) is False]


def _gives_words(check: Check | None) -> bool:
    if check is None:
        return False
    return check.kind in ("opens", "closes") or (check.kind == "always" and len(check.phrases) == 1)


def pattern_of(phrase: str) -> str:
    """Match a phrase as it may be laid out, with the stop after it."""
    signs = regex.findall(r"\w++|[^\w\s]", phrase.rstrip(f"{_STOPS} \n"))
    pieces = ("['\u2019]" if sign in "'\u2019" else regex.escape(sign) for sign in signs)
    return r"(?i)(?<!\w)" + r"[\s,]*".join(pieces) + rf"(?!\w)[{_STOPS}]?"


def _closing(text: str, old: str, new: str) -> tuple[int, int] | None:
    """Find the old closing, if it is not the end of a longer sentence or sign-off."""
    end = len(text.rstrip().rstrip("*_"))
    found = regex.compile(rf"{pattern_of(old)}\Z").search(text, max(end - _EDGE, 0), end)
    if not found or not _WORD.search(found[0]) or new[0].islower():
        return None
    before = text[max(found.start() - _EDGE, 0) : found.start()]
    # Under "Best regards," one team's name can stand for another's.
    is_signature = "," not in new and _WORD.findall(old.lower())[-1:] == _WORD.findall(new.lower())[-1:]
    stands_alone = _AFTER_SENTENCE.search(before) or (is_signature and _AFTER_COMMA_LINE.search(before))
    return found.span() if stands_alone else None


def _opening(text: str, old: str, new: str) -> tuple[int, int] | None:
    """Find the old opening, if what follows it reads as well after the new one."""
    start = len(text) - len(text.lstrip().lstrip("*_"))
    found = regex.compile(pattern_of(old)).match(text[start : start + _EDGE])
    if not found or not _WORD.search(found[0]) or new[0].islower():
        return None
    end, stop = start + found.end(), found[0][-1]
    old_words, new_words = len(old.split()), len(new.split())
    if stop in ".!?" or _LINE_END.match(text, end):
        # A lone word, such as "Dear", may need a name after it.
        fits = new[-1] in _STOPS or new_words > 1
    elif stop in _STOPS:
        fits = new[-1] == stop or (stop == ":" and new[-1] not in _STOPS and new_words <= old_words)
    else:
        fits = old_words == new_words == 1 and new.isalpha() and bool(_NAME_ALONE.match(text, end))
    return (start, end) if fits else None


def _is_own_line(text: str, start: int, end: int) -> bool:
    before = f"\n{text[max(start - _EDGE, 0) : start]}"
    return bool(_LINE_START.search(before) and _LINE_END.match(f"{text[end : end + _EDGE]}\n"))


def _laid_out(new: str, old: str) -> str:
    """Give the new words the line break and the last stop of the old, unless they have their own."""
    new = new.strip()
    if "\n" not in new and (gap := regex.search(r",([ \t]*+\r?\n\s*+)", old)):
        new = regex.sub(r", ++", f",{gap[1]}", new, count=1)
    keeps_stop = old.endswith(tuple(".!:,")) and new[-1].isalnum()
    return new + old[-1] if keeps_stop else new
