"""What a server cannot take, and how to ask it differently. The names are stored with each model."""

import base64
import re
from collections.abc import Collection, Set
from dataclasses import dataclass

from foundation.llm.client.failures import Cause, ServerError
from foundation.llm.types import ApiName, Image, Json

NO_TOOLS = "no_tools"
NO_JSON_SCHEMA = "no_json_schema"
NO_JSON_OBJECT = "no_json_object"
NO_FORMAT_WITH_TOOLS = "no_format_with_tools"
NO_TEMPERATURE = "no_temperature"
NO_STREAM_OPTIONS = "no_stream_options"
NO_STREAM = "no_stream"
NO_SYSTEM_ROLE = "no_system_role"
RENAMED_MAX_TOKENS = "renamed_max_tokens"
NO_MAX_TOKENS = "no_max_tokens"
NO_IMAGES = "no_images"
NEEDS_API = {name: f"needs_{name}_api" for name in (ApiName.RESPONSES, ApiName.MESSAGES, ApiName.OLLAMA)}
ONLY_CHAT = "only_chat"
NO_THINKING_WITH_TOOLS = "no_thinking_with_tools"
NEEDS_REASONING = "needs_reasoning"
NO_REASONING_BACK = "no_reasoning_back"
CALLS_AS_TEXT = "calls_as_text"
LARGER_CONTEXT = "larger_context"
# It changes no request. It is kept so that the model's page can tell.
SHORT_CONTEXT = "short_context"
# Those by which a worker can do less, rather than do the same in another way.
LOSSES = (NO_TOOLS, NO_IMAGES, NO_THINKING_WITH_TOOLS, SHORT_CONTEXT)

# A key was tried before its value, and no longer holds once that is known.
_SUPERSEDED_BY = {NO_THINKING_WITH_TOOLS: NO_TOOLS} | dict.fromkeys(NEEDS_API.values(), ONLY_CHAT)

NOTES = {
    NO_TOOLS: "The model cannot use tools, so it works without them.",
    NO_JSON_SCHEMA: "The server does not enforce the JSON schema, so the schema goes in the prompt.",
    NO_JSON_OBJECT: "The server has no JSON mode, so only the prompt asks for JSON.",
    NO_FORMAT_WITH_TOOLS: "The server cannot enforce JSON along with tools, so the prompt asks for it.",
    NO_TEMPERATURE: "The server refused temperature, so it is left out.",
    NO_STREAM_OPTIONS: "The server refused stream_options, so tokens may be estimated.",
    NO_STREAM: "The server refused to stream, so the answer comes in one piece.",
    NO_SYSTEM_ROLE: "The model takes no system message, so its text opens the first message.",
    RENAMED_MAX_TOKENS: "The server refused max_tokens, so it is sent as max_completion_tokens.",
    NO_MAX_TOKENS: "The server refused the limit on output tokens, so it is left out.",
    NO_IMAGES: "The model cannot take images, so it is told that it cannot see them.",
    NEEDS_API[ApiName.RESPONSES]: "The server needs OpenAI's Responses API, so that is used.",
    NEEDS_API[ApiName.MESSAGES]: "The server needs Anthropic's Messages API, so that is used.",
    NEEDS_API[ApiName.OLLAMA]: "The server is Ollama, so its own API is used, which never cuts a prompt.",
    ONLY_CHAT: "The server has only Chat Completions, so that is used.",
    NO_THINKING_WITH_TOOLS: "Without the Responses API, the model can use tools only with its reasoning off.",
    NEEDS_REASONING: "The server wants reasoning with each earlier turn, so an empty one stands in for none.",
    NO_REASONING_BACK: "The server refused the model's earlier reasoning, so it is left out.",
    CALLS_AS_TEXT: "The server refused earlier calls without their reasoning, so they are told as text.",
    LARGER_CONTEXT: "The work did not fit Ollama's context, so the largest that it could need is asked for.",
    SHORT_CONTEXT: "A prompt was too long for the model's context. Its task says what was left out.",
}
# For a server that reports no usage.
USUAL_TOKENS = 1_000
# What a budget reserves. Providers scale a large image down, most of them to fewer tokens than this.
MOST_TOKENS = 5_000


@dataclass(frozen=True)
class Workaround:
    quirk: str
    # False when the trouble is this request's value or schema, which says nothing about the next request.
    lasting: bool = True


_UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (currently |yet |be )?(support|allow|permit|enable|availab|accept|implement)"
    r"|unrecogni[sz]ed|unknown|unexpected|unavailable|extra[_ ](input|field|forbidden)|deprecated"
    r"|cannot|incompatible|requires --|no endpoints found|must be verified|only (\S+ ){1,4}is allowed"
)
_FORMAT = re.compile(
    r"response[_ ]?(format|schema|mime)|json[_ ](schema|object|mode)|structured output|grammar"
    r"|text\.format|output[_ ](config|format)"
)
_FORMAT_TYPE = re.compile(r"response_format\W{1,4}type|must be one of")
_THIS_SCHEMA = re.compile(
    r"invalid (json )?schema|schema (conversion|contains|is too|must)|in context=|keyword|too (many|complex)"
    r"|\$ref|\$defs|additionalproperties|\bproperties\b|provided (json )?schema|parse grammar"
    r"|unknown name \"(?!response_?format)"
)
_TOOLS = re.compile(r"\btools\b|tool[_ /](use|choice|call|function)|function[_ ]call")
_THIS_TOOL = re.compile(r"tools[.\[]\d|messages[.\[]\d|schema for function|tool_call_id|role 'tool'")
_SYSTEM = re.compile(r"system (role|message|prompt)|(developer|system) instruction|support 'system'")
_MAX_TOKENS = re.compile(r"max[_ ]?(completion_|output_?|new_)?tokens|in the completion")
_TOO_LARGE = re.compile(r"too large|at most|less than|range|exceed|greater than| > ")
_IMAGES = re.compile(r"image|vision|multi-?modal|mmproj|content\W{0,3}(must|should) be a (valid )?string")
_NO_IMAGES = re.compile(
    r"only supported by|not a (multi-?modal|vision)|(must|should) be a (valid )?string|unknown variant"
    r"|(image|vision|multi-?modal)\w*( inputs?)? (is|are) not (support|enable)|for image input"
    r"|(not|n't|that) support (image|vision|multi-?modal)\w*( input|\W*($|\.| invalid_request))"
)
_USE_RESPONSES = re.compile(r"/responses\b|\bresponses (api|endpoint)")
_REASONING = re.compile(
    r"reasoning[_ ](content|details)|encrypted[_ ]content|thought[_ ]?signature|thinking`? blocks?"
    r"|redacted_thinking|type 'reasoning'|'reasoning' item"
)
_MISSING = re.compile(r"missing|must be (passed|preserved|sent)|required|must start with")
_PLAIN_PARAMETERS = (
    ("stream_options", re.compile(r"stream_options|include_usage"), NO_STREAM_OPTIONS),
    ("temperature", re.compile(r"temperature"), NO_TEMPERATURE),
)


def in_force(known: Collection[str]) -> list[str]:
    """List the quirks that no other has superseded."""
    return [quirk for quirk in known if _SUPERSEDED_BY.get(quirk) not in known]


def for_refusal(error: ServerError, body: Json, api: ApiName, known: Set[str]) -> Workaround | None:
    """Find how to change a request that the server refused, if its words point at anything."""
    ways = (*_for_api(error, body, api), *_for_reasoning(error, body), _for_body(error, body))
    return next((way for way in ways if way and way.quirk not in known), None)


def _for_api(error: ServerError, body: Json, api: ApiName) -> list[Workaround]:
    """List the ways that change the API. Each is for when those before it have been tried."""
    wording = error.wording
    if api is ApiName.OLLAMA and error.cause is Cause.CONTEXT:
        return [Workaround(LARGER_CONTEXT, lasting=False)]
    # A gateway may pass a refusal on as a fault of its own: with a 500 or a 502, or inside its stream.
    is_passed_on = error.cause in (Cause.FAULT, Cause.OVERLOAD) and api is ApiName.CHAT
    if error.cause not in (Cause.REQUEST, Cause.MODEL, Cause.ADDRESS) and not is_passed_on:
        return []
    if api is not ApiName.CHAT:
        lacks_api = error.cause is Cause.ADDRESS or (
            _USE_RESPONSES.search(wording) and _UNSUPPORTED.search(wording)
        )
        return [Workaround(ONLY_CHAT)] if lacks_api else []
    if wording == NEEDS_API[ApiName.OLLAMA]:
        return [Workaround(wording)]
    ways = [Workaround(NEEDS_API[ApiName.RESPONSES])] if _USE_RESPONSES.search(wording) else []
    if "tools" in body and "reasoning_effort" in wording:
        ways += [Workaround(NO_THINKING_WITH_TOOLS), Workaround(NO_TOOLS)]
    return ways


def _for_reasoning(error: ServerError, body: Json) -> list[Workaround]:
    """List the ways around reasoning that is missing with a new model, or refused with a new prompt."""
    wording = error.wording
    if error.cause is not Cause.REQUEST or not _REASONING.search(wording):
        return []
    has_calls = any("tool_calls" in message for message in body["messages"])
    as_text = [Workaround(CALLS_AS_TEXT, lasting=False)] * has_calls
    if _MISSING.search(wording):
        return [Workaround(NEEDS_REASONING)] * ("reasoning_content" in wording) + as_text
    return [
        Workaround(NO_REASONING_BACK, lasting=bool(_UNSUPPORTED.search(wording) and not has_calls)),
        *as_text,
    ]


