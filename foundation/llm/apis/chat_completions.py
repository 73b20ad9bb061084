"""Chat Completions, which most servers speak."""

import re
from collections.abc import Iterator

from foundation.llm.apis.base import Api
from foundation.llm.client import quirks
from foundation.llm.client.events import NotAnApi
from foundation.llm.client.failures import Cause, ServerError
from foundation.llm.client.http import ask_server
from foundation.llm.json_text import as_object, as_objects, as_text
from foundation.llm.types import ApiName, Json, ModelError

# The `system_fingerprint` by which these servers are known.
_OLLAMA, _LLAMA_CPP = "fp_ollama", re.compile(r"b\d+-\w+")


class ChatCompletions(Api):
    name = ApiName.CHAT
    _fingerprint = ""
    _has_tools = False

    def write(self, body: Json, stable_length: int) -> Json:
        self._has_tools = "tools" in body
        return body | {"messages": [self._with_reasoning(message) for message in body["messages"]]}

    def read(self, event: Json) -> Iterator[object]:
        if not self._fingerprint and (fingerprint := as_text(event.get("system_fingerprint"))):
            self._fingerprint, self._is_ollama = fingerprint, fingerprint == _OLLAMA
            self._check_server()
        choice = next(iter(as_objects(event.get("choices"))), {})
        delta = as_object(choice.get("delta") or choice.get("message"))
        self.is_writing |= bool(delta.get("content") or delta.get("tool_calls"))
        if reasoning := as_text(delta.get("reasoning_content")):
            self._seal("reasoning_content", reasoning)
        for detail in as_objects(delta.get("reasoning_details")):
            self._seal("reasoning_details", detail)
        yield event

    def _check_server(self) -> None:
        """Raise a refusal in the place of a server that answers although it drops part of a request."""
        if self._is_ollama and quirks.ONLY_CHAT not in self.known:
            raise ServerError(Cause.REQUEST, self.endpoint, "", quirks.NEEDS_API[ApiName.OLLAMA])
        if self._has_tools and _LLAMA_CPP.fullmatch(self._fingerprint) and self._template_lacks_tools():
            raise ServerError(Cause.REQUEST, self.endpoint, "", "tools are not supported")

    def _template_lacks_tools(self) -> bool:
        try:
            facts = ask_server(self.endpoint, "/props")
        except (ModelError, NotAnApi):
            return False
        return as_object(facts.get("chat_template_caps")).get("supports_tools") is False

    def _with_reasoning(self, message: Json) -> Json:
        needs_field = message["role"] == "assistant" and quirks.NEEDS_REASONING in self.known
        plain = {name: value for name, value in message.items() if name != "sealed"}
        return plain | ({"reasoning_content": ""} if needs_field else {}) | as_object(message.get("sealed"))
