"""What a list says beside a waiting task: who has it, whether you skipped it, whether it is overdue."""

from collections.abc import Sequence
from dataclasses import dataclass

from foundation.accounts.actors import Actor
from reviews.queue.waiting import WaitLimits
from tasks.borrowing import Borrowed, borrowed_by
from tasks.models import Output, Task
from workspaces.models import Need
from workspaces.models.needs import Skip


@dataclass(frozen=True)
class Marks:
    # The name of somebody else who has it open.
    taken_by: str
    is_mine: bool
    is_skipped: bool
    is_overdue: bool


def borrowed_in(output: Output, task: Task) -> list[Borrowed]:
    """For lists, which cannot afford to open each output's files."""
    return borrowed_by(task, output.text) if output.run_id else []


def marks_of(needs: Sequence[Need], actor: Actor, limits: WaitLimits) -> dict[str, Marks]:
    """By the id of each need's subject."""
    skipped = set(Skip.objects.filter(person_id=actor.id).values_list("need", flat=True))
    return {
        need.subject_id: Marks(
            taken_by=need.reserved_by_name if need.holder_id not in ("", actor.id) else "",
            is_mine=need.holder_id == actor.id,
            is_skipped=need.id in skipped,
            is_overdue=limits.is_overdue(need),
        )
        for need in needs
    }
