"""Our own words for a chat with a model. Nothing outside `foundation.llm` sees a vendor's types."""

from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import Any, Literal, Protocol

Json = dict[str, Any]
THINKING_TIMEOUTS = 8


class ApiName(StrEnum):
    CHAT = "chat"
    RESPONSES = "responses"
    MESSAGES = "messages"
    OLLAMA = "ollama"


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    model: str
    api_key: str = field(default="", repr=False)
    # Seconds of silence in the middle of an answer before the call counts as stalled.
    timeout: float = 120
    # What earlier calls found out about this model; see `Listener.learned`.
    quirks: frozenset[str] = frozenset()
    # The one to try first.
    api: ApiName = ApiName.CHAT
    may_think: bool = True

    @property
    def thinking_timeout(self) -> float:
        """Seconds without a new piece of the answer, at any point, before the call counts as stalled."""
        return self.timeout * (THINKING_TIMEOUTS if self.may_think else 1)


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    # JSON text, as the model wrote it.
    arguments: str
    # JSON text that the server wants back with the call, such as Gemini's thought signature.
    extra: str = field(default="", repr=False)


@dataclass(frozen=True)
class Image:
    name: str
    mime_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    # Half of a recalled example. The pair is dropped when the context is too long.
    is_example: bool = False
    # Only a user's message has any.
    images: tuple[Image, ...] = ()
    # The same with less of its files, for when the context is too long.
    shorter: "Message | None" = None
    # From the `Completion` that made these calls.
    sealed: str = field(default="", repr=False)


class InvalidAnswer(ValueError):
    """The text does not have the required form. The message says why, for a model or a person."""


class AnswerFormat(Protocol):
    """A form that the answer must have."""

    @property
    def schema(self) -> Json:
        """The JSON schema that the server is asked to enforce."""

    def read(self, text: str) -> str:
        """Find the clean answer in what a model or a person wrote. Raises InvalidAnswer."""

    def write(self, answer: str) -> str:
        """Write a clean answer as the model is asked to, for showing it as an earlier turn."""


@dataclass(frozen=True)
class ChatRequest:
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    answer_format: AnswerFormat | None = None
    temperature: float | None = None
    max_tokens: int | None = None


class Ending(StrEnum):
    COMPLETE = "complete"
    CUT_OFF = "cut_off"
    REFUSED = "refused"
    EMPTY = "empty"
    INVALID = "invalid"


@dataclass(frozen=True)
class Completion:
    # With an answer format and a COMPLETE ending, this is the result of `AnswerFormat.read`.
    text: str
    ending: Ending = Ending.COMPLETE
    # Why the ending is not COMPLETE, as a sentence for the reviewer.
    problem: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    # JSON text with the reasoning that this model needs back along with its calls. No other model gets it.
    sealed: str = field(default="", repr=False)


@dataclass(frozen=True)
class Usage:
    """What one HTTP call took, whether or not it succeeded."""

    input_tokens: int
    output_tokens: int
    seconds: float
    # Of the input: what was read from the provider's cache, and what was written to it.
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    # US dollars, if the provider says what it charged.
    billed: Decimal | None = None
    estimated: bool = False
    failed: bool = False
    # The cap from `Listener.reserve` that the answer ran into, or 0.
    cut_at: int = 0


class Failure(StrEnum):
    SETUP = "setup"  # wrong key, unknown model or empty balance: only a person can fix it
    UNREACHABLE = "unreachable"  # no connection could be made
    BUSY = "busy"  # rate-limited
    PASSING = "passing"  # 5xx, a stall, a broken stream, an error inside a 200
    TOO_LONG = "too_long"  # the context is too long even after trimming
    REJECTED = "rejected"  # the server refuses this request, and would again
    OVER_BUDGET = "over_budget"  # nothing was sent, since a budget has no room for the call


class ModelError(Exception):
    """A call failed. The message names the cause for a person, and never holds the API key."""

    def __init__(self, failure: Failure, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.failure = failure
        self.retry_after = retry_after
        # False if nothing was sent or paid for, so that trying again uses up no attempt.
        self.is_attempt = True

    @property
    def can_retry(self) -> bool:
        return self.failure in (Failure.UNREACHABLE, Failure.BUSY, Failure.PASSING)


class Listener:
    """Hears what happens during `chat.complete`. An exception raised here ends the call."""

    def reserve(self, body: Json, longest: int) -> int | None:
        """Cap the answer's tokens before each HTTP call, at `longest` at most. None is no cap."""
        return None

    def sending(self, body: Json) -> None:
        """Hear the request, as Chat Completions, before each HTTP call. What was streamed is void."""

    def streamed(self, text: str, reasoning: str) -> None:
        """Hear the newest piece of the answer or of the reasoning; both are empty for a keep-alive."""

    def has_left(self) -> bool:
        """Say, on another thread, whether to stop waiting. If so, `streamed` is called once more."""
        return False

    def called(self, usage: Usage) -> None:
        """Hear what each HTTP call took, also a failed or abandoned one."""

    def noted(self, note: str) -> None:
        """Hear a sentence for the transcript: a parameter was dropped, an answer repaired, or the like."""

    def learned(self, quirks: frozenset[str]) -> None:
        """Hear the model's quirks, when a call has changed them."""
