"""Ollama's own API. Unlike its OpenAI route, it can size the context, and refuse a prompt that won't fit."""

import json
from collections.abc import Callable, Iterator

import httpx2

from foundation.llm.apis.base import Api, call_chunk, chunk, next_power_of_two, text_and_images, was_cut
from foundation.llm.client import quirks
from foundation.llm.client.events import Signal, read_json_lines
from foundation.llm.client.failures import Cause, ServerError
from foundation.llm.client.http import ask_server
from foundation.llm.client.quirks import USUAL_TOKENS, count_images, without_image_data
from foundation.llm.json_text import as_object, as_objects, as_text
from foundation.llm.types import ApiName, Json, Usage

# In tokens: what is kept free for the answer at first, and after that has proved too little.
_USUAL_ROOM, _LARGE_ROOM = 4096, 16_384


class Ollama(Api):
    name = ApiName.OLLAMA
    _context = 0
    _can_grow = False

    def write(self, body: Json, stable_length: int) -> Json:
        facts = ask_server(self.endpoint, "/api/show", {"model": self.endpoint.model})
        # It would answer as if it had seen them.
        if count_images(body) and "vision" not in facts.get("capabilities", ["vision"]):
            raise ServerError(Cause.REQUEST, self.endpoint, "", "images are not supported")
        self._size_context(body, facts)
        options = {"num_ctx": self._context, "num_predict": quirks.cap_in(body)}
        options["temperature"] = body.get("temperature")
        calls = (call for message in body["messages"] for call in message.get("tool_calls", ()))
        names = {call["id"]: call["function"]["name"] for call in calls}
        written = {name: body[name] for name in ("model", "tools") if name in body} | {
            "messages": [_message(message, names) for message in body["messages"]],
            "stream": "stream" in body,
            "options": {name: value for name, value in options.items() if value is not None},
            "truncate": False,
            "shift": False,
        }
        if form := body.get("response_format"):
            written["format"] = form["json_schema"]["schema"] if "json_schema" in form else "json"
        return written

    def events(self, response: httpx2.Response) -> Iterator[object]:
        return read_json_lines(response.iter_bytes())

    def read(self, event: Json) -> Iterator[object]:
        message = as_object(event.get("message"))
        if thinking := as_text(message.get("thinking")):
            self._seal("reasoning_content", thinking)
        yield chunk(content=message.get("content"), reasoning=thinking) | {"error": event.get("error")}
        for call in as_objects(message.get("tool_calls")):
            self._calls += 1
            function = as_object(call.get("function"))
            yield call_chunk(self._calls, call.get("id"), function.get("name"), function.get("arguments"))
        if event.get("done"):
            usage = {
                "prompt_tokens": event.get("prompt_eval_count"),
                "completion_tokens": event.get("eval_count"),
            }
            yield chunk(as_text(event.get("done_reason")) or "stop") | {"usage": usage}
            yield Signal.DONE

    def check_prompt_was_whole(self, usage: Usage, estimate: Callable[[], int]) -> None:
        """Raise if the prompt was cut, as old versions do regardless, or the answer ran out of room."""
        is_full = usage.input_tokens + usage.output_tokens >= self._context
        if was_cut(usage, estimate(), self._context) or (is_full and self._can_grow):
            raise ServerError(Cause.CONTEXT, self.endpoint, f"Its context holds {self._context:,} tokens.")

    def _size_context(self, body: Json, facts: Json) -> None:
        """Choose a context. It takes memory and a change reloads the model, so it only grows, in steps."""
        size = len(json.dumps(without_image_data(body), ensure_ascii=False).encode(errors="replace"))
        for_images = USUAL_TOKENS * count_images(body)
        # No token is shorter than a byte, and few are shorter than three.
        usual, large = size // 3 + for_images + _USUAL_ROOM, size + for_images + _LARGE_ROOM
        wanted = next_power_of_two(large if quirks.LARGER_CONTEXT in self.known else usual)
        lengths = (
            n for name, n in as_object(facts.get("model_info")).items() if name.endswith(".context_length")
        )
        most = next((length for length in lengths if isinstance(length, int)), large)
        self._context = min(max(wanted, self._loaded_context()), most)
        self._can_grow = self._context < min(large, most) and quirks.LARGER_CONTEXT not in self.known

    def _loaded_context(self) -> int:
        names = (self.endpoint.model, f"{self.endpoint.model}:latest")
        try:
            loaded = as_objects(ask_server(self.endpoint, "/api/ps").get("models"))
        except ServerError:
            return 0
        lengths = (model.get("context_length") for model in loaded if model.get("name") in names)
        return next((length for length in lengths if isinstance(length, int)), 0)


def _message(message: Json, tool_names: dict[str, str]) -> Json:
    text, images = text_and_images(message)
    calls = [
        {
            "id": call["id"],
            "function": call["function"] | {"arguments": json.loads(call["function"]["arguments"])},
        }
        for call in message.get("tool_calls", ())
    ]
    optional = {
        "images": [url.partition(",")[2] for url in images],
        "thinking": message.get("sealed", {}).get("reasoning_content"),
        "tool_calls": calls,
        "tool_name": tool_names.get(message.get("tool_call_id", "")),
    }
    return {"role": message["role"], "content": text} | {
        name: value for name, value in optional.items() if value
    }
