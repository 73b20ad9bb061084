"""Works out all that an erasure takes with it. Nothing here changes anything."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from django.db.models import Q, QuerySet

from foundation.accounts.actors import Actor, Role
from foundation.errors import NotAllowed
from integrations.automations.models import Schedule
from integrations.erasure.memory import TaughtMemory, memory_of
from integrations.erasure.schedules import schedules_from, with_files_of, work_started_by
from integrations.erasure.storage import backups_holding
from integrations.erasure.team import Wording, wordings_from
from reviews.models import Verdict
from supervision.models import Redirect
from supervision.plans.models import BriefLesson, Piece, SavedPlan, Step
from supervision.plans.progress import TEXT_LIMITS
from supervision.requests.models import Request, RequestFile
from tasks.code.models import Change
from tasks.files.models import Attachment
from tasks.models import Output, Run, Task
from tasks.privacy.masked_memory import team_masker
from workspaces.memory.models import MemoryItem, MemoryVersion
from workspaces.models import Workspace
from workspaces.privacy import ERASED
from workspaces.privacy.formats import DetailKind
from workspaces.privacy.identifiers import SearchableText, TooSlow, details_in
from workspaces.privacy.masking import start_of
from workspaces.privacy.vocabulary import read

OUTPUTS_READ = 1000
_BEYOND = "Its text has gone beyond your workspaces. An admin of them all can erase it."


@dataclass(frozen=True)
class ErasureScope:
    """All that one erasure takes.

    A request's text is in all of its briefs, often in the planner's words, and outputs are passed from
    step to step. So a request and its tasks go together, as do a task and its copies in other workspaces.
    """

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
        """The workspaces that change: its workers, and those with its memory or with its words."""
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
        ids = {*attached, *(self.request.files.values_list("stored", flat=True) if self.request else ())}
        return ids - _files_before(self.request) if self.request and self.request.thread_id else ids

    @cached_property
    def memory(self) -> TaughtMemory:
        return memory_of(self.tasks)

    @property
    def brief_lessons(self) -> QuerySet[BriefLesson]:
        return BriefLesson.objects.filter(piece__task__in=self.task_ids)

    @cached_property
    def saved_plans(self) -> list[SavedPlan]:
        """The plans that were saved from it, which keep the ids of its steps."""
        ids = set(self.steps.values_list("id", flat=True))
        plans = SavedPlan.objects.defer("text") if ids else SavedPlan.objects.none()
        return [plan for plan in plans if any(row["id"] in ids for row in plan.steps)]

    @cached_property
    def schedules(self) -> list[Schedule]:
        """The schedules that repeat it."""
        return schedules_from(self.ids)

    @property
    def specialists(self) -> QuerySet[Workspace]:
        temporary = Workspace.objects.filter(pk__in=self.worker_ids, is_temporary=True)
        return temporary if self.request else temporary.none()

    @cached_property
    def reusers(self) -> list[Task | Request]:
        """Follow-ups and reruns of its plan that have its details or its code, which go too."""
        reruns = reruns_of(self.request, self.saved_plans) if self.request else []
        repeats = work_started_by(self.schedules)
        found = with_details_of(self.work, [*self._children, *reruns, *repeats], self.worker_ids)
        found += with_files_of(self.schedules, repeats)
        # A change holds all of its branch, and the branch is named after its first task.
        branches = Change.objects.filter(task__in=self.task_ids).values("branch")
        on_them = Task.objects.filter(changes__branch__in=branches, workspace__in=self.worker_ids)
        followers = on_them.exclude(parent=None).filter(created_at__gt=self.work[0].created_at)
        return list(dict.fromkeys([*found, *followers.exclude(pk__in=self.task_ids).order_by("created_at")]))

    @property
    def next_turns(self) -> list[Request]:
        """The requests that carry on from it. They were given its brief, answer and files, so they go too."""
        follows = Q(follows_task__in=self.task_ids) | (
            Q(follows_request=self.request) if self.request else Q()
        )
        return list(Request.objects.filter(follows).order_by("created_at"))

    @property
    def follow_ups(self) -> list[Task]:
        """Follow-ups without its details, which stay."""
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


def scope_of(subject: Task | Request, *, by: Actor) -> ErasureScope:
    if isinstance(subject, Task):
        by.require(Role.ADMIN, subject.workspace_id)
        ids = _with_copies({subject.id})
        request = Request.objects.filter(steps__pieces__task__in=ids).first()
    else:
        if not (by.is_admin and Request.objects.visible_to(by).filter(pk=subject.pk).exists()):
            raise NotAllowed(_BEYOND if by.is_admin else "Only an admin can erase a request.")
        ids, request = set(), Request.objects.get(pk=subject.pk)
    if request:
        pieces = Piece.objects.filter(step__request=request)
        ids = _with_copies({*ids, *pieces.values_list("task", flat=True)})
    tasks = Task.objects.filter(pk__in=ids).select_related("workspace").order_by("created_at")
    reach = ErasureScope(list(tasks), request, by)
    if by.workspace_ids is not None and not reach.workspace_ids <= by.workspace_ids:
        raise NotAllowed(_BEYOND)
    return reach


def _files_before(request: Request) -> set[int]:
    """Find the files of its thread's earlier turns, which it may have been given and which stay with them."""
    thread = Request.objects.filter(Q(thread_id=request.thread_id) | Q(pk=request.thread_id))
    earlier = thread.filter(created_at__lt=request.created_at)
    tasks = Q(task=request.thread_id) | Q(
        task__in=Piece.objects.filter(step__request__in=earlier).values("task")
    )
    held = Attachment.objects.filter(tasks), RequestFile.objects.filter(request__in=earlier)
    return {pk for files in held for pk in files.values_list("stored", flat=True)}


