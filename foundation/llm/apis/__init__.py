"""The APIs that model servers speak.

A request is built, recorded and budgeted in the form of Chat Completions, and an answer is put together from
that API's chunks. Each of the others translates to and from that form.
"""

from collections.abc import Set

from foundation.llm.apis.chat_completions import ChatCompletions
from foundation.llm.apis.messages import Messages
from foundation.llm.apis.ollama import Ollama
from foundation.llm.apis.responses import Responses
from foundation.llm.client import quirks
from foundation.llm.types import ApiName, Endpoint

__all__ = ["Api", "api_for"]

Api = ChatCompletions
_APIS: dict[ApiName, type[Api]] = {api.name: api for api in (ChatCompletions, Responses, Messages, Ollama)}


def api_for(endpoint: Endpoint, known: Set[str]) -> Api:
    """A translator for one call, to the API that the server has asked for, or else the endpoint's own."""
    asked_for = (name for name, quirk in quirks.NEEDS_API.items() if quirk in known)
    name = ApiName.CHAT if quirks.ONLY_CHAT in known else next(asked_for, endpoint.api)
    return _APIS[name](endpoint, known)
