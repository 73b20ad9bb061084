"""Turns a response's bytes into JSON events, whether it is a stream or one JSON document."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import chain

# Room for an answer of several megabytes in one event, with every character escaped.
EVENT_BYTES = 32_000_000


class Signal(Enum):
    # Bytes arrived, but they completed no event.
    KEEP_ALIVE = auto()
    # The model has written more of something that arrives whole later.
    PROGRESS = auto()
    DONE = auto()


class Garbled(Exception):
    """The response cannot be read. The message goes after the server's name."""


class NotAnApi(Exception):
    """The response is a page for people."""


def read_events(blocks: Iterable[bytes], content_type: str) -> Iterator[object]:
    """Yield parsed JSON and Signals. The first bytes decide the format: servers often mislabel it."""
    blocks = iter(blocks)
    for block in blocks:
        if start := block.lstrip(BOM_UTF8).lstrip():
            break
        yield Signal.KEEP_ALIVE
    else:
        return
    blocks = chain([start], blocks)
    if start.startswith((b"{", b"[")):
        yield from _document(blocks)
    elif start.startswith(b"<"):
        raise NotAnApi
    else:
        yield from _stream(blocks, declared="event-stream" in content_type)


def read_json_lines(blocks: Iterable[bytes]) -> Iterator[object]:
    for lines in _lines(chain(blocks, [b"\n"])):
        yield from (_parsed(line) for line in lines if line.strip())


def _document(blocks: Iterable[bytes]) -> Iterator[object]:
    data = bytearray()
    for block in blocks:
        _extend(data, block)
        yield Signal.KEEP_ALIVE
    yield _parsed(data)
    yield Signal.DONE


def _stream(blocks: Iterable[bytes], *, declared: bool) -> Iterator[object]:
    parser = _EventParser()
    # The added line ends finish an event that the server left open.
    for lines in _lines(chain(blocks, [b"\n\n"])):
        idle = True
        for line in lines:
            for event in parser.feed(line):
                idle = False
                yield event
        if idle:
            yield Signal.KEEP_ALIVE
    if not (declared or parser.saw_field):
        raise NotAnApi


def _lines(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Give the lines that each block completes."""
    unfinished = bytearray()
    after_return = False
    for block in blocks:
        rest = block.removeprefix(b"\n") if after_return else block
        after_return = block.endswith(b"\r")
        *lines, tail = rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        if lines:
            lines[0] = bytes(unfinished) + lines[0]
            unfinished.clear()
        _extend(unfinished, tail)
        yield lines


class _EventParser:
    def __init__(self) -> None:
        self.saw_field = False
        self._name = b""
        self._data = bytearray()

    def feed(self, line: bytes) -> Iterator[object]:
        field, _, value = line.partition(b":")
        if not line:
            if self._data:
                yield self._event(self._data)
            self._name, self._data = b"", bytearray()
        elif field in (b"", b"event", b"data", b"error"):
            self.saw_field = True
            if field == b"event":
                self._name = value.strip()
            elif field == b"error":  # older llama.cpp
                yield _as_error(value)
            elif field == b"data" and self._name != b"ping":
                yield from self._add_data(value.strip())

    def _add_data(self, value: bytes) -> Iterator[object]:
        # Some servers leave out the blank line between events, so a line that is whole is not held back.
        if value and not self._data:
            try:
                event = self._event(value)
            except Garbled:
                pass
            else:
                yield event
                return
        _extend(self._data, value)

    def _event(self, data: bytes | bytearray) -> object:
        if data == b"[DONE]":
            return Signal.DONE
        return _as_error(data) if self._name == b"error" else _parsed(data)


def _as_error(data: bytes | bytearray) -> object:
    try:
        event = _parsed(data)
    except Garbled:
        event = data.decode(errors="replace")
    return event if isinstance(event, dict) and event.get("error") else {"error": event or "unknown error"}


def _parsed(data: bytes | bytearray) -> object:
    try:
        return json.loads(data.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        raise Garbled("sent a broken or unfinished piece of JSON") from None


def _extend(buffer: bytearray, data: bytes) -> None:
    if len(buffer) + len(data) > EVENT_BYTES:
        raise Garbled(f"sent more than {EVENT_BYTES // 1_000_000} MB in one piece")
    buffer.extend(data)
