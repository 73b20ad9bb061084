"""Results for a client that hands them to a model: text with nothing twice, in pages that it will not cut.

Nothing is kept between pages. The tool runs again, and the page's cursor proves that its start is the same.
"""

import base64
import json
import re
import zlib
from typing import Any

from mcp import types
from pydantic import TypeAdapter

from foundation.api.paging import LARGEST_PAGE
from foundation.api.schemas import JsonModel
from foundation.api.tools import (
    SHORTEST_REPEAT,
    ByClient,
    Image,
    LiteralText,
    ModelText,
    Tool,
    ToolResult,
    Wait,
    without_repeats,
)
from foundation.errors import Refused
from foundation.llm.types import Json
from workspaces.tokens.sessions import Agent

# Codex cuts the middle out of a result at about 10,000 tokens, or at 12,000 bytes with a model that it does
# not know. Each figure leaves room for a page's ending.
PAGE_TOKENS = 7_500
PAGE_BYTES = 30_000
CODEX_PAGE_BYTES = 11_500
PAGE_ARGUMENT = {"type": "string", "description": "To read on: the value at the end of the previous page."}

# The names that these clients give themselves. Gateways are not among them: they cannot turn a page.
_MODEL_CLIENTS = re.compile(
    r"claude-(code|ai)|codex-mcp-client|gemini-cli|cursor-vscode|visual studio code|opencode", re.IGNORECASE
)
_PIECE = re.compile(r"(?P<code>[A-Za-z0-9+/]{20,64})|(?P<word> ?[A-Za-z][a-z]{0,2})|.", re.DOTALL)
_INTEGER = TypeAdapter(int)
_CURSOR = re.compile(r"([0-9]{1,9})-([0-9a-f]{8})")
# What gives the whole of a result that cannot be asked for twice, by its first key or its tool's name.
_READERS = {
    "task": "getTask",
    "request": "getRequest",
    "workspace": "getWorkspace",
    "workspaces": "listWorkspaces",
    "proposal": "getProposal",
    "schedule": "getSchedule",
    "replay": "getReplay",
    "lesson": "getLessonRecord",
    "files": "listReferenceFiles",
    "tools": "listWorkerTools",
    "savePlan": "listSavedPlans",
    "elicit": "getTask with includeConversation",
}


def is_model_client(name: str) -> bool:
    return bool(_MODEL_CLIENTS.match(name))


