"""Checks a trial's answers against the lessons, as a real run's are checked. It writes nothing."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from foundation.llm.calls import Meter
from tasks.agent.conversation import split_remarks
from tasks.agent.loop import FinalAnswer
from tasks.agent.prompt import task_text
from tasks.checks import questions
from tasks.checks.tries import (
    Try,
    best,
    checked_try,
    goes_back,
    reason_for,
    without_preamble,
)
from tasks.models import Output, Task
from tasks.privacy.masked_memory import GivenMemory
from workspaces.memory.models import MemoryVersion
from workspaces.shapes import Shape


@dataclass
class TrialChecks:
    task: Task
    shape: Shape
    mission: str
    memory: GivenMemory
    lessons: list[MemoryVersion]
    # For the checks that are questions.
    judge: Meter | None
    tries: list[Try] = field(default_factory=list)
    _answers: list[FinalAnswer] = field(default_factory=list)

    def why_again(self, answer: FinalAnswer, *, can_go_back: bool) -> str:
        """Check a try, and return what its worker is told. Empty if it need not try again."""
        brief, written = task_text(self.task), split_remarks(answer.text, [self.mission, self.task.brief])[0]
        text = without_preamble(written) if self.tries else written
        attempt = checked_try(
            Output(text=text, ending=answer.ending), self.lessons, brief, self.shape, earlier=self.tries
        )
        text = attempt.output.text
        if self.judge and text and attempt.output.is_complete:
            attempt.passed |= questions.answers(self.lessons, self.task, brief, text, meter=self.judge)
        is_sent_back = can_go_back and goes_back(attempt, retries=len(self.tries))
        reason = reason_for(attempt, self.tries, self.memory, brief) if is_sent_back else ""
        self.tries.append(attempt)
        self._answers.append(answer if text == written else replace(answer, text=text))
        return reason

    def best(self) -> tuple[FinalAnswer, Collection[MemoryVersion]]:
        """Return the try that would go to review, and the lessons whose checks it fails."""
        chosen = best(self.tries)
        answer = next(
            each for attempt, each in zip(self.tries, self._answers, strict=True) if attempt is chosen
        )
        return answer, [lesson for lesson, passed in chosen.passed.items() if passed is False]
