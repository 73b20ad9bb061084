"""What the tests of model servers share."""

from dataclasses import dataclass, field, replace

import pytest

from foundation.llm.chat import complete
from foundation.llm.types import ChatRequest, Endpoint, Listener, Message, ModelError, ToolSpec

QUESTION = Message("user", "What is the capital of France?")
SEARCH = ToolSpec("search", "Searches.", {"type": "object", "properties": {"query": {"type": "string"}}})


@dataclass
class Heard(Listener):
    bodies: list = field(default_factory=list)
    pieces: list = field(default_factory=list)
    usages: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    lessons: list = field(default_factory=list)

    def sending(self, body):
        self.bodies.append(body)

    def streamed(self, text, reasoning):
        self.pieces.append((text, reasoning))

    def called(self, usage):
        self.usages.append(usage)

    def noted(self, note):
        self.notes.append(note)

    def learned(self, quirks):
        self.lessons.append(quirks)

    @property
    def text(self):
        return "".join(text for text, _ in self.pieces)


class Caller:
    """Calls a model server, and keeps what it learns as the application would."""

    def __init__(self, server):
        self.endpoint = Endpoint(server.url, "test-model")
        self.heard = Heard()

    def set(self, **changes):
        self.endpoint = replace(self.endpoint, **changes)

    def ask(self, *messages, **options):
        completion = complete(self.endpoint, ChatRequest(messages or (QUESTION,), **options), self.heard)
        if self.heard.lessons:
            self.set(quirks=self.heard.lessons[-1])
        return completion

    def fail(self, *messages, **options):
        with pytest.raises(ModelError) as raised:
            self.ask(*messages, **options)
        return raised.value
