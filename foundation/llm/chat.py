"""Gets one answer from a model. A request is sent again only in a changed form, and never after a wait."""

import json
import math
import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from foundation.llm.apis.base import Api
from foundation.llm.apis.chat_completions import ChatCompletions
from foundation.llm.apis.messages import Messages
from foundation.llm.apis.ollama import Ollama
from foundation.llm.apis.responses import Responses
from foundation.llm.client import quirks
from foundation.llm.client.exchange import Exchange
from foundation.llm.client.failures import Cause, ServerError
from foundation.llm.client.quirks import Workaround, content_with, count_images
from foundation.llm.formats import qualifies_as_strict
from foundation.llm.json_text import is_json
from foundation.llm.types import (
    AnswerFormat,
    ApiName,
    ChatRequest,
    Completion,
    Ending,
    Endpoint,
    Failure,
    InvalidAnswer,
    Json,
    Listener,
    Message,
    ModelError,
    ToolCall,
)
from foundation.prompts import render_prompt
from foundation.text import storable

# In tokens. A budget's cap is raised no further than this.
LONGEST_ANSWER = 131_072
_APIS: dict[ApiName, type[Api]] = {api.name: api for api in (ChatCompletions, Responses, Messages, Ollama)}


def complete(endpoint: Endpoint, request: ChatRequest, listener: Listener | None = None) -> Completion:
    """Get one answer, or raise ModelError. Whether and when to try again is the caller's decision."""
    return Chat(endpoint, request, listener or Listener()).complete()


class Chat:
    def __init__(self, endpoint: Endpoint, request: ChatRequest, listener: Listener) -> None:
        # Its quirks grow with what has been learned.
        self.endpoint = endpoint
        self._request = request
        self._listener = listener
        self._workarounds: list[Workaround] = []

    def complete(self) -> Completion:
        completion = self._checked(self._send())
        self._learn()
        if completion.ending is Ending.INVALID and self._request.answer_format:
            return self._repaired(completion, self._request.answer_format)
        return completion

    def _send(self, *extra: Message) -> Completion:
        # This ends: each round adds a new quirk, halves what can be trimmed, or doubles the cap.
        longest = self._request.max_tokens or LONGEST_ANSWER
        while True:
            body = self._body(*extra)
            if (cap := self._listener.reserve(body, longest)) is not None:
                body = self._body(*extra, cap=cap)
            exchange = Exchange(api := self._api(), body, self._listener, cap, self._stable_length)
            try:
                completion = exchange.run()
            except ServerError as error:
                self._adapt(error, body, api, has_budget_cap=cap is not None)
                continue
            if not exchange.was_cut_by_cap or cap == longest:
                return completion
            self._listener.noted(f"The answer outgrew the {cap:,} tokens reserved for it, so it needs more.")

    def _body(self, *extra: Message, cap: int | None = None) -> Json:
        messages = self._request.messages + extra
        request = replace(self._request, messages=messages, max_tokens=cap or self._request.max_tokens)
        return build_body(self._api(), request)

    def _api(self) -> Api:
        """Make a translator to the API that the server has asked for, or else the endpoint's own."""
        known = self._known()
        asked_for = (name for name, quirk in quirks.NEEDS_API.items() if quirk in known)
        name = ApiName.CHAT if quirks.ONLY_CHAT in known else next(asked_for, self.endpoint.api)
        return _APIS[name](self.endpoint, known)

    @property
    def _stable_length(self) -> int:
        """The length of the first system message. What often changes goes in a second."""
        return next((len(m.content) for m in self._request.messages if m.role == "system"), 0)

    def _known(self) -> frozenset[str]:
        return self.endpoint.quirks | {workaround.quirk for workaround in self._workarounds}

    def _adapt(self, error: ServerError, body: Json, api: Api, *, has_budget_cap: bool) -> None:
        if self._adopt(quirks.for_refusal(error, body, api.name, api.known)):
            return
        if has_budget_cap and self._drop_budget_cap(error, body):
            return
        may_be_images = error.cause is Cause.REQUEST and count_images(body)
        if may_be_images and self._adopt(Workaround(quirks.NO_IMAGES, lasting=False)):
            return
        if error.cause is not Cause.CONTEXT:
            raise error
        self._remember({quirks.SHORT_CONTEXT})
        if (trimmed := trim(self._request.messages)) is None:
            raise ModelError(
                Failure.TOO_LONG,
                f"The request is too long for the context of “{self.endpoint.model}”, even without examples "
                f"and old tool results. Shorten it, or use a model with a larger context. {error.quote}",
            ) from None
        messages, note = trimmed
        self._request = replace(self._request, messages=messages)
        self._listener.noted(note)

    def _drop_budget_cap(self, error: ServerError, body: Json) -> bool:
        """Stop sending the budget's cap, which may be all that the server objects to, whatever it says."""
        is_budget_cap = bool(quirks.cap_in(body)) and self._request.max_tokens is None
        may_help = is_budget_cap and error.cause in (Cause.CONTEXT, Cause.REQUEST)
        return may_help and self._adopt(Workaround(quirks.NO_MAX_TOKENS, lasting=False))

    def _adopt(self, workaround: Workaround | None) -> bool:
        if workaround is None or workaround.quirk in self._known():
            return False
        self._workarounds.append(workaround)
        self._listener.noted(quirks.NOTES[workaround.quirk])
        return True

    def _learn(self) -> None:
        self._remember({each.quirk for each in self._workarounds if each.lasting})

    def _remember(self, found: set[str]) -> None:
        learned = self.endpoint.quirks | found
        if learned != self.endpoint.quirks:
            self.endpoint = replace(self.endpoint, quirks=learned)
            self._listener.learned(learned)

    def _checked(self, completion: Completion) -> Completion:
        answer_format = self._request.answer_format
        is_using_tools = completion.tool_calls and self._request.tools
        if not answer_format or completion.ending is not Ending.COMPLETE or is_using_tools:
            return completion
        try:
            return replace(completion, text=storable(answer_format.read(completion.text)))
        except InvalidAnswer as error:
            return replace(completion, ending=Ending.INVALID, problem=storable(str(error)))

    def _repaired(self, invalid: Completion, answer_format: AnswerFormat) -> Completion:
        self._listener.noted(f"The model was asked to repair its answer. {invalid.problem}")
        self._adopt(quirks.for_ignored_format(self._body(), answer_is_json=is_json(invalid.text)))
        try:
            second = self._checked(self._send(*self._repair_turns(invalid, answer_format)))
        except ModelError as error:
            if error.failure in (Failure.TOO_LONG, Failure.REJECTED):
                return invalid
            raise
        if second.ending is Ending.COMPLETE:
            self._learn()
        elif second.ending is not Ending.INVALID:
            return invalid
        return replace(second, reasoning=second.reasoning or invalid.reasoning)

    def _repair_turns(self, invalid: Completion, answer_format: AnswerFormat) -> tuple[Message, Message]:
        in_prompt = "json_schema" not in self._body().get("response_format", {})
        schema = "" if in_prompt else json.dumps(answer_format.schema, ensure_ascii=False)
        request = render_prompt("llm/repair", problem=invalid.problem, schema=schema)
        return Message("assistant", invalid.text), Message("user", request)


