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

    @property
    def needs_judge(self) -> bool:
        return self in (Reviewer.JUDGE, Reviewer.JUDGE_THEN_PERSON)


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


def reviewer_of(task: Task) -> Reviewer:
    reviewer = _REVIEWERS[task.workspace.review_policy, task.review]
    sent_back = task.events.filter(kind=Event.Kind.REVISION, by_kind=ActorKind.PERSON)
    if reviewer == Reviewer.PERSON or task.workspace.archived_at or sent_back.exists():
        return Reviewer.PERSON
    return reviewer
