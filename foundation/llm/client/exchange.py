"""One HTTP call: send a body, read the answer, and account for it."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import httpx2

from foundation.llm.apis.base import Api
from foundation.llm.client.answer import ABANDONED, AnswerBuilder
from foundation.llm.client.events import Garbled, NotAnApi, Signal
from foundation.llm.client.failures import Cause, ServerError, reported_error
from foundation.llm.client.http import hanging_up, post, stalled
from foundation.llm.client.quirks import (
    USUAL_TOKENS,
    cap_in,
    count_images,
    without_image_data,
    without_sealed,
)
from foundation.llm.json_text import as_object, as_objects
from foundation.llm.servers import host_of
from foundation.llm.types import Completion, Failure, Json, Listener, ModelError, Usage
from foundation.observability import genai
from foundation.observability.spans import annotate
from foundation.text import estimate_tokens

_MOST_TOKENS = 100_000_000
_MOST_DOLLARS = 100_000
_BYTES_A_TOKEN = 4


class Exchange:
    def __init__(self, api: Api, body: Json, listener: Listener, cap: int | None, stable_length: int) -> None:
        self._api = api
        self._endpoint = api.endpoint
        self._body = body
        self._listener = listener
        self._answer = AnswerBuilder()
        self._saw_choices = False
        self._cap = cap
        self._stable_length = stable_length
        self._received_bytes = 0
        self._heard_at = self._progressed_at = time.monotonic()
        self.was_cut_by_cap = False

    def run(self) -> Completion:
        self._listener.sending(without_sealed(self._body))
        with genai.chat_span(self._endpoint, self._body) as span:
            completion, answer = self._complete(), self._answer
            genai.record_answer(
                span, completion, finish_reason=answer.finish_reason, model=answer.model, id_=answer.id
            )
        sealed = self._api.sealed()
        # Gemini's signature is in the call itself, so the seal only has to name its reader.
        if any(sealed or call.extra for call in completion.tool_calls):
            return replace(completion, sealed=json.dumps({self._api.reader: sealed}))
        return completion

    def _complete(self) -> Completion:
        started = time.monotonic()
        failed, refused = True, False
        try:
            self._receive()
            failed = False
        except ModelError as error:
            turned_away = isinstance(error, ServerError) or error.failure is not Failure.PASSING
            refused = turned_away and not self._answer.size and not self._answer.usage
            raise
        finally:
            seconds = time.monotonic() - started
            usage = Usage(0, 0, seconds, failed=True) if refused else self._usage(seconds, failed)
            annotate(genai.usage_attributes(usage))
            self.was_cut_by_cap = self._ran_into_cap(usage)
            self._listener.called(replace(usage, cut_at=self._cap or 0) if self.was_cut_by_cap else usage)
        self._api.check_prompt_was_whole(usage, self._estimated_input)
        return self._answer.completion()

    def _receive(self) -> None:
        try:
            self._read_response()
        except ModelError as error:
            # Only the usage follows the finish reason, so losing the connection then loses no answer.
            lost_connection = error.failure is Failure.PASSING and not isinstance(error, ServerError)
            if not lost_connection:
                raise
            if not self._answer.finish_reason:
                self._listener.streamed("", "")  # It raises if the call was hung up for its sake.
                raise self._stall() or error from None
        if self._answer.finish_reason in ABANDONED:
            raise self._broken("gave up in the middle of the answer")
        if any(rest := self._answer.flush()):
            self._listener.streamed(*rest)

    def _read_response(self) -> None:
        try:
            written = self._api.write(self._body, self._stable_length)
            with (
                post(self._endpoint, self._api.name, written) as response,
                hanging_up(response, when=lambda: self._listener.has_left() or bool(self._stall())),
            ):
                self._read(self._chunks(response))
        except Garbled as error:
            raise self._broken(str(error)) from None
        except NotAnApi:
            raise ServerError(Cause.ADDRESS, self._endpoint, "It answered with a web page.") from None

    def _chunks(self, response: httpx2.Response) -> Iterator[object]:
        for event in self._api.events(response):
            self._heard_at = time.monotonic()
            if isinstance(event, Signal):
                yield event
            else:
                yield from self._api.read(as_object(event) or next(iter(as_objects(event)), {}))

    def _read(self, chunks: Iterator[object]) -> None:
        saw_json = False
        for chunk in chunks:
            if chunk is Signal.DONE:
                if saw_json and not self._saw_choices:
                    raise ServerError(Cause.ADDRESS, self._endpoint, "Its answer is not a chat completion.")
                return
            saw_json |= chunk is not Signal.KEEP_ALIVE
            size = self._answer.size
            pieces = self._take(as_object(chunk))
            self._listener.streamed(*pieces)
            self._received_bytes += max(
                len("".join(pieces).encode(errors="replace")), self._answer.size - size
            )
            if self._answer.overflowed:
                return
            if self._must_hang_up():
                self._answer.finish_reason = "length"
                return
            if self._answer.size > size or chunk is Signal.PROGRESS:
                self._heard_at = self._progressed_at = time.monotonic()
        raise self._broken("closed the stream before the answer ended")

    def _take(self, chunk: Json) -> tuple[str, str]:
        for part in (chunk, *as_objects(chunk.get("choices"))):
            if part.get("error") or part.get("object") == "error":
                raise reported_error(self._endpoint, part)
        self._saw_choices |= "choices" in chunk
        return self._answer.add(chunk)

    def _stall(self) -> ModelError | None:
        """Detect a stall. Silence within a text is one soon. Thinking, silent or not, gets much longer."""
        now, endpoint = time.monotonic(), self._endpoint
        if self._api.is_writing and now - self._heard_at > endpoint.timeout:
            return stalled(endpoint, endpoint.timeout)
        if now - self._progressed_at > endpoint.thinking_timeout:
            return stalled(endpoint, endpoint.thinking_timeout)
        return None

    def _must_hang_up(self) -> bool:
        """Whether the answer has passed a cap that the server would not take."""
        if self._cap is None or cap_in(self._body) or self._answer.finish_reason:
            return False
        return self._received_bytes >= _BYTES_A_TOKEN * self._cap

    def _ran_into_cap(self, usage: Usage) -> bool:
        """Whether our cap cut the answer, and not the model's context or a limit of the server's own."""
        if self._cap is None or usage.failed or not self._answer.is_out_of_tokens:
            return False
        return usage.output_tokens >= self._cap * (0.5 if usage.estimated else 0.9)

    def _broken(self, what: str) -> ModelError:
        return ModelError(Failure.PASSING, f"{host_of(self._endpoint.base_url)} {what}.")

    def _usage(self, seconds: float, failed: bool) -> Usage:
        reported = self._answer.usage
        sent = _count(reported.get("prompt_tokens"))
        received = _count(reported.get("completion_tokens"))
        if sent:
            # Gemini bills reasoning, but counts it only in the total.
            received = max(received, _count(reported.get("total_tokens")) - sent)
        details = as_object(reported.get("prompt_tokens_details"))
        cached = min(sent, _count(details.get("cached_tokens") or reported.get("prompt_cache_hit_tokens")))
        return Usage(
            input_tokens=sent or self._estimated_input(),
            output_tokens=received or self._answer.estimated_tokens(),
            seconds=seconds,
            cached_tokens=cached,
            cache_write_tokens=min(sent - cached, _count(details.get("cache_write_tokens"))),
            billed=_billed(reported),
            estimated=not sent or (not received and self._answer.size > 0),
            failed=failed,
        )

    def _estimated_input(self) -> int:
        body = without_image_data(without_sealed(self._body))
        parts = [body[name] for name in ("messages", "tools", "response_format") if name in body]
        for_images = USUAL_TOKENS * count_images(self._body)
        return estimate_tokens(json.dumps(parts, ensure_ascii=False)) + for_images


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < _MOST_TOKENS else 0


def _billed(usage: Json) -> Decimal | None:
    """Read OpenRouter's charge. With a key of the user's own, the provider behind it bills the rest."""
    amounts: list[Any] = [usage.get("cost")]
    if usage.get("is_byok"):
        amounts.append(as_object(usage.get("cost_details")).get("upstream_inference_cost"))
    if all(type(amount) in (int, float) and 0 <= amount < _MOST_DOLLARS for amount in amounts):
        return sum((Decimal(str(amount)) for amount in amounts), Decimal(0))
    return None
