"""Sets an approved change on its way to the remote, and what a person can do about one that is held up."""

from datetime import datetime

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import audit
from foundation.errors import Refused
from foundation.ids import new_id
from foundation.signals import Topic, announce, wake
from integrations.shipping.models import Shipment
from integrations.shipping.status import Status, status_of
from reviews.models import Verdict
from reviews.services import Judgement, approval_of, record_verdict, revise_approved
from supervision.plans.models import Piece
from supervision.requests.models import Request
from tasks import lifecycle
from tasks.code.models import Change, Repository
from tasks.models import Event, Output, Task
from tasks.states import State
from workspaces.needs.models import Need

Obstacle = Shipment.Obstacle
Choice = Repository.AfterApproval


class Way(models.TextChoices):
    PLAIN = "", "the change to be pushed"
    PULL_REQUEST = "pull_request", "a pull request"
    # Past commits that somebody else has pushed.
    MERGE = "merge", "the remote's commits to be merged in"
    NEW_BRANCH = "new_branch", "the change to be pushed to a new branch"


def ship_approved(task: Task) -> None:
    """Do with an approved task's change what its workspace has chosen. The caller is `changing` the task."""
    if not (task.output and task.output.change_id) or not (approval := approval_of(task)):
        return
    repository = Repository.objects.filter(workspace=task.workspace_id).first()
    shipment = _shipment_of(Change.objects.briefly().get(pk=task.output.change_id))
    if shipment.pushed_at:
        _mark_sent(task)
    if repository is None or repository.after_approval == Choice.KEEP or shipment.verdict_id == approval.id:
        return
    shipment.verdict = approval
    shipment.wants_pull_request = repository.after_approval == Choice.PULL_REQUEST
    if approval.by_kind == ActorKind.PERSON:
        _start(shipment, task, approval.created_at)
    elif not shipment.pushed_at:
        shipment.ordered_at, shipment.due_at, shipment.obstacle = (
            approval.created_at,
            None,
            Obstacle.UNCONFIRMED,
        )
        shipment.save()
        note = f"{approval.by_name} approved this, and nothing is pushed until a person says so."
        explain(task, note, needs_a_person=True)


def push_change(output: Output, *, by: Actor, way: Way = Way.PLAIN, past: str = "") -> None:
    """Push an approved change now. `past` is the obstacle that the person was shown, if any."""
    task = output.task
    by.require(Role.REVIEWER, task.workspace_id)
    by.require_person()
    with lifecycle.changing(task):
        status = _current(output)
        if not (approval := approval_of(task)):
            raise Refused("Only an approved change is pushed.")
        if status.repository is None:
            raise Refused(f"{task.workspace} has no repository to push to. An admin can connect one.")
        if way == Way.PULL_REQUEST and not status.repository.host:
            raise Refused("A pull request needs a host: GitHub, Gitea or Forgejo.")
        if status.is_under_way:
            raise Refused("This change is already being pushed.")
        if past != status.obstacle:
            raise Refused("Something has happened to this change since you looked. Look again.")
        shipment = _shipment_of(status.change)
        shipment.verdict = approval
        if not past:
            shipment.wants_pull_request = way == Way.PULL_REQUEST
        if way == Way.NEW_BRANCH and past == Obstacle.DIVERGED:
            ending = f"-{new_id()[:4].lower()}"
            shipment.remote_branch = status.change.branch[: limits.BRANCH - len(ending)] + ending
            shipment.wants_pull_request |= status.has_open_pull_request
        shipment.wants_pull_request |= past == Obstacle.CLOSED
        shipment.accepts_history |= past == Obstacle.UNSEEN
        _start(shipment, task, timezone.now(), wants_merge=way == Way.MERGE)
        lifecycle.append_event(task, Event.Kind.NOTE, f"Asked for {way.label}.", by=by)
        audit(by, "push_change", task.id, commit=status.change.commit)


def leave_change(output: Output, *, by: Actor) -> None:
    """Give up on a push that is held up. It can still be asked for later."""
    task = output.task
    by.require(Role.REVIEWER, task.workspace_id)
    with lifecycle.changing(task):
        if not _current(output).obstacle:
            raise Refused("Nothing holds this change up any more.")
        Shipment.objects.filter(change=output.change_id).update(obstacle="")
        explain(task, "")
        lifecycle.append_event(task, Event.Kind.NOTE, "Left the change where it is.", by=by)
        audit(by, "leave_change", task.id)


def update_change(output: Output, *, by: Actor) -> None:
    """Send a change back to have the base branch merged in. That is nobody's fault, and teaches nothing."""
    task = output.task
    by.require(Role.REVIEWER, task.workspace_id)
    with lifecycle.changing(task):
        status = _current(output)
        if not status.can_update:
            raise Refused(f"This change cannot go back now: the task is {task.get_state_display().lower()}.")
        send_back(task, Judgement(Verdict.Kind.REVISE, updates_base=True), by=by)


def send_back(task: Task, judgement: Judgement, *, by: Actor) -> Verdict:
    """Have a change revised, whether it is in review or approved. The caller is `changing` the task."""
    if task.output and task.state != State.APPROVED:
        task.output.task = task
        return record_verdict(task.output, judgement, by=by)
    # Accepting a request's answer ends the work on it, but not that on its pull request.
    accepted = Piece.objects.filter(task=task, replaced_at=None, step__request__state=Request.State.ACCEPTED)
    if task.is_called_off and accepted.exists():
        task.is_called_off = False
        task.save(update_fields=["is_called_off"])
    return revise_approved(task, judgement, by=by)


def explain(task: Task, note: str, *, needs_a_person: bool = False) -> None:
    """Say what holds up an approved task's change, if anything. The caller is `changing` the task."""
    task.state_note = note
    task.save(update_fields=["state_note"])
    Need.objects.filter(kind=Need.Kind.PUSH, subject_id=task.id).delete()
    if needs_a_person:
        Need.objects.create(
            kind=Need.Kind.PUSH, subject_id=task.id, workspace_id=task.workspace_id, role=Role.REVIEWER
        )
    announce(Topic.TASK, task.id)


def _current(output: Output) -> Status:
    if not (status := status_of(output.task, output)):
        raise Refused("This output changes no code.")
    if not status.is_current:
        raise Refused("There is a newer version of this change.")
    return status


def _shipment_of(change: Change) -> Shipment:
    """Find a change's shipment, or prepare one that goes where its branch went last."""
    if known := Shipment.objects.filter(change=change).first():
        return known
    earlier = Shipment.objects.filter(
        change__task__workspace=change.task.workspace_id, change__branch=change.branch
    )
    last = earlier.exclude(pushed_at=None).order_by("pushed_at").last()
    return Shipment(change=change, remote_branch=last.remote_branch if last else change.branch)


def _start(shipment: Shipment, task: Task, ordered_at: datetime, *, wants_merge: bool = False) -> None:
    shipment.wants_merge = wants_merge
    shipment.ordered_at, shipment.due_at, shipment.obstacle, shipment.attempts = ordered_at, Now(), "", 0
    # Whoever is still at work on an earlier order loses it.
    shipment.claims += 1
    shipment.save()
    _mark_sent(task)
    explain(task, "")
    wake("ship_changes")


def _mark_sent(task: Task) -> None:
    task.is_sent = True
    task.save(update_fields=["is_sent"])
