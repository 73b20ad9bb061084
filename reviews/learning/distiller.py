"""Has a model turn a reviewer's note or edit into a short general lesson, and checks that it says what the
reviewer did. A false alarm or a miss costs little: the note reaches the worker as written either way."""

import json
import re
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from foundation.accounts.actors import SYSTEM
from foundation.database.leases import claim_next, from_now, leased
from foundation.differences import TextChange, differences
from foundation.llm.budgets.reservations import OverBudget
from foundation.llm.calls import Meter, call_model
from foundation.llm.formats import JsonFormat
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.services import chosen_for
from foundation.llm.similarity.embeddings import embedder
from foundation.llm.similarity.words import content_words, word_overlap
from foundation.llm.types import ChatRequest, Ending, Message, ModelError
from foundation.prompts import render_prompt
from foundation.text import tidy
from reviews.learning.services import comparable_in, echo, join, same_words
from reviews.models import Verdict
from tasks.agent.prompt import task_text
from tasks.lifecycle import task_span
from tasks.privacy.masked_memory import GivenMemory
from workspaces.memory import conflicts
from workspaces.memory.models import MemoryChange, MemoryItem, MemoryVersion
from workspaces.memory.recall import search_lessons
from workspaces.memory.services import add_lesson, reword
from workspaces.models import lock_workspace
from workspaces.privacy.identifiers import PLACEHOLDER

RETRY_SECONDS = (2, 10, 30, 30, 30, 30, 30)
MAX_ATTEMPTS = len(RETRY_SECONDS) + 1
BUDGET_SECONDS = 60
REPAIR_SECONDS = 15
LESSON_CHARACTERS = 400
EXCERPT = 3000
CONTEXT_AROUND_EDIT = 60
SIMILAR_LESSONS = 6
WAITING_READ = 500
LOCAL_MAX_TOKENS = 600
# A cosine. A terse note and a fair rewording of it can be far apart.
REWORDING = 0.3
COPIED_WORDS = 5

_TERM = re.compile(r"\w+(?:[-./:@,]\w+)*|[%$€£¥]")
_VALUE = re.compile(r"[\d./:@_%$€£¥]")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")


class _LessonFormat(JsonFormat):
    """The answer's schema. Providers that enforce one want every field; others may omit "contradicts"."""

    def __init__(self) -> None:
        kinds = {"lesson": "string", "quote": "string", "same_as": "integer", "contradicts": "integer"}
        properties = {name: {"type": kind} for name, kind in kinds.items()}
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        super().__init__(schema | {"required": ["lesson", "quote", "same_as"]})
        self.schema = schema | {"required": list(kinds)}


_LESSON_FORMAT = _LessonFormat()
NOT_ANSWERING = "The model is not answering."
UNUSABLE = "The model's wording did not match the feedback, so it was not used."
NOTHING_GENERAL = "The model found nothing general in it."


class _ModelUnusable(Exception):
    """The model is being tested, waits out a rate limit, or is known not to work."""


@dataclass(frozen=True)
class Distilled:
    # Empty when the feedback holds nothing general, and the note itself where the model's words won't do.
    lesson: str
    same_as: MemoryVersion | None = None
    contradicts: MemoryVersion | None = None


def distil_next_verdict() -> bool:
    due = Verdict.objects.filter(distil_at__lte=Now()).order_by("distil_at")
    if (verdict := claim_next(due, "distil_at", count=["distil_attempts"])) is None:
        return False
    with leased(_ours(verdict), "distil_at"):
        put_off = _try(verdict)
    if put_off:
        _ours(verdict).update(**put_off)
    return True


def _try(verdict: Verdict) -> dict[str, object]:
    """Distil the verdict. If that is not done, return the changes that put it off until later."""
    try:
        _distil(verdict)
    except OverBudget as error:
        later = from_now(error.retry_after or BUDGET_SECONDS)
        attempts = verdict.distil_attempts - (not error.is_attempt)
        return {"distil_at": later, "distil_note": str(error), "distil_attempts": attempts}
    except _ModelUnusable:
        # It costs no attempt, or a long outage would lose the lesson of every edit.
        later, attempts = from_now(REPAIR_SECONDS), verdict.distil_attempts - 1
        return {"distil_at": later, "distil_note": NOT_ANSWERING, "distil_attempts": attempts}
    except ModelError:
        seconds = RETRY_SECONDS[verdict.distil_attempts - 1] if verdict.distil_attempts < MAX_ATTEMPTS else 0
        return {"distil_at": from_now(seconds), "distil_note": NOT_ANSWERING}
    return {}


