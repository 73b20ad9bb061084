"""Puts an agent's permission requests to the workspace, and gives the agent the answer for that one call."""

import asyncio
import difflib
import json
import uuid
from dataclasses import dataclass, field
from typing import Any

from acp import schema

from agentrq.work.connection import Connection
from agentrq.work.process import is_set_within
from foundation import limits
from foundation.text import abridged, one_line, plain
from tasks.external.protocol import AskPermission, PermissionAnswer, Step

# In case the push with the answer is lost.
ASK_AGAIN_SECONDS = 10
CANCELLED = schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
Update = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
# Of its input, and again of its output, in the transcript.
TOKENS_SHOWN = 2000
# Comparing more could take minutes, so the whole of both texts is shown instead.
LINES_COMPARED = 20_000


@dataclass
class ToolCall:
    """An agent's tool call, pieced together from its updates, as a person should read it."""

    title: str = ""
    name: str = ""
    kind: str = ""
    status: str = "pending"
    raw_input: Any = None
    raw_output: Any = None
    content: list[Any] = field(default_factory=list)
    locations: list[schema.ToolCallLocation] = field(default_factory=list)
    # Codex streams what a command prints beside the protocol's own fields.
    printed: str = ""

    def update(self, update: Update) -> None:
        for name in ("title", "name", "kind", "status", "raw_input", "raw_output", "content", "locations"):
            if (value := getattr(update, name)) is not None:
                setattr(self, name, value)
        for key in ("terminal_output", "terminal_output_delta"):
            if isinstance(piece := (update.field_meta or {}).get(key), dict):
                self.printed = abridged(self.printed + str(piece.get("data", "")), TOKENS_SHOWN)

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def tool_name(self) -> str:
        """Return the name that "always allow" remembers. A vague kind must not stand for every such tool."""
        kind = "" if self.kind == "other" else self.kind
        return one_line(self.name or kind or self.title, limits.TITLE) or "an unnamed tool"

    @property
    def exact_input(self) -> str:
        """Return all that the agent has told of what the call would do."""
        if self.raw_input:
            return _as_text(self.raw_input)
        if diff := self._diff():
            return diff
        return "\n".join([self.title, *self._texts(), *(place.path for place in self.locations)])

    def as_step(self) -> Step:
        diff, has_failed = self._diff(), self.status != "completed"
        given = diff or (_as_text(self.raw_input, indent=2) if self.raw_input else "")
        raw = self.raw_output
        output = raw if isinstance(raw, str) else self.printed or "\n".join(self._texts()) or _as_text(raw, 2)
        parts = [given, output if has_failed or not diff else ""]
        text = "\n\n".join(abridged(plain(part).strip("\n"), TOKENS_SHOWN) for part in parts if part)
        title = one_line(self.title or self.tool_name, limits.TITLE)
        return Step(kind="edit" if diff else "tool", title=title, text=text, has_failed=has_failed)

    def _texts(self) -> list[str]:
        blocks = [each.content for each in self.content if isinstance(each, schema.ContentToolCallContent)]
        return [block.text for block in blocks if isinstance(block, schema.TextContentBlock)]

    def _diff(self) -> str:
        edits = [each for each in self.content if isinstance(each, schema.FileEditToolCallContent)]
        return "\n".join(line for edit in edits for line in _diff_lines(edit))


class Permissions:
    def __init__(self, connection: Connection, task_id: str) -> None:
        self._connection, self._task_id = connection, task_id
        self._waiting: set[asyncio.Event] = set()
        self._is_closed = False

    @property
    def are_awaited(self) -> bool:
        return bool(self._waiting)

    async def ask(self, call: ToolCall) -> bool | None:
        """Whether the call is allowed, or None if the run ends first."""
        request = AskPermission(
            task_id=self._task_id,
            request_id=f"{self._task_id}-{uuid.uuid4().hex}",
            tool_name=call.tool_name,
            description=call.title[: limits.MESSAGE],
            input=call.exact_input[: limits.BRIEF + 1],
        )
        has_news = asyncio.Event()
        self._waiting.add(has_news)
        try:
            while not self._is_closed:
                has_news.clear()
                if answer := (await self._connection.request(request, PermissionAnswer)).answer:
                    return None if self._is_closed else answer == "allow"
                await is_set_within(has_news, ASK_AGAIN_SECONDS)
        finally:
            self._waiting.remove(has_news)
        return None

    def look_again(self) -> None:
        for has_news in self._waiting:
            has_news.set()

    def close(self) -> None:
        self._is_closed = True
        self.look_again()


def response_for(
    is_allowed: bool, options: list[schema.PermissionOption]
) -> schema.RequestPermissionResponse:
    """Choose the option that holds for once. An "always" would outlive the workspace's own rule."""
    kind = "allow_once" if is_allowed else "reject_once"
    for option in options:
        if option.kind == kind:
            chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=chosen)
    return CANCELLED


def _diff_lines(edit: schema.FileEditToolCallContent) -> list[str]:
    old, new = (
        text.removesuffix("\n").split("\n") if text else [] for text in (edit.old_text, edit.new_text)
    )
    heading = [f"--- {'/dev/null' if edit.old_text is None else edit.path}", f"+++ {edit.path}"]
    if len(old) + len(new) > LINES_COMPARED:
        return [*heading, *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    return [*heading, *list(difflib.unified_diff(old, new, lineterm=""))[2:]]


def _as_text(value: object, indent: int | None = None) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)
