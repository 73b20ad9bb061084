"""How a task's output fared under the checks, as MCP and REST return it."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field

from foundation.api.schemas import From, Schema
from tasks.checks.models import CheckResult
from tasks.checks.results import late_failures, late_failures_of, load_results, results_of
from tasks.files.services import written_by_worker
from tasks.models import Output, Task
from tasks.privacy.masked_memory import GivenMemory


class CheckInfo(Schema):
    lesson_id: Annotated[str, From("lesson.item_id")]
    lesson: Annotated[str, From("lesson.text")]
    check: Annotated[str, Field(description="In plain words.")]
    passed: Annotated[bool | None, Field(description="Null if it could not be told.")]
    was_caught: Annotated[bool, Field(description="A try failed it, and went back to the worker.")]
    was_mended: Annotated[bool, Field(description="Code made it pass.")]

    @classmethod
    def of(cls, result: CheckResult) -> Self:
        return cls.read(result, check=str(result.lesson.lesson_check))


Checks = Annotated[
    list[CheckInfo], Field(description="How the worker's latest version fared under the lessons' checks.")
]


def checks_of(tasks: Sequence[Task]) -> list[list[CheckInfo]]:
    """List each task's checks, with those that it fails of the lessons taught while it waited."""
    current = [None if task.erased_at else task.output for task in tasks]
    edited = {each.id: each.previous_id for each in current if each and not each.run_id}
    written = Output.objects.only("failed_checks").in_bulk(list(filter(None, edited.values())))
    outputs = [written.get(edited[each.id]) if each and each.id in edited else each for each in current]
    load_results(outputs)
    late = late_failures_of((each, task) for each, task in zip(current, tasks, strict=True) if each)
    results = ([*results_of(each), *late.get(each.id, ())] if each else [] for each in outputs)
    return [list(map(CheckInfo.of, each)) for each in results]


def checks_for_worker(task: Task) -> list[CheckInfo]:
    """List a task's checks with other tasks' details masked, as in a prompt."""
    if task.erased_at or not task.output:
        return []
    memory = GivenMemory(task.workspace, task)
    return [
        CheckInfo.read(
            each,
            lesson=memory.lesson_words(each.lesson.text, each.lesson),
            check=memory.lesson_words(str(each.lesson.lesson_check), each.lesson),
        )
        for each in (*results_of(written_by_worker(task.output)), *late_failures(task.output, task))
    ]
