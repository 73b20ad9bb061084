"""Spans for agents, models and tools, named by OpenTelemetry's conventions for generative AI."""

import json
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from foundation.llm.types import Completion, Endpoint, Json, ToolCall, Usage
from foundation.observability.logs import redact
from foundation.observability.spans import Attributes, Span
from foundation.text import one_line

LONGEST_TEXT = 16_000
LONGEST_NAME = 200
# Any other server is known only by the protocol that it speaks.
_PROVIDERS = {"api.anthropic.com": "anthropic", "generativelanguage.googleapis.com": "gcp.gemini"}


def agent_attributes(workspace_id: str, name: str, task_id: str) -> Attributes:
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.id": workspace_id,
        "gen_ai.agent.name": name,
        "gen_ai.conversation.id": task_id,
    }


def chat_span(endpoint: Endpoint, body: Json) -> Span:
    span = Span(f"chat {endpoint.model}", kind="client")
    span.attributes |= _server_attributes(endpoint.base_url) | {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": endpoint.model,
        "gen_ai.request.temperature": body.get("temperature"),
        "gen_ai.request.max_tokens": body.get("max_tokens") or body.get("max_completion_tokens"),
        "gen_ai.output.type": "json" if "response_format" in body else "text",
    }
    _capture(span, "gen_ai.input.messages", lambda: json.dumps([*map(_message, body["messages"])]))
    return span


def usage_attributes(usage: Usage) -> Attributes:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
        "agentrq.usage.is_estimated": usage.estimated or None,
    }


def record_answer(span: Span, completion: Completion, *, finish_reason: str, model: str, id_: str) -> None:
    reason = one_line(finish_reason, LONGEST_NAME) or "stop"
    span.attributes |= {
        "gen_ai.response.finish_reasons": [reason],
        "gen_ai.response.model": one_line(model, LONGEST_NAME),
        "gen_ai.response.id": one_line(id_, LONGEST_NAME),
    }

    def messages() -> str:
        calls = [_call_part(call.id, call.name, call.arguments) for call in completion.tool_calls]
        parts = [*_text_parts(completion.text), *calls]
        return json.dumps([{"role": "assistant", "parts": parts, "finish_reason": reason}])

    _capture(span, "gen_ai.output.messages", messages)


def tool_span(call: ToolCall) -> Span:
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.call.id": one_line(call.id, LONGEST_NAME),
        "gen_ai.tool.type": "function",
    }
    span = Span(f"execute_tool {call.name}", attributes)
    _capture(span, "gen_ai.tool.call.arguments", lambda: _shown(call.arguments))
    return span


def record_tool_result(span: Span, text: str, *, has_failed: bool) -> None:
    span.error = "tool_error" if has_failed else ""
    _capture(span, "gen_ai.tool.call.result", lambda: _shown(text))


def _server_attributes(base_url: str) -> dict[str, Any]:
    try:
        address = urlsplit(base_url)
        host, port = address.hostname, address.port or (443 if address.scheme == "https" else 80)
    except ValueError:
        host = port = None
    provider = _PROVIDERS.get(host or "", "openai")
    return {"gen_ai.provider.name": provider, "server.address": host, "server.port": port}


def _capture(span: Span, name: str, text: Callable[[], str]) -> None:
    """Add a text to the trace, if that was asked for. The log never has it."""
    if span.recording and settings.TRACES_HOLD_TEXT:
        span.recording.add({name: text()})


def _message(message: Json) -> Json:
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "\n".join(part.get("text", "[image]") for part in content)
    if message["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": _shown(text)}]
    else:
        calls = [_call_part(call["id"], **call["function"]) for call in message.get("tool_calls", [])]
        parts = [*_text_parts(text), *calls]
    return {"role": message["role"], "parts": parts}


def _text_parts(text: str) -> list[Json]:
    return [{"type": "text", "content": _shown(text)}] if text else []


def _call_part(id_: str, name: str, arguments: str) -> Json:
    return {"type": "tool_call", "id": id_, "name": name, "arguments": _shown(arguments)}


def _shown(text: str) -> str:
    # Cut afterwards, since half of a secret would not be recognised.
    return redact(text)[:LONGEST_TEXT]
