"""What a replayed task is given, and what is kept from it because it would give the answer away."""

import unicodedata

from django.db.models import Q

from reviews.models import Verdict
from tasks.agent.conversation import without_undone
from tasks.agent.prompt import task_text
from tasks.models import Attachment, Event, Task
from workspaces.models import MemoryChange, MemoryItem, MemoryVersion

Action, Kind = MemoryChange.Action, Event.Kind
WORDS_SEARCHED = 3


def talk_of(task: Task) -> list[Event]:
    """The messages that it was sent before its approval, with the questions that they answer."""
    events = task.events.filter(kind__in=(Kind.QUESTION, Kind.MESSAGE, Kind.UNDO))
    if approval := Verdict.objects.standing().filter(task=task).order_by("seq").last():
        events = events.filter(seq__lt=approval.seq)
    talk = [event for event in without_undone(events) if event.text]
    while talk and talk[-1].kind == Kind.QUESTION:
        talk.pop()
    return talk


def files_of(task: Task) -> list[Attachment]:
    return list(task.attachments.filter(event__kind__in=(Kind.CREATED, Kind.MESSAGE)))


def own_memory(task: Task) -> set[str]:
    """The ids of the items that came from the task, or from another copy of it."""
    written = MemoryChange.objects.filter(
        verdicts__task=task, action__in=(Action.ADD, Action.SUGGEST, Action.REWORD, Action.RESTORE)
    )
    # The verdict that first taught it was undone, so it may be in use only because this task's repeated it.
    kept_alive = MemoryChange.objects.filter(
        verdicts__task=task,
        action=Action.REINFORCE,
        undone_at=None,
        item__changes__action=Action.ADD,
        item__changes__undone_at__isnull=False,
    )
    return {
        *kept_alive.values_list("item_id", flat=True),
        *task.workspace.memory.filter(source_task_id=task.id).values_list("id", flat=True),
        *written.values_list("item_id", flat=True),
        *_copies(task),
    }


def _copies(task: Task) -> set[str]:
    brief, whole = task.brief, task_text(task)
    # Every version, since an example that was reworded still has the answer.
    examples = MemoryVersion.objects.filter(
        item__workspace=task.workspace_id, item__kind=MemoryItem.Kind.EXAMPLE, item__is_active=True
    )
    return {
        item_id
        for item_id, text in examples.filter(_has_words_of(brief)).values_list("item_id", "text").iterator()
        if _is_copy(text, brief, whole)
    }


def _has_words_of(text: str) -> Q:
    """Only narrows the search. SQLite ignores the case of ASCII letters alone."""
    words = sorted({word for word in text.split() if word.isascii() and word.isalpha()}, key=len)
    return Q(*(Q(text__icontains=word) for word in words[-WORDS_SEARCHED:]))


def _is_copy(example: str, brief: str, whole: str) -> bool:
    """The same text, perhaps with another title, other criteria or later messages."""
    if _plain(example) in (_plain(brief), _plain(whole)):
        return True
    example, brief = _paragraphs(example), _paragraphs(brief)
    return (
        example.startswith(brief)
        or _paragraphs(whole) in example
        or (brief in example and 2 * len(brief) >= len(example))
    )


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _paragraphs(text: str) -> str:
    return "\n".join(["", *filter(None, map(_plain, text.split("\n\n"))), ""])
