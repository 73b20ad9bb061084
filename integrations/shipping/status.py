"""Where a change stands on its way to the remote, for pages."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models.functions import Length

from integrations.shipping.models import OwnPullRequest, Shipment
from tasks.code.models import Change, Repository
from tasks.models import Output, Task
from tasks.states import State


@dataclass(frozen=True)
class Status:
    task: Task
    change: Change
    has_commits: bool
    repository: Repository | None
    shipment: Shipment | None
    # The latest on the change's branch.
    pull_request: OwnPullRequest | None

    @property
    def is_current(self) -> bool:
        return self.task.output is not None and self.task.output.change_id == self.change.id

    @property
    def is_approved(self) -> bool:
        return self.is_current and self.task.state == State.APPROVED

    @property
    def is_in_review(self) -> bool:
        return self.is_current and self.task.awaits_verdict

    @property
    def choice(self) -> str:
        return self.repository.after_approval if self.repository else Repository.AfterApproval.KEEP

    @property
    def base_branch(self) -> str:
        default = self.repository.default_branch if self.repository else ""
        return self.change.base_branch or default or "the base branch"

    @property
    def merge_command(self) -> str:
        """A worker names its branch, and git allows signs in the name that a shell would act on."""
        return shlex.join(["git", "merge", self.change.branch])

    @property
    def is_pushed(self) -> bool:
        return self.shipment is not None and self.shipment.pushed_at is not None

    @property
    def obstacle(self) -> str:
        """What holds it up. One from before the approval was last given no longer counts."""
        return self.shipment.obstacle if self.is_approved and self.shipment and self.task.state_note else ""

    @property
    def is_under_way(self) -> bool:
        return bool(self.is_approved and self.shipment and self.shipment.due_at)

    @property
    def awaits_release(self) -> bool:
        is_wanted = self.choice != Repository.AfterApproval.KEEP and not (self.is_pushed or self.obstacle)
        return self.is_approved and is_wanted and self.task.release_at is not None

    @property
    def has_open_pull_request(self) -> bool:
        return self.pull_request is not None and self.pull_request.is_open

    @property
    def can_update(self) -> bool:
        """Whether it can go back to its worker to have the base branch merged in."""
        if self.task.is_called_off and not self.is_approved:
            return False
        is_ours = self.pull_request is not None and self.pull_request.task_id == self.task.id
        is_out = is_ours and self.has_open_pull_request and self.is_pushed
        return self.is_in_review or (self.is_approved and is_out) or self.is_stuck

    @property
    def is_stuck(self) -> bool:
        """Whether its push has failed in a way that a new version may mend."""
        return self.obstacle == Shipment.Obstacle.FAILED and not self.is_pushed

    @property
    def can_order(self) -> bool:
        """Whether a person can ask for a push or a pull request that nothing else will bring about."""
        is_busy = self.obstacle or self.is_under_way or self.awaits_release
        is_over = self.shipment is not None and (self.shipment.was_needless or self.shipment.pull_request_id)
        return self.is_approved and self.repository is not None and not (is_busy or is_over)


def pull_requests_of(tasks: Iterable[Task]) -> dict[str, OwnPullRequest]:
    """Find by task the pull request that its work has gone to last. Without changes, that costs no query."""
    ids = [task.id for task in tasks if task.output and task.output.change_id]
    shipments = Shipment.objects.filter(change__task__in=ids).order_by("pull_request")
    gone = shipments.select_related("pull_request", "verdict") if ids else ()
    return {each.verdict.task_id: each.pull_request for each in gone if each.pull_request}


def status_of(task: Task, output: Output | None) -> Status | None:
    if output is None or output.change_id is None or task.erased_at:
        return None
    changes = Change.objects.briefly().filter(pk=output.change_id)
    change = changes.get()
    shipment = Shipment.objects.filter(change=change).select_related("pull_request").first()
    gone_to = shipment.pull_request if shipment and shipment.pushed_at else None
    return Status(
        task,
        change,
        changes.alias(size=Length("bundle")).filter(size__gt=0).exists(),
        Repository.objects.filter(workspace=task.workspace_id).first(),
        shipment,
        gone_to or OwnPullRequest.objects.latest_of(task.workspace_id, change.branch),
    )
