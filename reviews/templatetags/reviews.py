"""Template filters and tags for verdicts, and for what the pages of lower apps show of reviews."""

from collections.abc import Sequence
from typing import Any

from django import template
from django.template.context import RequestContext
from django.template.loader import get_template
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from foundation.ids import new_id
from reviews.learning import records
from reviews.learning.forms import LessonForm
from reviews.models import Verdict
from reviews.queue.queries import Marks, borrowed_in
from reviews.sampling.services import autonomy_of
from reviews.scorecards.queries import card_of
from tasks.checks.results import report_on
from tasks.files.services import without_dropped
from tasks.models import Event, Output, Task
from tasks.privacy.leak_check import borrowed_identifiers
from tasks.states import State
from workspaces.memory.models import MemoryItem

register = template.Library()
register.filter(borrowed_in)
register.filter(borrowed_identifiers)
register.filter(without_dropped)
register.simple_tag(report_on)
register.simple_tag(card_of)
register.simple_tag(autonomy_of)


@register.filter
def with_lessons(events: list[Event], task: Task) -> list[tuple[Event, list[MemoryItem] | None]]:
    """Pair each event with the lessons that it taught, if it is a verdict."""
    taught = records.taught_in(task) if any("verdict" in event.data for event in events) else {}
    return [(event, taught.get(event.seq)) for event in events]


@register.filter
def lesson_form(item: MemoryItem) -> LessonForm:
    """Make the form that edits a lesson, for a page that may show several."""
    form = LessonForm(saved=lambda: LessonForm.values_of(item.current), auto_id=f"%s-{item.id}")
    form.fields["lesson"].widget.attrs["data-draft"] = f"reword-{item.id}"
    return form


@register.filter
def failing_approved(item: MemoryItem) -> tuple[int, int] | None:
    """Count the recently approved outputs that a lesson's check fails, and all of them, if it fails most."""
    failing, tried = records.past_failures(item) if item.current.check_json else (0, 0)
    return (failing, tried) if 2 * failing > tried > 1 else None


@register.filter
def of_task(marks: dict[str, Marks] | str, task_id: str) -> Marks | None:
    """Pick a task's marks. `marks` is an empty string on a page that has none."""
    return marks.get(task_id) if isinstance(marks, dict) else None


@register.filter
def outdated_in(output: Output, task: Task) -> str:
    """Say why an output that had its workspace's shape no longer does."""
    return task.workspace.shape.misfit(output.text) if output.is_complete else ""


@register.filter
def verdict_label(kind: str) -> str:
    return Verdict.Kind(kind).label if kind else ""


@register.filter
def verdict_strip(kinds: Sequence[Verdict.Kind]) -> str:
    """Draw a mark for each verdict."""
    marks = mark_safe("".join(f'<i class="{kind}" title="{kind.label}"></i>' for kind in kinds))
    html = '<span class="strip" role="img" aria-label="Latest first verdicts, oldest first: {}">{}</span>'
    return format_html(html, ", ".join(kind.label for kind in kinds), marks) if kinds else ""


@register.simple_tag(takes_context=True)
def note_panels(context: RequestContext, task: Task, output: Output) -> SafeString:
    """Render a task's note panels. In a list only their ids differ, so one rendering is reused."""
    known, is_escalated = vars(context.request).setdefault("note_panels", {}), task.state == State.ESCALATED
    if is_escalated not in known:
        stand_in = Task(workspace_id=new_id(), state=task.state)
        ids = (stand_in.id, stand_in.workspace_id, new_id())
        own = {"task": stand_in, "output": {"id": ids[2]}, "action": reverse("review", args=[stand_in.id])}
        shared: Any = context.flatten()
        known[is_escalated] = ids, get_template("reviews/_note_panels.html").render(shared | own)
    ids, html = known[is_escalated]
    for old, new in zip(ids, (task.id, task.workspace_id, output.id), strict=True):
        html = html.replace(old, new)
    return SafeString(html)
