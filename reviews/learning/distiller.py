"""Has a model turn a reviewer's note or edit into a short general lesson, and checks that it says what the
reviewer did. A false alarm or a miss costs little: the note reaches the worker as written either way."""

import json
from dataclasses import dataclass, replace

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from foundation import limits
from foundation.accounts.actors import SYSTEM
from foundation.database.leases import claim_next, from_now, leased
from foundation.differences import TextChange, differences
from foundation.errors import Refused
from foundation.llm.budgets.reservations import OverBudget
from foundation.llm.calls import Meter, call_model
from foundation.llm.formats import JsonFormat, closed_object
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.services import chosen_for
from foundation.llm.similarity.words import word_overlap
from foundation.llm.types import ChatRequest, Ending, Json, Message, ModelError
from foundation.prompts import render_prompt
from foundation.text import one_line, tidy
from reviews.learning.code_lessons import prove_checks
from reviews.learning.comments import Remark, remark_behind, remarks_in
from reviews.learning.feedback import (
    Feedback,
    feedback_in,
    give_check,
    keep_point,
    point_of,
    replace_outdated,
)
from reviews.learning.grounding import (
    is_planted,
    names_a_situation,
    quotes_a_change,
    rewords,
    rewords_with_code,
)
from reviews.learning.questions import try_questions
from reviews.learning.repeats import comparable_in, echo, same_words
from reviews.models import Verdict
from reviews.notes.points import points_of
from reviews.notes.proposing import is_scrap
from tasks.agent.prompt import task_text
from tasks.lifecycle import task_span
from tasks.privacy.masked_memory import GivenMemory
from workspaces.memory import conflicts
from workspaces.memory.checks import Check
from workspaces.memory.models import (
    LIKE_ITS_TASKS,
    MemoryChange,
    MemoryItem,
    MemoryItemQuerySet,
    MemoryVersion,
)
from workspaces.memory.recall import search_lessons
from workspaces.memory.refinements import may_refine, refine
from workspaces.memory.services import reword
from workspaces.models import lock_workspace
from workspaces.privacy.identifiers import PLACEHOLDER

Action, Kind = MemoryChange.Action, MemoryItem.Kind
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
# Code finds lengths and forms as well as a model could.
_KINDS_OF_CHECK = ("never", "always", "opens", "closes")


class _LessonFormat(JsonFormat):
    """The answer's schema. Providers that enforce one want every field; others may omit the later ones."""

    def __init__(self) -> None:
        text, number = {"type": "string"}, {"type": "integer"}
        kind = text | {"enum": ["none", *_KINDS_OF_CHECK]}
        check = closed_object({"kind": kind, "phrases": {"type": "array", "items": text}})
        fields = {"lesson": text, "quote": text, "same_as": number, "contradicts": number}
        schema = closed_object(fields | {"when": text, "check": check})
        super().__init__(schema | {"required": ["lesson", "quote", "same_as"]})
        self.schema = schema


_LESSON_FORMAT = _LessonFormat()
NOT_ANSWERING = "The model that words lessons is not answering."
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
    when: str = ""
    check: Check | None = None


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
        _finish(verdict, "The model did not answer, so nothing was reworded.")
        return
    with task_span("learn", verdict.task):
        remarks = _word_lessons(verdict, model) if model and not model.is_tiny else set()
        try_questions(verdict, still_wanted=_ours(verdict).exists)
    _finish(verdict, remarks.pop() if len(remarks) == 1 else "")


def _word_lessons(verdict: Verdict, model: ChatModel) -> set[str]:
    """Ask about each point of the note, or else about the edit. Return what to tell the reviewer."""
    notes: list[MemoryItem | None] = [each for each in _notes_of(verdict) if _needs_a_model(each)]
    is_bare_edit = verdict.edited_output_id and not verdict.own_words
    if is_bare_edit and not verdict.changes.filter(action=Action.ADD, item__kind=Kind.LESSON).exists():
        notes = [None]
    comments, remarks = remarks_in(verdict), set()
    for note in notes:
        if not ChatModel.objects.usable().filter(pk=model.pk).exists():
            raise _ModelUnusable
        comment = remark_behind(note, comments) if note else None
        distilled = _ask(verdict, note.current.text if note else "", model, comment)
        if not _settle(verdict, distilled, note, comment):
            break
        is_checked = note and note.current.check_json
        remarks.add(
            ""
            if is_checked or (distilled and distilled.lesson)
            else NOTHING_GENERAL
            if distilled
            else UNUSABLE
        )
    return remarks


