"""Decides what becomes of a worker's tries at one output. It writes no rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from foundation import limits
from foundation.llm.types import Ending
from foundation.prompts import render_prompt
from tasks.checks.mending import mended
from tasks.checks.reminders import COUNTED_BADLY, WORDS_AFTER_FAILURE, size_for
from tasks.checks.repairs import is_mended_at_once, repaired, worker_cannot_keep
from tasks.checks.wording import wording_of
from tasks.models import Event, Output
from tasks.privacy.leak_check import Borrowed
from tasks.privacy.masked_memory import GivenMemory
from workspaces.memory.checked_text import CheckedText, Phrase, Words
from workspaces.memory.models import MemoryVersion
from workspaces.shapes import Shape

MAX_RETRIES = 2
# More would bury each other, and a long list of faults is not put right in one go.
MOST_NAMED = 12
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


class Retry(NamedTuple):
    """What a worker is told when a try goes back."""

    reason: str
    # The draft is left out of its prompt, and the reason follows the task.
    is_afresh: bool = False


def checked_try(
    output: Output,
    lessons: Sequence[MemoryVersion],
    task_text: str,
    shape: Shape,
    *,
    waived: Collection[MemoryVersion] = (),
    earlier: Sequence[Try] = (),
    is_further: bool = False,
) -> Try:
    """Mend the output's text where code can, and run the checks on it. Questions are left open."""
    attempt = Try(output, waived=waived)
    if is_further:
        output.text = _PREAMBLE.sub("", output.text)
    binding = [each for each in lessons if each not in waived and not each.item.check_is_resting]
    if binding and output.is_complete:
        text, changed = mended(output.text, binding, task=task_text)
        if changed and not shape.misfit(text):
            output.text, attempt.mended = text, changed
    attempt.passed = results_of(output.text, lessons, task_text)
    texts = [each.output.text for each in earlier]
    for lesson in attempt.failed:
        # A worker gets its chance first, since a capable one does better than code.
        if texts or is_mended_at_once(lesson):
            text = repaired(output.text, lesson, lessons, texts, task_text)
            _repair(attempt, lesson, text, task_text, shape, may_overrun=len(texts) < MAX_RETRIES)
    return attempt


def repair_earlier(earlier: Sequence[Try], last: Try, task_text: str, shape: Shape) -> None:
    """Repair the earlier tries, if the last still fails. A rewrite can be worse than what it replaced."""
    texts = [each.output.text for each in earlier]
    for attempt in earlier if last.failed or not last.is_sound or _is_echo(last) else ():
        for lesson in attempt.failed:
            text = repaired(attempt.output.text, lesson, list(attempt.passed), texts, task_text)
            _repair(attempt, lesson, text, task_text, shape, may_overrun=False)


def _repair(
    attempt: Try, lesson: MemoryVersion, text: str, task_text: str, shape: Shape, *, may_overrun: bool
) -> None:
    """Give the try this text, if that keeps the lesson and breaks no other. With `may_overrun` it may break
    a length, since the try goes back either way, and a worker can shorten what it cannot reword."""
    if text == attempt.output.text or shape.spec or not attempt.output.is_complete:
        return
    now = results_of(text, list(attempt.passed), task_text)
    broken = [each for each, was in attempt.passed.items() if was and now[each] is False]
    if now[lesson] and all(may_overrun and _is_too_long(text, each) for each in broken):
        attempt.output.text, attempt.mended = text, [*attempt.mended, lesson]
        attempt.passed |= {each: passed for each, passed in now.items() if passed is not None}


def _is_too_long(text: str, lesson: MemoryVersion) -> bool:
    check = lesson.lesson_check
    return bool(check and check.most and CheckedText(text).count(check.unit) > check.most)


def results_of(
    text: str, lessons: Sequence[MemoryVersion], task_text: str
) -> dict[MemoryVersion, bool | None]:
    checked = CheckedText(text, task_text)
    return {each: check.passes(checked) for each in lessons if text and (check := each.lesson_check)}


