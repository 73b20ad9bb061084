"""Responses, Messages and Ollama's API beside Chat Completions, and the choice between them."""

import json
import threading
import time
from decimal import Decimal

import pytest
from pydantic import ValidationError

from foundation.llm.checks import probe
from foundation.llm.formats import ChoiceFormat, JsonFormat
from foundation.llm.servers import usual_api
from foundation.llm.types import ApiName, Ending, Failure, Image, Message, ToolCall
from tests.foundation.llm.providers import QUESTION, SEARCH, Caller
from tests.foundation.llm.sdk_types import EVENTS, check_event, check_request
from tests.model_server import DONE, KEEP_ALIVE, Body, Chunks, Error, ModelServer, Reply, chunk
from tests.model_streams import STREAMS, sealed

pytestmark = pytest.mark.standalone

TEAM = ChoiceFormat(["billing", "sales"])
SYSTEM = Message("system", "Sort the mail."), Message("system", "Today is Friday.")
PICTURE = Message("user", "And this?", images=(Image("a.png", "image/png", b"PNG"),))
SEARCHING = Reply("Looking.", "Hard one.", [("search", {"query": "a"}), ("search", {"query": "b"})])
USE_RESPONSES = Error(
    400,
    "Function tools with reasoning_effort are not supported for test-model in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    param="reasoning_effort",
)
every_api = pytest.mark.parametrize("api", list(STREAMS))


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


def caller(server, api="chat", *, context=32_768, capabilities=("tools", "vision")):
    model = Caller(server)
    model.set(api=ApiName(api))
    if api == "ollama":
        be_ollama(server, context, capabilities)
    return model


def be_ollama(server, context=32_768, capabilities=("tools",)):
    server.apis = {"chat", "ollama"}
    facts = {"model_info": {"llama.context_length": context}, "capabilities": capabilities}
    server.pages["/api/show"] = Body(facts)


def with_results(answer):
    results = [Message("tool", "Found.", tool_call_id=call.id) for call in answer.tool_calls]
    return Message("assistant", answer.text, answer.tool_calls, sealed=answer.sealed), *results


@pytest.mark.parametrize("api", list(EVENTS))
def test_the_stand_ins_answers_have_the_vendors_types(api):
    for reply in (SEARCHING, Reply("Hal", finish_reason="length")):
        events = [event for event in STREAMS[api](reply, 1) if isinstance(event, dict)]
        assert len(events) > 3
        for event in events:
            check_event(api, event)


@pytest.mark.parametrize("api", list(EVENTS))
def test_our_requests_have_the_vendors_types(server, api):
    model = caller(server, api)
    # Reasoning in Chat Completions is no field of OpenAI's.
    server.script(Reply("Looking.", tool_calls=SEARCHING.tool_calls) if api == "chat" else SEARCHING, "sales")
    options = {"tools": (SEARCH,), "answer_format": TEAM, "temperature": 0, "max_tokens": 100}
    opening = (*SYSTEM, QUESTION, Message("assistant", "billing"), PICTURE)
    model.ask(*opening, *with_results(model.ask(*opening, **options)), **options)

    assert server.asked_in == [api, api]
    for body in server.requests:
        check_request(api, body)
    for wrong in ({"colour": 1}, {"tools": [{"type": "function"}]}):
        with pytest.raises((AssertionError, ValidationError)):
            check_request(api, server.requests[0] | wrong)


@every_api
def test_text_reasoning_calls_and_usage_are_read_as_they_stream(server, api):
    model = caller(server, api)
    server.script(SEARCHING, Reply("A long answer, in several pieces.", usage=(70, 8)))

    first = model.ask(tools=(SEARCH,))
    second = model.ask(QUESTION, *with_results(first), tools=(SEARCH,))

    assert (first.text, first.reasoning) == ("Looking.", "Hard one.")
    calls = [(call.name, json.loads(call.arguments)) for call in first.tool_calls]
    assert calls == SEARCHING.tool_calls
    assert (second.text, second.ending) == ("A long answer, in several pieces.", Ending.COMPLETE)
    assert ("A long answer, i", "") in model.heard.pieces
    usage = model.heard.usages[-1]
    assert (usage.input_tokens, usage.output_tokens, usage.estimated) == (70, 8, False)
    assert json.dumps(server.requests[1]).count("Found.") == 2


