"""Pushes the approved changes that are due, and opens their pull requests. Every step can be repeated."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

from django.db import InterfaceError, OperationalError
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from foundation.accounts.actors import SYSTEM
from foundation.accounts.models import audit
from foundation.database.leases import claim_next, from_now, leased
from foundation.errors import Refused
from foundation.git import GitError
from integrations.code_hosts.client import Host, host_of
from integrations.code_hosts.errors import HostError, RateLimited, Rejected, Unavailable
from integrations.code_hosts.types import PullRequest
from integrations.shipping import pull_requests
from integrations.shipping.checking import has_large_files, unseen_history, why_not_push
from integrations.shipping.merging import with_their_commits
from integrations.shipping.models import OwnPullRequest, Shipment
from integrations.shipping.services import explain
from reviews.services import approval_of
from tasks import lifecycle
from tasks.code.mirror import Mirror, RemoteError
from tasks.code.models import Change, Repository
from tasks.models import Event, Output, Task
from tasks.states import Move

logger = logging.getLogger(__name__)
Obstacle = Shipment.Obstacle

# The seconds before each retry: about three quarters of an hour in all.
WAITS = (5, 30, 120, 600, 1800)
MOST_ATTEMPTS = len(WAITS) + 1
_BY_HAND = "Push it from there, and retry."
MERGED = "What somebody else pushed to the branch is merged into this version, so it needs a new approval."


class _HeldUp(Exception):
    """With `seconds`, it is worth another try after at least that long."""

    def __init__(
        self, reason: str, obstacle: Obstacle = Obstacle.FAILED, seconds: float | None = None
    ) -> None:
        super().__init__(reason)
        self.obstacle, self.seconds = obstacle, seconds


class _Unwanted(Exception):
    """The approval no longer stands, or another process has taken over."""


def ship_next() -> bool:
    due = Shipment.objects.filter(due_at__lte=Now()).order_by("due_at")
    if not (shipment := claim_next(due, "due_at", count=["claims", "attempts"])):
        return False
    ours = Shipment.objects.filter(pk=shipment.pk, claims=shipment.claims).exclude(due_at=None)
    if not (task := Task.objects.filter(changes=shipment.pk).first()):
        return True  # It has just been erased.
    with leased(ours, "due_at"):
        hitch = _try(shipment, ours, task)
    with lifecycle.changing(task):
        if ours.update(due_at=None) and _is_approved(shipment, task):
            _settle(shipment, task, hitch)
    return True


def _try(shipment: Shipment, ours: QuerySet[Shipment], task: Task) -> _HeldUp | None:
    try:
        if shipment.attempts > MOST_ATTEMPTS:
            return _HeldUp(f"The push was interrupted {MOST_ATTEMPTS} times.")
        if not (repository := Repository.objects.filter(workspace=task.workspace_id).first()):
            return _HeldUp("The workspace's repository has been disconnected.")
        _Attempt(shipment, ours, task, shipment.change, repository).run()
    except _Unwanted:
        pass
    except _HeldUp as hitch:
        return hitch
    except RateLimited as error:
        return _HeldUp(str(error), seconds=error.seconds)
    except (GitError, HostError) as error:
        is_outage = isinstance(error, Unavailable) or (
            isinstance(error, RemoteError) and not error.is_refused_login
        )
        return _HeldUp(str(error), seconds=0 if is_outage else None)
    except (InterfaceError, OperationalError):
        raise  # Without the database, only the lease can put things right.
    except Exception:
        logger.exception("The push of task %s crashed", task.id)
        return _HeldUp("AgentRQ hit an unexpected error. The worker's log has the details.")
    return None


def _settle(shipment: Shipment, task: Task, hitch: _HeldUp | None) -> None:
    row = Shipment.objects.filter(pk=shipment.pk)
    if hitch is None:
        explain(task, "")
        return
    lead = "No pull request was opened" if shipment.pushed_at else "Nothing was pushed"
    if hitch.seconds is not None and shipment.attempts < MOST_ATTEMPTS:
        row.update(due_at=from_now(max(hitch.seconds, WAITS[shipment.attempts - 1])))
        explain(task, str(hitch))
        return
    # After an outage, nobody knows whether the last call got through.
    note = f"{lead}. {hitch}" if hitch.seconds is None else f"Gave up after {MOST_ATTEMPTS} tries. {hitch}"
    row.update(obstacle=hitch.obstacle)
    explain(task, note, needs_a_person=True)
    lifecycle.append_event(task, Event.Kind.PROBLEM, note, by=SYSTEM)


def _is_approved(shipment: Shipment, task: Task) -> bool:
    approval = approval_of(task)
    return approval is not None and approval.id == shipment.verdict_id


@dataclass
class _Attempt:
    shipment: Shipment
    ours: QuerySet[Shipment]
    task: Task
    change: Change
    repository: Repository

    def run(self) -> None:
        with self._while_wanted():
            known = pull_requests.pull_requests_in(self.repository)
            last = known.filter(remote_branch=self.shipment.remote_branch).order_by("id").last()
        if last and self.repository.host and not self.shipment.has_asked:
            self._check_not_closed(last)
        if not self.shipment.pushed_at:
            self._push()
        if self.shipment.was_needless:
            return
        if last and last.is_open:
            self._join(last)
        elif self.shipment.wants_pull_request and not self.shipment.pull_request_id:
            self._record(self._find_or_open(last))

    @cached_property
    def _host(self) -> Host:
        if not self.repository.host:
            raise _HeldUp("The repository's settings no longer name a host.")
        return host_of(self.repository)

    @property
    def _base_branch(self) -> str:
        return self.change.base_branch or self.repository.default_branch

    @contextmanager
    def _while_wanted(self) -> Iterator[None]:
        with lifecycle.changing(self.task):
            if not (self.ours.exists() and _is_approved(self.shipment, self.task)):
                raise _Unwanted
            yield

    def _save(self, **fields: object) -> None:
        Shipment.objects.filter(pk=self.shipment.pk).update(**fields)
        vars(self.shipment).update(fields)

    def _check_not_closed(self, last: OwnPullRequest) -> None:
        """Stop if somebody has turned the pull request down, and whoever ordered the push could not know."""
        if last.is_open:
            pull_requests.record_end(last, self._host.pull_request(last.number))
        if last.state == last.State.CLOSED and last.ended_at and last.ended_at > self.shipment.ordered_at:
            raise _HeldUp(f"Pull request #{last.number} has been closed meanwhile.", Obstacle.CLOSED)

    def _push(self) -> None:
        mirror, change, branch = Mirror(self.repository), self.change, self.shipment.remote_branch
        mirror.fetch()
        if not (change.commit and change.base and (change.bundle or mirror.has(change.commit))):
            raise _HeldUp(f"The change came without its commits, which only its worker has. {_BY_HAND}")
        if branch == self._base_branch:
            raise _HeldUp("A change is never pushed to its own base branch.")
        if not (base_head := mirror.git.commit_of(f"refs/heads/{self._base_branch}")):
            raise _HeldUp(f"The remote has no branch {self._base_branch}, on which the change is based.")
        mirror.take(change)
        if reason := why_not_push(mirror.git, change, self._base_branch, base_head):
            raise _HeldUp(reason)
        if mirror.git.is_ancestor(change.commit, base_head):
            self._done(f"Nothing was pushed, since {self._base_branch} already has it.", was_needless=True)
            return
        there = mirror.git.commit_of(f"refs/heads/{branch}")
        # It may be there from before a crash, or as part of a follow-up.
        if not (there and mirror.git.is_ancestor(change.commit, there)):
            if there and not mirror.git.is_ancestor(there, change.commit):
                self._part_ways(mirror, there, base_head)
            self._check_history(mirror)
            with self._while_wanted():
                audit(
                    SYSTEM, "start_push", self.task.id, commit=change.commit, verdict=self.shipment.verdict_id
                )
            mirror.push(change.commit, branch)
        self._done(f"Pushed commit {change.commit[:10]} to {branch}.", pushed_at=timezone.now())

    def _check_history(self, mirror: Mirror) -> None:
        if has_large_files(self.change):
            raise _HeldUp(f"The change has Git LFS files, whose contents only its worker has. {_BY_HAND}")
        if not self.shipment.accepts_history:
            may_close = pull_requests.may_close(self.task, self.repository)
            if reason := unseen_history(mirror.git, self.change, may_close):
                raise _HeldUp(reason, Obstacle.UNSEEN)

    def _part_ways(self, mirror: Mirror, theirs: str, base_head: str) -> NoReturn:
        """End at commits that somebody else has pushed: ask a person, or have them review the merge."""
        if not self.shipment.wants_merge:
            reason = f"The remote's {self.shipment.remote_branch} has commits that this change lacks."
            raise _HeldUp(f"{reason} They are never overwritten.", Obstacle.DIVERGED)
        try:
            change = with_their_commits(mirror.git, self.change, theirs, base_head)
        except Refused as refusal:
            raise _HeldUp(str(refusal), Obstacle.DIVERGED) from None
        with self._while_wanted():
            task, approved = self.task, self.task.output
            assert approved
            change.save()
            lifecycle.move(task, Move.REOPEN, note=MERGED)
            output = Output(text=approved.text, shape_kind=approved.shape_kind, change=change)
            lifecycle.append_event(task, Event.Kind.NOTE, MERGED, by=SYSTEM)
            lifecycle.append_event(
                task, Event.Kind.OUTPUT, by=SYSTEM, output=lifecycle.add_output(task, output, by=SYSTEM)
            )
        raise _Unwanted

    def _done(self, note: str, **fields: object) -> None:
        """Write down what has happened, even if it is no longer wanted, unless another process was first."""
        with lifecycle.changing(self.task):
            if Shipment.objects.filter(pk=self.shipment.pk, pushed_at=None, was_needless=False).exists():
                lifecycle.append_event(self.task, Event.Kind.NOTE, note, by=SYSTEM)
            self._save(**fields)

    def _find_or_open(self, last: OwnPullRequest | None) -> PullRequest:
        if found := self._find(last):
            return found
        with self._while_wanted():
            self._save(has_asked=True)
            title, text = (
                self.task.title,
                pull_requests.description_of(self.task, self.change, self.repository),
            )
        try:
            return self._host.open_pull_request(self.shipment.remote_branch, self._base_branch, title, text)
        except Rejected:
            # A host allows one open pull request for a branch, so this is how a race ends.
            if found := self._find(last):
                return found
            self._save(has_asked=False)
            raise

    def _find(self, last: OwnPullRequest | None) -> PullRequest | None:
        """Find the branch's open pull request, or one that we asked for and that has ended since."""
        found = self._host.find_pull_request(self.shipment.remote_branch)
        if found is None or found.is_open:
            return found
        return found if self.shipment.has_asked and not (last and found.number <= last.number) else None

    def _record(self, found: PullRequest) -> None:
        with lifecycle.changing(self.task):
            if self.task.erased_at:
                return
            pull = pull_requests.adopt(found, self.repository, self.task, self.change)
            self._save(pull_request_id=pull.id, has_asked=False)
        pull_requests.record_end(pull, found)

    def _join(self, pull: OwnPullRequest) -> None:
        with lifecycle.changing(self.task):
            is_latest = not pull.shipments.filter(change__created_at__gt=self.change.created_at).exists()
            if is_latest and not self.task.erased_at:
                OwnPullRequest.objects.filter(pk=pull.pk).update(task=self.task)
            self._save(pull_request_id=pull.id, has_asked=False)
