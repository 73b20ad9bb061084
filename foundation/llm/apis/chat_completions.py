"""Chat Completions, which most servers speak. The other APIs are written as differences from it."""

import json
import re
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import AbstractContextManager

import httpx2

from foundation.llm.client import quirks
from foundation.llm.client.answer import as_object, as_objects, as_text
from foundation.llm.client.events import Garbled, NotAnApi, read_events
from foundation.llm.client.failures import Cause, ServerError
from foundation.llm.client.http import ask_server, post
from foundation.llm.servers import host_of
from foundation.llm.types import ApiName, Endpoint, Json, ModelError, Usage

SEALED_CHARACTERS = 4_000_000
# The `system_fingerprint` by which these servers are known.
_OLLAMA, _LLAMA_CPP = "fp_ollama", re.compile(r"b\d+-\w+")
_OLLAMAS_CONTEXT = 4096


class ChatCompletions:
    name = ApiName.CHAT
    has_json_mode = True
    # For an API that demands a limit on the answer's tokens.
    usual_cap: int | None = None

    def __init__(self, endpoint: Endpoint, known: Set[str]) -> None:
        self.endpoint = endpoint
        self.known = known
        # In the middle of a text, silence is a stall. Anywhere else, the model may be thinking.
        self.is_writing = False
        self._sealed: Json = {}
        self._sealed_size = 0
        self._fingerprint = ""
        self._has_tools = False

    @property
    def reader(self) -> str:
        """Names the only model that can read what this one has sealed."""
        return f"{self.name} {host_of(self.endpoint.base_url)} {self.endpoint.model}"

    def can_enforce(self, schema: Json) -> bool:
        return True

    def post(self, body: Json, stable_length: int) -> AbstractContextManager[httpx2.Response]:
        """Send a request. The system message starts with `stable_length` characters that seldom change."""
        self._has_tools = "tools" in body
        messages = [self._with_reasoning(message) for message in body["messages"]]
        return post(self.endpoint, self.name, body | {"messages": messages})

    def events(self, response: httpx2.Response) -> Iterator[object]:
        return read_events(response.iter_bytes(), response.headers.get("content-type", ""))

    def read(self, event: Json) -> Iterator[object]:
        """The chunks and signals that an event amounts to."""
        if not self._fingerprint and (fingerprint := as_text(event.get("system_fingerprint"))):
            self._fingerprint = fingerprint
            self._check_server()
        choice = next(iter(as_objects(event.get("choices"))), {})
        delta = as_object(choice.get("delta") or choice.get("message"))
        self.is_writing |= bool(delta.get("content") or delta.get("tool_calls"))
        if reasoning := as_text(delta.get("reasoning_content")):
            self._seal("reasoning_content", reasoning)
        for detail in as_objects(delta.get("reasoning_details")):
            self._seal("reasoning_details", detail)
        yield event

    def sealed(self) -> Json:
        """What the server needs back with this turn, if it calls tools."""
        joins: Json = {"reasoning_content": "".join, "reasoning_details": _joined_details, "items": list}
        return {name: joins[name](pieces) for name, pieces in self._sealed.items()}

    def check_prompt_was_whole(self, usage: Usage, estimate: Callable[[], int]) -> None:
        """Raise ServerError if the server has silently cut the prompt, as Ollama's OpenAI route does."""
        context = max(_OLLAMAS_CONTEXT, next_power_of_two(usage.input_tokens))
        is_ollama = self.endpoint.api is ApiName.OLLAMA or self._fingerprint == _OLLAMA
        if is_ollama and was_cut(usage, estimate(), context):
            quote = f"Ollama read only {usage.input_tokens:,} tokens. Raise its OLLAMA_CONTEXT_LENGTH."
            raise ServerError(Cause.CONTEXT, self.endpoint, quote)

    def _check_server(self) -> None:
        """Raise a refusal in the place of a server that answers although it drops part of a request."""
        if self._fingerprint == _OLLAMA and quirks.ONLY_CHAT not in self.known:
            raise ServerError(Cause.REQUEST, self.endpoint, "", quirks.NEEDS_API[ApiName.OLLAMA])
        if self._has_tools and _LLAMA_CPP.fullmatch(self._fingerprint) and self._template_lacks_tools():
            raise ServerError(Cause.REQUEST, self.endpoint, "", "tools are not supported")

    def _template_lacks_tools(self) -> bool:
        try:
            facts = ask_server(self.endpoint, "/props")
        except (ModelError, NotAnApi):
            return False
        return as_object(facts.get("chat_template_caps")).get("supports_tools") is False

    def _seal(self, name: str, piece: object) -> None:
        self._sealed_size += len(json.dumps(piece))
        if self._sealed_size > SEALED_CHARACTERS:
            raise Garbled(f"sent over {SEALED_CHARACTERS:,} characters of reasoning")
        self._sealed.setdefault(name, []).append(piece)

    def _with_reasoning(self, message: Json) -> Json:
        needs_field = message["role"] == "assistant" and quirks.NEEDS_REASONING in self.known
        plain = {name: value for name, value in message.items() if name != "sealed"}
        return plain | ({"reasoning_content": ""} if needs_field else {}) | as_object(message.get("sealed"))


def chunk(finish_reason: str = "", /, **delta: object) -> Json:
    return {"choices": [{"delta": delta, "finish_reason": finish_reason}]}


def call_chunk(index: object, call_id: object = "", name: object = "", arguments: object = "") -> Json:
    return chunk(
        tool_calls=[{"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}]
    )


def text_and_images(message: Json) -> tuple[str, list[str]]:
    """A message's text, and the data URLs of its images."""
    content = message["content"] or ""
    if isinstance(content, str):
        return content, []
    return content[0]["text"], [part["image_url"]["url"] for part in content[1:]]


def with_sealed_items(messages: Sequence[Json], at: int, parts: list[Json]) -> list[Json]:
    """The parts of one message, with its reasoning back in its places, unless a person has spoken since."""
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
    """OpenRouter streams each block of reasoning in pieces, and wants it back whole."""
    blocks: list[Json] = []
    for piece in pieces:
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(as_text(piece.get("type")))
        if field and blocks and all(blocks[-1].get(key) == piece.get(key) for key in ("type", "index")):
            text = as_text(blocks[-1].get(field)) + as_text(piece.get(field))
            blocks[-1] |= {name: value for name, value in piece.items() if value} | {field: text}
        else:
            blocks.append(dict(piece))
    return blocks
