"""What a step's worker is given: its brief, the files that it names and the outputs that it waits for."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from textwrap import dedent

from django.db import transaction

from foundation import limits
from foundation.accounts.actors import SUPERVISOR, Actor
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused, checked_text
from foundation.llm.json_text import fenced_blocks, parse_json
from foundation.prompts import render_prompt
from foundation.statistics import Rate
from foundation.text import one_line
from reviews.models import Verdict
from supervision.plans.models import BriefLesson, Piece, Step
from supervision.plans.progress import Plan, Stage, approved_outputs, checked_items, stage_of
from tasks.files.models import Attachment, StoredFile
from tasks.files.services import files_of_outputs
from tasks.models import Event, Task
from tasks.services import NewTask

ITEM_IN_A_TITLE = 60
_BULLET = re.compile(r"( {0,3})(?:[-*+•]|\d{1,4}[.)])[ \t]+")
Source = BriefLesson.Source
Status = BriefLesson.Status

WINDOW = 200
QUOTED = 300
_NOTHING_ASSUMED = ("", "none", "nothing", "n/a", "no assumptions")


@dataclass(frozen=True)
class Material:
    title: str
    # Empty for what was skipped, or done by hand.
    text: str
    files: Sequence[Attachment] = ()


def items_of(step: Step, plan: Plan) -> list[str]:
    """One empty item for a step that does not fan out."""
    source = plan.get(step.items_from)
    if source is None:
        return step.items or [""]
    outputs = approved_outputs(source.pieces).values()
    if items := checked_items([item for output in outputs for item in items_in(output.text)]):
        return items
    raise Refused(f"“{source.step.title}” gave no items to work on.")


def new_tasks(step: Step, plan: Plan, items: list[str]) -> list[NewTask]:
    request = step.request
    materials = _materials(step, plan)
    files: list[StoredFile] = [*request.files.filter(filename__in=step.filenames)] if step.filenames else []
    files += [file for material in materials for file in material.files]
    return [
        NewTask(
            _brief(step, item, materials),
            title_of(step, item),
            step.criteria,
            files=files,
            review=Task.Review(step.review),
            budget=request.budget,
            origin=request.origin,
        )
        for item in items
    ]


def title_of(step: Step, item: str) -> str:
    return one_line(f"{step.title}: {one_line(item, ITEM_IN_A_TITLE)}", limits.TITLE) if item else step.title


def _brief(step: Step, item: str, materials: list[Material]) -> str:
    if step.is_verbatim:
        return step.request.text
    text = step.request.text if step.gets_request else ""
    brief = render_prompt("planning/brief", step=step, item=item, request=text, materials=materials)
    if len(brief) > limits.BRIEF:
        raise Refused(
            f"With what it depends on, its brief has {len(brief):,} characters; the limit is "
            f"{limits.BRIEF:,}. Give it less, or put a step before it that shortens its inputs."
        )
    return brief


def _materials(step: Step, plan: Plan) -> list[Material]:
    # A list that it fans out over reaches each worker as one item only.
    before = [each for each in plan.before(step) if each.step.id != step.items_from]
    outputs = approved_outputs([piece for each in before for piece in each.pieces])
    files = files_of_outputs(list(outputs.values()))

    def material(piece: Piece) -> Material:
        title, output = title_of(piece.step, piece.item), outputs.get(piece.id)
        if output and stage_of(piece) == Stage.APPROVED:
            return Material(title, output.text, files[output.id])
        return Material(title, "")

    return [
        one
        for each in before
        for one in (map(material, each.pieces) if each.pieces else [Material(each.step.title, "")])
    ]


# Finds the list in an output that a step fans out over.


def items_in(text: str) -> list[str]:
    """A JSON array, or else the outermost Markdown list, or else one a line."""
    blocks = fenced_blocks(text)
    for candidate in [text, *blocks[:1]]:
        if (values := _json_list(candidate)) is not None:
            return [
                each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in values
            ]
    lines = text.splitlines()
    plain = blocks[0].splitlines() if len(blocks) == 1 else lines
    return _bullets(lines) or [line.strip() for line in plain if line.strip()]


def _json_list(text: str) -> list[object] | None:
    with suppress(ValueError):
        value = parse_json(text.strip())
        lists = [
            each
            for each in (value.values() if isinstance(value, dict) else [value])
            if isinstance(each, list)
        ]
        return lists[0] if len(lists) == 1 else None
    return None


def _bullets(lines: list[str]) -> list[str]:
    """Each with whatever is indented under it."""
    outermost = min((len(mark[1]) for line in lines if (mark := _BULLET.match(line))), default=0)
    items: list[list[str]] = []
    is_inside = False
    for line in lines:
        if (mark := _BULLET.match(line)) and len(mark[1]) == outermost:
            items.append([line[mark.end() :]])
            is_inside = True
        elif is_inside and not line[: outermost + 1].strip():
            items[-1].append(line)
        else:
            is_inside = False
    return ["\n".join([first, dedent("\n".join(rest))]).strip() for first, *rest in items]


# What counts against a brief, and what the supervisor learns from it.


@dataclass(frozen=True)
class BriefRecord:
    """Of the latest briefs that the model wrote and a worker has tried."""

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
    """Can be repeated, and takes back what an undone verdict taught. The caller holds the request's lock."""
    if piece.step.is_verbatim:
        return
    task = piece.task
    verdicts = list(Verdict.objects.standing().filter(task=task, cause=Verdict.Cause.BRIEF))
    piece.lessons.filter(source=Source.VERDICT).exclude(seq__in=[each.seq for each in verdicts]).delete()
    for verdict in verdicts:
        if verdict.own_words and not verdict.this_task_only:
            # The judge quotes a worker's output, which is not trusted to teach by itself.
            status = Status.SUGGESTED if verdict.by_id == SUPERVISOR.id else Status.ACTIVE
            _keep(piece, verdict.seq, verdict.own_words, Source.VERDICT, status, verdict.signer)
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
