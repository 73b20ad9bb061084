"""Chooses the tasks of a replay."""

from hashlib import sha256

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce

from foundation.accounts.actors import ActorKind
from foundation.llm.types import AnswerFormat, Ending, InvalidAnswer
from reviews.models import Verdict, Verdicts
from tasks.models import Output, Task
from tasks.states import State
from workspaces.models import Workspace

NEWEST_APPROVALS = 1000
READ_AT_ONCE = 100


def approvals(workspace: Workspace) -> Verdicts:
    """By people, of outputs that can still be compared with."""
    comparable = Task.objects.filter(
        pk=OuterRef("task"),
        state=State.APPROVED,
        erased_at=None,
        output__ending=Ending.COMPLETE.value,
        output__shape_kind=workspace.shape_kind,
    )
    # Given a join, PostgreSQL expects one match and reads every task to find it.
    verdicts = Verdict.objects.standing().alias(current=Subquery(comparable.order_by().values("output")))
    return verdicts.filter(
        current=Coalesce("edited_output", "output"),
        workspace=workspace,
        by_kind=ActorKind.PERSON,
        kind__in=(Verdict.Kind.APPROVE, Verdict.Kind.EDIT),
    )


def sample(workspace: Workspace, count: int) -> list[Output]:
    """Approved outputs, at random. The draw changes with each replay, so an estimate is of the next one's."""
    draw = workspace.replays.count()
    ids = sorted(
        set(approvals(workspace).values_list("task__output", flat=True)[:NEWEST_APPROVALS]),
        key=lambda output_id: sha256(f"{draw} {output_id}".encode()).digest(),
    )
    answer_format = workspace.shape.answer_format
    chosen: list[Output] = []
    for start in range(0, len(ids), READ_AT_ONCE):
        batch = ids[start : start + READ_AT_ONCE]
        outputs = Output.objects.select_related("task").in_bulk(batch)
        chosen += [outputs[each] for each in batch if _fits(outputs[each], answer_format)]
        if len(chosen) >= count:
            break
    return chosen[:count]


def _fits(output: Output, answer_format: AnswerFormat | None) -> bool:
    """The choices or the schema may have changed since it was approved."""
    try:
        return bool(answer_format.read(output.text) if answer_format else output.text)
    except InvalidAnswer:
        return False
