"""One scripted answer, as each API streams it."""

import json
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Stream = Iterator[Json | str]

TICK = 0.01
DONE = "data: [DONE]\n\n"
KEEP_ALIVE = ": keep-alive\n\n"


@dataclass
class Reply:
    """A well-formed streamed answer."""

    text: str = ""
    reasoning: str = ""
    # Arguments are a dict, or text that is sent as it is.
    tool_calls: Sequence[tuple[str, Json | str]] = ()
    # In the words of Chat Completions.
    finish_reason: str | None = None
    # Input and output tokens, or the API's whole usage object. None reports no usage.
    usage: tuple[int, int] | Json | None = (10, 5)
    # The text is streamed; the answer finishes only once this is set.
    hold: threading.Event | None = None
    # Whether comment lines are sent while holding.
    keep_alive: bool = True
    piece_size: int = 16

    def pieces(self, text: str) -> list[str]:
        return [text[start : start + self.piece_size] for start in range(0, len(text), self.piece_size)]

    def calls(self, number: int) -> list[tuple[str, str, str]]:
        """The id, the name and the arguments of each call in the answer to the request of that number."""
        return [
            (f"call_{number}_{index}", name, given if isinstance(given, str) else json.dumps(given))
            for index, (name, given) in enumerate(self.tool_calls)
        ]

    def holding(self, keep_alive: str = KEEP_ALIVE) -> Iterator[str]:
        while self.hold and not self.hold.wait(TICK):
            yield keep_alive if self.keep_alive else ""


def sealed(reasoning: str) -> str:
    """What a provider gives out with its reasoning, and wants back."""
    return f"sealed-{reasoning.encode().hex()}"


def chunk(finish_reason: str | None = None, **delta: Any) -> Json:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    head = {"id": "chat-1", "object": "chat.completion.chunk", "created": 0, "model": "test-model"}
    return head | {"choices": [choice]}


def chat_stream(reply: Reply, number: int) -> Stream:
    yield chunk(role="assistant", content="")
    for name, text in (("reasoning_content", reply.reasoning), ("content", reply.text)):
        yield from (chunk(**{name: piece}) for piece in reply.pieces(text))
    yield from reply.holding()
    for index, (call_id, name, arguments) in enumerate(reply.calls(number)):
        function = {"name": name, "arguments": ""}
        yield chunk(tool_calls=[{"index": index, "id": call_id, "type": "function", "function": function}])
        for half in _halves(arguments):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": half}}])
    yield chunk(reply.finish_reason or ("tool_calls" if reply.tool_calls else "stop"))
    if isinstance(usage := reply.usage, tuple):
        usage = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    if usage:
        yield chunk() | {"choices": [], "usage": usage}
    yield DONE


def responses_stream(reply: Reply, number: int) -> Stream:
    for sequence, event in enumerate(_response_events(reply, number)):
        yield event | {"sequence_number": sequence} if isinstance(event, dict) else event


