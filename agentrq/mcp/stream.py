"""The GET stream, in the form of Claude Code's channels, which gateways for other agents speak too.

It is fed from the database, so a push crosses processes and outlives a restart.
"""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator
from contextlib import suppress

import anyio
from django.db import Error as DatabaseError
from django.utils import timezone

from foundation import limits
from foundation.database.leases import stopping
from foundation.database.threads import in_thread
from foundation.errors import Refused
from foundation.llm.types import Json
from foundation.text import storable
from tasks.external.briefing import brief_for
from tasks.external.models import Push
from tasks.external.pushes import due_pushes
from tasks.external.questions import PermissionRequest, request_permission
from tasks.external.reservations import record_heartbeat, reserve_for_push
from tasks.models import Event, Run, Task
from tasks.runs import RunLost
from tasks.schemas import defused, file_lines
from workspaces.tokens.sessions import Agent, beat_seconds, close_stream, keep_stream, open_stream

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
# Some pushes fall due by the clock alone, so it looks closely for a moment after a change, and now and then.
WATCHFUL_SECONDS = 1.5
KEEP_ALIVE = ": keep-alive\n\n"
CAPABILITIES: dict[str, Json] = {"claude/channel": {}, "claude/channel/permission": {}}
CHANNEL = "notifications/claude/channel"
PERMISSION_REQUEST = f"{CHANNEL}/permission_request"


class _Feed:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.stream_id = open_stream(agent)
        self._sent: list[int] = []
        self._pulse: int | None = None
        self._changed_at = self._looked_at = time.monotonic()
        self._beat_at = 0.0

    def poll(self) -> list[str] | None:
        """Return what to send now, or None once the token, the session or this stream has ended."""
        self._forget_sent()
        ours = self.agent.session_row.filter(
            stream_id=self.stream_id, is_closed=False, token__revoked_at=None
        )
        pulses = list(ours.values_list("token__workspace__pulse", flat=True))
        if not pulses:
            return None
        now, lines = time.monotonic(), []
        if now - self._beat_at >= beat_seconds():
            keep_stream(self.agent, self.stream_id)
            record_heartbeat(self.agent)
            self._beat_at, lines = now, [KEEP_ALIVE]
        if pulses[0] != self._pulse:
            self._pulse, self._changed_at = pulses[0], now
        is_due = now - self._changed_at < WATCHFUL_SECONDS or now - self._looked_at >= WATCHFUL_SECONDS
        if self.agent.token.workspace_id and is_due:
            self._looked_at = now
            lines += [f"event: message\ndata: {json.dumps(each)}\n\n" for each in self._news()]
        return lines

    def close(self) -> None:
        close_stream(self.agent, self.stream_id)

    def _news(self) -> list[Json]:
        pushes = due_pushes(self.agent)
        client_name = self.agent.session.client_name if self.agent.session else ""
        news = [each for push in pushes for each in notifications_of(push, client_name)]
        with suppress(RunLost):
            if run := reserve_for_push(self.agent):
                news.append(offer_of(run))
        self._sent = [push.id for push in pushes]
        return news

    def _forget_sent(self) -> None:
        """Delete the pushes of the last poll. Only now is the stream known to have stayed open after them."""
        if self._sent:
            Push.objects.filter(pk__in=self._sent).delete()
            self._sent = []


async def events(agent: Agent) -> AsyncIterator[str]:
    feed = await in_thread(lambda: _Feed(agent))
    try:
        while not stopping.is_set():
            try:
                lines = await in_thread(feed.poll)
            except DatabaseError as error:
                # Some clients never reopen a stream, so it stays open until the database is back.
                logger.warning("An MCP stream could not use the database: %s", error)
                lines = [KEEP_ALIVE]
                await asyncio.sleep(beat_seconds())
            if lines is None:
                return
            for line in lines:
                yield line
            # Soon after sending, so that little is sent twice if the stream then closes.
            await asyncio.sleep(POLL_SECONDS / 10 if lines else POLL_SECONDS)
    finally:
        with anyio.CancelScope(shield=True), suppress(DatabaseError):
            await in_thread(feed.close)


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
    """Write the push that offers a task: what put it in the queue, then all that a fresh agent needs."""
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
    """Return a tool's exact input as text, also if it came as JSON."""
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
    """Make a push differ from the last, since one gateway drops a repeat, even a person's second "yes"."""
    return f"\n\n(#{count})" if count > 1 else ""


def _channel(task: Task, content: str) -> Json:
    now = timezone.now().strftime("%Y-%m-%dT%H:%M:%SZ")
    meta = {"chat_id": task.id, "message_id": task.id, "user": "human", "ts": now}
    return _notification(CHANNEL, {"content": content, "meta": meta})


def _notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}
