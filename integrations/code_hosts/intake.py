"""Makes one task of each labelled issue and each pushed pull request, and withdraws those that close."""

import logging
import random
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from foundation.accounts.actors import SYSTEM
from foundation.database.leases import stopping
from foundation.errors import Refused
from foundation.git import GitError
from foundation.text import storable
from integrations.code_hosts.briefs import issue_task, review_task
from integrations.code_hosts.client import Host
from integrations.code_hosts.errors import HostError, Rejected, Unavailable
from integrations.code_hosts.models import HostItem, Poll, Posting
from integrations.code_hosts.types import Issue, PullRequest
from integrations.intake.services import take_task
from supervision.merges import merge_targets
from supervision.services import moves_of
from tasks.code.mirror import Mirror
from tasks.code.models import Checkout, Repository
from tasks.lifecycle import changing
from tasks.models import Task
from tasks.services import withdraw_task
from tasks.states import State
from workspaces.models import lock_workspace

logger = logging.getLogger(__name__)

# Of each kind, so that repositories take turns and a host's quota lasts. The rest wait for the next poll.
ITEMS_A_POLL = 20
SECONDS_A_STEP = 60
FAILURES_BEFORE_A_NOTICE = 3
LONGEST_WAIT = 3600
DIFF_BYTES = 50_000_000


def take_issues(repository: Repository, host: Host) -> None:
    if not repository.issue_label or _is_at_rest(repository):
        return
    seen = _Seen(repository, host, is_pull_request=False)
    numbers = host.open_issues(repository.issue_label)
    seen.withdraw_closed(numbers, host.issue, _is_unstarted, "The issue was closed.")
    inherited = seen.inherited()

    def take(item: HostItem) -> None:
        if (issue := host.issue(item.number)).is_open:
            new = issue_task(host.location, issue, host.comments(item.number))
            with seen.advancing(item, HostItem.TAKEN) as is_ours:
                if is_ours:
                    item.task = take_task(repository.workspace, new, by=SYSTEM)

    seen.take_new({number: HostItem.TAKEN for number in numbers if number not in inherited}, take)


def take_pull_requests(repository: Repository, host: Host) -> None:
    poll = Poll.objects.filter(pk=repository.pk)
    if not repository.reviews_pull_requests or _is_at_rest(repository):
        poll.update(reviews_since=Now())
        return
    seen = _Seen(repository, host, is_pull_request=True)
    heads = [head for head in host.open_pull_requests() if not head.is_ours]
    seen.withdraw_closed(
        {each.number for each in heads}, host.pull_request, _is_open, "The pull request was closed."
    )
    # A host's times are whole seconds.
    since = repository.poll.reviews_since - timedelta(seconds=1)
    seen.note(
        {head.number: "" if head.is_draft else head.commit for head in heads if head.created_at <= since}
    )

    def take(item: HostItem) -> None:
        pull = host.pull_request(item.number)
        if not pull.is_open or pull.is_draft or pull.commit == item.version:
            return
        ref = f"refs/pull/{pull.number}/head"
        diff = _diff_of(pull, ref, Mirror(repository))
        new = review_task(host.location, pull, diff) if diff else None
        with seen.advancing(item, pull.commit) as is_ours:
            if is_ours and new:
                task = item.task = take_task(repository.workspace, new, by=SYSTEM, supersede=True)
                Checkout.objects.create(
                    task=task, commit=pull.commit, base_branch=pull.base_branch, review_ref=ref
                )
                Posting.objects.create(task=task, item=item, commit=pull.commit)

    seen.take_new({head.number: head.commit for head in heads if head.commit and not head.is_draft}, take)


def _is_at_rest(repository: Repository) -> bool:
    """A merged workspace is still followed, for the sake of the tasks that were moved out of it."""
    return bool(repository.workspace.archived_at) and not repository.workspace.is_merged


def _diff_of(pull: PullRequest, ref: str, mirror: Mirror) -> str:
    """Work the diff out ourselves: the host's is of whatever the head is by now."""
    mirror.fetch(ref)
    if not mirror.find(pull.commit):
        raise GitError(f"The repository does not have its commit {pull.commit[:10]}.")
    base = mirror.git.run("merge-base", f"refs/heads/{pull.base_branch}", pull.commit, ok=(0, 1)).stdout
    if not base:
        raise GitError("It has no commit in common with its base branch.")
    # Anybody can push gigabytes that pack into very little.
    diff = bytearray()
    asked = ("diff-tree", "-r", "--patch", "--find-renames", base.decode().strip(), pull.commit)
    for line in mirror.git.records(*asked):
        diff += line + b"\n"
        if len(diff) > DIFF_BYTES:
            raise GitError(f"Its diff is larger than {DIFF_BYTES // 10**6} MB.")
    return storable(diff.decode(errors="replace"))


def _is_unstarted(task: Task) -> bool:
    return Task.objects.unstarted().filter(pk=task.pk).exists()