def goes_back(attempt: Try, *, retries: int) -> bool:
    """Say whether the worker must try again, when it has been sent back this often already."""
    output = attempt.output
    # Asked for anything but less, a worker that ran out of room would only run out again.
    ran_on = output.ending == Ending.CUT_OFF and any(
        _is_too_long(output.text, each) for each in attempt.failed
    )
    is_faulty = attempt.borrowed or (attempt.failed and output.is_complete) or ran_on
    return bool(is_faulty) and retries < MAX_RETRIES


def best(tries: Sequence[Try]) -> Try:
    """Choose the whole try, free of other tasks' details, with the fewest failures; the later on a tie."""
    return min(reversed(tries), key=lambda each: (not each.is_sound, _is_echo(each), len(each.failed)))


def _is_echo(attempt: Try) -> bool:
    """Say whether the worker only repeated a lesson that it was reminded of, or an opening and a closing."""
    own = Words(attempt.output.text[: limits.NOTE]).bare
    checks = [check for each in attempt.passed if (check := each.lesson_check)]
    ends = ([p for each in checks if each.kind == kind for p in each.phrases] for kind in ("opens", "closes"))
    if any(own == Words(" ".join(pair)).bare for pair in product(*ends)):
        return True
    return any(own.startswith(Words(lesson.text).bare) and len(own.split()) > 5 for lesson in attempt.passed)


def retry_for(
    attempt: Try,
    earlier: Sequence[Try],
    events: Sequence[Event],
    memory: GivenMemory,
    task_text: str,
    *,
    is_built_in: bool = True,
    files: Sequence[str] = (),
) -> Retry:
    """Tell the worker what is wrong, and end with the lessons to keep. `events` are the task's spoken ones,
    and `files` must be sent again."""
    if is_built_in and _starts_afresh(attempt, earlier, events):
        return Retry(_fresh_start(attempt, memory), is_afresh=True)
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
    reason = render_prompt(
        "worker/try_again",
        placeholders=[each.text for each in attempt.borrowed if each.is_placeholder],
        kinds=list(dict.fromkeys(each.kind for each in attempt.borrowed if not each.is_placeholder)),
        lessons=lessons,
        is_revision=any(each.kind == Event.Kind.REVISION for each in events),
        files=files,
        has_change=bool(attempt.output.change_id),
    )
    return Retry(reason)


def _starts_afresh(attempt: Try, earlier: Sequence[Try], events: Sequence[Event]) -> bool:
    """Say whether the built-in worker is asked again without its draft, which it has failed to shorten
    and would only copy. Not if the draft rests on more than the task, such as tools or a reviewer's note."""
    if attempt.borrowed or any(each.kind not in (Event.Kind.TRY, Event.Kind.RETRY) for each in events):
        return False
    too_long = [each for each in attempt.failed[:MOST_NAMED] if _is_too_long(attempt.output.text, each)]
    return any(worker_cannot_keep(each) or any(each in one.failed for one in earlier) for each in too_long)


def _fresh_start(attempt: Try, memory: GivenMemory) -> str:
    """Write what follows the task when it is set again: the limit, and the size to aim for."""
    limit = next(each for each in attempt.failed if _is_too_long(attempt.output.text, each))
    assert limit.lesson_check
    size = size_for(limit.lesson_check, WORDS_AFTER_FAILURE)
    return render_prompt("worker/postscript", lesson=memory.reminder(limit), size=size)


def _advice(lesson: MemoryVersion, text: CheckedText, *, is_last: bool) -> str:
    """Say what is wrong, and how to put it right."""
    check = lesson.lesson_check
    if not (check and (fault := check.fault(text))):
        return ""
    if check.most and check.most >= COUNTED_BADLY and text.count(check.unit) > check.most:
        size = size_for(check, WORDS_AFTER_FAILURE if is_last or worker_cannot_keep(lesson) else 0)
        return f"{fault} Make it much shorter: {size}."
    known = wording_of(lesson).replacements if check.kind == "never" else {}
    swaps = [(old, new) for old, new in known.items() if text.own.has(Phrase(old))]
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