@every_api
def test_a_schema_and_an_image_reach_the_server(server, api):
    server.script('{"answer": "sales"}')
    assert caller(server, api).ask(PICTURE, answer_format=TEAM).text == "sales"
    body = server.requests[0]
    form = {"chat": "response_format", "responses": "text", "messages": "output_config", "ollama": "format"}
    assert '"enum": ["billing", "sales"]' in json.dumps(body[form[api]])
    assert "UE5H" in json.dumps(body)


@every_api
def test_a_cut_off_answer_is_marked_and_a_broken_stream_is_no_answer(server, api):
    model = caller(server, api)
    events = list(STREAMS[api](Reply("Half of an answer that is long."), 1))
    server.script(Reply("Half", finish_reason="length"), Chunks(events[: len(events) // 2]))
    assert model.ask().ending is Ending.CUT_OFF
    assert model.fail().failure is Failure.PASSING


@every_api
@pytest.mark.parametrize(
    ("error", "failure"),
    [
        (Error(401, "invalid x-api-key", "authentication_error"), Failure.SETUP),
        (Error(404, "model: test-model", "not_found_error"), Failure.SETUP),
        (Error(429, headers={"Retry-After": "7"}), Failure.BUSY),
        (Error(529, "Overloaded", "overloaded_error"), Failure.PASSING),
        (Error(400, "prompt is too long: 300000 tokens > 200000 maximum"), Failure.TOO_LONG),
    ],
)
def test_errors_mean_the_same_in_every_api(server, api, error, failure):
    server.default = error
    assert caller(server, api).fail().failure is failure


@pytest.mark.parametrize(
    ("api", "event"),
    [
        ("responses", {"type": "error", "code": "server_error", "message": "Boom."}),
        ("responses", {"type": "response.failed", "response": {"error": {"message": "Boom."}}}),
        ("messages", {"type": "error", "error": {"type": "api_error", "message": "Boom."}}),
        ("ollama", '{"error": "Boom."}\n'),
    ],
)
def test_an_error_in_the_middle_of_a_stream_is_an_error(server, api, event):
    server.script(Chunks([next(STREAMS[api](Reply("Half"), 1)), event]))
    assert "Boom." in str(caller(server, api).fail())


@pytest.mark.parametrize(
    ("api", "document"),
    [
        (
            "responses",
            {
                "object": "response",
                "status": "completed",
                "output": [
                    {"type": "message", "phase": "commentary", "content": [{"text": "Let me see."}]},
                    {"type": "message", "phase": "final_answer", "content": [{"text": "Paris."}]},
                ],
            },
        ),
        (
            "messages",
            {
                "type": "message",
                "stop_reason": "end_turn",
                "content": [
                    {"type": "thinking", "thinking": "Let me see."},
                    {"type": "text", "text": "Paris."},
                ],
            },
        ),
    ],
)
def test_an_answer_in_one_piece_is_read_too(server, api, document):
    server.script(Body(document))
    answer = caller(server, api).ask()
    assert (answer.text, answer.reasoning) == ("Paris.", "Let me see.")


@pytest.mark.parametrize(
    ("preset", "url", "api"),
    [
        ("openai", "https://gateway.example/v1", "responses"),
        ("", "https://api.openai.com/v1", "responses"),
        ("other", "api.anthropic.com", "messages"),
        ("", "http://localhost:11434/v1", "ollama"),
        ("openrouter", "https://openrouter.ai/api/v1", "chat"),
        ("", "http://localhost:8000/v1", "chat"),
    ],
)
def test_the_preset_or_the_host_picks_the_api(preset, url, api):
    assert usual_api(preset, url) == api


@pytest.mark.parametrize(
    "refusal",
    [
        USE_RESPONSES,
        Error(500, USE_RESPONSES.message),
        Error(502, USE_RESPONSES.message),
        Chunks([{"error": {"message": USE_RESPONSES.message}}]),
    ],
    ids=["400", "500", "502", "in the stream"],
)
def test_a_refusal_that_names_responses_leads_there_and_keeps_the_tools(server, refusal):
    model = caller(server)
    server.script(refusal, SEARCHING)
    assert len(model.ask(tools=(SEARCH,)).tool_calls) == 2
    model.ask(tools=(SEARCH,))
    assert server.asked_in == ["chat", "responses", "responses"]
    assert (server.requests[-1]["store"], server.requests[-1]["tools"][0]["name"]) == (False, "search")


def test_a_gateway_without_responses_keeps_the_tools_if_the_model_can_stop_reasoning(server):
    server.apis, model = {"chat"}, caller(server)
    server.default = lambda body: SEARCHING if body.get("reasoning_effort") == "none" else USE_RESPONSES
    assert len(model.ask(tools=(SEARCH,)).tool_calls) == 2
    assert "reasoning off" in model.heard.notes[-1]

    no_none = Error(400, "Unsupported value: 'reasoning_effort' does not support 'none' with this model.")
    server.default = lambda body: no_none if "tools" in body else "Paris."
    assert model.ask(tools=(SEARCH,)).text == "Paris."
    assert "cannot use tools" in model.heard.notes[-1]


@pytest.mark.parametrize("api", ["responses", "messages", "ollama"])
def test_a_server_with_only_chat_completions_keeps_working_under_any_preset(server, api):
    server.apis, model = {"chat"}, Caller(server)
    model.set(api=ApiName(api))
    assert (model.ask().text, model.ask().text) == ("Done.", "Done.")
    assert [usage.failed for usage in model.heard.usages] == [True, False, False]


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_the_test_finds_a_server_that_has_only_another_api(server, api):
    server.apis, model = {api}, Caller(server)
    model.endpoint = probe(model.endpoint)
    assert (model.ask().text, server.asked_in) == ("Done.", [api, api])


def test_anthropic_gets_cache_marks_after_the_stable_part_and_in_a_loop(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "not-for-this-server")
    model, mark = caller(server, "messages"), {"cache_control": {"type": "ephemeral"}}
    model.set(api_key="sk-ant-1")
    server.script(SEARCHING)
    model.ask(
        *SYSTEM, QUESTION, *with_results(model.ask(*SYSTEM, QUESTION, tools=(SEARCH,))), tools=(SEARCH,)
    )

    first, second = server.requests
    assert first["system"] == [
        {"type": "text", "text": "Sort the mail."} | mark,
        {"type": "text", "text": "Today is Friday."},
    ]
    assert "cache_control" not in json.dumps(first["messages"])
    assert second["messages"][-1]["content"][-1].items() >= mark.items()
    assert (server.headers[0]["authorization"], server.headers[0]["x-api-key"]) == (
        "Bearer sk-ant-1",
        "sk-ant-1",
    )
    assert "anthropic-version" in server.headers[0]


def test_anthropic_gets_a_schema_in_its_strict_form_or_else_in_the_prompt(server):
    model, bounded = caller(server, "messages"), {"type": "integer", "maximum": 5}
    server.default = '{"score": 3}'
    model.ask(answer_format=JsonFormat({"type": "object", "properties": {"score": bounded}}))
    model.ask(answer_format=JsonFormat({"type": "object", "additionalProperties": bounded}))

    schema = server.requests[0]["output_config"]["format"]["schema"]
    assert (schema["additionalProperties"], "maximum" in schema["properties"]["score"]) == (False, False)
    assert "output_config" not in server.requests[1]
    assert "additionalProperties" in json.dumps(server.requests[1]["system"])


def test_anthropic_gets_a_lower_cap_if_the_model_refuses_the_usual_one(server):
    server.script(
        Error(400, "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens")
    )
    assert caller(server, "messages").ask().text == "Done."
    assert [body["max_tokens"] for body in server.requests] == [32_000, 8192]


@pytest.mark.parametrize(
    ("api", "usage"),
    [
        (
            "chat",
            {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}},
        ),
        (
            "responses",
            {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}},
        ),
        ("messages", {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}),
    ],
)
def test_reads_and_writes_of_the_cache_are_counted_as_input(server, api, usage):
    model = caller(server, api)
    server.script(Reply("Done.", usage=usage | {"output_tokens": 5, "completion_tokens": 5}))
    model.ask()
    used = model.heard.usages[0]
    assert (used.input_tokens, used.cached_tokens, used.cache_write_tokens) == (100, 60, 30)


@pytest.mark.parametrize(
    ("fields", "billed"),
    [
        ({"cost": 0.0125}, Decimal("0.0125")),
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, Decimal("0.21")),
        ({"cost": 0}, 0),
        *[({"cost": odd}, None) for odd in (-1, "1", True, {"total": 1}, 1e300)],
    ],
)
def test_the_cost_that_a_provider_reports_is_taken(server, fields, billed):
    model = caller(server)
    server.script(Reply("Done.", usage={"prompt_tokens": 10, "completion_tokens": 5} | fields))
    model.ask()
    assert model.heard.usages[0].billed == billed


