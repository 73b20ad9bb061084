"""Builds one answer from the chunks of a response."""

from foundation import limits
from foundation.llm.pieces import CappedText, ToolCallDrafts, as_object, as_objects, as_text
from foundation.llm.thinking import ThinkSplitter, split_unopened
from foundation.llm.types import Completion, Ending, Json
from foundation.text import estimate_tokens, one_line

_OUT_OF_TOKENS = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_FILTERED = ("content_filter", "refusal", "safety", "recitation", "prohibited_content")
_ABANDONED = ("error", "abort", "insufficient_system_resource")


class Answer:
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
    def abandoned(self) -> bool:
        return self.finish_reason in _ABANDONED

    @property
    def is_out_of_tokens(self) -> bool:
        return self.finish_reason in _OUT_OF_TOKENS

    def add(self, chunk: Json) -> tuple[str, str]:
        """Returns the new text and the new reasoning."""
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
        """Adds and returns what was held back as the possible start of a tag."""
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