class PagedCall:
    """One call of a tool by a model."""

    def __init__(self, tool: Tool, agent: Agent, arguments: Json, client_name: str) -> None:
        self._page_bytes = CODEX_PAGE_BYTES if client_name.startswith("codex") else PAGE_BYTES
        self._tool, self._agent, self._arguments = tool, agent, dict(arguments)
        cursor = self._arguments.pop("page", None) if tool.has_pages else None
        self._start, self._checksum = _parse_cursor(cursor) if cursor else (0, _checksum(""))
        if cursor and tool.page_key and not arguments.get(tool.page_key):
            raise Refused(f"Pass {tool.page_key} with page, as the end of the previous page says.")
        if cursor and tool.is_list:
            # A list has a second page of text only where one item alone is too long.
            self._arguments["limit"] = 1

    def run(self) -> ToolResult | Wait:
        return self._tool.call(self._agent, self._arguments)

    def content(self, answer: ToolResult) -> types.TextContent | types.ImageContent:
        if self._tool.is_list:
            answer = self._with_fewer_items(answer)
        shown = answer.for_model() if isinstance(answer, ByClient) else ModelText(_text_of(answer))
        if isinstance(shown, Image):
            return types.ImageContent(data=base64.b64encode(shown.data).decode(), mime_type=shown.mime_type)
        if self._tool.has_pages or shown.read_with:
            return types.TextContent(text=self._page(shown, getattr(answer, "next_offset", None)))
        return types.TextContent(text=shown.text if self._fits(shown.text) else self._abridged(answer))

    def _with_fewer_items(self, answer: ToolResult) -> ToolResult:
        """Ask for a shorter list until it fits, so that its own nextOffset leads on."""
        default = self._tool.arguments.model_fields["limit"].default
        limit = min(
            _INTEGER.validate_python(self._arguments.get("limit") or default) or default, LARGEST_PAGE
        )
        while limit > 1 and (end := self._page_end(text := _text_of(answer))) < len(text):
            # One long item must not make a page of each short one before it.
            limit = max(limit * end // len(text), limit // 4, 1)
            shorter = self._tool.call(self._agent, self._arguments | {"limit": limit})
            assert not isinstance(shorter, Wait)
            answer = shorter
        return answer

    def _page(self, shown: ModelText, next_offset: int | None) -> str:
        text, start = shown.text, self._start
        if start > len(text) or _checksum(text[:start]) != self._checksum:
            raise Refused(
                "The result has changed since the previous page, or the other arguments have. "
                "Call again without page to read it from the start."
            )
        heading = "" if start else shown.heading
        end = self._page_end(text, start, len(heading.encode()))
        notes = [f"Characters {start + 1:,} to {end:,} of {len(text):,}."] if start or end < len(text) else []
        tool, key = shown.read_with or (self._tool.name, {})
        if end < len(text):
            notes.append(_call_again(tool, key | {"page": f"{end}-{_checksum(text[:end])}"}))
        elif next_offset is not None:
            notes.append(_call_again(tool, {"offset": next_offset} | ({"page": ""} if start else {})))
        elif start:
            notes.append("This is the end.")
        return heading + text[start:end] + (f"\n\n[{' '.join(notes)}]" if notes else "")

    def _abridged(self, answer: ToolResult) -> str:
        """Shorten the result of a change, since asking for a second page would make the change again."""
        if isinstance(answer, JsonModel):
            data, length = without_repeats(answer.as_json()), 4096
            while not self._fits(text := _dumps(_shortened(data, length))) and length > 1:
                length //= 2
        else:
            data, text = {}, _text_of(answer)
        reader = _READERS.get(self._tool.name) or _READERS.get(next(iter(data), ""))
        advice = f" {reader} gives it whole." if reader else ""
        return (
            f"{text[: self._page_end(text)]}\n\n[Done; do not call again. This result is abridged.{advice}]"
        )

    def _fits(self, text: str) -> bool:
        return self._page_end(text) == len(text)

    def _page_end(self, text: str, start: int = 0, used_bytes: int = 0) -> int:
        """Find a page's end: after a line if one ends nearby, and where base64 can be decoded if not."""
        tokens, room = PAGE_TOKENS - used_bytes, self._page_bytes - used_bytes
        for piece in _PIECE.finditer(text, start):
            tokens -= _tokens_in(piece)
            room -= len(piece[0].encode(errors="replace"))
            if tokens < 0 or room < 0:
                end = piece.start()
                return text.rfind("\n", end - (end - start) // 10, end) + 1 or end - (end - start) % 4
        return len(text)


def _text_of(answer: ToolResult) -> str:
    assert not isinstance(answer, ByClient)
    if isinstance(answer, JsonModel):
        return _dumps(without_repeats(answer.as_json()))
    return answer.text if isinstance(answer, LiteralText) else answer


def _dumps(data: Json) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def _shortened(value: Any, length: int) -> Any:
    """Cut each text and list to about that length, and say how much is missing."""
    if isinstance(value, dict):
        return {key: _shortened(each, length) for key, each in value.items()}
    if isinstance(value, list):
        rest = [f"[{len(value) - length:,} more]"] if len(value) > length else []
        return [_shortened(each, length) for each in value[:length]] + rest
    # Ids and times stay whole, however little room there is.
    if isinstance(value, str) and len(value) > (kept := max(length, SHORTEST_REPEAT)):
        return f"{value[:kept]}[… {len(value) - kept:,} more characters]"
    return value


def _tokens_in(piece: re.Match[str]) -> int:
    """Overestimate: three letters of a word are a token, and so is each byte of base64, digits or Chinese."""
    if piece.lastgroup == "word":
        return 1
    # A client may spell a control character as \u001b.
    return 3 if piece[0] < " " and piece[0] not in "\n\t" else len(piece[0].encode(errors="replace"))


def _call_again(tool: str, changes: Json) -> str:
    return f"There is more: call {tool} with the same arguments and {json.dumps(changes)}"


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def _parse_cursor(cursor: object) -> tuple[int, str]:
    if not (parts := _CURSOR.fullmatch(str(cursor))):
        raise Refused("page takes the value at the end of the previous page. Leave it out for the first.")
    return int(parts[1]), parts[2]
