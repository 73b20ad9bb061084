"""Checks a trial's answers against the lessons, as a real run's are checked. It writes nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from foundation.llm.calls import Meter
from tasks.agent.conversation import split_remarks
from tasks.agent.loop import FinalAnswer
from tasks.agent.prompt import task_text
from tasks.checks import questions
from tasks.checks.tries import Retry, Try, best, checked_try, goes_back, repair_earlier, retry_for
from tasks.models import Event, Output, Task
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
    # Each with its text before any mend.
    _answers: list[tuple[FinalAnswer, str]] = field(default_factory=list)

    def why_again(self, answer: FinalAnswer, events: Sequence[Event], *, can_go_back: bool) -> Retry | None:
        """Check a try, and return what its worker is told. None if it need not try again."""
        brief, written = task_text(self.task), split_remarks(answer.text, [self.mission, self.task.brief])[0]
        output = Output(text=written, ending=answer.ending)
        attempt = checked_try(
            output, self.lessons, brief, self.shape, earlier=self.tries, is_further=bool(self.tries)
        )
        text = output.text
        if self.judge and text and output.is_complete:
            attempt.passed |= questions.answers(self.lessons, self.task, brief, text, meter=self.judge)
        is_sent_back = can_go_back and goes_back(attempt, retries=len(self.tries))
        retry = retry_for(attempt, self.tries, events, self.memory, brief) if is_sent_back else None
        self.tries.append(attempt)
        self._answers.append((answer, written))
        return retry

    def best(self) -> tuple[FinalAnswer, Collection[MemoryVersion]]:
        """Return the try that would go to review, and the lessons whose checks it fails."""
        repair_earlier(self.tries[:-1], self.tries[-1], task_text(self.task), self.shape)
        chosen = best(self.tries)
        answer, written = next(
            each for attempt, each in zip(self.tries, self._answers, strict=True) if attempt is chosen
        )
        if chosen.output.text != written:
            answer = replace(answer, text=chosen.output.text)
        return answer, [lesson for lesson, passed in chosen.passed.items() if passed is False]
