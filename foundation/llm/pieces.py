"""Puts streamed pieces of text and of tool calls together."""

import json
import secrets
from dataclasses import dataclass, field

from foundation import limits
from foundation.llm.types import Json, ToolCall
from foundation.text import storable

MOST_TOOL_CALLS = 128
_NAME_LENGTH = 200


class CappedText:
    """Storable text of at most `limits.OUTPUT` characters."""

    def __init__(self) -> None:
        self.length = 0
        self.overflowed = False
        self._pieces: list[str] = []
        self._half_pair = ""

    def add(self, piece: str) -> str:
        """Returns the part that was kept."""
        if not piece:
            return ""
        # An escaped emoji is two surrogates, and may be split between two pieces.
        piece = (self._half_pair + piece).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        self._half_pair = piece[-1] if "\ud800" <= piece[-1] <= "\udbff" else ""
        piece = piece.removesuffix(self._half_pair)
        kept = storable(piece[: limits.OUTPUT - self.length])
        self.overflowed |= len(kept) < len(piece)
        self.length += len(kept)
        self._pieces.append(kept)
        return kept

    def __str__(self) -> str:
        return "".join(self._pieces)


@dataclass
class _Draft:
    index: object
    id: str = ""
    name: str = ""
    extra: str = ""
    arguments: CappedText = field(default_factory=CappedText)
    depth: int = 0
    in_string: bool = False
    escaped: bool = False

    def add_arguments(self, piece: str) -> None:
        for character in self.arguments.add(piece):
            if self.escaped:
                self.escaped = False
            elif character == '"':
                self.in_string = not self.in_string
            elif self.in_string:
                self.escaped = character == "\\"
            else:
                self.depth += (character == "{") - (character == "}")

    def is_continued_by(self, call_id: str, name: str, arguments: str) -> bool:
        """Only a name starts a call, but some servers repeat the name on every piece."""
        if not name or not self.name:
            return True
        if name != self.name or (call_id and self.id and call_id != self.id):
            return False
        if self.depth > 0:
            return True
        if self.arguments.length:
            return bool(call_id) and not arguments
        return bool(call_id or arguments)


class ToolCallDrafts:
    """Copes with pieces that have no id, no index, or the same index for every call."""

    def __init__(self) -> None:
        self._drafts: list[_Draft] = []

    @property
    def size(self) -> int:
        return sum(len(d.id) + len(d.name) + len(d.extra) + d.arguments.length for d in self._drafts)

    @property
    def overflowed(self) -> bool:
        too_long = self.size > limits.OUTPUT or any(draft.arguments.overflowed for draft in self._drafts)
        return too_long or len(self._drafts) > MOST_TOOL_CALLS

    def add(self, piece: Json) -> None:
        function = as_object(piece.get("function"))
        call_id = storable(as_text(piece.get("id")))
        name = storable(as_text(function.get("name"))[:_NAME_LENGTH])
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
        if self.overflowed or not (call_id or name or arguments):
            return
        draft = self._latest(piece.get("index"), call_id)
        if draft is None or not draft.is_continued_by(call_id, name, arguments):
            draft = _Draft(piece.get("index"))
            self._drafts.append(draft)
        draft.id, draft.name = draft.id or call_id, draft.name or name
        if extra := piece.get("extra_content"):
            draft.extra = json.dumps(extra)
        draft.add_arguments(arguments)

    def _latest(self, index: object, call_id: str) -> _Draft | None:
        drafts = [draft for draft in reversed(self._drafts) if index is None or draft.index == index]
        return next((d for d in drafts if call_id and d.id == call_id), drafts[0] if drafts else None)

    def calls(self) -> tuple[ToolCall, ...]:
        calls: dict[str, ToolCall] = {}
        for draft in self._drafts:
            # Mistral's templates demand nine letters or digits.
            call_id = draft.id if draft.id and draft.id not in calls else secrets.token_hex(5)[:9]
            arguments = str(draft.arguments)
            arguments = arguments if arguments.strip() else "{}"
            calls[call_id] = ToolCall(call_id, draft.name, arguments, draft.extra)
        return tuple(calls.values())


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
