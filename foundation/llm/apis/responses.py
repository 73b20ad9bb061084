"""OpenAI's Responses API. Nothing is stored at the provider, so reasoning comes and goes encrypted."""

from collections.abc import Iterator, Sequence

from foundation.llm.apis.base import Api, call_chunk, chunk, text_and_images, with_sealed_items
from foundation.llm.client import quirks
from foundation.llm.client.events import Signal
from foundation.llm.json_text import as_object, as_objects, as_text
from foundation.llm.types import ApiName, Json

_LEAST_CAP = 16
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_DELTAS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "refusal",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
}


class Responses(Api):
    name = ApiName.RESPONSES
    _is_commenting = _has_streamed_item = False
    _finished_items = 0
    _commentary = ""

    def write(self, body: Json, stable_length: int) -> Json:
        messages = body["messages"]
        items = [item for at in range(len(messages)) for item in _items(messages, at)]
        written: Json = {name: body[name] for name in ("model", "stream", "temperature") if name in body}
        written |= {"input": items, "store": False}
        if quirks.NO_REASONING_BACK not in self.known:
            written["include"] = ["reasoning.encrypted_content"]
        if "tools" in body:
            written["tools"] = [{"type": "function", **t["function"], "strict": False} for t in body["tools"]]
        if form := body.get("response_format"):
            schema = {"strict": False} | form["json_schema"] if "json_schema" in form else {}
            written["text"] = {"format": {"type": form["type"], **schema}}
        if cap := quirks.cap_in(body):
            written["max_output_tokens"] = max(cap, _LEAST_CAP)
        return written

    def read(self, event: Json) -> Iterator[object]:
        kind = as_text(event.get("type"))
        if kind in _DELTAS:
            field = "reasoning" if self._is_commenting else _DELTAS[kind]
            self._has_streamed_item, self.is_writing = True, field == "content"
            yield chunk(**{field: event.get("delta")})
        elif kind == "response.function_call_arguments.delta":
            # The finished item has the arguments, whole. These only show that the model is at work.
            self.is_writing = True
            yield Signal.PROGRESS
        elif kind == "response.output_item.added":
            self._is_commenting = as_object(event.get("item")).get("phase") == "commentary"
        elif kind == "response.output_item.done":
            yield from self._finish_item(as_object(event.get("item")))
        elif kind in _ENDINGS or event.get("object") == "response":
            yield from self._finish(as_object(event.get("response")) or event)
        else:
            yield {"error": event.get("error") or (event if kind == "error" else None)}

    def _finish_item(self, item: Json) -> Iterator[Json]:
        place, was_streamed = self._has_text + self._calls, self._has_streamed_item
        self._is_commenting = self._has_streamed_item = self.is_writing = False
        self._finished_items += 1
        text = _texts(item.get("content"), "text")
        if item.get("type") == "function_call":
            self._calls += 1
            yield call_chunk(self._calls, item.get("call_id"), item.get("name"), item.get("arguments"))
        elif item.get("type") == "reasoning":
            if item.get("encrypted_content"):
                kept = {name: item.get(name) for name in ("type", "id", "summary", "encrypted_content")}
                self._seal("items", [place, kept])
            yield chunk(reasoning="" if was_streamed else _texts(item.get("summary"), "text") or text)
        elif item.get("phase") == "commentary":
            # What it says while it works is no part of its answer.
            self._commentary = text
            self._seal("items", [place, {"role": "assistant", "content": text, "phase": "commentary"}])
            yield chunk(reasoning="" if was_streamed else text)
        elif item.get("type") == "message":
            self._has_text = True
            if not was_streamed:
                yield chunk(content=text, refusal=_texts(item.get("content"), "refusal"))

    def _finish(self, response: Json) -> Iterator[object]:
        for item in as_objects(response.get("output"))[self._finished_items :]:
            yield from self._finish_item(item)
        if not (self._has_text or self._calls):
            yield chunk(content=self._commentary)
        usage = as_object(response.get("usage"))
        reason = as_object(response.get("incomplete_details")).get("reason")
        endings = {"incomplete": reason if reason == "content_filter" else "length", "failed": "error"}
        yield chunk(endings.get(as_text(response.get("status")), "stop")) | {
            "id": response.get("id"),
            "model": response.get("model"),
            "error": response.get("error"),
            "usage": usage
            | {
                "prompt_tokens": usage.get("input_tokens"),
                "completion_tokens": usage.get("output_tokens"),
                "prompt_tokens_details": usage.get("input_tokens_details"),
            },
        }
        yield Signal.DONE


def _items(messages: Sequence[Json], at: int) -> list[Json]:
    message = messages[at]
    text, images = text_and_images(message)
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": text}]
    pictures = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in images]
    content = [{"type": "input_text", "text": text}, *pictures] if pictures else text
    said = [{"role": message["role"], "content": content}] if content else []
    calls = [
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", ())
    ]
    return with_sealed_items(messages, at, [*said, *calls])


def _texts(parts: object, field: str) -> str:
    return "".join(as_text(part.get(field)) for part in as_objects(parts))
