"""Where the built-in agent's work on one output starts. A line of the transcript records it."""

from dataclasses import asdict, dataclass, replace

from foundation.accounts.actors import SYSTEM
from foundation.git import GitError
from tasks.agent.conversation import without_undone
from tasks.code.branches import StartingPoint, branch_for, starting_point
from tasks.code.mirror import Mirror, RemoteError
from tasks.code.models import Change, Checkout
from tasks.lifecycle import append_event
from tasks.models import Event, Task

Kind = Event.Kind


@dataclass(frozen=True)
class Start:
    commit: str
    branch: str
    base_branch: str
    # What the branch will have in common with its base branch.
    base: str
    # The change whose commit this is, if the work goes on from one.
    change_id: str = ""
    # The commit that the next change is compared with.
    since: str = ""
    # Whether `base` is still to be merged in.
    merges: bool = False
    review_ref: str = ""


def recorded_start(task: Task) -> Start | None:
    """Find the start of the work since the last output. Undoing a verdict takes it away with that work."""
    for line in reversed(without_undone(task.events.filter(kind__in=(Kind.NOTE, Kind.OUTPUT, Kind.UNDO)))):
        if line.kind == Kind.OUTPUT:
            return None
        if "code_start" in line.data:
            return Start(**line.data["code_start"])
    return None


def record_start(task: Task, start: Start, conflicts: list[str]) -> None:
    """Begin the work on an output, without any edits from earlier work. The caller is `writing`."""
    task.edits.all().delete()
    if not (start.change_id or start.review_ref):
        place = {"commit": start.commit, "base_branch": start.base_branch}
        Checkout.objects.update_or_create(task=task, defaults=place)
    name = start.review_ref or (start.branch if start.change_id else start.base_branch)
    text = f"The worker reads the repository at commit {start.commit[:10]} of {name}."
    if start.merges:
        text += f" {start.base_branch} is merged in, at commit {start.base[:10]}."
    if conflicts:
        text += f" The worker is to resolve conflicts in {', '.join(conflicts)}."
    append_event(task, Kind.NOTE, text, by=SYSTEM, code_start=asdict(start))


def new_start(task: Task, mirror: Mirror) -> Start:
    point = starting_point(task)
    if (checkout := point.checkout) and checkout.review_ref:
        return _at_checkout(checkout, point.branch)
    if point.change:
        return _after(point.change, point, mirror)
    if checkout and mirror.find(checkout.commit):
        return _at_checkout(checkout, point.branch, mirror.repository.default_branch)
    commit = mirror.fetch()
    return Start(commit, point.branch, mirror.repository.default_branch, commit)


def replayed_start(task: Task, mirror: Mirror) -> Start:
    """Find what the task's first worker saw, as nearly as is known."""
    if line := task.events.filter(kind=Kind.NOTE, data__has_key="code_start").first():
        return Start(**line.data["code_start"])
    if checkout := Checkout.objects.filter(task=task).first():
        return _at_checkout(checkout, branch_for(task))
    commit = mirror.repository.fetched_commit or mirror.fetch()
    return Start(commit, branch_for(task), mirror.repository.default_branch, commit)


def make_present(start: Start, mirror: Mirror) -> None:
    if start.change_id and (change := Change.objects.filter(pk=start.change_id).first()):
        mirror.take(change)
    for commit in {start.commit, start.base}:
        if not mirror.find(commit, *filter(None, [start.review_ref])):
            raise GitError(f"The repository no longer has commit {commit[:10]}, where this work started.")


def _at_checkout(checkout: Checkout, branch: str, default_branch: str = "") -> Start:
    commit, base_branch = checkout.commit, checkout.base_branch or default_branch
    return Start(commit, branch, base_branch, commit, review_ref=checkout.review_ref)


def _after(change: Change, point: StartingPoint, mirror: Mirror) -> Start:
    base_branch = change.base_branch or mirror.repository.default_branch
    branch = point.branch
    start = Start(change.commit, branch, base_branch, change.base, change.id, point.since)
    try:
        tip = mirror.fetch()
    except RemoteError:
        if point.wants_update:
            raise
        return start
    mirror.take(change)
    if own_tip := mirror.git.commit_of(f"refs/heads/{base_branch}"):
        tip = own_tip
    else:
        start = replace(start, base_branch=mirror.repository.default_branch)
    if not (base := mirror.git.run("merge-base", change.commit, tip, ok=(0, 1)).stdout.decode().strip()):
        raise GitError(f"The branch {branch} has no history in common with {start.base_branch}.")
    # A follow-up of work that has been merged need not start from the past.
    is_merged = not point.is_own and mirror.git.is_merged(change.commit, tip)
    if is_merged and base == change.commit:
        return Start(tip, branch, start.base_branch, tip)
    merges = (point.wants_update or is_merged) and base != tip
    return replace(start, base=tip if merges else base, merges=merges)
