"""What all the APIs share: sending a translated request, and keeping the reasoning that must go back."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from typing import ClassVar

import httpx2

from foundation.llm.client.events import Garbled, read_events
from foundation.llm.client.failures import Cause, ServerError
from foundation.llm.json_text import as_text
from foundation.llm.servers import host_of
from foundation.llm.types import ApiName, Endpoint, Json, Usage

SEALED_CHARACTERS = 4_000_000
_OLLAMAS_CONTEXT = 4096


@dataclass
class Api(ABC):
    """Translates one call from and to the form of Chat Completions."""

    name: ClassVar[ApiName]
    has_json_mode: ClassVar[bool] = True
    # For an API that demands a limit on the answer's tokens.
    usual_cap: ClassVar[int | None] = None

    endpoint: Endpoint
    known: Set[str]
    # In the middle of a text, silence is a stall. Anywhere else, the model may be thinking.
    is_writing: bool = False
    _has_text: bool = False
    _calls: int = 0
    _is_ollama: bool = False
    _sealed: Json = field(default_factory=dict)
    _sealed_size: int = 0

    @abstractmethod
    def write(self, body: Json, stable_length: int) -> Json:
        """Translate a request. The first `stable_length` characters of its system message seldom change."""

    @abstractmethod
    def read(self, event: Json) -> Iterator[object]:
        """Translate an event into chunks and signals."""

    @property
    def reader(self) -> str:
        """The name of the only model that can read what this one has sealed."""
        return f"{self.name} {host_of(self.endpoint.base_url)} {self.endpoint.model}"

    def can_enforce(self, schema: Json) -> bool:
        return True

    def events(self, response: httpx2.Response) -> Iterator[object]:
        return read_events(response.iter_bytes(), response.headers.get("content-type", ""))

    def sealed(self) -> Json:
        """Return what the server needs back with this turn, if it calls tools."""
        joins: Json = {"reasoning_content": "".join, "reasoning_details": _joined_details, "items": list}
        return {name: joins[name](pieces) for name, pieces in self._sealed.items()}

    def check_prompt_was_whole(self, usage: Usage, estimate: Callable[[], int]) -> None:
        """Raise ServerError if the server has silently cut the prompt, as Ollama's OpenAI route does."""
        context = max(_OLLAMAS_CONTEXT, next_power_of_two(usage.input_tokens))
        is_ollama = self.endpoint.api is ApiName.OLLAMA or self._is_ollama
        if is_ollama and was_cut(usage, estimate(), context):
            quote = f"Ollama read only {usage.input_tokens:,} tokens. Raise its OLLAMA_CONTEXT_LENGTH."
            raise ServerError(Cause.CONTEXT, self.endpoint, quote)

    def _seal(self, name: str, piece: object) -> None:
        self._sealed_size += len(json.dumps(piece))
        if self._sealed_size > SEALED_CHARACTERS:
            raise Garbled(f"sent over {SEALED_CHARACTERS:,} characters of reasoning")
        self._sealed.setdefault(name, []).append(piece)


def chunk(finish_reason: str = "", /, **delta: object) -> Json:
    return {"choices": [{"delta": delta, "finish_reason": finish_reason}]}


def call_chunk(index: object, call_id: object = "", name: object = "", arguments: object = "") -> Json:
    return chunk(
        tool_calls=[{"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}]
    )


def text_and_images(message: Json) -> tuple[str, list[str]]:
    """Return a message's text, and the data URLs of its images."""
    content = message["content"] or ""
    if isinstance(content, str):
        return content, []
    return content[0]["text"], [part["image_url"]["url"] for part in content[1:]]


def with_sealed_items(messages: Sequence[Json], at: int, parts: list[Json]) -> list[Json]:
    """Put a message's reasoning back among its parts, unless a person has spoken since."""
    if not any(later["role"] == "user" for later in messages[at:]):
        for place, item in reversed(messages[at].get("sealed", {}).get("items", [])):
            parts.insert(place, item)
    return parts


def next_power_of_two(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


def was_cut(usage: Usage, estimate: int, context: int) -> bool:
    """Whether the prompt filled the context to the brim, or far less was read than was sent."""
    read = usage.input_tokens
    return (
        not usage.estimated
        and read <= context
        and (read >= context - 8 or max(read / 0.75, context) < estimate)
    )


def _joined_details(pieces: list[Json]) -> list[Json]:
    """Join the blocks of reasoning that OpenRouter streams in pieces, and wants back whole."""
    blocks: list[Json] = []
    for piece in pieces:
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(as_text(piece.get("type")))
        if field and blocks and all(blocks[-1].get(key) == piece.get(key) for key in ("type", "index")):
            text = as_text(blocks[-1].get(field)) + as_text(piece.get(field))
            blocks[-1] |= {name: value for name, value in piece.items() if value} | {field: text}
        else:
            blocks.append(dict(piece))
    return blocks
