"""Sets an approved review on its way to its pull request, and lets a person act on one that is held up."""

from django.db.models.functions import Now

from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import audit
from foundation.errors import Refused
from foundation.signals import Topic, announce, wake
from integrations.code_hosts.locations import locate
from integrations.code_hosts.models import Poll, Posting
from reviews.services import approval_of
from supervision.services import moves_of
from tasks.code.models import Repository
from tasks.lifecycle import append_event, changing
from tasks.models import Event, Task
from tasks.states import State
from workspaces.needs.models import Need

DISCONNECTED = "Its repository is no longer connected, so the review cannot be posted."


def poll_soon(repository_id: str) -> None:
    """Have a repository polled now, unless its host is being left alone."""
    Poll.objects.filter(pk=repository_id, is_paused=False).update(due_at=Now())
    wake("poll_hosts")


def posting_of(task: Task) -> Posting | None:
    """Find what a task is to post, if it reviews a pull request. Other tasks cost no query."""
    if "pull_request" not in task.metadata:
        return None
    return Posting.objects.filter(task=moves_of(task)[0][0]).select_related("item").first()


def post_approved(task: Task) -> None:
    """Post an approved review, if a person approved it. The caller is `changing` the task."""
    posting = posting_of(task)
    if not (posting and task.output_id) or posting.state == Posting.State.POSTED:
        return
    if not (verdict := approval_of(task)):
        return
    if verdict.by_kind != ActorKind.PERSON:
        hold_up(
            posting, task, f"{verdict.by_name} approved this, and nothing is posted until a person says so."
        )
    elif repository := _repository_of(posting):
        _start(posting, task, repository)
    else:
        hold_up(posting, task, DISCONNECTED)


def post_review(task: Task, output_id: str, *, by: Actor) -> None:
    """Post a review that was held up."""
    by.require(Role.REVIEWER, task.workspace_id)
    by.require_person()
    with changing(task):
        posting = _held_up(task, output_id)
        if not (repository := _repository_of(posting)):
            raise Refused(DISCONNECTED)
        _start(posting, task, repository)
        append_event(task, Event.Kind.NOTE, "Asked for the review to be posted.", by=by)
        audit(by, "post_review", task.id)


def leave_review(task: Task, output_id: str, *, by: Actor) -> None:
    """Give up on a review that was held up. It can still be posted later."""
    by.require(Role.REVIEWER, task.workspace_id)
    with changing(task):
        _held_up(task, output_id)
        explain(task, "")
        append_event(task, Event.Kind.NOTE, "Left the review unposted.", by=by)
        audit(by, "leave_review", task.id)


def hold_up_stranded() -> bool:
    """Hand a person the reviews whose repository was disconnected before they could be posted."""
    due = Posting.objects.filter(state=Posting.State.DUE)
    for posting in due.select_related("item", "output__task"):
        assert posting.output
        if not _repository_of(posting):
            with changing(task := posting.output.task):
                is_wanted = task.state == State.APPROVED and not task.erased_at
                if is_wanted and due.filter(pk=posting.pk, output=task.output_id).exists():
                    hold_up(posting, task, DISCONNECTED)
    return False


def hold_up(posting: Posting, task: Task, reason: str) -> None:
    """Hand a review to a person. The caller is `changing` the task."""
    Posting.objects.filter(pk=posting.pk).update(state=Posting.State.STUCK, output=task.output_id)
    explain(task, reason)
    Need.objects.create(
        kind=Need.Kind.POSTING, subject_id=task.id, workspace_id=task.workspace_id, role=Role.REVIEWER
    )


def explain(task: Task, reason: str) -> None:
    task.state_note = reason
    task.save(update_fields=["state_note"])
    Need.objects.filter(kind=Need.Kind.POSTING, subject_id=task.id).delete()
    announce(Topic.TASK, task.id)


def is_held_up(posting: Posting, task: Task) -> bool:
    is_approved = task.state == State.APPROVED and posting.output_id == task.output_id
    return is_approved and posting.state == Posting.State.STUCK and not task.erased_at


def _held_up(task: Task, output_id: str) -> Posting:
    posting = posting_of(task)
    if not (posting and is_held_up(posting, task) and task.output_id == output_id):
        raise Refused("This review is not waiting to be posted, or has changed since you looked.")
    return posting


def _repository_of(posting: Posting) -> Repository | None:
    repository = Repository.objects.filter(workspace=posting.item.workspace_id).exclude(host="").first()
    try:
        return repository if repository and locate(repository).key == posting.item.source else None
    except Refused:
        return None


def _start(posting: Posting, task: Task, repository: Repository) -> None:
    Posting.objects.filter(pk=posting.pk).update(state=Posting.State.DUE, output=task.output_id, attempts=0)
    task.is_sent = True
    task.save(update_fields=["is_sent"])
    explain(task, "")
    poll_soon(repository.id)
