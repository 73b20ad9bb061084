"""Anthropic's Messages API, with marks for its prompt cache."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from foundation.llm.apis.base import (
    Api,
    call_chunk,
    chunk,
    text_and_images,
    with_sealed_items,
)
from foundation.llm.client import quirks
from foundation.llm.client.events import Signal
from foundation.llm.formats import can_be_closed
from foundation.llm.json_text import as_object, as_objects, as_text
from foundation.llm.types import ApiName, Json

# For a model that has refused the usual cap.
_LOW_CAP = 8192
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass
class Messages(Api):
    name = ApiName.MESSAGES
    has_json_mode = False
    usual_cap = 32_000
    _block: Json = field(default_factory=dict)
    _deltas: list[Json] = field(default_factory=list)
    _usage: Json = field(default_factory=dict)

    def can_enforce(self, schema: Json) -> bool:
        return can_be_closed(schema)

    def write(self, body: Json, stable_length: int) -> Json:
        messages = body["messages"]
        written: Json = {name: body[name] for name in ("model", "stream") if name in body}
        written |= {"max_tokens": quirks.cap_in(body) or _LOW_CAP}
        if messages[0]["role"] == "system":
            system, messages = messages[0]["content"], messages[1:]
            stable = [block | _CACHE_MARK for block in _text_blocks(system[:stable_length])]
            written["system"] = [*stable, *_text_blocks(system[stable_length:].lstrip())]
        written["messages"] = _turns(messages)
        # Writing to the cache costs extra, so a conversation goes there only once it has proved to be a loop.
        if any(message["role"] == "tool" for message in messages):
            written["messages"][-1]["content"][-1] |= _CACHE_MARK
        if "tools" in body:
            written["tools"] = [_tool(**tool["function"]) for tool in body["tools"]]
        if form := body.get("response_format"):
            from anthropic import transform_schema

            schema = transform_schema(form["json_schema"]["schema"])
            written["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return written

    def read(self, event: Json) -> Iterator[object]:
        delta = as_object(event.get("delta"))
        match event.get("type"):
            case "message_start":
                yield self._progress(as_object(event.get("message")))
            case "content_block_start":
                yield self._open(as_object(event.get("content_block")))
            case "content_block_delta":
                self._deltas.append(delta)
                if self._block.get("type") == "tool_use":
                    yield call_chunk(self._calls, arguments=delta.get("partial_json"))
                else:
                    yield chunk(content=delta.get("text"), reasoning=delta.get("thinking"))
            case "content_block_stop":
                yield self._close()
            case "message_delta":
                yield self._progress(delta | {"usage": event.get("usage")})
            case "message_stop":
                yield Signal.DONE
            case "message":
                for block in as_objects(event.get("content")):
                    yield from (self._open(block), self._close())
                yield self._progress(event)
            case _:
                yield {"error": event.get("error")}

    def _open(self, block: Json) -> Json:
        self._block, self._deltas = block, []
        self.is_writing = block.get("type") == "text"
        if block.get("type") == "tool_use":
            self._calls += 1
            return call_chunk(self._calls, block.get("id"), block.get("name"), block.get("input") or "")
        self._has_text |= self.is_writing
        return chunk(content=block.get("text"), reasoning=block.get("thinking"))

    def _close(self) -> Json:
        block, self.is_writing = self._block, False
        if block.get("type") == "thinking":
            for name in ("thinking", "signature"):
                block[name] = "".join(as_text(piece.get(name)) for piece in (block, *self._deltas))
        if block.get("type") in ("thinking", "redacted_thinking"):
            self._seal("items", [self._has_text + self._calls, block])
        return chunk()

    def _progress(self, message: Json) -> Json:
        """Translate usage. Its counts are running totals, and its input leaves out the cache's part."""
        self._usage |= {name: count for name, count in as_object(message.get("usage")).items() if count}
        counts = map(self._usage.get, _INPUT_COUNTS)
        fresh, read, written = (count if isinstance(count, int) else 0 for count in counts)
        usage = self._usage | {
            "prompt_tokens": fresh + read + written,
            "completion_tokens": self._usage.get("output_tokens") if message.get("stop_reason") else 0,
            "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        }
        head = {"id": message.get("id"), "model": message.get("model"), "usage": usage}
        explanation = as_object(message.get("stop_details")).get("explanation")
        return chunk(as_text(message.get("stop_reason")), refusal=explanation) | head


def _turns(messages: Sequence[Json]) -> list[Json]:
    """Group messages into turns. Results of tools are the user's, with whatever a person said next."""
    sides = groupby(range(len(messages)), key=lambda at: messages[at]["role"] == "assistant")
    return [
        {
            "role": "assistant" if is_own else "user",
            "content": [b for at in run for b in _blocks(messages, at)],
        }
        for is_own, run in sides
    ]


def _blocks(messages: Sequence[Json], at: int) -> list[Json]:
    message = messages[at]
    text, images = text_and_images(message)
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": _call_id(message["tool_call_id"]), "content": text}]
    calls = [_call(call["id"], **call["function"]) for call in message.get("tool_calls", ())]
    return with_sealed_items(messages, at, [*map(_image, images), *_text_blocks(text), *calls])


def _text_blocks(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text.strip() else []


def _image(url: str) -> Json:
    mime_type, _, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": mime_type, "data": data}}


def _call(call_id: str, name: str, arguments: str) -> Json:
    return {"type": "tool_use", "id": _call_id(call_id), "name": name, "input": json.loads(arguments)}


def _call_id(call_id: str) -> str:
    """Make an id acceptable. The call may be another model's, from before a change of models."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", call_id)


def _tool(name: str, description: str, parameters: Json) -> Json:
    return {"name": name, "description": description, "input_schema": parameters}
