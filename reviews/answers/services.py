"""Offers people's answers to workers' questions as lessons. An offer is worked out when it is shown."""

import json
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q

from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.errors import Refused
from foundation.text import tidy
from reviews.answers.wording import is_said_in, lesson_from, opening_for
from reviews.learning.repeats import same_words
from tasks.external.models import Elicitation
from tasks.lifecycle import changing
from tasks.models import Event, Task
from tasks.privacy.masked_memory import from_task
from workspaces.memory import conflicts
from workspaces.memory.models import MemoryItem, MemoryItemQuerySet
from workspaces.memory.services import add_answer
from workspaces.privacy.identifiers import Identifier, TooSlow
from workspaces.privacy.masking import details_of, team_words

Kind = Event.Kind
MESSAGES_READ = 5
EVENTS_READ = 4
LESSONS_READ = 2000


@dataclass(frozen=True)
class AnswerOffer:
    task: Task
    # The answer's place in the transcript.
    seq: int
    lesson: str


def offers_on(task: Task) -> list[AnswerOffer]:
    """List what the latest answers on a task could teach, oldest first."""
    messages = task.events.filter(kind=Kind.MESSAGE, by_kind__in=(ActorKind.PERSON, ActorKind.SUPERVISOR))
    offers = []
    for message in list(messages.order_by("-seq")[:MESSAGES_READ])[::-1]:
        question, answer = _exchange(message)
        if not question or task.workspace.archived_at or _is_kept(message):
            continue
        if (lesson := _wording(task, message, question, answer)) and not _is_known(task, question, answer):
            offers.append(AnswerOffer(task, message.seq, lesson))
    return offers


def keep_answer(task: Task, seq: int, lesson: str, *, by: Actor) -> MemoryItem:
    """Keep an answer as a lesson, in the words that the person saw or wrote."""
    by.require(Role.REVIEWER, task.workspace_id)
    with changing(task):
        message = task.events.filter(kind=Kind.MESSAGE, seq=seq).first()
        question, answer = _exchange(message) if message else ("", "")
        if not (message and question):
            raise Refused("This task has been erased." if task.erased_at else "This answers no question.")
        if _is_kept(message):
            raise Refused("This answer has already been kept as a lesson.")
        if same_words(lesson, _lessons(task)):
            raise Refused("The worker's memory already has this lesson.")
        earlier = list(_lessons(task).active().filter(current__text__startswith=opening_for(question)))
        item = add_answer(
            task.workspace,
            lesson,
            by=by,
            task_id=task.id,
            answered_at=message.created_at,
            is_edited=tidy(lesson) != _wording(task, message, question, answer),
        ).item
        for older in earlier:
            conflicts.contradict(item, older, by=by, is_persons=True)
        return item


def _exchange(message: Event) -> tuple[str, str]:
    """Return the question that a message answers, or "" if there is none, and the answer."""
    if "form" in message.data:
        form = Elicitation.objects.filter(pk=message.data["form"]).first()
        return (form.message, _filled_in(form)) if form and form.content else ("", "")
    return _question_before(message), message.text


def _question_before(message: Event) -> str:
    is_workers = Q(kind__in=(Kind.QUESTION, Kind.REPLY, Kind.OUTPUT, Kind.NOTE), by_kind=ActorKind.WORKER)
    before = Event.objects.filter(
        is_workers | Q(kind=Kind.MESSAGE), task=message.task_id, seq__lt=message.seq
    )
    is_blocked = False
    for event in before.order_by("-seq")[:EVENTS_READ]:
        if event.kind in (Kind.MESSAGE, Kind.OUTPUT):
            break
        # An outside agent may ask in a reply, and then note that it is blocked.
        is_outside_reply = event.kind == Kind.REPLY and event.by_id
        asks = "?" in event.text if is_blocked else event.text.endswith("?")
        if event.kind == Kind.QUESTION or (is_outside_reply and asks):
            return event.text
        is_blocked |= event.kind == Kind.NOTE
    return ""


def _filled_in(form: Elicitation) -> str:
    fields, lines = json.loads(form.schema).get("properties", {}), []
    for name, value in (form.content or {}).items():
        values = value if isinstance(value, list) else [value]
        words = ", ".join(
            ("yes" if each else "no") if isinstance(each, bool) else str(each) for each in values
        )
        lines.append(f"{fields.get(name, {}).get('title', name)}: {words}")
    return "; ".join(lines)


def _wording(task: Task, message: Event, question: str, answer: str) -> str:
    workspace = task.workspace
    patterns, team = workspace.mask_patterns, team_words(workspace.name, workspace.mission.text)
    before = message.created_at - timedelta.resolution

    def not_ours(details: list[Identifier]) -> list[Identifier]:
        return [each for each in details if not team.has(each)]

    try:
        return lesson_from(
            question,
            answer,
            of_task=lambda text: not_ours(from_task(text, task.id, before, patterns)),
            of_anybody=lambda text: not_ours(details_of((text,), patterns)[0]),
        )
    except TooSlow:
        return ""


def _is_kept(message: Event) -> bool:
    return MemoryItem.objects.filter(source_task_id=message.task_id, answered_at=message.created_at).exists()


def _is_known(task: Task, question: str, answer: str) -> bool:
    texts = _lessons(task).order_by("-created_at").values_list("current__text", flat=True)[:LESSONS_READ]
    return is_said_in(texts, question, answer)


def _lessons(task: Task) -> MemoryItemQuerySet:
    return task.workspace.memory.lessons().filter(Q(is_active=True) | Q(is_suggested=True))