def _is_open(task: Task) -> bool:
    return task.is_unfinished or task.awaits_verdict


@dataclass(frozen=True)
class _Seen:
    """The issues, or the pull requests, of one repository that its workspace has seen."""

    repository: Repository
    host: Host
    is_pull_request: bool

    @property
    def _kind(self) -> dict[str, object]:
        return {"source": self.host.location.key, "is_pull_request": self.is_pull_request}

    @property
    def _items(self) -> QuerySet[HostItem]:
        return HostItem.objects.filter(workspace=self.repository.workspace_id, **self._kind)

    def inherited(self) -> set[int]:
        """Find what was taken by the workspaces that have been merged into this one."""
        taken = HostItem.objects.filter(workspace__is_merged=True, **self._kind).exclude(version="")
        targets = merge_targets(set(taken.values_list("workspace", flat=True).distinct()))
        merged = [source for source, target in targets.items() if target == self.repository.workspace_id]
        return set(taken.filter(workspace__in=merged).values_list("number", flat=True))

    def note(self, versions: Mapping[int, str]) -> None:
        """Write down, by number, those that are not known yet."""
        known = set(self._items.filter(number__in=versions).values_list("number", flat=True))
        new = [
            HostItem(workspace_id=self.repository.workspace_id, number=number, version=version, **self._kind)
            for number, version in versions.items()
            if number not in known
        ]
        HostItem.objects.bulk_create(new, ignore_conflicts=True)

    def take_new(self, versions: Mapping[int, str], take: Callable[[HostItem], None]) -> None:
        """Take those whose version, by number, has not been dealt with. One that fails holds up no other."""
        if self.repository.workspace.why_closed:
            return
        self.note(dict.fromkeys(versions, ""))
        items = self._items.filter(number__in=versions).order_by("number")
        new = [item for item in items if item.version != versions[item.number]]
        due = [item for item in new if not item.retry_at or item.retry_at <= timezone.now()]
        for item in _in_time(due):
            try:
                take(item)
            except (Rejected, Unavailable, Refused, GitError) as error:
                self._put_off(item, str(error))
            except (HostError, InterfaceError, OperationalError):
                raise
            except Exception:
                logger.exception(
                    "Could not make a task of #%s in repository %s", item.number, self.repository.id
                )
                self._put_off(item, "The server's log has the details.")
        if stuck := next((item for item in new if item.failures >= FAILURES_BEFORE_A_NOTICE), None):
            noun = "Pull request" if self.is_pull_request else "Issue"
            raise HostError(f"{noun} #{stuck.number} could not become a task. {stuck.problem}")

    @contextmanager
    def advancing(self, item: HostItem, version: str) -> Iterator[bool]:
        """Mark a version as dealt with, in the transaction that makes its task. False if that is moot."""
        with transaction.atomic():
            lock_workspace(self.repository.workspace_id)
            is_ours = (
                Repository.objects.filter(pk=self.repository.pk).exists()
                and self._items.filter(pk=item.pk, version=item.version).exists()
            )
            yield is_ours
            if is_ours:
                item.version, item.problem, item.failures, item.retry_at = version, "", 0, None
                item.save()

    def _put_off(self, item: HostItem, problem: str) -> None:
        seconds = min(20 * 2 ** min(item.failures, 10), LONGEST_WAIT)
        item.problem, item.failures = problem, item.failures + 1
        item.retry_at = timezone.now() + timedelta(seconds=seconds)
        item.save(update_fields=["problem", "failures", "retry_at"])

    def withdraw_closed(
        self,
        listed: Collection[int],
        read: Callable[[int], Issue],
        may_go: Callable[[Task], bool],
        reason: str,
    ) -> None:
        """Look up those that are no longer listed. One whose task is withdrawn is new if it reopens."""
        unlisted = list(self._items.exclude(task=None).exclude(number__in=listed).select_related("task"))
        # One that only lost its label stays among them, and must not keep the others from their turn.
        random.shuffle(unlisted)
        for item in _in_time(unlisted):
            assert item.task
            task = moves_of(item.task)[0][-1]
            if may_go(task) and not _is_closed(item.number, read):
                continue
            with changing(task):
                row = self._items.filter(pk=item.pk, task=item.task)
                if may_go(task) and row.update(task=None, version=""):
                    withdraw_task(task, reason, by=SYSTEM)
                elif task.state != State.REDIRECTED:
                    row.update(task=None)


def _is_closed(number: int, read: Callable[[int], Issue]) -> bool:
    try:
        return not read(number).is_open
    except Unavailable:
        return False
    except Rejected as error:
        return error.is_missing


def _in_time(items: list[HostItem]) -> Iterator[HostItem]:
    deadline = time.monotonic() + SECONDS_A_STEP
    for item in items[:ITEMS_A_POLL]:
        if time.monotonic() > deadline or stopping.is_set():
            return
        yield item