def _ours(verdict: Verdict) -> QuerySet[Verdict]:
    """Match the verdict until it is undone, or another process has taken it over."""
    return Verdict.objects.filter(
        pk=verdict.pk, distil_attempts=verdict.distil_attempts, distil_at__isnull=False
    )


def _distil(verdict: Verdict) -> None:
    # Not the account's default, which may be a provider that this workspace's text is kept from.
    model = chosen_for(ModelCall.Purpose.LEARNING) or verdict.workspace.model_in_use
    if verdict.distil_attempts > MAX_ATTEMPTS:
        _settle(verdict, None, "The model did not answer, so nothing was reworded.")
    elif model is None or model.is_tiny:
        _settle(verdict, None, "")
    elif not ChatModel.objects.usable().filter(pk=model.pk).exists():
        raise _ModelUnusable
    else:
        with task_span("learn", verdict.task):
            distilled = _ask(verdict, model)
        remark = UNUSABLE if distilled is None else "" if distilled.lesson else NOTHING_GENERAL
        _settle(verdict, distilled, remark)


def _ask(verdict: Verdict, model: ChatModel) -> Distilled | None:
    spans = differences(verdict.output.text, verdict.edited_output.text) if verdict.edited_output else []
    edits = _marked(spans)[:EXCERPT]
    similar = _similar_lessons(verdict, verdict.own_words or edits)
    question = render_prompt(
        "learning/verdict",
        mission=verdict.workspace.mission.text[:EXCERPT],
        task=task_text(verdict.task)[:EXCERPT],
        output=verdict.output.text[:EXCERPT],
        lessons=[each.text for each in GivenMemory(verdict.workspace, verdict.task).lessons(similar)],
        verdict=verdict.get_kind_display().lower(),
        edits=edits,
        note=verdict.own_words,
    )
    request = ChatRequest(
        (Message("system", render_prompt("learning/system")), Message("user", question)),
        answer_format=_LESSON_FORMAT,
        max_tokens=LOCAL_MAX_TOKENS if model.is_local else None,
    )
    meter = Meter(
        model, ModelCall.Purpose.LEARNING, workspace_id=verdict.workspace_id, task_id=verdict.task_id
    )
    completion = call_model(request, meter)
    if completion.ending != Ending.COMPLETE:
        return None
    answer = json.loads(completion.text)
    same_as, opposed = (_numbered(similar, answer.get(name, 0)) for name in ("same_as", "contradicts"))
    lesson = tidy(answer["lesson"]) or (same_as.text if same_as else "")
    return _checked(verdict, Distilled(lesson, same_as, opposed), answer["quote"], spans)


def _similar_lessons(verdict: Verdict, feedback: str) -> list[MemoryVersion]:
    own = set(verdict.changes.values_list("item", flat=True))
    in_use = search_lessons(verdict.workspace, feedback, SIMILAR_LESSONS, without=own)
    items = comparable_in(verdict.workspace).filter(is_suggested=True).exclude(pk__in=own)
    waiting = [
        item.current for item in items.select_related("current").order_by("-created_at")[:WAITING_READ]
    ]
    scores = word_overlap(feedback, [lesson.text for lesson in waiting])
    return in_use + [waiting[place] for place in (-scores).argsort(kind="stable")[:SIMILAR_LESSONS]]


def _numbered(lessons: list[MemoryVersion], number: float) -> MemoryVersion | None:
    return lessons[int(number) - 1] if 1 <= number <= len(lessons) else None


def _checked(verdict: Verdict, answer: Distilled, quote: str, spans: list[TextChange]) -> Distilled | None:
    if not (lesson := answer.lesson):
        return Distilled("")
    note, task = verdict.own_words, task_text(verdict.task)[:EXCERPT]
    same_as, opposed = None if answer.same_as == answer.contradicts else answer.same_as, answer.contradicts
    if note and answer.same_as:
        # The older lesson's words would lose whatever is different in the note.
        return Distilled(note, same_as, opposed)
    changed = [span.text for span in spans if span.change != "same"]
    shown = f"{task} {verdict.output.text[:EXCERPT]}"
    if (
        (rewords(lesson, note, task=task) if note else quotes_a_change(quote, changed))
        and not is_planted(lesson, untrusted=shown, feedback=" ".join([note, *changed]))
        and not PLACEHOLDER.search(lesson)
        and len(lesson) <= max(LESSON_CHARACTERS, len(note))
    ):
        return Distilled(lesson, same_as, opposed)
    return Distilled(note, contradicts=opposed) if note and opposed else None