def _with_copies(ids: set[str]) -> set[str]:
    moves = Redirect.objects.filter(Q(source__in=ids) | Q(target__in=ids)).values_list("source", "target")
    more = ids.union(*moves)
    return ids if more == ids else _with_copies(more)


def reruns_of(request: Request, plans: Sequence[SavedPlan]) -> list[Request]:
    """List the requests whose steps were copied from this one's, directly or through a saved plan."""
    copies = Step.objects.filter(copied_from__in=request.steps.values("id")).values("request")
    # Steps that version 0.1.0 copied name no origin.
    said = [f"As in the saved plan “{plan.name}”." for plan in plans]
    older = Step.objects.filter(copied_from="", rationale__in=said).values("request")
    reruns = Request.objects.filter(Q(pk__in=copies) | Q(pk__in=older), created_at__gt=request.created_at)
    return list(reruns.exclude(title=ERASED).order_by("created_at"))


def with_details_of(
    work: Sequence[Task | Request], made: Sequence[Task | Request], workspace_ids: set[str]
) -> list[Task | Request]:
    """Pick from `made` what has a personal detail of `work`, or a rare word that no unrelated task has."""
    if not made:
        return []
    texts = [start_of(each.brief if isinstance(each, Task) else each.text) for each in work]
    team = SearchableText(
        *(f"{w.name}\n{w.mission.text}" for w in Workspace.objects.filter(pk__in=workspace_ids))
    )
    details = [each for some in details_in(texts) for each in some if not each.is_placeholder]
    personal = [each for each in details if each.is_personal and each.is_distinctive and not team.has(each)]
    # Of a request, only its own text: a planner's jargon is nobody's secret.
    rare = {word.text for word in read(texts[-1:])[0].words if not word.facts.is_ordinary}
    rare = rare.union(*(each.words for each in details))
    rare = {word for word in rare if len(word) > 2 and not team.has_name(word)}
    ids = [each.id for each in (*work, *made)]
    pieces = Piece.objects.filter(step__request__in=ids).values("task")
    unrelated = Task.objects.exclude(pk__in=ids).exclude(pk__in=pieces)

    @cache
    def is_own(word: str) -> bool:
        return not unrelated.mentioning(word).exists()

    def has_details(text: SearchableText) -> bool:
        return any(map(text.has, personal)) or any(text.has_name(word) and is_own(word) for word in rare)

    return [each for each in made if has_details(_text_of(each))]


def _text_of(work: Task | Request) -> SearchableText:
    if isinstance(work, Task):
        return SearchableText(work.title, work.brief, work.criteria)
    steps = work.steps.values_list(*TEXT_LIMITS, "items")
    return SearchableText(work.title, work.text, *(str(part) for step in steps for part in step))


def borrowers_of(items: Sequence[MemoryItem], *, but: Collection[str], by: Actor) -> list[Task]:
    """Find other tasks whose outputs repeat the personal details of this memory."""
    ids: set[str] = set()
    for workspace in Workspace.objects.filter(pk__in={item.workspace_id for item in items}):
        # A bad pattern must not stand in the way of an erasure.
        with suppress(TooSlow):
            ids |= _borrowers_in(workspace, [item for item in items if item.workspace_id == workspace.id])
    tasks = Task.objects.visible_to(by).filter(pk__in=ids - set(but))
    return list(tasks.briefly().order_by("created_at"))


def _borrowers_in(workspace: Workspace, items: list[MemoryItem]) -> set[str]:
    versions = MemoryVersion.objects.filter(item__in=items)
    details = []
    for text, output in versions.values_list("text", "output"):
        in_task, in_output = details_in([start_of(text), output], workspace.mask_patterns)
        # A name that only the output has may be the team's.
        details += [*in_task, *(each for each in in_output if each.kind != DetailKind.NAME)]
    own = [each for each in details if each.is_personal and each.is_distinctive and not each.is_placeholder]
    if not own:
        return set()
    given = Run.recalled.through.objects.filter(memoryversion__in=versions).values("run__task")
    outputs = Output.objects.filter(task__in=given).order_by("-created_at").values_list("task", "text")
    repeats = [
        (task_id, each)
        for task_id, text in outputs[:OUTPUTS_READ]
        for each in filter(SearchableText(text).has, own)
    ]
    if not repeats:
        return set()
    team = team_masker(workspace, workspace.mask_patterns)
    return {task_id for task_id, each in repeats if not team.knows(each)}
