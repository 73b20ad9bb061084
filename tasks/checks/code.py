"""Runs the checks of lessons for files on the lines that an output's change adds."""

import re
from collections.abc import Iterable, Sequence

from foundation.accounts.actors import SUPERVISOR
from tasks.checks.waivers import allows
from tasks.models import Event, Output, Task
from workspaces.memory.added_lines import AddedLines, literally
from workspaces.memory.models import MemoryVersion
from workspaces.memory.recall import governing_lessons

# By lesson, what is wrong: "" if nothing is, and None if that could not be told.
Faults = dict[MemoryVersion, str | None]
_INSTEAD = re.compile(r"(?i)\b(?:instead of|rather than|avoid|replace)\b")
_CLAUSE_END = re.compile(r"[.;!?]\s|\n|\bbut\b|,\s+(?=not\b)")


def lessons_for_code(task: Task, output: Output) -> list[MemoryVersion]:
    """List the lessons in use whose checks read code. An output without a change costs no query."""
    return [each for each in governing_lessons(task.workspace) if each.code_check] if output.change_id else []


def faults_in(output: Output, lessons: Iterable[MemoryVersion]) -> Faults:
    """Run the checks that read code. One for which the change adds no line is not run."""
    checks = [
        (each, check, paths) for each in lessons if (check := each.code_check) and (paths := each.paths)
    ]
    if not (checks and output.change):
        return {}
    lines = AddedLines(output.change.diff)
    return {each: check.fault_in(lines, paths) for each, check, paths in checks if lines.files_in(paths)}


def passes(faults: Faults) -> dict[MemoryVersion, bool | None]:
    return {lesson: None if fault is None else not fault for lesson, fault in faults.items()}


def waived(lessons: Sequence[MemoryVersion], events: Iterable[Event]) -> list[MemoryVersion]:
    """List the lessons whose forbidden code a reviewer has asked for on this task. The latest word counts.

    Naming it on a version that lacked it is asking for it, unless the words forbid it once more.
    """
    verdicts: dict[MemoryVersion, bool] = {}
    version = None
    for event in events:
        if event.kind == Event.Kind.OUTPUT:
            version = event.output
        elif event.kind == Event.Kind.REVISION and event.by_id != SUPERVISOR.id and version:
            clauses = _CLAUSE_END.split(_INSTEAD.sub(", not ", event.own_words))
            for lesson in lessons:
                if lesson.item.source_task_id != event.task_id and (about := _naming(lesson, clauses)):
                    was_kept = not faults_in(version, [lesson]).get(lesson)
                    verdicts[lesson] = any(allows(each, was_kept=was_kept) for each in about)
    return [lesson for lesson, is_waived in verdicts.items() if is_waived]


def _naming(lesson: MemoryVersion, clauses: Sequence[str]) -> list[str]:
    check = lesson.code_check
    names = [literally(each.rstrip("(") or each) for each in check.phrases] if check and check.forbids else []
    return [clause for clause in clauses if any(name.search(clause) for name in names)]