def _marked(spans: list[TextChange]) -> str:
    def mark(span: TextChange) -> str:
        if span.change != "same":
            return f"[-{span.text}-]" if span.change == "removed" else f"[+{span.text}+]"
        if len(span.text) <= 2 * CONTEXT_AROUND_EDIT:
            return span.text
        return f"{span.text[:CONTEXT_AROUND_EDIT]} … {span.text[-CONTEXT_AROUND_EDIT:]}"

    return "".join(map(mark, spans))


@transaction.atomic
def _settle(verdict: Verdict, distilled: Distilled | None, remark: str) -> None:
    lock_workspace(verdict.workspace_id)
    if not _ours(verdict).update(distil_at=None, distil_note=remark):
        return
    notes = MemoryItem.objects.filter(
        changes__verdicts=verdict, changes__action=MemoryChange.Action.ADD, is_provisional=True
    )
    note = notes.first()
    # If a person has dealt with the note in the meantime, theirs is the last word.
    if distilled and distilled.lesson and (note or not verdict.own_words):
        _apply(verdict, distilled, note)
    notes.change(is_provisional=False)


def _apply(verdict: Verdict, distilled: Distilled, note: MemoryItem | None) -> None:
    item = note or _add_for_edit(verdict, distilled.lesson)
    others = comparable_in(verdict.workspace).select_related("current").exclude(pk=item.pk)
    same = same_words(distilled.lesson, others)
    if same and not note:
        join(verdict, item, same, SYSTEM)
        return
    if repeated := same.item if same else others.filter(current=distilled.same_as).first():
        # A model answers late, so the other may be the later note.
        if repeated.created_at < item.created_at:
            echo(verdict, item, repeated)
    elif distilled.lesson != item.current.text:
        reason = "Made general by the model"
        verdict.changes.add(reword(item, distilled.lesson, by=SYSTEM, reason=reason))
    older = others.filter(current=distilled.contradicts).first()
    if older and older.taught_at < item.taught_at:
        conflicts.contradict(item, older, by=SYSTEM, is_persons=note is not None)


def _add_for_edit(verdict: Verdict, lesson: str) -> MemoryItem:
    """Add the lesson as of the verdict, so that it does not come after the notes that were written since."""
    added = add_lesson(verdict.workspace, lesson, by=SYSTEM, task_id=verdict.task_id)
    verdict.changes.add(added)
    MemoryItem.objects.filter(pk=added.item_id).change(created_at=verdict.created_at)
    added.item.created_at = verdict.created_at
    return added.item


def rewords(lesson: str, note: str, *, task: str) -> bool:
    """Whether the lesson is on the note's subject, keeps its values and adds none, and is not just the note
    cut short. It may leave out what the task itself says, such as a customer's name."""
    ours, theirs = content_words(lesson), content_words(note)
    return (
        (_shares_words(lesson, note) or _cosine(lesson, note) >= REWORDING)
        and _values(lesson) <= _terms(note)
        and _values(note) <= _terms(lesson) | _terms(task)
        and bool(ours - theirs or theirs <= ours | content_words(task))
    )


def quotes_a_change(quote: str, changed: list[str]) -> bool:
    """Whether the model points at a real change, since an edit has no words to compare a lesson with."""
    quote = " ".join(_words(quote)) or quote.strip()
    pieces = [" ".join(_words(text)) or text.strip() for text in changed]
    return bool(quote) and any(quote in piece or (len(piece) > 3 and piece in quote) for piece in pieces)


def is_planted(lesson: str, *, untrusted: str, feedback: str) -> bool:
    """Whether it repeats a passage of the task or the output that the reviewer did not touch."""
    return bool(_phrases(lesson) & _phrases(untrusted) - _phrases(feedback))


def _terms(text: str) -> set[str]:
    return {term.casefold() for term in _TERM.findall(text)}


def _values(text: str) -> set[str]:
    """Find numbers, names and codes: terms with a digit, a sign, or a capital that opens no sentence."""
    terms = (term for sentence in _SENTENCE_END.split(text) for term in enumerate(_TERM.findall(sentence)))
    return {
        term.casefold()
        for place, term in terms
        if _VALUE.search(term) or (len(term) > 1 and any(map(str.isupper, term[0 if place else 1 :])))
    }


def _shares_words(lesson: str, other: str) -> bool:
    ours, theirs = content_words(lesson), content_words(other)
    shared = len(ours & theirs)
    return shared > 0 and shared >= len(ours) / 4 and shared >= min(len(ours), len(theirs)) / 3


def _cosine(first: str, second: str) -> float:
    model = embedder()
    return float(model.embed([first, second]).prod(axis=0).sum()) if model else 0


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = _words(text)
    return {tuple(words[start : start + COPIED_WORDS]) for start in range(len(words) - COPIED_WORDS + 1)}
