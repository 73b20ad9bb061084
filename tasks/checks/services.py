"""Checks a result before anybody reviews it: sends it back to its worker, or hands in the best try."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

from foundation.accounts.actors import SYSTEM
from tasks.agent.prompt import task_text
from tasks.checks import code, questions, waivers
from tasks.checks.rounds import Round
from tasks.checks.scope import checked_on
from tasks.checks.tries import (
    Try,
    best,
    checked_try,
    goes_back,
    lessons_to_name,
    repair_earlier,
    results_of,
    retry_for,
)
from tasks.files.services import File, attach, plain_name
from tasks.lifecycle import append_event
from tasks.models import Event, Output, Run, Task
from tasks.privacy.leak_check import borrowed_by, with_text_files
from tasks.privacy.masked_memory import GivenMemory
from workspaces.memory.models import MemoryVersion

Kind = Event.Kind
_KEPT_OF_A_TRY = ("approach", "assumptions", "ending", "problem", "change_id")


class Inspection:
    """A new result under the checks. Make it outside a transaction, since it may embed and call a model."""

    def __init__(
        self,
        task: Task,
        output: Output,
        files: Iterable[File] = (),
        *,
        spoken: Iterable[Event] | None = None,
        can_go_back: bool = True,
        asks_judge: bool = True,
    ) -> None:
        self._task, self._text, self._spoken = task, task_text(task), spoken
        self._can_go_back = can_go_back
        self._lessons = checked_on(task)
        self._for_code = code.lessons_for_code(task, output)
        self._waived: list[MemoryVersion] = []
        earlier = self._round() if self._lessons or self._for_code else None
        if earlier:
            self._waived = waivers.waived(self._lessons, earlier.events, self._text)
            self._waived += code.waived(self._for_code, earlier.events)
        self.attempt = attempt = checked_try(
            output,
            self._lessons,
            self._text,
            task.workspace.shape,
            waived=self._waived,
            earlier=earlier.standing if earlier else (),
            is_further=bool(earlier and earlier.retries),
        )
        self._draft = with_text_files(output.text, files)
        if can_go_back or (earlier and earlier.retries):
            attempt.borrowed = borrowed_by(task, self._draft, output)
        if earlier and asks_judge and output.text and output.is_complete:
            same = [each.passed for each in earlier.tries if each.output.text == output.text]
            known = same[-1] if same else questions.answers(self._lessons, task, self._text, output.text)
            attempt.passed = _with_answers(attempt.passed, known)
        attempt.faults = code.faults_in(output, self._for_code)
        attempt.passed |= code.passes(attempt.faults)

    def send_back(self, run: Run, files: Sequence[File] = (), **facts: Any) -> str:
        """Record and return why the worker must try again; empty if it need not. The caller is `writing`."""
        attempt, task = self.attempt, run.task
        if not (self._can_go_back and goes_back(attempt, retries=0)):
            return ""
        earlier = self._round()
        if not goes_back(attempt, retries=len(earlier.retries)) or self._is_insisted_on(run, earlier):
            return ""
        _forget_changed(attempt)
        if not goes_back(attempt, retries=0):
            return ""
        named, memory = lessons_to_name(attempt, earlier.tries), GivenMemory.of(run)
        if named:
            # As given to this run, by which an erasure finds their words here.
            memory.lessons(named)
            run.recalled.add(*named)
            run.refresh_from_db(fields=["masks"])
            run.masks = memory.masks | run.masks
            run.save(update_fields=["masks"])
        names = [plain_name(file.name) for file in files]
        reason, facts["afresh"] = retry_for(
            attempt,
            earlier.tries,
            earlier.events,
            memory,
            self._text,
            is_built_in=not run.token_id,
            files=names,
        )
        self._set_aside(run, files)
        told, failed = [each.id for each in named], [each.id for each in attempt.failed]
        append_event(
            task, Kind.RETRY, reason, by=SYSTEM, draft=self._digest, lessons=told, failed=failed, **facts
        )
        return reason

    def hand_in(self, run: Run, files: Sequence[File] = (), **facts: Any) -> None:
        """Send to review this try, or an earlier one that is better. The caller is `writing`."""
        earlier, attempt = self._round(), self.attempt
        rivals = [] if attempt.is_sound and self._is_insisted_on(run, earlier) else earlier.standing
        for each in rivals:
            # A lesson may have been taught since.
            now = results_of(each.output.text, self._lessons, self._text)
            of_code = {lesson: passed for lesson, passed in each.passed.items() if lesson.paths}
            each.passed, each.waived = _with_answers(now, each.passed) | of_code, self._waived
        repair_earlier(rivals, attempt, self._text, self._task.workspace.shape)
        chosen = best([*rivals, attempt])
        if chosen is attempt:
            earlier.hand_in(run, chosen, files, **facts)
        else:
            self._set_aside(run, files)
            earlier.hand_in(run, chosen)

    def _round(self) -> Round:
        return Round(self._task, self._spoken)

    @property
    def _digest(self) -> str:
        change = self.attempt.output.change
        whole = f"{self._task.id}{self._draft}{change.diff if change else ''}"
        return "#" + hashlib.sha256(whole.encode()).hexdigest()[:8]

    def _is_insisted_on(self, run: Run, earlier: Round) -> bool:
        """Whether it was sent back already. A program cannot do better, but a model asked anew may."""
        is_repeat = any(each.data["draft"] == self._digest for each in earlier.retries)
        return is_repeat and bool(run.token_id or self.attempt.borrowed)

    def _set_aside(self, run: Run, files: Sequence[File]) -> None:
        """Keep the try in the transcript, unless it has another task's details, which no prompt may show."""
        attempt, output = self.attempt, self.attempt.output
        if not attempt.borrowed:
            line = append_event(
                run.task,
                Kind.TRY,
                output.text,
                by=run.worker,
                fields={name: getattr(output, name) for name in _KEPT_OF_A_TRY},
                passed={each.id: passed for each, passed in attempt.passed.items()},
                mended=[each.id for each in attempt.mended],
                waived=[each.id for each in attempt.waived],
            )
            attach(line, files)


def _with_answers(
    passed: dict[MemoryVersion, bool | None], answers: dict[MemoryVersion, bool | None]
) -> dict[MemoryVersion, bool | None]:
    return {lesson: answers.get(lesson) if result is None else result for lesson, result in passed.items()}


def _forget_changed(attempt: Try) -> None:
    """Leave out the failed lessons that were retired, reworded or erased while the result was checked."""
    if failed := attempt.failed:
        rows = MemoryVersion.objects.filter(pk__in=[each.id for each in failed], current_of__is_active=True)
        now = set(rows.values_list("id", "text", "check_json"))
        for each in failed:
            if (each.id, each.text, each.check_json) not in now:
                del attempt.passed[each]
