"""Reminds a worker beforehand of a length that it keeps exceeding, which costs less than a further try.

Other lessons are not said again: a small model copies their words in place of the work.
"""

from collections import Counter
from collections.abc import Sequence

from tasks.checks.models import CheckResult
from tasks.models import Run
from workspaces.memory.checks import Check
from workspaces.memory.models import MemoryVersion
from workspaces.memory.recall import Reminder

RUNS_READ = 20
OFTEN = 2
# Models count badly, so one that wrote too much is told to aim below the limit.
COUNTED_BADLY, _AIM = 10, 0.7
# If that fails too, it is given a number of sentences, which even a small model can count. Each is reckoned
# at so many words: more after a failure, when a text that is too short is the lesser fault.
WORDS_BEFOREHAND, WORDS_AFTER_FAILURE = 20, 25


def reminder_for(workspace_id: str, lessons: Sequence[MemoryVersion]) -> Reminder | None:
    """Find, among the lessons whose checks apply to a task, a limit that often sent work back of late."""
    limits = {
        each.item_id: check
        for each in lessons
        if (check := each.lesson_check) and check.most and not each.item.check_is_resting
    }
    if not limits:
        return None
    latest = Run.objects.filter(workspace=workspace_id).order_by("-started_at").values("id")[:RUNS_READ]
    results = CheckResult.objects.filter(
        output__run__in=latest, lesson__item__in=limits, was_caught=True, is_overruled=False
    )
    rows = list(results.order_by("id").values_list("lesson__item", "passed", "output__extra_tries"))
    for item_id, count in Counter(row[0] for row in rows).most_common(1):
        if count >= OFTEN:
            # A worker that shortens its text at the first asking needs no smaller aim than the lesson's.
            is_hard = any(not passed or tries > 1 for pk, passed, tries in rows if pk == item_id)
            return Reminder(item_id, size_for(limits[item_id], WORDS_BEFOREHAND) if is_hard else "")
    return None


def size_for(check: Check, words_a_sentence: int = 0) -> str:
    """Name a size to aim for, safely within a check's limit. With `words_a_sentence`, a small one is in
    sentences."""
    assert check.most
    if check.most < COUNTED_BADLY:
        return f"{check.most} {check.unit if check.most > 1 else check.unit.removesuffix('s')}"
    aim = max(round(check.most * _AIM), (check.most + (check.least or 0)) // 2)
    if check.unit == "words" and not check.least and aim < 3 * words_a_sentence:
        return "one short sentence" if aim < 2 * words_a_sentence else "two short sentences"
    return f"about {aim:,} {check.unit}"