def trim(messages: Sequence[Message]) -> tuple[tuple[Message, ...], str] | None:
    """Shorten a conversation by half of what can go, with a note that says so. None if nothing can."""
    placeholder = render_prompt("llm/trimmed")
    if results := _first_half(_old_results(messages, longer_than=len(placeholder))):
        # The message itself stays, since every tool call must have a result.
        kept = (replace(m, content=placeholder) if at in results else m for at, m in enumerate(messages))
        return tuple(kept), _note(len(results), "old tool result")
    examples = [at for at, message in enumerate(messages) if message.is_example and message.role != "system"]
    if pairs := _first_half(examples[::2]):
        dropped = examples[: 2 * len(pairs)]
        kept = (message for at, message in enumerate(messages) if at not in dropped)
        return tuple(kept), _note(len(pairs), "example")
    if any(message.shorter for message in messages):
        note = "The request was too long for the model, so it was given less of the attached files."
        return tuple(message.shorter or message for message in messages), note
    return None


def _old_results(messages: Sequence[Message], longer_than: int) -> list[int]:
    """Find the results that the model has already read and answered."""
    last_answer = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=0)
    earlier = enumerate(messages[:last_answer])
    return [at for at, message in earlier if message.role == "tool" and len(message.content) > longer_than]


def _first_half(positions: list[int]) -> list[int]:
    return positions[: math.ceil(len(positions) / 2)]


def _note(count: int, noun: str) -> str:
    what = f"1 {noun} was" if count == 1 else f"{count} {noun}s were"
    return f"The request was too long for the model, so {what} left out."


def build_body(api: Api, request: ChatRequest) -> Json:
    """Write a request in the form of Chat Completions, without what this model's server cannot take."""
    known, response_format = api.known, _response_format(request, api)
    messages = list(request.messages)
    if request.answer_format and "json_schema" not in response_format:
        schema = json.dumps(request.answer_format.schema, ensure_ascii=False)
        messages.append(Message("system", render_prompt("llm/schema", schema=schema)))
    body: Json = {
        "model": api.endpoint.model,
        "messages": [_message(m, api) for m in _arranged(messages, known)],
    }
    if request.tools and quirks.NO_TOOLS not in known:
        body["tools"] = [{"type": "function", "function": vars(tool).copy()} for tool in request.tools]
        if quirks.NO_THINKING_WITH_TOOLS in known:
            body["reasoning_effort"] = "none"
    if response_format:
        body["response_format"] = response_format
    return body | _parameters(replace(request, max_tokens=request.max_tokens or api.usual_cap), known)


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
    """Put one system message first, then turns that alternate: some chat templates take nothing else."""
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