def _response_events(reply: Reply, number: int) -> Stream:
    response = {"id": f"resp_{number}", "object": "response", "created_at": 0, "model": "test-model"}
    response |= {"output": [], "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    yield {"type": "response.created", "response": response | {"status": "in_progress"}}
    items = []
    for index, (opening, deltas, item) in enumerate(_response_items(reply, number)):
        yield {"type": "response.output_item.added", "output_index": index, "item": item | opening}
        yield from (delta | {"item_id": item["id"], "output_index": index} for delta in deltas)
        if item["type"] == "message":
            yield from reply.holding()
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
        items.append(item)
    yield from reply.holding()
    if isinstance(usage := reply.usage, tuple):
        usage = {"input_tokens": usage[0], "output_tokens": usage[1], "total_tokens": sum(usage)}
        usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
        usage["output_tokens_details"] = {"reasoning_tokens": 0}
    reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(reply.finish_reason)
    status = "incomplete" if reason else "completed"
    ending = {"status": status, "incomplete_details": reason and {"reason": reason}}
    yield {"type": f"response.{status}", "response": response | ending | {"output": items, "usage": usage}}


def _response_items(reply: Reply, number: int) -> Iterator[tuple[Json, list[Json], Json]]:
    """Of each item: how it differs when it opens, its deltas, and its last form."""
    if reply.reasoning:
        kind = {"type": "response.reasoning_summary_text.delta", "summary_index": 0}
        item = {"type": "reasoning", "id": f"rs_{number}", "encrypted_content": sealed(reply.reasoning)}
        item["summary"] = [{"type": "summary_text", "text": reply.reasoning}]
        opening = {"summary": [], "encrypted_content": None}
        yield opening, [kind | {"delta": piece} for piece in reply.pieces(reply.reasoning)], item
    if reply.text:
        kind = {"type": "response.output_text.delta", "content_index": 0, "logprobs": []}
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
        item["content"] = [{"type": "output_text", "text": reply.text, "annotations": []}]
        opening = {"content": [], "status": "in_progress"}
        yield opening, [kind | {"delta": piece} for piece in reply.pieces(reply.text)], item
    for call_id, name, arguments in reply.calls(number):
        kind = {"type": "response.function_call_arguments.delta"}
        item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": name}
        deltas = [kind | {"delta": half} for half in _halves(arguments)]
        yield {"arguments": ""}, deltas, item | {"arguments": arguments}


def messages_stream(reply: Reply, number: int) -> Stream:
    usage = reply.usage or (0, 0)
    usage = {"input_tokens": usage[0], "output_tokens": usage[1]} if isinstance(usage, tuple) else usage
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "test-model"}
    message |= {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
    yield {"type": "message_start", "message": message}
    ping = 'event: ping\ndata: {"type": "ping"}\n\n'
    for index, (block, deltas) in enumerate(_message_blocks(reply, number)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        if block["type"] == "text":
            yield from reply.holding(ping)
        yield {"type": "content_block_stop", "index": index}
    yield from reply.holding(ping)
    reason = {"length": "max_tokens", "content_filter": "refusal"}.get(reply.finish_reason)
    delta = {"stop_reason": reason or ("tool_use" if reply.tool_calls else "end_turn")}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": usage["output_tokens"]}}
    yield {"type": "message_stop"}


def _message_blocks(reply: Reply, number: int) -> Iterator[tuple[Json, list[Json]]]:
    if reply.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in reply.pieces(reply.reasoning)]
        deltas.append({"type": "signature_delta", "signature": sealed(reply.reasoning)})
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if reply.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in reply.pieces(reply.text)]
        yield {"type": "text", "text": ""}, deltas
    for call_id, name, arguments in reply.calls(number):
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(arguments)]
        yield {"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas


def ollama_stream(reply: Reply, number: int) -> Stream:
    def line(message: Json, **rest: Any) -> str:
        message = {"role": "assistant", "content": ""} | message
        return json.dumps({"model": "test-model", "message": message, "done": False} | rest) + "\n"

    for name, text in (("thinking", reply.reasoning), ("content", reply.text)):
        yield from (line({name: piece}) for piece in reply.pieces(text))
    yield from reply.holding("")
    for call_id, name, arguments in reply.calls(number):
        function = {"name": name, "arguments": json.loads(arguments)}
        yield line({"tool_calls": [{"id": call_id, "function": function}]})
    sent, received = reply.usage or (0, 0)
    reason = reply.finish_reason or "stop"
    yield line({}, done=True, done_reason=reason, prompt_eval_count=sent, eval_count=received)


def _halves(text: str) -> tuple[str, str]:
    return text[: len(text) // 2], text[len(text) // 2 :]


STREAMS = {
    "chat": chat_stream,
    "responses": responses_stream,
    "messages": messages_stream,
    "ollama": ollama_stream,
}
