"""What a scan has found, and the recent tasks that it reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

import numpy as np
from django.db.models.functions import Left
from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR
from foundation.llm.similarity.embeddings import Vectors
from foundation.statistics import Rate
from reviews.models import Verdict
from supervision.plans.models import Piece
from supervision.proposals.detection.clusters import Cluster, Space, Text, cluster, topics_by_meaning
from supervision.proposals.models import Proposal
from supervision.routing.models import Sample
from supervision.routing.phrases import EXCERPT, gist
from tasks.models import Task
from tasks.states import State
from workspaces.models import Workspace

WINDOW = timedelta(days=90)
# No kind of work is seen in fewer tasks or requests.
LEAST_GROUP = 8
TASKS_READ = 200


@dataclass(frozen=True)
class Finding:
    """What a look at the data has found: plain statistics, and the change that they suggest."""

    kind: Proposal.Kind
    workspace: Workspace | None = None
    other: Workspace | None = None
    summary: str = ""
    figures: dict[str, Rate] = field(default_factory=dict)
    topics: Sequence[str] = ()
    # Of tasks, requests and imported samples, the most typical first.
    evidence_ids: Sequence[str] = ()
    task_ids: Sequence[str] = ()
    request_ids: Sequence[str] = ()
    lesson_ids: Sequence[str] = ()
    is_confirmed: bool = False


def texts_of(task_ids: Collection[str]) -> dict[str, str]:
    """Read what the router compares of each task: its step's goal, or else its brief."""
    tasks = Task.objects.filter(pk__in=task_ids, erased_at=None, needs_thread=False)
    briefs = dict(tasks.values_list("id", Left("brief", 2 * EXCERPT)))
    goals = dict(Piece.objects.filter(task__in=briefs).values_list("task", Left("step__goal", 2 * EXCERPT)))
    return {each: gist(goals.get(each) or briefs[each]) for each in task_ids if each in briefs}


@dataclass(frozen=True)
class Work:
    """A workspace's recent tasks, with what people made of each."""

    workspace: Workspace
    space: Space
    # Newest first. Work that an accepted change has taken from it is left out.
    tasks: list[Text]
    # By task, for those with a first-pass verdict.
    was_approved: dict[str, bool]
    # People put these here or confirmed them, and those they moved away or rejected as misplaced.
    vouched: set[str]
    misplaced: set[str]

    @cached_property
    def likeness(self) -> Vectors:
        return self.space.likeness(self.tasks, self.tasks)

    @cached_property
    def tree(self) -> Cluster:
        return cluster(self.likeness)

    @cached_property
    def mission(self) -> list[Text]:
        return self.space.mission_of(self.workspace)

    def approval(self, tasks: Sequence[Text]) -> Rate:
        verdicts = [self.was_approved[task.id] for task in tasks if task.id in self.was_approved]
        return Rate(sum(verdicts), len(verdicts))

    def members(self, group: Cluster) -> list[Text]:
        return [self.tasks[row] for row in group.most_typical(self.likeness)]

    def without(self, tasks: Collection[Text]) -> list[Text]:
        left_out = set(tasks)
        return [task for task in self.tasks if task not in left_out]

    def topics(self, tasks: Sequence[Text]) -> list[str]:
        return topics_by_meaning(tasks, self.without(tasks), self.space)

    def fit_of(self, tasks: Sequence[Text]) -> Vectors:
        """Measure each task's likeness to the nearest phrase of this workspace's mission."""
        return np.asarray(self.space.likeness(tasks, self.mission).max(axis=1), np.float32)


def work_of(workspace: Workspace, space: Space) -> Work:
    recent = workspace.tasks.filter(
        created_at__gte=timezone.now() - WINDOW, is_withdrawn=False, erased_at=None
    )
    rows = list(recent.order_by("-created_at").values_list("id", "by_id", "state")[:TASKS_READ])
    ids = [task_id for task_id, _, _ in rows]
    samples = list(Sample.objects.filter(task__in=ids).values_list("task", "belongs", "source"))
    misplaced = {task_id for task_id, belongs, _ in samples if not belongs}
    taken = {task_id for task_id, _, source in samples if source == Sample.Source.REASSIGNED}
    taken |= {task_id for task_id, _, state in rows if state == State.REDIRECTED} - misplaced
    vouched = {task_id for task_id, _, source in samples if source != Sample.Source.HANDED}
    vouched |= {task_id for task_id, by_id, _ in rows if by_id != SUPERVISOR.id}
    verdicts = Verdict.objects.first_pass().filter(task__in=ids).values_list("task", "kind")
    return Work(
        workspace,
        space,
        space.stored(texts_of([task_id for task_id in ids if task_id not in taken])),
        was_approved={task_id: kind == Verdict.Kind.APPROVE for task_id, kind in verdicts},
        vouched=vouched - misplaced,
        misplaced=misplaced,
    )
