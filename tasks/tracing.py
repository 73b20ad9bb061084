"""Spans in a task's trace."""

from foundation.observing.genai import agent_attributes
from foundation.observing.spans import Attributes, Span
from tasks.models import Run, Task


def task_span(name: str, task: Task, attributes: Attributes | None = None) -> Span:
    return Span(name, attributes, trace=task.trace, workspace_id=task.workspace_id, task_id=task.id)


def run_span(run: Run) -> Span:
    name = run.workspace.name
    return Span(
        f"invoke_agent {name}",
        agent_attributes(run.workspace_id, name, run.task_id),
        trace=run.task.trace,
        since=run.started_at,
        workspace_id=run.workspace_id,
        task_id=run.task_id,
        run_id=run.id,
    )
