"""Builds one answer from the chunks of a response."""

import json
import re
import secrets
from dataclasses import dataclass, field

from foundation import limits
from foundation.llm.json_text import as_object, as_objects, as_text, is_json
from foundation.llm.types import Completion, Ending, Json, ToolCall
from foundation.text import estimate_tokens, one_line, storable

_OUT_OF_TOKENS = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_FILTERED = ("content_filter", "refusal", "safety", "recitation", "prohibited_content")
ABANDONED = ("error", "abort", "insufficient_system_resource")
MOST_TOOL_CALLS = 128
_NAME_LENGTH = 200
OPEN = "<think>"
CLOSE = "</think>"
_NOT_SPACE = re.compile(r"\S|\Z")


class AnswerBuilder:
    def __init__(self) -> None:
        self.finish_reason = self.id = self.model = ""
        self.usage: Json = {}
        self._text = CappedText()
        self._reasoning = CappedText()
        self._refusal = CappedText()
        self._tool_calls = ToolCallDrafts()
        self._splitter = ThinkSplitter()

    @property
    def size(self) -> int:
        return self._text.length + self._reasoning.length + self._refusal.length + self._tool_calls.size

    @property
    def overflowed(self) -> bool:
        return any(part.overflowed for part in (self._text, self._reasoning, self._refusal, self._tool_calls))

    @property
    def is_out_of_tokens(self) -> bool:
        return self.finish_reason in _OUT_OF_TOKENS

    def add(self, chunk: Json) -> tuple[str, str]:
        """Take in a chunk. Returns the new text and the new reasoning."""
        self.usage = as_object(chunk.get("usage")) or self.usage
        self.id, self.model = self.id or as_text(chunk.get("id")), self.model or as_text(chunk.get("model"))
        choice = next(iter(as_objects(chunk.get("choices"))), {})
        self.finish_reason = as_text(choice.get("finish_reason")).lower() or self.finish_reason
        delta = as_object(choice.get("delta"))
        if whole := "delta" not in choice:
            delta = as_object(choice.get("message"))
        for position, piece in enumerate(as_objects(delta.get("tool_calls"))):
            self._tool_calls.add(piece | {"index": position} if whole else piece)
        self._refusal.add(as_text(delta.get("refusal")))
        text, tagged = self._splitter.feed(_content(delta.get("content")))
        return self._text.add(text), self._reasoning.add(_reasoning(delta) + tagged)

    def flush(self) -> tuple[str, str]:
        """Add and return what was held back as the possible start of a tag."""
        text, reasoning = self._splitter.finish()
        return self._text.add(text), self._reasoning.add(reasoning)

    def estimated_tokens(self) -> int:
        calls = "".join(call.name + call.arguments for call in self._tool_calls.calls())
        return estimate_tokens(f"{self._text}{self._reasoning}{self._refusal}{calls}")

    def completion(self) -> Completion:
        text, reasoning = str(self._text), str(self._reasoning)
        if not reasoning:
            text, reasoning = split_unopened(text)
        text, calls = text.strip(), self._tool_calls.calls()
        ending, problem = self._ending(is_empty=not text and not calls)
        # The calls of an answer that ended badly may be half-written, so they must not run.
        return Completion(text, ending, problem, reasoning.strip(), () if problem else calls)

    def _ending(self, *, is_empty: bool) -> tuple[Ending, str]:
        if refusal := one_line(str(self._refusal), 500):
            return Ending.REFUSED, f"The model refused: {refusal}"
        if self.overflowed:
            part = "reasoning" if self._reasoning.overflowed else "answer"
            return Ending.CUT_OFF, f"The {part} was cut off at the limit of {limits.OUTPUT:,} characters."
        if self.is_out_of_tokens:
            return Ending.CUT_OFF, "The answer was cut off: the model reached its limit of tokens."
        if self.finish_reason.startswith(_FILTERED):
            return Ending.REFUSED, "The model refused, or the provider's content filter stopped it."
        if is_empty:
            return Ending.EMPTY, "The model answered with nothing."
        return Ending.COMPLETE, ""


def _content(content: object) -> str:
    return as_text(content) or "".join(as_text(part.get("text")) for part in as_objects(content))


def _reasoning(delta: Json) -> str:
    # vLLM sends the same text under both names, and Mistral sends it as a part of the content.
    return (
        as_text(delta.get("reasoning_content"))
        or as_text(delta.get("reasoning"))
        or "".join(_content(part.get("thinking")) for part in as_objects(delta.get("content")))
    )


class CappedText:
    """Storable text of at most `limits.OUTPUT` characters."""

    def __init__(self) -> None:
        self.length = 0
        self.overflowed = False
        self._pieces: list[str] = []
        self._half_pair = ""

    def add(self, piece: str) -> str:
        """Add a piece, and return the part that was kept."""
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
        """Whether a piece belongs to this call. Only a name starts one, but some servers always repeat it."""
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


class ThinkSplitter:
    """Separates reasoning in <think> tags from the answer. Once that has begun, a tag is only quoted."""

    def __init__(self) -> None:
        self._thinking = False
        self._answering = False
        # The end of the last piece, when it may be the start of a tag.
        self._held = ""

    def feed(self, piece: str) -> tuple[str, str]:
        """Return the answer and the reasoning that this piece makes certain."""
        text, self._held = self._held + piece, ""
        thoughts: list[str] = []
        at = 0
        while at < len(text) and not self._answering:
            at = self._think(text, at, thoughts) if self._thinking else self._look_for_tag(text, at)
        return text[at:], "".join(thoughts)

    def finish(self) -> tuple[str, str]:
        held, self._held = self._held, ""
        return ("", held) if self._thinking else (held, "")

    def _think(self, text: str, at: int, thoughts: list[str]) -> int:
        end = text.find(CLOSE, at)
        if end >= 0:
            thoughts.append(text[at:end])
            self._thinking = False
            return end + len(CLOSE)
        last = text.rfind("<", at)
        if last >= 0 and CLOSE.startswith(text[last:]):
            self._held = text[last:]
        thoughts.append(text[at : len(text) - len(self._held)])
        return len(text)

    def _look_for_tag(self, text: str, at: int) -> int:
        at = next(_NOT_SPACE.finditer(text, at)).start()
        ahead = text[at : at + len(CLOSE)]
        for tag in (OPEN, CLOSE):
            if ahead.startswith(tag):
                self._thinking = tag == OPEN
                return at + len(tag)
            if tag.startswith(ahead):
                self._held = ahead
                return len(text)
        self._answering = True
        return at


def split_unopened(text: str) -> tuple[str, str]:
    """Split the answer from the reasoning, where the chat template wrote the opening tag into the prompt."""
    before, tag, after = text.partition(CLOSE)
    quoted = before[-1:] == after[:1] and after[:1] in tuple("`'\" ")
    if not tag or quoted or OPEN in before or is_json(text):
        return text, ""
    return after, before
