"""Who reviews a task's output, by its workspace's policy and its own."""

from enum import Enum, auto

from foundation.accounts.actors import ActorKind
from tasks.models import Event, Task
from workspaces.models import Workspace


class Reviewer(Enum):
    PERSON = auto()
    JUDGE_THEN_PERSON = auto()
    JUDGE = auto()
    NOBODY = auto()
    # A person if the task is unfamiliar or drawn, and otherwise nobody.
    SAMPLE = auto()
    JUDGE_THEN_SAMPLE = auto()

    @property
    def needs_judge(self) -> bool:
        return self in (Reviewer.JUDGE, Reviewer.JUDGE_THEN_PERSON, Reviewer.JUDGE_THEN_SAMPLE)

    @property
    def is_sampled(self) -> bool:
        return self in (Reviewer.SAMPLE, Reviewer.JUDGE_THEN_SAMPLE)


_Policy, _Review = Workspace.ReviewPolicy, Task.Review
_REVIEWERS: dict[tuple[str, str], Reviewer] = {
    (_Policy.PERSON, _Review.USUAL): Reviewer.PERSON,
    (_Policy.PERSON, _Review.PERSON): Reviewer.PERSON,
    (_Policy.PERSON, _Review.UNATTENDED): Reviewer.NOBODY,
    (_Policy.SUPERVISOR_FIRST, _Review.USUAL): Reviewer.JUDGE_THEN_PERSON,
    (_Policy.SUPERVISOR_FIRST, _Review.PERSON): Reviewer.JUDGE_THEN_PERSON,
    (_Policy.SUPERVISOR_FIRST, _Review.UNATTENDED): Reviewer.JUDGE,
    (_Policy.SUPERVISOR, _Review.USUAL): Reviewer.JUDGE,
    (_Policy.SUPERVISOR, _Review.PERSON): Reviewer.JUDGE_THEN_PERSON,
    (_Policy.SUPERVISOR, _Review.UNATTENDED): Reviewer.JUDGE,
}
_SAMPLED = {Reviewer.PERSON: Reviewer.SAMPLE, Reviewer.JUDGE_THEN_PERSON: Reviewer.JUDGE_THEN_SAMPLE}


def reviewer_of(task: Task) -> Reviewer:
    reviewer = _REVIEWERS[task.workspace.review_policy, task.review]
    if task.workspace.review_sample and not why_not_sampled(task):
        reviewer = _SAMPLED.get(reviewer, reviewer)
    if (
        reviewer == Reviewer.PERSON
        or task.workspace.archived_at
        or Event.objects.filter(task=task.id, kind=Event.Kind.REVISION, by_kind=ActorKind.PERSON).exists()
    ):
        return Reviewer.PERSON
    return reviewer


def why_not_sampled(task: Task) -> str:
    """Why sampled review has no say in this task; empty if it has, or is off."""
    if not task.workspace.review_sample:
        return ""
    if task.review == _Review.PERSON:
        return "A person must look: this step stops for a person's approval."
    if task.events.filter(kind=Event.Kind.REVISION).exists():
        return "A person must look: this is a revision that a reviewer asked for."
    if task.output and task.output.run and task.output.run.is_fallback:
        return "A person must look: the fallback model wrote this."
    return ""
