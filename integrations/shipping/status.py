"""Where a change stands on its way to the remote, for pages."""

from dataclasses import dataclass

from integrations.shipping.models import OwnPullRequest, Shipment
from tasks.code.models import Change, Repository
from tasks.models import Output, Task
from tasks.states import State


@dataclass(frozen=True)
class Status:
    task: Task
    change: Change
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
    def is_pushed(self) -> bool:
        return self.shipment is not None and self.shipment.pushed_at is not None

    @property
    def is_stuck(self) -> bool:
        return bool(self.is_approved and self.shipment and self.shipment.obstacle and self.task.state_note)

    @property
    def is_under_way(self) -> bool:
        return bool(self.is_approved and self.shipment and self.shipment.due_at)

    @property
    def awaits_release(self) -> bool:
        is_wanted = self.choice != Repository.AfterApproval.KEEP
        return self.is_approved and is_wanted and self.task.release_at is not None and not self.is_pushed

    @property
    def has_open_pull_request(self) -> bool:
        return self.pull_request is not None and self.pull_request.is_open

    @property
    def can_update(self) -> bool:
        """Whether it can go back to its worker to have the base branch merged in."""
        if self.task.is_called_off or self.task.erased_at:
            return False
        is_ours = self.pull_request is not None and self.pull_request.task_id == self.task.id
        return self.is_in_review or (self.is_approved and is_ours and self.has_open_pull_request)


def status_of(task: Task, output: Output | None) -> Status | None:
    if output is None or output.change_id is None or task.erased_at:
        return None
    change = Change.objects.briefly().get(pk=output.change_id)
    shipment = Shipment.objects.filter(change=change).select_related("pull_request").first()
    gone_to = shipment.pull_request if shipment and shipment.pushed_at else None
    return Status(
        task,
        change,
        Repository.objects.filter(workspace=task.workspace_id).first(),
        shipment,
        gone_to or OwnPullRequest.objects.latest_of(task.workspace_id, change.branch),
    )
