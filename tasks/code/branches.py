"""Which branch a task works on, and where it goes on from."""

from dataclasses import dataclass

from django.utils.text import slugify

from tasks.agent.conversation import without_undone
from tasks.code.models import Change, Checkout
from tasks.models import Event, Task

PREFIX = "agentrq/"
_TITLE_CHARACTERS = 40
_MOST_PARENTS = 100


@dataclass(frozen=True)
class StartingPoint:
    branch: str
    # The latest change on that branch: the task's own, or that of the task which it follows.
    change: Change | None
    checkout: Checkout | None
    # A reviewer has asked for the base branch to be merged in.
    wants_update: bool


def starting_point(task: Task) -> StartingPoint:
    """Find where a task's work starts. A revision or a follow-up goes on in the same branch."""
    line = _with_parents(task)
    changes = Change.objects.briefly()
    found = (changes.filter(outputs__current_of=each).first() for each in line if each.output_id)
    change = next(filter(None, found), None)
    verdicts = task.events.filter(kind__in=(Event.Kind.REVISION, Event.Kind.OUTPUT, Event.Kind.UNDO))
    last = without_undone(verdicts)[-1:]
    return StartingPoint(
        branch=change.branch if change else branch_for(task),
        change=change,
        checkout=Checkout.objects.filter(task=task).first(),
        wants_update=any(each.data.get("updates_base") for each in last),
    )


def branch_for(task: Task) -> str:
    words = slugify(task.title)[:_TITLE_CHARACTERS].strip("-_")
    return PREFIX + "-".join(filter(None, [words, task.id]))


def _with_parents(task: Task) -> list[Task]:
    line = [task]
    while (
        (parent := line[-1].parent) and parent.workspace_id == task.workspace_id and len(line) < _MOST_PARENTS
    ):
        line.append(parent)
    return line
