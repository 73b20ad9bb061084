"""Which branch a task works on, and where it goes on from."""

from dataclasses import dataclass

from django.utils.text import slugify

from tasks.agent.conversation import without_undone
from tasks.code.models import Change, Checkout
from tasks.models import Event, Task
from tasks.states import State

PREFIX = "agentrq/"
_TITLE_CHARACTERS = 40
_MOST_PARENTS = 100
_TURNED_DOWN = (State.REJECTED, State.CANCELLED, State.REDIRECTED)


@dataclass(frozen=True)
class StartingPoint:
    branch: str
    # The latest change on that branch: the task's own, that of a task which it follows, or another's.
    change: Change | None
    # Whether the task has a change of its own, and the commit that its next is compared with.
    is_own: bool
    since: str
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
    # An outside agent may have named any branch, such as the one that a person works on.
    branch = change.branch if change and change.branch.startswith(PREFIX) else branch_for(task)
    latest = change and (_later_on(branch, change, task) or change)
    own = change if change and change.task_id == task.id else None
    return StartingPoint(
        branch=branch,
        change=latest,
        is_own=bool(own),
        since=seen.commit if (seen := own or latest) else "",
        checkout=Checkout.objects.filter(task=task).first(),
        wants_update=any(each.data.get("updates_base") for each in last),
    )


def rejected_on(branch: str, task: Task) -> list[str]:
    """List the commits on a branch of the other tasks that were rejected, stopped or moved away."""
    changes = Change.objects.filter(task__workspace=task.workspace_id, task__state__in=_TURNED_DOWN)
    return sorted(set(changes.filter(branch=branch).values_list("commit", flat=True)))


def branch_for(task: Task) -> str:
    words = slugify(task.title)[:_TITLE_CHARACTERS].strip("-_")
    return PREFIX + "-".join(filter(None, [words, task.id]))


def _later_on(branch: str, change: Change, task: Task) -> Change | None:
    """Find where a branch stands now, if another follow-up has moved it on and was not turned down."""
    standing = Change.objects.briefly().filter(outputs__current_of__workspace=task.workspace_id)
    later = standing.filter(branch=branch, created_at__gt=change.created_at).exclude(commit="")
    return later.exclude(task__state__in=_TURNED_DOWN).order_by("created_at").last()


def _with_parents(task: Task) -> list[Task]:
    line = [task]
    while (
        (parent := line[-1].parent) and parent.workspace_id == task.workspace_id and len(line) < _MOST_PARENTS
    ):
        line.append(parent)
    return line
