"""What counts against a brief, and the lessons on writing briefs that the supervisor learns from it."""

from collections import Counter
from dataclasses import dataclass

from django.db import transaction

from foundation import limits
from foundation.accounts.actors import SUPERVISOR, Actor
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import checked_text
from foundation.prompts import render_prompt
from foundation.statistics import Rate
from foundation.text import one_line
from reviews.learning.comments import remarks_in
from reviews.models import Verdict
from supervision.plans.models import BriefLesson, Piece
from tasks.models import Event

Source = BriefLesson.Source
Status = BriefLesson.Status

WINDOW = 200
QUOTED = 300
_NOTHING_ASSUMED = ("", "none", "nothing", "n/a", "no assumptions")


@dataclass(frozen=True)
class BriefRecord:
    """How often the latest briefs that the model wrote, and a worker has tried, were at fault."""

    faulted: Rate
    by_fault: list[tuple[str, Rate]]


def brief_record() -> BriefRecord | None:
    tried = Piece.objects.filter(is_brief_tried=True).order_by("-created_at")
    # The pieces of a step that fans out share one brief.
    by_step: dict[str, set[str]] = {}
    for step_id, found in tried.values_list("step_id", "brief_faults")[: WINDOW * limits.ITEMS_A_STEP]:
        by_step.setdefault(step_id, set()).update(found)
    faults = list(by_step.values())[:WINDOW]
    counts = Counter(fault for each in faults for fault in each)
    kinds = (Source.VERDICT, Source.QUESTION, Source.ASSUMPTION)
    by_fault = [(str(kind.label), Rate(counts[kind], len(faults))) for kind in kinds]
    return BriefRecord(Rate(sum(map(bool, faults)), len(faults)), by_fault) if faults else None


def learn_from_piece(piece: Piece) -> None:
    """Learn from a piece, under its request's lock. A repeat takes back what an undone verdict taught."""
    if piece.step.is_verbatim:
        return
    task = piece.task
    verdicts = list(Verdict.objects.standing().filter(task=task, cause=Verdict.Cause.BRIEF))
    piece.lessons.filter(source=Source.VERDICT).exclude(seq__in=[each.seq for each in verdicts]).delete()
    for verdict in verdicts:
        note = "\n".join([verdict.own_words, *(each.words for each in remarks_in(verdict))]).strip()
        if note and not verdict.this_task_only:
            # The judge quotes a worker's output, which is not trusted to teach by itself.
            status = Status.SUGGESTED if verdict.by_id == SUPERVISOR.id else Status.ACTIVE
            _keep(piece, verdict.seq, note[: limits.NOTE], Source.VERDICT, status, verdict.signer)
    faults = {Source.VERDICT} if verdicts else set()
    said = task.events.filter(kind__in=(Event.Kind.QUESTION, Event.Kind.OUTPUT))
    rows = list(said.values_list("seq", "text", "output__assumptions"))
    for seq, question, assumption in rows:
        source, words = (Source.QUESTION, question) if question else (Source.ASSUMPTION, assumption or "")
        if words.strip(" .").lower() not in _NOTHING_ASSUMED:
            faults.add(source)
            text = render_prompt(f"planning/after_{source}", words=one_line(words, QUOTED))
            _keep(piece, seq, text, source, Status.SUGGESTED, SUPERVISOR)
    if piece.step.is_as_planned:
        Piece.objects.filter(pk=piece.pk).update(is_brief_tried=bool(rows), brief_faults=sorted(faults))


@transaction.atomic
def add_brief_lesson(text: str, *, by: Actor) -> BriefLesson:
    by.require_account_admin()
    text = checked_text(text, "lesson", limits.NOTE)
    lesson = BriefLesson.objects.create(
        text=text, source=Source.INSTRUCTION, status=Status.ACTIVE, **by.signature
    )
    audit(by, "add_brief_lesson", lesson.id)
    return lesson


@transaction.atomic
def change_brief_lesson(
    lesson: BriefLesson, *, by: Actor, text: str | None, is_active: bool, check: VersionCheck = any_version
) -> None:
    """Reword, use or retire a lesson. Without a text, it keeps its words."""
    by.require_account_admin()
    lesson.refresh_from_db(from_queryset=BriefLesson.objects.select_for_update())
    check()
    lesson.text = lesson.text if text is None else checked_text(text, "lesson", limits.NOTE)
    lesson.status = Status.ACTIVE if is_active else Status.RETIRED
    BriefLesson.objects.filter(pk=lesson.pk).update(text=lesson.text, status=lesson.status)
    audit(by, "change_brief_lesson", lesson.id, status=lesson.status)


def _keep(piece: Piece, seq: int, text: str, source: Source, status: Status, by: Actor) -> None:
    # The pieces of one step share a brief, so they tend to suggest the same. A person's note always counts:
    # the earlier one may be retired, corrected or undone.
    if (
        status == Status.ACTIVE
        or not BriefLesson.objects.filter(piece__step=piece.step_id, text=text).exists()
    ):
        fields = {"text": text, "source": source, "status": status, **by.signature}
        piece.lessons.get_or_create(seq=seq, defaults=fields)
