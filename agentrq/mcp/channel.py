"""The notifications of Claude Code's channels, which gateways for other agents speak too."""

import json

from django.utils import timezone

from agentrq.mcp.wire import defused, file_lines
from foundation import limits
from foundation.errors import Refused
from foundation.llm.types import Json
from foundation.text import storable
from tasks.models import Event, Push, Run, Task
from tasks.outside.briefing import brief_for
from tasks.outside.permissions import PermissionRequest, request_permission
from workspaces.sessions import Agent

CAPABILITIES: dict[str, Json] = {"claude/channel": {}, "claude/channel/permission": {}}
CHANNEL = "notifications/claude/channel"
PERMISSION_REQUEST = f"{CHANNEL}/permission_request"


def receive_permission_request(agent: Agent, params: Json) -> None:
    request_id, tool_name = params.get("request_id"), params.get("tool_name")
    for name, value in (("request_id", request_id), ("tool_name", tool_name)):
        if not isinstance(value, str) or not 0 < len(value) <= limits.TITLE:
            raise Refused(f"A permission request needs {name}, a text of at most {limits.TITLE} characters.")
    # One character over the limit is enough for it to be denied as too long.
    texts = [_as_text(params.get(name))[: limits.BRIEF + 1] for name in ("description", "input_preview")]
    request = PermissionRequest(storable(str(request_id)), storable(str(tool_name)), *texts)
    request_permission(agent, request, storable(str(params.get("task_id") or "")))


def offer_of(run: Run) -> Json:
    """Opens with whatever put the task in the queue, and carries all that a fresh agent needs."""
    task = run.task
    cause = task.events.exclude(kind__in=(Event.Kind.PROMPT, Event.Kind.PROBLEM, Event.Kind.REPLY)).last()
    context = brief_for(run).context
    details = defused(f"{task.title}\n{task.brief}{file_lines(list(task.attachments.all()))}\n\n{context}")
    if cause and cause.kind in (Event.Kind.MESSAGE, Event.Kind.REVISION):
        content = f"{_said(cause)}\n\nThe task: {details}"
    elif cause and cause.data.get("reassigned"):
        content = f"[Task reassigned to agent] {details}"
    else:
        content = f"[Task {task.id}] {details}"
    return _channel(task, content + _repeat_mark(task.runs.count()))


def notifications_of(push: Push, client_name: str) -> list[Json]:
    if push.run is None:
        return [_notification(f"{CHANNEL}/permission", push.data)]
    task = push.run.task
    if push.kind == Push.Kind.MESSAGE:
        event = task.events.get(seq=push.data["seq"])
        same = task.events.filter(kind=event.kind, text=event.text, seq__lte=event.seq)
        return [_channel(task, _said(event) + _repeat_mark(same.count()))]
    reason = push.data["reason"]
    cancel = _notification(f"{CHANNEL}/cancel", {"task_id": task.id, "reason": reason})
    # Claude Code knows no cancel, so its model is told in words. For a gateway, that would start a new turn.
    if "claude" in client_name.lower():
        return [cancel, _channel(task, f"[Reply to task {task.id}] Stop working on this task. {reason}")]
    return [cancel]


def _as_text(value: object) -> str:
    """A person is shown the exact input, also if it came as JSON instead of as a text."""
    if value is None:
        return ""
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _said(event: Event) -> str:
    text = defused(event.text + file_lines(list(event.attachments.all())))
    if event.kind == Event.Kind.REVISION:
        return f"[Reply to task {event.task_id}] A reviewer asks for a revision: {text}"
    if action := event.data.get("action"):
        return f"[Response to task {event.task_id}] action={action}" + (f": {text}" if text else "")
    return f"[Reply to task {event.task_id}] {text}"


def _repeat_mark(count: int) -> str:
    """One gateway drops a push that equals the one before it, even a person's second "yes"."""
    return f"\n\n(#{count})" if count > 1 else ""


def _channel(task: Task, content: str) -> Json:
    now = timezone.now().strftime("%Y-%m-%dT%H:%M:%SZ")
    meta = {"chat_id": task.id, "message_id": task.id, "user": "human", "ts": now}
    return _notification(CHANNEL, {"content": content, "meta": meta})


def _notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}
