"""Decides what becomes of a worker's tries at one output. It writes no rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from foundation import limits
from foundation.prompts import render_prompt
from tasks.checks.mending import mended
from tasks.checks.repairs import repaired, replacements_for, worker_cannot_keep
from tasks.models import Output
from tasks.privacy.leak_check import Borrowed
from tasks.privacy.masked_memory import GivenMemory
from workspaces.memory.checked_text import CheckedText, Phrase, Words
from workspaces.memory.models import MemoryVersion
from workspaces.shapes import Shape

MAX_RETRIES = 2
# More would bury each other, and a long list of faults is not put right in one go.
MOST_NAMED = 12
# Models count badly, so one that wrote too much is told to aim below the limit.
_COUNTED_BADLY, _AIM = 10, 0.7
# If that fails too, it is given a number of sentences, which even a small model can count.
_WORDS_A_SENTENCE = 25
# What a model says to us, and not to its reader, when it is asked to write something again.
_RESULT = "(?:version|result|reply|response|answer|text|summary)"
_PREAMBLE = re.compile(
    r"(?i)\A[^\n]{0,80}\bhere(?: is|['\u2019]s) (?:the|a|an|my|your) "
    r"(?:more )?(?:revised|rewritten|corrected|updated|new|whole|shorter|shortened|condensed|concise) "
    rf"{_RESULT}[^\n]{{0,120}}:[ \t]*\n\s*(?=\S)"
    rf"|\A(?:revised|rewritten)(?: {_RESULT})?(?: \([^\n:.]{{0,30}}\))?:\s+(?=\S)"
)


@dataclass
class Try:
    """A result that has not been handed in yet, and how it fares under the checks."""

    output: Output
    # None where it could not be told.
    passed: dict[MemoryVersion, bool | None] = field(default_factory=dict)
    mended: Collection[MemoryVersion] = ()
    # A reviewer's note on this task outranks these.
    waived: Collection[MemoryVersion] = ()
    # What it holds of other tasks.
    borrowed: Sequence[Borrowed] = ()
    # Its line in the transcript, if it has one.
    seq: int = 0
    # What the checks that read its change found wrong.
    faults: dict[MemoryVersion, str | None] = field(default_factory=dict)

    @property
    def failed(self) -> list[MemoryVersion]:
        """List the failures that send a result back."""
        return [
            lesson
            for lesson, passed in self.passed.items()
            if passed is False and not lesson.item.check_is_resting and lesson not in self.waived
        ]

    @property
    def is_sound(self) -> bool:
        return self.output.is_complete and not self.borrowed


def checked_try(
    output: Output,
    lessons: Sequence[MemoryVersion],
    task_text: str,
    shape: Shape,
    *,
    waived: Collection[MemoryVersion] = (),
    earlier: Sequence[Try] = (),
) -> Try:
    """Mend the output's text where code can, and run the checks on it. Questions are left open."""
    attempt = Try(output, waived=waived)
    binding = [each for each in lessons if each not in waived and not each.item.check_is_resting]
    if binding and output.is_complete:
        text, changed = mended(output.text, binding, task=task_text)
        if changed and not shape.misfit(text):
            output.text, attempt.mended = text, changed
    attempt.passed = results_of(output.text, lessons, task_text)
    texts = [each.output.text for each in earlier]
    for lesson in attempt.failed:
        # A worker gets its chance first, since a capable one does better than code.
        if texts or worker_cannot_keep(lesson):
            _repair(
                attempt, lesson, repaired(output.text, lesson, lessons, texts, task_text), task_text, shape
            )
    return attempt


def _repair(attempt: Try, lesson: MemoryVersion, text: str, task_text: str, shape: Shape) -> None:
    """Give the try this text, if that keeps the lesson and breaks no other."""
    if text == attempt.output.text or shape.spec or not attempt.output.is_complete:
        return
    now = results_of(text, list(attempt.passed), task_text)
    if now[lesson] and not any(was and now[each] is False for each, was in attempt.passed.items()):
        attempt.output.text, attempt.mended = text, [*attempt.mended, lesson]
        attempt.passed |= {each: passed for each, passed in now.items() if passed is not None}


