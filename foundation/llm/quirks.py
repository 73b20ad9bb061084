"""What a server cannot take, and how to ask it differently. The names are stored with each model."""

import re
from dataclasses import dataclass

from foundation.llm.failures import Cause, ServerError
from foundation.llm.images import count_images
from foundation.llm.types import Json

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
    NO_IMAGES: "The server refused the images, so the model is told that it cannot see them.",
}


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
_PLAIN_PARAMETERS = (
    ("stream_options", re.compile(r"stream_options|include_usage"), NO_STREAM_OPTIONS),
    ("temperature", re.compile(r"temperature"), NO_TEMPERATURE),
)


def for_refusal(error: ServerError, body: Json) -> Workaround | None:
    """How to change a body that the server refused, if its words point at something that can change."""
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
    """The step down, if an invalid answer proves that the server did not enforce what it accepted."""
    asked = body.get("response_format")
    if not asked or (answer_is_json and not asked.get("json_schema", {}).get("strict")):
        return None
    return Workaround(NO_FORMAT_WITH_TOOLS if "tools" in body else _format_quirk(body))


def has_cap(body: Json) -> bool:
    return "max_tokens" in body or "max_completion_tokens" in body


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
    if not (has_cap(body) and _MAX_TOKENS.search(wording)):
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
