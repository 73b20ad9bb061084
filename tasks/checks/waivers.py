"""Tells which checks a reviewer has set aside for one task, as with "for this one, do apologise"."""

import re
from collections.abc import Iterable, Sequence

from foundation.accounts.actors import SUPERVISOR
from tasks.models import Event
from workspaces.memory.checked_text import CheckedText, Words
from workspaces.memory.models import MemoryVersion

_EXCEPTION = re.compile(
    r"(?i)\b(?:(?:for|on|in|just|only) this (?:one|once|case|task|reply|customer)|this time|an exception"
    r"|exceptionally|ausnahmsweise|diesmal|cette fois|esta vez|desta vez|questa volta|deze keer)\b"
)
_ALLOWS = re.compile(
    r"(?i)^\s*(?:keep|leave) (?:in|the|that|your)\b(?!.*\bout\b)|\b(?:is|are) (?:fine|ok|okay)\b"
)
_DENIES = re.compile(r"(?i)\b(?:no|not|never|without|remove|drop|cut)\b|n['\u2019]t\b")
_LENGTH = re.compile(
    r"(?i)\b(?:longer|shorte[rn]|lengthen|too (?:long|short|brief)|expand|elaborate|detail(?:s|ed)?|in full"
    r"|\d+ (?:words|characters|sentences|paragraphs|lines))\b"
)
# Words that share their start are taken for one: "apologise" and "apology".
_STEM = 5
_COMMON = set(
    "about after alway answe befor custo don't every from have into keep make more must never only pleas"
    " repli reply respo shoul that their them then there these they this what when where which with word"
    " words write your".split()
)


def waived(lessons: Sequence[MemoryVersion], events: Iterable[Event], task_text: str) -> list[MemoryVersion]:
    """List the lessons that a note among a task's standing events seems to go against. The latest counts.

    A note that speaks of a rule which the version had kept can only be asking for something else.
    One on a version that broke the rule is asking for the rule, unless it makes an exception.
    """
    verdicts: dict[MemoryVersion, bool] = {}
    version = CheckedText("")
    for event in events:
        if event.kind == Event.Kind.OUTPUT and event.output:
            version = CheckedText(event.output.text, task_text)
        elif event.kind == Event.Kind.REVISION and event.by_id != SUPERVISOR.id:
            for lesson in lessons:
                if (verdict := _sets_aside(event, lesson, version)) is not None:
                    verdicts[lesson] = verdict
    return [lesson for lesson, is_waived in verdicts.items() if is_waived]


def _sets_aside(note: Event, lesson: MemoryVersion, version: CheckedText) -> bool | None:
    """Say whether the note goes against the lesson. None if it has nothing to do with it."""
    check = lesson.lesson_check
    if check is None or lesson.item.source_task_id == note.task_id:
        return None
    subject = _stems(" ".join([lesson.text, *check.particulars]))
    about = [
        clause
        for clause in re.split(r"[.;!?\n]|\bbut\b", note.own_words)
        if subject & _stems(clause) or (check.kind == "length" and _LENGTH.search(clause))
    ]
    was_kept = check.passes(version)
    if was_kept:
        return True if about or _EXCEPTION.search(note.own_words) else None
    if not about:
        return None
    # "Keep the reply under 50 words" and "do not apologise this time" ask for the rule.
    return any(allows(each) for each in about if not _LENGTH.search(each))


def allows(clause: str, *, was_kept: bool = False) -> bool:
    """Say whether words about a rule let it be broken. They need not say so if the version had kept it."""
    return not _DENIES.search(clause) and bool(
        was_kept or _EXCEPTION.search(clause) or _ALLOWS.search(clause)
    )


def _stems(text: str) -> set[str]:
    words = Words(text).bare.split()
    return {word[:_STEM] for word in words if len(word) > 3 or not word.isascii()} - _COMMON