def results_of(
    text: str, lessons: Sequence[MemoryVersion], task_text: str
) -> dict[MemoryVersion, bool | None]:
    checked = CheckedText(text, task_text)
    return {each: check.passes(checked) for each in lessons if text and (check := each.lesson_check)}


def goes_back(attempt: Try, *, retries: int) -> bool:
    """Say whether the worker must try again, when it has been sent back this often already."""
    is_faulty = attempt.borrowed or (attempt.failed and attempt.output.is_complete)
    return bool(is_faulty) and retries < MAX_RETRIES


def best(tries: Sequence[Try]) -> Try:
    """Choose the whole try, free of other tasks' details, with the fewest failures; the later on a tie."""
    return min(reversed(tries), key=lambda each: (not each.is_sound, _is_echo(each), len(each.failed)))


def _is_echo(attempt: Try) -> bool:
    """Say whether the worker only repeated a lesson that it was reminded of."""
    own = Words(attempt.output.text[: limits.NOTE]).bare
    return any(own.startswith(Words(lesson.text).bare) and len(own.split()) > 5 for lesson in attempt.passed)


def reason_for(
    attempt: Try,
    earlier: Sequence[Try],
    memory: GivenMemory,
    task_text: str,
    *,
    is_revision: bool = False,
    files: Sequence[str] = (),
) -> str:
    """Tell the worker what is wrong, and end with the lessons to keep. `files` must be sent again."""
    text = CheckedText(attempt.output.text, task_text)
    # A pattern's fault quotes the result, which may be where the other task's detail is.
    failed = [] if attempt.borrowed else attempt.failed
    lessons = [
        memory.reminder(
            each,
            (attempt.faults.get(each) or _advice(each, text, is_last=bool(earlier)))
            if each in failed
            else "",
        )
        for each in lessons_to_name(attempt, earlier)
    ]
    return render_prompt(
        "worker/try_again",
        placeholders=[each.text for each in attempt.borrowed if each.is_placeholder],
        kinds=list(dict.fromkeys(each.kind for each in attempt.borrowed if not each.is_placeholder)),
        lessons=lessons,
        is_revision=is_revision,
        files=files,
        has_change=bool(attempt.output.change_id),
    )


def _advice(lesson: MemoryVersion, text: CheckedText, *, is_last: bool) -> str:
    """Say what is wrong, and how to put it right."""
    check = lesson.lesson_check
    if not (check and (fault := check.fault(text))):
        return ""
    if check.most and check.most >= _COUNTED_BADLY and text.count(check.unit) > check.most:
        aim = max(round(check.most * _AIM), (check.most + (check.least or 0)) // 2)
        size = f"about {aim:,} {check.unit}"
        is_short = check.unit == "words" and not check.least and aim < 3 * _WORDS_A_SENTENCE
        if is_short and (is_last or worker_cannot_keep(lesson)):
            size = "one sentence" if aim < 2 * _WORDS_A_SENTENCE else "two sentences"
        return f"{fault} Make it much shorter: {size}."
    swaps = [(old, new) for old, new in replacements_for(lesson).items() if text.own.has(Phrase(old))]
    fixes = " ".join(f"Write “{new}” in place of “{old}”." for old, new in swaps)
    return fixes or f"{fault} {check.as_order}."


def lessons_to_name(attempt: Try, earlier: Sequence[Try]) -> list[MemoryVersion]:
    """List what a rewrite easily loses, then what this try fails. A small model heeds only the last lines,
    so they are few, and a length comes last, since code cannot mend that."""
    kinds = {each: each.lesson_check.kind for each in attempt.passed if each.lesson_check}
    failed = sorted(attempt.failed[:MOST_NAMED], key=lambda each: kinds.get(each) == "length")
    wanted = [each for each, passed in attempt.passed.items() if passed and kinds.get(each) == "always"]
    at_risk = [*wanted, *(lesson for each in earlier for lesson in each.failed)] if failed or earlier else []
    before = dict.fromkeys(lesson for lesson in at_risk if lesson not in failed)
    return [*before, *failed][-MOST_NAMED:]


def without_preamble(text: str) -> str:
    """Take "Sure, here is the revised version:" off a further try."""
    return _PREAMBLE.sub("", text)
