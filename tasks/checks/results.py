"""Reads back how outputs fared under the checks, for pages and for programs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Max, Prefetch, prefetch_related_objects

from tasks.agent.prompt import task_text
from tasks.checks.code import faults_in
from tasks.checks.mending import failed_by
from tasks.checks.models import CheckResult
from tasks.checks.scope import Scopes
from tasks.models import Output, Task
from workspaces.memory.checked_text import CheckedText
from workspaces.memory.models import MemoryItem


@dataclass(frozen=True)
class Report:
    """An output's results, sorted for a reader. Each is in one list."""

    # With what is wrong.
    failed: list[tuple[CheckResult, str]]
    mended: list[CheckResult]
    caught: list[CheckResult]
    passed: list[CheckResult]
    untold: list[CheckResult]


def load_results(outputs: Iterable[Output | None]) -> None:
    """Read the results of many outputs in one query, or in none if no check was run on them."""
    _load([each for each in outputs if each and each.failed_checks is not None], "loaded_results")


def load_failures(outputs: Iterable[Output | None]) -> None:
    """Read only their failures, which is all that a list shows."""
    _load([each for each in outputs if each and each.failed_checks], "loaded_failures", passed=False)


def results_of(output: Output) -> list[CheckResult]:
    load_results([output])
    return list(getattr(output, "loaded_results", ()))


def failures_of(output: Output) -> list[CheckResult]:
    load_failures([output])
    return list(getattr(output, "loaded_failures", ()))


def is_held_back(output: Output) -> bool:
    """Say whether it fails a check that is still in force, so that a person must see it."""
    return any(each.is_in_force for each in failures_of(output))


def late_failures(output: Output, task: Task) -> list[CheckResult]:
    """Check a waiting output against the lessons that came too late for its worker. Nothing is stored."""
    return late_failures_of([(output, task)]).get(output.id, [])


def late_failures_of(outputs: Iterable[tuple[Output, Task]]) -> dict[str, list[CheckResult]]:
    """Do so for many, and give the failures by output's id. One query tells that there are none."""
    waiting = [
        (output, task)
        for output, task in outputs
        if output.run_id and output.text and task.awaits_verdict and task.output_id == output.id
    ]
    changed = _changed_since([task for _, task in waiting])
    if not changed:
        return {}
    load_results(output for output, _ in waiting)
    found: dict[str, list[CheckResult]] = {}
    scopes: dict[str, Scopes] = {}
    for output, task in waiting:
        was_run = {(each.lesson.item_id, each.lesson.check_json) for each in results_of(output)}
        late = [
            item.current
            for item, at in changed.get(task.workspace_id, ())
            if at > task.created_at and (item.id, item.current.check_json) not in was_run
        ]
        # Placing the task may take an embedding, so it comes last.
        if failed := late and failed_by(output.text, late, task_text(task)):
            if task.workspace_id not in scopes:
                scopes[task.workspace_id] = Scopes(task.workspace)
            failed = [each for each in scopes[task.workspace_id].checked_on(task) if each in failed]
        of_code = [lesson for lesson, fault in faults_in(output, late).items() if fault]
        found[output.id] = [
            CheckResult(output=output, lesson=each, passed=False) for each in failed + of_code
        ]
    return found


def _changed_since(tasks: Sequence[Task]) -> dict[str, list[tuple[MemoryItem, datetime]]]:
    """By workspace, the checked lessons that changed after the first of these tasks came, with the time."""
    if not tasks:
        return {}
    items = MemoryItem.objects.filter(workspace__in={task.workspace_id for task in tasks})
    items = items.lessons().active().checked().filter(check_is_resting=False)
    changed = items.filter(changes__created_at__gt=min(task.created_at for task in tasks))
    times = dict(changed.order_by().values_list("id").annotate(Max("changes__created_at")))
    found: dict[str, list[tuple[MemoryItem, datetime]]] = {}
    for item in items.filter(pk__in=times).select_related("current").defer("current__embedding"):
        found.setdefault(item.workspace_id, []).append((item, times[item.id]))
    return found


def was_reworded(output: Output) -> bool:
    """Say whether code changed more than its opening or closing, which a person must then read."""
    checks = (each.lesson.lesson_check for each in results_of(output) if each.was_mended)
    return any(check and check.kind in ("never", "always") for check in checks)


def report_on(output: Output, task: Task, *, only_failures: bool = False) -> Report:
    results = [] if task.erased_at else failures_of(output) if only_failures else results_of(output)
    if not only_failures:
        results += late_failures(output, task)
    failed = sorted((each for each in results if each.passed is False), key=lambda each: not each.is_in_force)
    text = CheckedText(output.text, task_text(task) if failed else "")
    passed = [each for each in results if each.passed]
    in_code = faults_in(output, [each.lesson for each in failed])
    return Report(
        failed=[(each, in_code.get(each.lesson) or _fault(each, text)) for each in failed],
        mended=[each for each in passed if each.was_mended],
        caught=[each for each in passed if each.was_caught and not each.was_mended],
        passed=[each for each in passed if not (each.was_caught or each.was_mended)],
        untold=[each for each in results if each.passed is None],
    )


def _fault(result: CheckResult, text: CheckedText) -> str:
    check = result.lesson.lesson_check
    assert check
    return f"The judge says no to: {check.question}" if check.question else check.fault(text) or ""


def _load(outputs: list[Output], name: str, **only: Any) -> None:
    # An erased lesson has no check.
    rows = CheckResult.objects.filter(**only).exclude(lesson__check_json="").order_by("id")
    rows = rows.select_related("lesson__item__current").defer(
        "lesson__embedding", "lesson__item__current__embedding"
    )
    if unread := [each for each in outputs if not hasattr(each, name)]:
        prefetch_related_objects(unread, Prefetch("check_results", rows, to_attr=name))
