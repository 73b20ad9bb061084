"""Writes a request in the form of Chat Completions, without what this model's server cannot take."""

import json
import re
from collections.abc import Iterable, Set
from dataclasses import replace

from foundation.llm.apis import Api
from foundation.llm.client import quirks
from foundation.llm.client.quirks import content_with
from foundation.llm.formats import qualifies_as_strict
from foundation.llm.json_text import is_json
from foundation.llm.types import ChatRequest, Json, Message, ToolCall, ToolSpec
from foundation.prompts import render_prompt
from foundation.text import storable


def build_body(api: Api, request: ChatRequest) -> Json:
    known, response_format = api.known, _response_format(request, api)
    messages = list(request.messages)
    if request.answer_format and "json_schema" not in response_format:
        schema = schema_text(request.answer_format.schema)
        messages.append(Message("system", render_prompt("llm/schema", schema=schema)))
    body: Json = {
        "model": api.endpoint.model,
        "messages": [_message(m, api) for m in _arranged(messages, known)],
    }
    if request.tools and quirks.NO_TOOLS not in known:
        body["tools"] = [_tool(tool) for tool in request.tools]
        if quirks.NO_THINKING_WITH_TOOLS in known:
            body["reasoning_effort"] = "none"
    if response_format:
        body["response_format"] = response_format
    return body | _parameters(replace(request, max_tokens=request.max_tokens or api.usual_cap), known)


def without_sealed(body: Json) -> Json:
    """For records and estimates. Sealed reasoning is the provider's, and mostly not even text."""
    messages = [{name: value for name, value in m.items() if name != "sealed"} for m in body["messages"]]
    return body | {"messages": messages}


def schema_text(schema: Json) -> str:
    return json.dumps(schema, ensure_ascii=False)


def _parameters(request: ChatRequest, known: Set[str]) -> Json:
    parameters: Json = {}
    if quirks.NO_STREAM not in known:
        parameters["stream"] = True
        if quirks.NO_STREAM_OPTIONS not in known:
            parameters["stream_options"] = {"include_usage": True}
    if request.temperature is not None and quirks.NO_TEMPERATURE not in known:
        parameters["temperature"] = request.temperature
    if request.max_tokens is not None and quirks.NO_MAX_TOKENS not in known:
        name = "max_completion_tokens" if quirks.RENAMED_MAX_TOKENS in known else "max_tokens"
        parameters[name] = request.max_tokens
    return parameters


def _response_format(request: ChatRequest, api: Api) -> Json:
    known = api.known
    sends_tools = request.tools and quirks.NO_TOOLS not in known
    if not request.answer_format or (sends_tools and quirks.NO_FORMAT_WITH_TOOLS in known):
        return {}
    schema = request.answer_format.schema
    if quirks.NO_JSON_SCHEMA not in known and api.can_enforce(schema):
        strict = {"strict": True} if qualifies_as_strict(schema) else {}
        return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, **strict}}
    # JSON mode forces an object, which a schema for a list would never accept.
    if api.has_json_mode and quirks.NO_JSON_OBJECT not in known and schema.get("type", "object") == "object":
        return {"type": "json_object"}
    return {}


def _arranged(messages: list[Message], known: Set[str]) -> list[Message]:
    """One system message first, then turns that alternate: some chat templates take nothing else."""
    system = [message for message in messages if message.role == "system"]
    turns = [message for message in messages if message.role != "system"]
    if quirks.NO_SYSTEM_ROLE in known:
        system = [replace(message, role="user") for message in system]
    if quirks.NO_TOOLS in known or quirks.CALLS_AS_TEXT in known:
        turns = [_without_tools(message) for message in turns]
    if quirks.NO_IMAGES in known:
        turns = [_without_images(message) for message in turns]
    return _merged(m for m in system + turns if m.content or m.tool_calls or m.role == "tool")


def _merged(messages: Iterable[Message]) -> list[Message]:
    merged: list[Message] = []
    for message in messages:
        if merged and merged[-1].role == message.role != "tool" and not merged[-1].tool_calls:
            last = merged.pop()
            content, images = _joined(last.content, message.content), last.images + message.images
            message = replace(message, content=content, images=images)
        merged.append(message)
    return merged


def _joined(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)


def _without_tools(message: Message) -> Message:
    if message.role == "tool":
        return Message("user", _joined(render_prompt("llm/tool_result"), message.content))
    calls = (render_prompt("llm/tool_call", tool=c.name, arguments=c.arguments) for c in message.tool_calls)
    return Message(message.role, _joined(message.content, *calls))


def _without_images(message: Message) -> Message:
    if not message.images:
        return message
    notice = render_prompt("llm/images_left_out", names=[image.name for image in message.images])
    return replace(message, content=_joined(message.content, notice), images=())


def _message(message: Message, api: Api) -> Json:
    written: Json = {"role": message.role, "content": storable(message.content)}
    if message.images:
        written["content"] = content_with(written["content"], message.images)
    seals = json.loads(message.sealed or "{}")
    if message.tool_calls:
        is_own = not seals or api.reader in seals
        written["content"] = written["content"] or None
        written["tool_calls"] = [
            _tool_call(c if is_own else replace(c, extra="")) for c in message.tool_calls
        ]
    if quirks.NO_REASONING_BACK not in api.known and (sealed := seals.get(api.reader)):
        written["sealed"] = sealed
    if message.role == "tool":
        written["tool_call_id"] = message.tool_call_id
    return written


def _tool_call(call: ToolCall) -> Json:
    # Servers check earlier calls too, and would refuse the whole request over the model's own mistake.
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.name[:64]) or "unnamed"
    usable = call.arguments.lstrip().startswith("{") and is_json(call.arguments)
    function = {"name": name, "arguments": storable(call.arguments) if usable else "{}"}
    extra = {"extra_content": json.loads(call.extra)} if call.extra else {}
    return {"id": call.id, "type": "function", "function": function, **extra}


def _tool(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}
