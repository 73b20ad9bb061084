"""Works out all that an erasure takes with it. Nothing here changes anything."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from django.db.models import Q, QuerySet

from foundation.accounts.actors import Actor, Role
from foundation.errors import NotAllowed
from integrations.erasure.borrowers import borrowers_of
from integrations.erasure.data_folder import backups_holding
from integrations.erasure.memory import Memory, memory_of
from integrations.erasure.reuse import reruns_of, with_details_of
from integrations.erasure.team import Wording, wordings_from
from reviews.models import Verdict
from supervision.models import BriefLesson, Piece, Redirect, Request, SavedPlan, Step
from tasks.models import Attachment, Output, Task
from workspaces.models import Workspace


@dataclass(frozen=True)
class Reach:
    """A request's text is in all of its briefs, often in the planner's words, and outputs are passed from
    step to step. So a request and its tasks go together, as do a task and its copies in other workspaces."""

    tasks: list[Task]
    request: Request | None
    by: Actor

    @property
    def task_ids(self) -> list[str]:
        return [task.id for task in self.tasks]

    @property
    def ids(self) -> set[str]:
        return {each.id for each in self.work}

    @property
    def steps(self) -> QuerySet[Step]:
        return Step.objects.filter(request=self.request) if self.request else Step.objects.none()

    @property
    def work(self) -> list[Task | Request]:
        return [*self.tasks, *([self.request] if self.request else [])]

    @cached_property
    def worker_ids(self) -> set[str]:
        planned = self.steps.exclude(workspace=None).values_list("workspace", flat=True)
        return {*(task.workspace_id for task in self.tasks), *planned}

    @cached_property
    def workspace_ids(self) -> set[str]:
        """All that an erasure changes: its workers, and those with its memory or with its words."""
        return self.worker_ids.union(
            (item.workspace_id for item in self.memory.items), (each.id for each in self.reworded_workspaces)
        )

    @cached_property
    def wordings(self) -> list[Wording]:
        return wordings_from(self.ids, self.request)

    @property
    def reworded_workspaces(self) -> list[Workspace]:
        return list(dict.fromkeys(each for wording in self.wordings for each in wording.workspaces))

    @property
    def reworded_proposals(self) -> int:
        return len({each for wording in self.wordings for each in wording.proposals})

    @cached_property
    def backups(self) -> list[Path]:
        return backups_holding(self.work)

    @property
    def outputs(self) -> QuerySet[Output]:
        return Output.objects.filter(task__in=self.task_ids)

    @property
    def verdicts(self) -> QuerySet[Verdict]:
        return Verdict.objects.filter(task__in=self.task_ids)

    @cached_property
    def file_ids(self) -> set[int]:
        attached = Attachment.objects.filter(task__in=self.task_ids).values_list("stored", flat=True)
        return {*attached, *(self.request.files.values_list("stored", flat=True) if self.request else ())}

    @cached_property
    def memory(self) -> Memory:
        return memory_of(self.tasks)

    @property
    def brief_lessons(self) -> QuerySet[BriefLesson]:
        return BriefLesson.objects.filter(piece__task__in=self.task_ids)

    @cached_property
    def saved_plans(self) -> list[SavedPlan]:
        """A saved plan keeps the ids of the steps that it was made from."""
        ids = set(self.steps.values_list("id", flat=True))
        plans = SavedPlan.objects.defer("text") if ids else SavedPlan.objects.none()
        return [plan for plan in plans if any(row["id"] in ids for row in plan.steps)]

    @property
    def specialists(self) -> QuerySet[Workspace]:
        temporary = Workspace.objects.filter(pk__in=self.worker_ids, is_temporary=True)
        return temporary if self.request else temporary.none()

    @cached_property
    def reusers(self) -> list[Task | Request]:
        """Follow-ups and reruns of its plan that have its details, which go too."""
        reruns = reruns_of(self.request, self.saved_plans) if self.request else []
        return with_details_of(self.work, [*self._children, *reruns], self.worker_ids)

    @property
    def follow_ups(self) -> list[Task]:
        """Those without its details, which stay."""
        return [task for task in self._children if task not in self.reusers]

    @cached_property
    def _children(self) -> list[Task]:
        children = Task.objects.filter(parent__in=self.task_ids, erased_at=None)
        return list(children.exclude(pk__in=self.task_ids))

    @cached_property
    def borrowers(self) -> list[Task]:
        """Tasks that were given its details as memory and repeated them, which stay."""
        return borrowers_of([*self.memory.examples, *self.memory.lessons], but=self.task_ids, by=self.by)

    @cached_property
    def imitators(self) -> list[Request]:
        """Other requests that took over a brief from its plan, which stay."""
        if self.request is None:
            return []
        goals = self.steps.exclude(goal="").values("goal")
        alike = Request.objects.visible_to(self.by).filter(similar=self.request, steps__goal__in=goals)
        return [each for each in alike.briefly().distinct() if each not in self.reusers]


def reach_of(subject: Task | Request, *, by: Actor) -> Reach:
    if isinstance(subject, Task):
        by.require(Role.ADMIN, subject.workspace_id)
        ids = _with_copies({subject.id})
        request = Request.objects.filter(pk__in=_requests_of(ids)).first()
    else:
        if not (by.is_admin and Request.objects.visible_to(by).filter(pk=subject.pk).exists()):
            raise NotAllowed("Only an admin can erase a request.")
        ids, request = set(), Request.objects.get(pk=subject.pk)
    if request:
        ids = _with_copies(
            {*ids, *Piece.objects.filter(step__request=request).values_list("task", flat=True)}
        )
    tasks = Task.objects.filter(pk__in=ids).select_related("workspace").order_by("created_at")
    reach = Reach(list(tasks), request, by)
    if by.workspace_ids is not None and not reach.workspace_ids <= by.workspace_ids:
        raise NotAllowed("Its text has gone beyond your workspaces. An admin of them all can erase it.")
    return reach


def _requests_of(task_ids: set[str]) -> list[str]:
    return list(Piece.objects.filter(task__in=task_ids).values_list("step__request", flat=True))


def _with_copies(ids: set[str]) -> set[str]:
    moves = Redirect.objects.filter(Q(source__in=ids) | Q(target__in=ids)).values_list("source", "target")
    more = ids.union(*moves)
    return ids if more == ids else _with_copies(more)
