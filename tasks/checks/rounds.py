"""Reads a worker's tries back from the transcript, and hands one in with its results.

A try that is set aside is a `TRY` line of the transcript, and what its worker was told is a `RETRY` line.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from django.db.models import QuerySet, Sum

from foundation.accounts.actors import SYSTEM
from foundation.llm.models import ModelCall
from tasks import queries
from tasks.agent.conversation import without_undone
from tasks.checks.models import CheckResult
from tasks.checks.tries import (
    Try,
    best,
)
from tasks.files.services import File, attach, restore_files
from tasks.lifecycle import append_event, hand_in
from tasks.models import Event, Output, Run, Task
from workspaces.memory.models import MemoryVersion

Kind = Event.Kind


class Round:
    """The tries that a task's worker has made since its last output."""

    def __init__(self, task: Task, spoken: Iterable[Event] | None = None) -> None:
        self.task = task
        self.events = without_undone(queries.spoken_events(task.id) if spoken is None else spoken)
        start = self._last(Kind.OUTPUT)
        self.retries = [each for each in self.events if each.kind == Kind.RETRY and each.seq > start]
        self._lines = {each.seq: each for each in self.events if each.kind == Kind.TRY and each.seq > start}

    @cached_property
    def tries(self) -> list[Try]:
        """Read the tries back, with how they fared under the lessons that are still as they were."""
        ids = {int(pk) for line in self._lines.values() for pk in line.data["passed"]}
        lessons = MemoryVersion.objects.filter(pk__in=ids, current_of__is_active=True).exclude(check_json="")
        known = list(lessons.select_related("item").defer("embedding").order_by("id"))
        return [
            Try(
                Output(text=line.text, **line.data["fields"]),
                {
                    each: line.data["passed"][str(each.id)]
                    for each in known
                    if str(each.id) in line.data["passed"]
                },
                mended=[each for each in known if each.id in line.data["mended"]],
                waived=[each for each in known if each.id in line.data["waived"]],
                seq=line.seq,
            )
            for line in self._lines.values()
        ]

    @property
    def standing(self) -> list[Try]:
        """List the tries that could be handed in. One from before a message has not taken it in."""
        heard = self._last(Kind.MESSAGE)
        return [each for each in self.tries if each.seq > heard]

    def hand_in(self, run: Run, attempt: Try, files: Sequence[File] = (), **facts: Any) -> None:
        """Send a try to review, with its results and what the other tries cost. The caller is `writing`."""
        output = attempt.output
        if self.retries:
            calls = ModelCall.objects.filter(task_id=self.task.id, created_at__gt=self.retries[0].created_at)
            spent = calls.aggregate(
                tokens=Sum("input_tokens", default=0) + Sum("output_tokens", default=0), cost=Sum("cost")
            )
            # The last time, the worker may not have tried at all.
            is_last_untried = attempt.seq and not self._was_tried_again(calls)
            output.extra_tries = len(self.retries) - bool(is_last_untried)
            output.extra_tokens, output.extra_cost = spent["tokens"], spent["cost"]
        event = hand_in(run, output, **facts)
        if attempt.seq:
            restore_files(event, as_of=self._lines[attempt.seq])
        else:
            attach(event, files)
        caught = {pk for each in self.retries for pk in each.data.get("failed", ())}
        record_results(attempt, caught)

    def _was_tried_again(self, calls: QuerySet[ModelCall]) -> bool:
        last = self.retries[-1]
        is_written = self.task.events.filter(kind=Kind.TRY, seq__gt=last.seq).exists()
        return is_written or calls.filter(created_at__gt=last.created_at, failed=False).exists()

    def _last(self, kind: Event.Kind) -> int:
        return max((each.seq for each in self.events if each.kind == kind), default=0)


def hand_in_best_try(run: Run, why: str, spoken: Iterable[Event] | None = None) -> bool:
    """Send the best try to review, if there is one, as no better is coming. The caller is `writing`."""
    earlier = Round(run.task, spoken)
    if not earlier.standing:
        return False
    append_event(run.task, Kind.NOTE, f"{why} Its best try goes to review.", by=SYSTEM)
    earlier.hand_in(run, best(earlier.standing))
    return True


def record_results(attempt: Try, caught: Iterable[int] = ()) -> None:
    """Store how a try fared, once it has become an output."""
    if not attempt.passed:
        return
    caught = set(caught)
    attempt.output.failed_checks = list(attempt.passed.values()).count(False)
    attempt.output.save(update_fields=["failed_checks"])
    CheckResult.objects.bulk_create(
        CheckResult(
            output=attempt.output,
            lesson=lesson,
            passed=passed,
            was_caught=lesson.id in caught,
            was_mended=lesson in attempt.mended,
            is_waived=passed is False and lesson in attempt.waived,
        )
        for lesson, passed in attempt.passed.items()
    )


def copy_results(source: Output, repeat: Output) -> None:
    """Give a version the results of the one that it repeats. What was caught is not counted twice."""
    if source.failed_checks is not None:
        rows = source.check_results.order_by("id").values("lesson_id", "passed", "was_mended", "is_waived")
        CheckResult.objects.bulk_create(CheckResult(output=repeat, **row) for row in rows)
