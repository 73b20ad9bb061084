"""Records what a coding agent does and spends, and keeps the place in its conversation for the next run."""

import re
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from foundation import limits
from foundation.errors import Refused
from foundation.llm.models import ModelCall
from foundation.prompts import render_prompt
from tasks import runs
from tasks.agent.conversation import SPOKEN, without_undone
from tasks.external.protocol import Bookmark, History, ReportActivity, Step, TurnEnd
from tasks.external.reservations import working_on
from tasks.files.services import files_of_output
from tasks.lifecycle import append_event, changing
from tasks.models import Event, Run, Task
from tasks.privacy.masked_memory import as_given
from workspaces.memory.models import MemoryVersion
from workspaces.privacy import ERASED
from workspaces.tokens.sessions import Agent

Kind = Event.Kind
STEPS_KEPT = 2000
# Steps leave this much of a transcript to people's messages and to the ends of turns.
EVENTS_SPARED = 500
TOO_MANY_STEPS = "The agent's further steps are not shown: there are too many."
# An agent that is stopped says only afterwards what it has spent.
LATE_REPORTS = timedelta(hours=1)
# The titles of steps whose text may hold memory.
MEMORY_TOOLS = "search_?memory|get_?task"


def record_activity(task: Task, agent: Agent, report: ReportActivity) -> None:
    """Add an agent's steps to the transcript, and book its turns. Of an ended run, only the turns count."""
    with changing(task):
        run = task.runs.filter(pk=report.run_id, token=agent.token).first()
        if run is None or (run.ended_at and run.ended_at < timezone.now() - LATE_REPORTS):
            raise Refused(f"Task {task.id} has no such run of yours under way.")
        recorded = _reported(task).filter(data__run=run.id).values_list("data", flat=True).last()
        for number, step in enumerate(report.steps, report.offset + 1):
            if recorded and number <= recorded["number"]:
                continue
            if isinstance(step, TurnEnd):
                _book_turn(task, run, number, step)
            elif not run.ended_at:
                _add_step(task, run, number, step)
        if not run.ended_at:
            runs.show_draft(run, report.draft)


def history_of(task: Task, agent: Agent) -> History:
    """Say which conversation the agent can continue, what it has missed, and which files are its own."""
    with working_on(task, agent) as run:
        bookmark, earlier = _bookmark(task, run)
        current = [file.id for file in files_of_output(task.output)] if task.output else []
        sent = task.attachments.filter(event__by_kind=run.worker.kind).exclude(event__kind=Kind.CREATED)
        return History(
            run_id=run.id,
            last_seq=task.last_seq,
            bookmark=bookmark,
            news=_news(task, bookmark.heard, earlier, run) if earlier else "",
            output_file_ids=current,
            outdated_file_ids=list(sent.exclude(pk__in=current).values_list("pk", flat=True)),
        )


def _reported(task: Task) -> QuerySet[Event]:
    return task.events.filter(kind=Kind.PROGRESS, data__has_key="step")


def _add_step(task: Task, run: Run, number: int, step: Step) -> None:
    if number > STEPS_KEPT + 1 or task.last_seq >= limits.EVENTS_A_TASK - EVENTS_SPARED:
        return
    if number > STEPS_KEPT:
        step = Step(kind="note", text=TOO_MANY_STEPS)
    text = ERASED if _may_quote_erased_memory(step, run) else step.text
    facts = {"run": run.id, "number": number, "step": step.kind, "title": step.title}
    append_event(task, Kind.PROGRESS, text, by=run.worker, output=None, failed=step.has_failed, **facts)


def _may_quote_erased_memory(step: Step, run: Run) -> bool:
    """Whether a step may quote memory that was erased before the agent reported it."""
    erased = MemoryVersion.objects.filter(item__workspace=run.workspace_id, redacted_at__gte=run.started_at)
    return bool(re.search(MEMORY_TOOLS, step.title, re.IGNORECASE)) and erased.exists()


def _book_turn(task: Task, run: Run, number: int, turn: TurnEnd) -> None:
    tokens, model = turn.input_tokens + turn.output_tokens, turn.model
    if tokens or turn.cost:
        ModelCall.objects.create(
            purpose=ModelCall.Purpose.WORK,
            model_name=model,
            workspace_id=task.workspace_id,
            task_id=task.id,
            budget_id=task.budget_id or "",
            input_tokens=turn.input_tokens,
            output_tokens=turn.output_tokens,
            cached_tokens=min(turn.cached_tokens, turn.input_tokens),
            is_estimated=False,
            cost=turn.cost,
            seconds=turn.seconds,
            failed=False,
        )
    if task.erased_at or task.last_seq >= limits.EVENTS_A_TASK:
        return
    used = [f"{tokens:,} tokens" if tokens else "", f"${turn.cost:,.4f}" if turn.cost else ""]
    text = f"{model} used {' and '.join(filter(None, used))}." if any(used) else f"{model} ended its turn."
    bookmark = turn.bookmark.model_dump(mode="json")
    append_event(
        task, Kind.PROGRESS, text, by=run.worker, run=run.id, number=number, step="turn", bookmark=bookmark
    )


def _bookmark(task: Task, run: Run) -> tuple[Bookmark, Run | None]:
    """Find the conversation to continue, and its last run. An undo or another agent's work ends it."""
    last = _reported(task).filter(data__step="turn").last()
    if last is None or last.by_id != run.worker.id:
        return Bookmark(), None
    bookmark = Bookmark.model_validate(last.data["bookmark"])
    since = task.events.filter(seq__gt=bookmark.heard, kind__in=SPOKEN)
    by_others = since.filter(by_kind=run.worker.kind).exclude(by_id=run.worker.id)
    if by_others.exists() or since.filter(kind=Kind.UNDO, data__since__lte=bookmark.heard).exists():
        return Bookmark(), None
    return bookmark, task.runs.get(pk=last.data["run"])


def _news(task: Task, heard: int, earlier: Run, run: Run) -> str:
    """Write out new messages and lessons. Empty if something that the agent was told no longer holds."""
    changed = Q(item__is_active=False) | Q(item__retaught_at__gt=earlier.started_at)
    is_outdated = earlier.mission_id != run.mission_id or earlier.recalled.filter(changed).exists()
    if not heard or is_outdated:
        return ""
    since = without_undone(task.events.filter(seq__gt=heard, kind__in=SPOKEN))
    said = [event for event in since if event.kind in (Kind.MESSAGE, Kind.REVISION, Kind.RETRY)]
    if not said:
        return ""
    lessons = (
        run.recalled.filter(output="")
        .exclude(pk__in=earlier.recalled.all())
        .order_by(Coalesce("item__retaught_at", "item__created_at"), "-id")
    )
    return render_prompt(
        "outside/news", said=said, lessons=[lesson.as_told for lesson in as_given(lessons, run.masks)]
    )
