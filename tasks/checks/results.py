"""Reads back how outputs fared under the checks, for pages and for programs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, OuterRef, Prefetch, prefetch_related_objects

from tasks.agent.prompt import task_text
from tasks.checks.code import faults_in
from tasks.checks.mending import failed_by
from tasks.checks.models import CheckResult
from tasks.checks.scope import checked_on
from tasks.models import Output, Task
from workspaces.memory.checked_text import CheckedText
from workspaces.memory.models import MemoryChange, MemoryItem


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
    if not (output.run_id and output.text and task.awaits_verdict and task.output_id == output.id):
        return []
    changed = MemoryChange.objects.filter(item=OuterRef("pk"), created_at__gt=task.created_at)
    was_run = output.check_results.filter(
        lesson__item=OuterRef("pk"), lesson__check_json=OuterRef("current__check_json")
    )
    items = MemoryItem.objects.filter(workspace=task.workspace_id).lessons().active().checked()
    items = items.filter(Exists(changed), ~Exists(was_run), check_is_resting=False)
    late = [item.current for item in items.select_related("current").defer("current__embedding")]
    # Placing the task may take an embedding, so it comes last.
    if failed := failed_by(output.text, late, task_text(task)):
        failed = [each for each in checked_on(task) if each in failed]
    failed += [lesson for lesson, fault in faults_in(output, late).items() if fault]
    return [CheckResult(output=output, lesson=each, passed=False) for each in failed]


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