def test_openrouters_reasoning_details_go_back_whole(server):
    model, kind = caller(server), {"type": "reasoning.text", "index": 0}
    locked = {"type": "reasoning.encrypted", "data": "xyz", "index": 1}
    pieces = [kind | {"text": "Hard "}, kind | {"text": "one."}, kind | {"signature": "sig"}, locked]
    calls = list(STREAMS["chat"](Reply(tool_calls=[("search", {})]), 1))
    server.script(Chunks([*(chunk(reasoning_details=[piece]) for piece in pieces), *calls]))

    model.ask(QUESTION, *with_results(model.ask(tools=(SEARCH,))), tools=(SEARCH,))

    whole = kind | {"text": "Hard one.", "signature": "sig"}
    assert server.requests[1]["messages"][1]["reasoning_details"] == [whole, locked]


def test_deepseek_gets_reasoning_with_every_earlier_turn(server):
    def strict(body):
        lacks = any("reasoning_content" not in m for m in body["messages"] if m["role"] == "assistant")
        said = "The `reasoning_content` in the thinking mode must be passed back to the API."
        return Error(400, said) if lacks else SEARCHING

    model, server.default = caller(server), strict
    opening = QUESTION, Message("assistant", "An example."), QUESTION
    model.ask(*opening, *with_results(model.ask(*opening, tools=(SEARCH,))), tools=(SEARCH,))

    given = [m["reasoning_content"] for m in server.requests[-1]["messages"] if m["role"] == "assistant"]
    assert (given, len(server.requests)) == (["", "Hard one."], 3)


