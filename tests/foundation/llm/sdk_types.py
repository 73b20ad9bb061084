"""Holds requests and answers to the types of the vendors' own SDKs."""

from collections.abc import Iterator
from functools import cache

from anthropic.types import RawMessageStreamEvent
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

REQUESTS = {
    "chat": CompletionCreateParamsStreaming,
    "responses": ResponseCreateParamsStreaming,
    "messages": MessageCreateParamsStreaming,
}
EVENTS = {"chat": ChatCompletionChunk, "responses": ResponseStreamEvent, "messages": RawMessageStreamEvent}


@cache
def _adapter(api, *, for_requests):
    return TypeAdapter((REQUESTS if for_requests else EVENTS)[api])


def check_request(api, body):
    """Validation drops a key that the type doesn't have, so an unknown one makes a difference."""
    assert _in_full(_adapter(api, for_requests=True).validate_python(body)) == body


def check_event(api, event):
    _adapter(api, for_requests=False).validate_python(event)


def _in_full(value):
    """Pydantic validates an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {name: _in_full(each) for name, each in value.items()}
    return [_in_full(each) for each in value] if isinstance(value, list | Iterator) else value
