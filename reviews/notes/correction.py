"""An output before and after its correction, which decide whether a check is what the reviewer meant."""

from functools import cached_property

import regex

from reviews.notes.cues import stems_of, words_of
from workspaces.memory.checked_text import CheckedText, Phrase, Words
from workspaces.memory.checks import Check

_WORDS_IN_A_SIGN_OFF_LINE = 6


class Correction:
    def __init__(self, before: str, after: str, task: str) -> None:
        self.before, self.after, self.task = CheckedText(before, task), CheckedText(after, task), Words(task)

    def bears_out(self, check: Check) -> bool:
        return check.passes(self.before) is False and check.passes(self.after) is True

    def removed(self, phrase: str) -> bool:
        return self.before.own.has(sought := Phrase(phrase)) and not self.after.own.has(sought)

    def added(self, phrase: str) -> bool:
        return self.after.whole.has(sought := Phrase(phrase)) and not self.before.whole.has(sought)

    def kept(self, phrase: str) -> bool:
        return self.after.own.has(Phrase(phrase))

    def is_in_task(self, phrase: str) -> bool:
        return self.task.has(Phrase(phrase))

    def picked_out(self, phrase: str) -> bool:
        """Say whether the edit took the phrase out and left its neighbours, as a mere shortening does not."""
        left, found, right = self.before.own.bare.partition(f" {' '.join(words_of(phrase))} ")
        sides = [" ".join(side) for side in (left[-80:].split()[-2:], right[:80].split()[:2]) if side]
        return bool(found and sides) and all(f" {side} " in self.after.own.bare for side in sides)

    @cached_property
    def task_stems(self) -> set[str]:
        return stems_of(self.task.text)

    @cached_property
    def new_sign_off(self) -> str:
        return sign_off_of(self.after.whole.text)

    @cached_property
    def changes_the_sign_off(self) -> bool:
        """Say whether the edit put one sign-off, on lines of its own, in the place of another."""
        ends = [(each.whole.text, sign_off_of(each.whole.text)) for each in (self.before, self.after)]
        are_sign_offs = all("," in end and text.endswith(f"\n{end}") for text, end in ends)
        return are_sign_offs and ends[0][1] != ends[1][1]


def sign_off_of(text: str) -> str:
    """Return the short lines that end a text, or its last sentence if that is as short."""
    *lines, last = text[-600:].split("\n")
    if not lines or len(last.split()) > _WORDS_IN_A_SIGN_OFF_LINE:
        *earlier, last = regex.split(r"(?<=[.!?])\s+", last)
        return last if earlier and len(last.split()) <= _WORDS_IN_A_SIGN_OFF_LINE + 2 else ""
    for line in lines[:-3:-1]:
        if not 0 < len(line.split()) <= _WORDS_IN_A_SIGN_OFF_LINE or line.rstrip()[-1] in ".?!:":
            break
        last = f"{line}\n{last}"
    return last.strip()