def _for_body(error: ServerError, body: Json) -> Workaround | None:
    wording = error.wording
    unsupported = bool(_UNSUPPORTED.search(wording))
    if error.cause is Cause.CONTEXT:
        # The room kept for the answer counts towards the context.
        return _for_max_tokens(wording, body, unsupported=False)
    if count_images(body) and _IMAGES.search(wording) and error.cause is not Cause.RATE:
        # One bad image says nothing about the model, and a passing fault nothing at all.
        is_lasting = bool(_NO_IMAGES.search(wording))
        if is_lasting or error.cause is Cause.REQUEST:
            return Workaround(NO_IMAGES, lasting=is_lasting)
    # llama.cpp refuses with a 500 and OpenRouter with a 404.
    refuses_oddly = unsupported and error.cause in (Cause.FAULT, Cause.MODEL, Cause.ADDRESS)
    if error.cause is not Cause.REQUEST and not refuses_oddly:
        return None
    return (
        _for_format(wording, body, unsupported)
        or _for_max_tokens(wording, body, unsupported)
        or _for_plain_parameter(wording, body, unsupported)
        or (_for_feature(wording, body) if unsupported else None)
    )


def for_ignored_format(body: Json, *, answer_is_json: bool) -> Workaround | None:
    """Find the step down, if an invalid answer proves that the server did not enforce what it accepted."""
    asked = body.get("response_format")
    if not asked or (answer_is_json and not asked.get("json_schema", {}).get("strict")):
        return None
    return Workaround(NO_FORMAT_WITH_TOOLS if "tools" in body else _format_quirk(body))


def cap_in(body: Json) -> int | None:
    return body.get("max_tokens") or body.get("max_completion_tokens")


def _format_quirk(body: Json) -> str:
    return NO_JSON_SCHEMA if body["response_format"]["type"] == "json_schema" else NO_JSON_OBJECT


def _for_format(wording: str, body: Json, unsupported: bool) -> Workaround | None:
    if "response_format" not in body or _THIS_TOOL.search(wording):
        return None
    if not (_FORMAT.search(wording) or "schema" in wording):
        return None
    if _THIS_SCHEMA.search(wording):
        return Workaround(_format_quirk(body), lasting=False)
    if "tools" in body and _TOOLS.search(wording):
        return Workaround(NO_FORMAT_WITH_TOOLS)
    return Workaround(_format_quirk(body), lasting=unsupported or bool(_FORMAT_TYPE.search(wording)))


def _for_max_tokens(wording: str, body: Json, unsupported: bool) -> Workaround | None:
    if not (cap_in(body) and _MAX_TOKENS.search(wording)):
        return None
    if not unsupported or _TOO_LARGE.search(wording):
        return Workaround(NO_MAX_TOKENS, lasting=False)
    return Workaround(RENAMED_MAX_TOKENS if "max_tokens" in body else NO_MAX_TOKENS)


def _for_plain_parameter(wording: str, body: Json, unsupported: bool) -> Workaround | None:
    for name, pattern, quirk in _PLAIN_PARAMETERS:
        if name in body and pattern.search(wording):
            return Workaround(quirk, lasting=unsupported and not _TOO_LARGE.search(wording))
    return None


def _for_feature(wording: str, body: Json) -> Workaround | None:
    if body.get("stream") and re.search(r"(to|with|support) stream|'stream'|streaming is", wording):
        return Workaround(NO_STREAM)
    if "tools" in body and _TOOLS.search(wording) and not _THIS_TOOL.search(wording):
        return Workaround(NO_TOOLS)
    if _SYSTEM.search(wording) and any(message["role"] == "system" for message in body["messages"]):
        return Workaround(NO_SYSTEM_ROLE)
    return None


def content_with(text: str, images: tuple[Image, ...]) -> list[Json]:
    urls = (f"data:{image.mime_type};base64,{base64.b64encode(image.data).decode()}" for image in images)
    return [
        {"type": "text", "text": text},
        *({"type": "image_url", "image_url": {"url": url}} for url in urls),
    ]


def count_images(body: Json) -> int:
    return sum(len(m["content"]) - 1 for m in body["messages"] if isinstance(m.get("content"), list))


def without_image_data(body: Json) -> Json:
    """Describe each image in place of its base64, which says nothing of tokens and belongs in no record."""
    return body | {"messages": [_without_data(message) for message in body["messages"]]}


def without_sealed(body: Json) -> Json:
    """Leave out sealed reasoning, for records and estimates. It is the provider's, and mostly not text."""
    messages = [{name: value for name, value in m.items() if name != "sealed"} for m in body["messages"]]
    return body | {"messages": messages}


def _without_data(message: Json) -> Json:
    if not isinstance(message.get("content"), list):
        return message
    text, *images = message["content"]
    return message | {
        "content": text["text"],
        "images": [_described(each["image_url"]["url"]) for each in images],
    }


def _described(url: str) -> str:
    mime_type, _, data = url.removeprefix("data:").partition(";base64,")
    return f"{mime_type}, {len(data.rstrip('=')) * 3 // 4:,} bytes"