def _notes_of(verdict: Verdict) -> MemoryItemQuerySet:
    """Find the points of the note that neither a person nor a model has dealt with."""
    notes = MemoryItem.objects.filter(
        changes__verdicts=verdict, changes__action=Action.ADD, is_provisional=True
    )
    return notes.select_related("current").order_by("created_at")


def _needs_a_model(note: MemoryItem) -> bool:
    """Say whether a model could add anything. A check is a lesson's general form already, and code compares
    it with other checks."""
    if not note.current.check_json or note.current.when == LIKE_ITS_TASKS:
        return True
    earlier = comparable_in(note.workspace).exclude(source_task_id=note.source_task_id)
    return earlier.filter(current__check_json="").exists()


def _ask(verdict: Verdict, note: str, model: ChatModel, remark: Remark | None) -> Distilled | None:
    code = remark.comment if remark and remark.is_on_code else None
    spans = differences(verdict.output.text, verdict.edited_output.text) if verdict.edited_output else []
    edits = _marked(spans)[:EXCERPT]
    similar = _similar_lessons(verdict, note or edits)
    question = render_prompt(
        "learning/verdict",
        mission=verdict.workspace.mission.text[:EXCERPT],
        task=task_text(verdict.task)[:EXCERPT],
        output=verdict.output.text[:EXCERPT],
        lessons=[each.as_told for each in GivenMemory(verdict.workspace, verdict.task).lessons(similar)],
        verdict=verdict.get_kind_display().lower(),
        edits=edits,
        quoted="\n".join(Feedback(verdict, None, remark).quoted)[:EXCERPT],
        code=code,
        note=note,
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
    checked = _checked(
        verdict, note, Distilled(lesson, same_as, opposed), answer["quote"], spans, code.quote if code else ""
    )
    when = one_line(tidy(answer.get("when", "")), limits.WHEN).rstrip(".")
    when = when if names_a_situation(when, note, task=task_text(verdict.task)[:EXCERPT]) else ""
    return checked and replace(checked, when=when, check=_check_in(answer))


def _check_in(answer: Json) -> Check | None:
    try:
        return Check.given(answer.get("check"))
    except Refused:
        return None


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


def _checked(
    verdict: Verdict, note: str, answer: Distilled, quote: str, spans: list[TextChange], code: str
) -> Distilled | None:
    if not (lesson := answer.lesson):
        return Distilled("")
    task = task_text(verdict.task)[:EXCERPT]
    same_as, opposed = None if answer.same_as == answer.contradicts else answer.same_as, answer.contradicts
    if note and answer.same_as:
        # The older lesson's words would lose whatever is different in the note.
        return Distilled(note, same_as, opposed)
    changed = [span.text for span in spans if span.change != "same"]
    shown = f"{task} {verdict.output.text[:EXCERPT]} {code}"
    if code:
        is_grounded = rewords_with_code(lesson, note, code, task=task)
    else:
        is_grounded = rewords(lesson, note, task=task) if note else quotes_a_change(quote, changed)
    if (
        is_grounded
        and not is_planted(lesson, untrusted=shown, feedback=" ".join([note, *changed]))
        and not PLACEHOLDER.search(lesson)
        and not any(is_scrap(lesson, output=text, task=task) for text in _texts_of(verdict))
        and (not note or len(points_of(lesson)) == 1)
        and len(lesson) <= max(LESSON_CHARACTERS, len(note))
    ):
        return Distilled(lesson, same_as, opposed)
    return Distilled(note, contradicts=opposed) if note and opposed else None


def _texts_of(verdict: Verdict) -> list[str]:
    return [each.text for each in (verdict.output, verdict.edited_output) if each]


def _marked(spans: list[TextChange]) -> str:
    def mark(span: TextChange) -> str:
        if span.change != "same":
            return f"[-{span.text}-]" if span.change == "removed" else f"[+{span.text}+]"
        if len(span.text) <= 2 * CONTEXT_AROUND_EDIT:
            return span.text
        return f"{span.text[:CONTEXT_AROUND_EDIT]} … {span.text[-CONTEXT_AROUND_EDIT:]}"

    return "".join(map(mark, spans))


@transaction.atomic
def _finish(verdict: Verdict, remark: str) -> None:
    lock_workspace(verdict.workspace_id)
    if _ours(verdict).update(distil_at=None, distil_note=remark):
        _notes_of(verdict).change(is_provisional=False)


@transaction.atomic
def _settle(
    verdict: Verdict, distilled: Distilled | None, note: MemoryItem | None, remark: Remark | None
) -> bool:
    """Act on the model's answer. Return False if the verdict is no longer ours to distil."""
    lock_workspace(verdict.workspace_id)
    if not _ours(verdict).exists():
        return False
    if note is None:
        if distilled and distilled.lesson:
            _keep_for_edit(verdict, distilled)
        return True
    # If a person has dealt with the note in the meantime, theirs is the last word.
    unsettled = _notes_of(verdict).filter(pk=note.pk)
    if distilled and distilled.lesson and (note := unsettled.first()):
        _improve(replace(feedback_in(verdict), remark=remark), distilled, note)
    unsettled.change(is_provisional=False)
    return True


def _improve(feedback: Feedback, distilled: Distilled, note: MemoryItem) -> None:
    """Give a note the model's check and situation, or else its wording."""
    verdict = feedback.verdict
    if distilled.check and not (note.current.check_json or note.current.paths):
        (proposal,) = feedback.proposals([point_of(note)], [distilled.check])
        if proposal:
            give_check(feedback, note, proposal, SYSTEM)
            replace_outdated(feedback, [note], SYSTEM)
    if note.joined_to_id:
        return
    check = note.current.lesson_check
    is_named = distilled.when and not feedback.has_details(distilled.when)
    if is_named and note.current.when == LIKE_ITS_TASKS and may_refine(note):
        reason = "The model named its situation"
        verdict.changes.add(refine(note, when=distilled.when, check=check, by=SYSTEM, reason=reason))
    is_repeat = _note_repeat(verdict, distilled, note)
    if not (is_repeat or check or distilled.lesson == note.current.text):
        verdict.changes.add(reword(note, distilled.lesson, by=SYSTEM, reason="Made general by the model"))
    _note_conflict(feedback, distilled, note)
    if note.current.paths and feedback.approval:
        # The approval came first, and the model's words may name what the reviewer only pointed at.
        prove_checks(verdict, feedback.approval, SYSTEM)


def _keep_for_edit(verdict: Verdict, distilled: Distilled) -> None:
    feedback, points = feedback_in(verdict), points_of(distilled.lesson)
    proposals = feedback.proposals(points, [distilled.check] if distilled.check else [])
    for point, proposal in zip(points, proposals, strict=True):
        item = keep_point(feedback, point, proposal, SYSTEM)
        # As of the verdict, so that it does not come after the notes that were written since.
        MemoryItem.objects.filter(pk=item.pk).change(created_at=verdict.created_at)
        item.refresh_from_db()
        replace_outdated(feedback, [item], SYSTEM)
        if len(points) == 1 and not item.joined_to_id:
            _note_repeat(verdict, distilled, item)
            _note_conflict(feedback, distilled, item)


def _note_repeat(verdict: Verdict, distilled: Distilled, item: MemoryItem) -> bool:
    """Record the lesson that the model takes this one to repeat, and return whether there is one."""
    others = _open_to_opinion(item)
    same = same_words(distilled.lesson, others)
    repeated = same.item if same else others.filter(current=distilled.same_as).first()
    # A model answers late, so the other may be the later note.
    if repeated and repeated.created_at < item.created_at:
        echo(verdict, item, repeated)
    return bool(repeated)


def _note_conflict(feedback: Feedback, distilled: Distilled, item: MemoryItem) -> None:
    older = _open_to_opinion(item).filter(current=distilled.contradicts).first()
    if older and older.taught_at < item.taught_at and not feedback.keeps(older.current.lesson_check):
        conflicts.contradict(
            item, older, by=SYSTEM, is_persons=bool(feedback.verdict.own_words or feedback.remark)
        )


def _open_to_opinion(item: MemoryItem) -> QuerySet[MemoryItem]:
    """Find the lessons that a model may compare with this one. Two checks have been compared by code."""
    others = comparable_in(item.workspace).select_related("current").exclude(pk=item.pk)
    return others.filter(current__check_json="") if item.current.check_json else others