@every_api
def test_reasoning_goes_back_only_to_the_model_that_wrote_it(server, api):
    model = caller(server, api)
    server.script(SEARCHING)
    turns = QUESTION, *with_results(model.ask(tools=(SEARCH,)))
    model.ask(*turns, tools=(SEARCH,))
    model.set(model="another")
    model.ask(*turns, tools=(SEARCH,))

    assert ["Hard one." in json.dumps(body) for body in server.requests[1:]] == [True, False]
    assert "Hard one." not in json.dumps(model.heard.bodies)


def test_geminis_signature_goes_back_only_to_the_model_that_wrote_it(server):
    model, extra = caller(server), {"google": {"thought_signature": "abc"}}
    server.script(
        Chunks([chunk("stop", tool_calls=[{"function": {"name": "search"}, "extra_content": extra}])])
    )
    turns = QUESTION, *with_results(model.ask(tools=(SEARCH,)))

    model.ask(*turns, tools=(SEARCH,))
    model.set(model="fallback")
    model.ask(*turns, tools=(SEARCH,))

    calls = [body["messages"][1]["tool_calls"][0] for body in server.requests[1:]]
    assert [call.get("extra_content") for call in calls] == [extra, None]


def test_reasoning_that_the_server_no_longer_takes_is_left_out_this_once(server):
    model = caller(server, "messages")
    stale = Error(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
    server.script(SEARCHING, stale)
    assert model.ask(QUESTION, *with_results(model.ask(tools=(SEARCH,))), tools=(SEARCH,)).text == "Done."
    assert [sealed("Hard one.") in json.dumps(body) for body in server.requests] == [False, True, False]
    assert model.heard.lessons == []


def test_another_models_calls_are_told_as_text_to_one_that_demands_its_own_signature(server):
    server.script(Error(400, "Function call is missing a thought_signature in functionCall parts."))
    earlier = Message("assistant", "", (ToolCall("1", "search", "{}"),)), Message("tool", "Found.", (), "1")
    assert caller(server).ask(QUESTION, *earlier, tools=(SEARCH,)).text == "Done."
    assert ("tool_calls" in json.dumps(server.requests[1]), "tools" in server.requests[1]) == (False, True)


@pytest.mark.parametrize("waiting", ["", KEEP_ALIVE], ids=["silence", "comments"])
def test_a_model_may_think_for_longer_than_it_may_stall(server, waiting):
    def thinking():
        yield chunk(role="assistant", content="")
        for _ in range(15):
            time.sleep(0.1)
            yield waiting
        yield from (chunk("stop", content="Paris."), DONE)

    model = caller(server)
    model.set(timeout=1)
    server.script(Chunks(thinking()))
    assert model.ask().text == "Paris."


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize(("text", "seconds"), [("Half", "0.05"), ("", "0.4")])
def test_silence_ends_in_a_stall_and_sooner_in_the_middle_of_a_text(server, api, text, seconds):
    model = caller(server, api)
    model.ask()
    model.set(timeout=0.05)
    server.script(Reply(text, hold=threading.Event(), keep_alive=False))
    assert f"nothing new came for {seconds} seconds" in str(model.fail())


def test_ollamas_context_is_sized_to_the_prompt_and_never_shrinks(server):
    model, long = caller(server, "ollama"), Message("user", "word " * 6000)
    model.ask()
    model.ask(long)
    server.pages["/api/ps"] = Body({"models": [{"name": "test-model:latest", "context_length": 16_384}]})
    model.ask()

    assert [body["options"]["num_ctx"] for body in server.requests] == [8192, 16_384, 16_384]
    assert (server.requests[0]["truncate"], server.requests[0]["shift"]) == (False, False)


@pytest.mark.parametrize(
    "too_long",
    [Error(400, "the input length exceeds the context length"), Reply("Guess.", usage=(8192, 1))],
    ids=["refused", "cut"],
)
def test_a_prompt_that_ollama_cannot_hold_is_never_answered_in_part(server, too_long):
    server.default = too_long
    model = caller(server, "ollama", context=8192)
    assert model.fail(Message("user", "word " * 9000)).failure is Failure.TOO_LONG
    assert model.heard.lessons == [{"short_context"}]


def test_ollama_gets_a_larger_context_when_the_answer_runs_out_of_it(server):
    server.script(Reply("Hal", finish_reason="length", usage=(20, 8172)))
    assert caller(server, "ollama").ask().text == "Done."
    assert [body["options"]["num_ctx"] for body in server.requests] == [8192, 32_768]


def test_a_model_that_ollama_would_not_show_an_image_is_told_so(server):
    model = caller(server, "ollama", capabilities=["completion"])
    model.ask(PICTURE)
    assert ("images" in server.requests[0]["messages"][0], model.heard.lessons) == (False, [{"no_images"}])


def from_ollama(text, prompt_tokens):
    usage = {"choices": [], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 1}}
    return Chunks([chunk("stop", content=text) | {"system_fingerprint": "fp_ollama"}, usage, DONE])


def test_ollama_is_known_by_its_answer_at_any_address(server):
    be_ollama(server)
    server.script(from_ollama("Guess.", 10))
    assert (caller(server).ask().text, server.asked_in) == ("Done.", ["chat", "ollama"])


def test_a_cut_prompt_is_noticed_behind_a_proxy_that_has_only_ollamas_openai_route(server):
    model, long = caller(server), Message("user", "word " * 9000)
    server.default = from_ollama("Guess.", 4096)
    assert "OLLAMA_CONTEXT_LENGTH" in str(model.fail(long))
    server.default = from_ollama("Paris.", 9010)
    assert model.ask(long).text == "Paris."


@pytest.mark.parametrize("has_tools", [True, False])
def test_llama_cpp_is_asked_whether_it_has_dropped_the_tools(server, has_tools):
    server.pages["/props"] = Body({"chat_template_caps": {"supports_tools": has_tools}})
    server.default = Chunks([chunk("stop", content="Paris.") | {"system_fingerprint": "b8100-1a2b3c"}, DONE])
    model = caller(server)
    assert model.ask(tools=(SEARCH,)).text == "Paris."
    assert model.heard.lessons == ([] if has_tools else [{"no_tools"}])
