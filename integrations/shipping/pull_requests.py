"""Our own pull requests: what they say, and what their opening, merging and closing mean for a task."""

from django.utils import timezone

from foundation.accounts.actors import SYSTEM, ActorKind
from foundation.accounts.models import audit
from foundation.addresses import checked_link
from foundation.errors import Refused
from foundation.text import abridged, one_line
from integrations.code_hosts.client import Host
from integrations.code_hosts.errors import Rejected
from integrations.code_hosts.keywords import issues_in, text_for_host
from integrations.code_hosts.locations import locate
from integrations.code_hosts.models import HostItem
from integrations.code_hosts.types import PullRequest
from integrations.shipping.models import OwnPullRequest, PullRequestQuerySet
from supervision.services import moves_of
from tasks import lifecycle
from tasks.code.models import Change, Repository
from tasks.models import Event, Task
from tasks.states import Move

State = OwnPullRequest.State
# GitHub takes 65,536 characters.
_TEXT_TOKENS = 15_000


def pull_requests_in(repository: Repository) -> PullRequestQuerySet:
    """Find our pull requests, also those from before the repository was last connected."""
    left = OwnPullRequest.objects.filter(repository=None, task__workspace=repository.workspace_id)
    if repository.host and left.exists():
        left.filter(source=locate(repository).key).update(repository=repository)
    return OwnPullRequest.objects.filter(repository=repository)


def may_close(task: Task, repository: Repository) -> set[str]:
    """List the issues that a task may close: the one that it came from, or those that a person named."""
    if issue := _issue_of(task, repository):
        return {f"#{issue}"}
    return issues_in(f"{task.title} {task.brief}") if task.by_kind == ActorKind.PERSON else set()


def description_of(task: Task, change: Change, repository: Repository) -> str:
    issue = _issue_of(task, repository)
    earlier = OwnPullRequest.objects.filter(repository=repository, branch=change.branch).order_by("id").last()
    parts = [
        abridged(text_for_host(task.output, may_close(task, repository)), _TEXT_TOKENS)
        if task.output
        else "",
        f"This goes on from #{earlier.number}." if earlier else "",
        f"Closes #{issue}" if issue else "",
    ]
    return "\n\n".join(filter(None, parts))


def adopt(found: PullRequest, repository: Repository, task: Task, change: Change) -> OwnPullRequest:
    """Follow a pull request from now on. The caller is `changing` the task."""
    known = OwnPullRequest.objects.filter(repository=repository, number=found.number).first()
    if known and (known.is_open or not found.is_open):
        return known
    pull = known or OwnPullRequest(repository=repository, source=locate(repository).key, number=found.number)
    pull.task, pull.branch, pull.remote_branch = task, change.branch, found.branch
    pull.url, pull.state, pull.ended_at = _link(found, repository), State.OPEN, None
    pull.save()
    note = f"Pull request #{pull.number} is open again." if known else f"Opened pull request #{pull.number}."
    lifecycle.append_event(task, Event.Kind.NOTE, f"{note} {pull.url}", by=SYSTEM)
    audit(SYSTEM, "open_pull_request", task.id, number=pull.number)
    return pull


def look_up(pull: OwnPullRequest, host: Host) -> PullRequest | None:
    """Ask the host for a pull request. None if it has been deleted."""
    try:
        return host.pull_request(pull.number)
    except Rejected as error:
        if error.is_missing:
            return None
        raise


def record_end(pull: OwnPullRequest, found: PullRequest | None) -> None:
    """If the host says that it is merged or closed, write that down once, and bring `pull` up to date."""
    if found and found.is_open:
        return
    merged = found if found and found.is_merged else None
    with lifecycle.changing(pull.task):
        pull.refresh_from_db()
        if not pull.is_open:
            return
        pull.state, pull.ended_at = State.MERGED if merged else State.CLOSED, timezone.now()
        pull.save(update_fields=["state", "ended_at"])
        task = Task.objects.get(pk=pull.task_id)
        who = f" by {one_line(merged.merged_by, 100)}" if merged and merged.merged_by else ""
        how = f"merged{who}" if merged else "closed without a merge"
        note = f"Pull request #{pull.number} was {how}."
        lifecycle.append_event(task, Event.Kind.NOTE, note, by=SYSTEM)
        audit(SYSTEM, "end_pull_request", task.id, number=pull.number, state=pull.state)
        if not task.is_withdrawn and OwnPullRequest.objects.latest_of(task.workspace_id, pull.branch) == pull:
            _end_revision(task, pull, note)


def _end_revision(task: Task, pull: OwnPullRequest, note: str) -> None:
    """Stop work that was meant for the pull request. After a merge, a finished revision is still reviewed."""
    is_merged = pull.state == State.MERGED
    if not (task.is_unfinished or (task.awaits_verdict and not is_merged)):
        return
    if is_merged and task.output and pull.shipments.filter(change=task.output.change_id).exists():
        lifecycle.move(task, Move.SETTLE, note=note)
        outcome = "The revision was stopped, and the version that was merged stands."
    else:
        lifecycle.move(task, Move.WITHDRAW, note=note)
        outcome = "The revision was stopped. Retry the task to go on with it."
    lifecycle.append_event(task, Event.Kind.NOTE, outcome, by=SYSTEM)


def _issue_of(task: Task, repository: Repository) -> int | None:
    """Find the issue of this repository that became the task. Whoever adds a task can set its metadata."""
    if not repository.host or type(number := task.metadata.get("issue")) is not int:
        return None
    location = locate(repository)
    made = Task.objects.filter(
        pk=moves_of(task)[0][0].pk, by_kind=ActorKind.SYSTEM, reference__iexact=f"{location.name}#{number}"
    )
    taken = HostItem.objects.filter(source=location.key, is_pull_request=False, version=HostItem.TAKEN)
    return number if taken.filter(workspace__in=made.values("workspace"), number=number).exists() else None


def _link(found: PullRequest, repository: Repository) -> str:
    """The address is the host's word, and becomes a link in our pages."""
    try:
        return checked_link(found.url, "url")
    except Refused:
        return repository.url
