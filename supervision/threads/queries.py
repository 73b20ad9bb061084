"""Reads a thread, in the same few queries however many turns it has."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from django.db.models import Q
from django.db.models.functions import Left, Length

from foundation.accounts.actors import Actor
from supervision.plans.models import Piece, Step
from supervision.plans.progress import Plan
from supervision.requests.models import Request, RequestQuerySet
from tasks.agent.prompt import task_text
from tasks.models import Output, Task
from tasks.states import State

Work = Task | Request


@dataclass(frozen=True)
class Thread:
    """The turns around one that somebody may see, oldest first."""

    # Those that it carries on from. Another follow-up of one of them is not among them.
    earlier: list[Work]
    later: list[Request]


@dataclass(frozen=True)
class Excerpt:
    start: str
    length: int

    @property
    def is_whole(self) -> bool:
        return len(self.start) >= self.length


@dataclass(eq=False)
class Turn:
    work: Work
    asked: Excerpt
    # Every task that it has now, and those of them that make its answer.
    tasks: list[Task] = field(default_factory=list)
    deliverables: list[Task] = field(default_factory=list)
    is_planned: bool = False
    # The approved outputs of those, without their texts, each with its task's title.
    outputs: dict[Output, str] = field(default_factory=dict)
    answer: Excerpt = Excerpt("", 0)

    def whole_brief(self) -> str:
        work = self.work
        return task_text(work) if isinstance(work, Task) else work.clarified_text

    def whole_answer(self) -> str:
        texts = dict(
            Output.objects.filter(pk__in=[each.id for each in self.outputs]).values_list("id", "text")
        )
        return _joined([(title, texts[output.id]) for output, title in self.outputs.items()])


def asker_of(request: Request) -> Actor:
    """Return its requester, with the workspaces that they could see when they asked."""
    return replace(request.signer, workspace_ids=None if request.scope is None else frozenset(request.scope))


def turns_of(request: Request) -> list[Work]:
    """List the turns that it carries on from, as far as its requester may see them, and then itself."""
    return [*(thread_of(request, asker_of(request)).earlier if request.thread_id else []), request]


def work_before(request: Request) -> list[Work]:
    """List the turns that it builds on, which talk about the team is not."""
    return [each for each in turns_of(request)[:-1] if not is_talk(each)]


def thread_of(work: Work, viewer: Actor) -> Thread:
    thread_id = thread_id_of(work)
    members = Request.objects.filter(Q(thread_id=thread_id) | Q(pk=thread_id)).order_by("created_at")
    links = members.values_list("id", "follows_request", "follows_task")
    before = {pk: request_id or task_id for pk, request_id, task_id in links}
    earlier_ids, later_ids = [], {work.id}
    at: str | None = work.id
    while at := before.get(at or ""):
        earlier_ids.append(at)
    for pk, followed in before.items():
        if followed in later_ids:
            later_ids.add(pk)
    if not earlier_ids and len(later_ids) == 1:
        return Thread([], [])
    visible = {each.id: each for each in members.visible_to(viewer).briefly().defer("metadata")}
    first = Task.objects.visible_to(viewer).briefly().select_related("workspace").filter(pk=thread_id)
    return Thread(
        earlier=[
            *(first if earlier_ids and thread_id not in before else ()),
            *(visible[pk] for pk in reversed(earlier_ids) if pk in visible),
        ],
        later=[each for pk, each in visible.items() if pk in later_ids and pk != work.id],
    )


def thread_id_of(work: Work) -> str:
    return work.thread_id if isinstance(work, Request) and work.thread_id else work.id


def turn_of(task: Task, viewer: Actor) -> Work:
    """Return the request whose whole answer a task is, if the viewer may see it, and otherwise the task."""
    current = Piece.objects.filter(replaced_at=None, step__dropped_at=None)
    requests = Request.objects.visible_to(viewer).briefly()
    request = requests.filter(pk__in=current.filter(task=task).values("step__request")).first()
    if request is None:
        return task
    plan = Plan(request)
    is_answered = request.state in (Request.State.ANSWERED, Request.State.ACCEPTED)
    answer = [piece.task_id for piece in plan.answer_pieces]
    return request if len(plan) == len(plan.pieces) == 1 or (is_answered and answer == [task.id]) else task


def is_talk(work: Work) -> bool:
    return isinstance(work, Request) and work.is_talk


def without_continued(requests: RequestQuerySet) -> RequestQuerySet:
    """Leave out the turns that are over and have a later one among these, which stands for them."""
    continued = requests.filter(follows_request__isnull=False).values("follows_request")
    return requests.exclude(pk__in=continued, ended_at__isnull=False)


def subjects_of(requests: Iterable[Request], viewer: Actor) -> dict[str, str]:
    """Map the id of each of their threads to the title of its first turn, if the viewer may see that."""
    ids = {each.thread_id for each in requests if each.thread_id}
    firsts = Request.objects.visible_to(viewer), Task.objects.visible_to(viewer)
    return {pk: title for rows in firsts for pk, title in rows.filter(pk__in=ids).values_list("id", "title")}


def read_turns(works: Sequence[Work], length: int) -> list[Turn]:
    """Read what each was asked and what it answered, as far as `length` characters."""
    if not works:
        return []
    requests = [each for each in works if isinstance(each, Request)]
    rows = Request.objects.filter(pk__in=[each.id for each in requests]).order_by()
    asked = {
        pk: (start, size) for pk, start, size in rows.values_list("id", Left("text", length), Length("text"))
    }
    plans, turns = _plans_of(requests), []
    for work in works:
        if isinstance(work, Task):
            brief = task_text(work)
            turns.append(Turn(work, Excerpt(brief[:length], len(brief)), [work], [work]))
            continue
        (start, size), plan = asked[work.id], plans[work.id]
        brief = work.with_clarification(start)
        turn = Turn(work, Excerpt(brief[:length], len(brief) + size - len(start)))
        turn.tasks = [piece.task for piece in plan.pieces]
        turn.is_planned = bool(plan) and not plan.is_single_task
        turn.deliverables = [piece.task for piece in plan.answer_pieces if not piece.is_skipped]
        turns.append(turn)
    _read_answers(turns, length)
    return turns


def _plans_of(requests: Sequence[Request]) -> dict[str, Plan]:
    steps, pieces = defaultdict(list), defaultdict(list)
    for step in Step.objects.filter(request__in=requests, dropped_at=None):
        steps[step.request_id].append(step)
    current = Piece.objects.filter(step__request__in=requests, replaced_at=None)
    for piece in current.select_related("task__workspace").defer("task__brief", "task__criteria"):
        pieces[piece.step_id].append(piece)
    return {
        each.id: Plan(each, (steps[each.id], [piece for step in steps[each.id] for piece in pieces[step.id]]))
        for each in requests
    }


def _read_answers(turns: Sequence[Turn], length: int) -> None:
    approved = {
        turn: {task.output_id: task.title for task in turn.deliverables if task.state == State.APPROVED}
        for turn in turns
    }
    rows = Output.objects.filter(pk__in=[pk for ids in approved.values() for pk in ids if pk])
    rows = rows.defer("text", "approach", "assumptions").annotate(
        start=Left("text", length), size=Length("text")
    )
    outputs = {each.id: each for each in rows}
    for turn in turns:
        found = [(title, outputs[pk]) for pk, title in approved[turn].items() if pk]
        turn.outputs = {output: title for title, output in found}
        start = _joined([(title, output.start) for title, output in found])
        unread = sum(output.size - len(output.start) for _, output in found)
        turn.answer = Excerpt(start[:length], len(start) + unread)


def _joined(parts: Sequence[tuple[str, str]]) -> str:
    return parts[0][1] if len(parts) == 1 else "\n\n".join(f"### {title}\n\n{text}" for title, text in parts)
