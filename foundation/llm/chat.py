"""One answer from a model. A request is sent again only in a changed form, and never after a wait."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from foundation.llm.apis import Api, api_for
from foundation.llm.client import quirks
from foundation.llm.client.exchange import Exchange
from foundation.llm.client.failures import Cause, ServerError
from foundation.llm.client.quirks import NO_TOOLS, Workaround, count_images  # noqa: F401
from foundation.llm.client.request import build_body, schema_text
from foundation.llm.json_text import is_json
from foundation.llm.types import (
    AnswerFormat,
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
)
from foundation.prompts import render_prompt
from foundation.text import storable

# In tokens. A budget's cap is raised no further than this.
LONGEST_ANSWER = 131_072


def complete(endpoint: Endpoint, request: ChatRequest, listener: Listener | None = None) -> Completion:
    """Raises ModelError. Whether and when to try again is the caller's decision."""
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
        return api_for(self.endpoint, self._known())

    @property
    def _stable_length(self) -> int:
        """Of the first system message. What often changes goes in a second."""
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
        trimmed = trim(self._request.messages)
        if trimmed is None:
            raise ModelError(
                Failure.TOO_LONG,
                f"The request is too long for the context of “{self.endpoint.model}”, even without examples "
                f"and old tool results. Shorten it, or use a model with a larger context. {error.quote}",
            ) from None
        self._request = replace(self._request, messages=trimmed.messages)
        self._listener.noted(trimmed.note)

    def _drop_budget_cap(self, error: ServerError, body: Json) -> bool:
        """It may be all that the server objects to, whether or not the server says so."""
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
        schema = "" if in_prompt else schema_text(answer_format.schema)
        request = render_prompt("llm/repair", problem=invalid.problem, schema=schema)
        return Message("assistant", invalid.text), Message("user", request)


# Shortens a conversation that does not fit the model's context.


@dataclass(frozen=True)
class Trimmed:
    messages: tuple[Message, ...]
    note: str


def trim(messages: Sequence[Message]) -> Trimmed | None:
    """Removes half of what can go, so that a few tries reach the shortest form. None if nothing can."""
    placeholder = render_prompt("llm/trimmed")
    if results := _first_half(_old_results(messages, longer_than=len(placeholder))):
        # The message itself stays, since every tool call must have a result.
        kept = (replace(m, content=placeholder) if at in results else m for at, m in enumerate(messages))
        return Trimmed(tuple(kept), _note(len(results), "old tool result"))
    examples = [at for at, message in enumerate(messages) if message.is_example and message.role != "system"]
    if pairs := _first_half(examples[::2]):
        dropped = examples[: 2 * len(pairs)]
        kept = (message for at, message in enumerate(messages) if at not in dropped)
        return Trimmed(tuple(kept), _note(len(pairs), "example"))
    if any(message.shorter for message in messages):
        note = "The request was too long for the model, so it was given less of the attached files."
        return Trimmed(tuple(message.shorter or message for message in messages), note)
    return None


def _old_results(messages: Sequence[Message], longer_than: int) -> list[int]:
    """The results that the model has already read and answered."""
    last_answer = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=0)
    earlier = enumerate(messages[:last_answer])
    return [at for at, message in earlier if message.role == "tool" and len(message.content) > longer_than]


def _first_half(positions: list[int]) -> list[int]:
    return positions[: math.ceil(len(positions) / 2)]


def _note(count: int, noun: str) -> str:
    what = f"1 {noun} was" if count == 1 else f"{count} {noun}s were"
    return f"The request was too long for the model, so {what} left out."
