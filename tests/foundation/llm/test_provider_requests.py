"""What is sent to a server, and how that changes when the server refuses it."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from foundation import limits
from foundation.llm.client import quirks
from foundation.llm.types import Failure, Message, ToolCall
from tests.foundation.llm.providers import QUESTION, SEARCH, Caller
from tests.model_server import Body, Chunks, Error, ModelServer, chunk

pytestmark = pytest.mark.standalone


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(server):
    return Caller(server)


MISSION = Message("system", "Answer briefly.")
TOO_LONG = Error(400, "This model's maximum context length is 8192 tokens.", "context_length_exceeded")


def turns(body):
    return [(message["role"], message["content"]) for message in body["messages"]]


def tool_round(call_id, result):
    call = ToolCall(call_id, "search", "{}")
    return Message("assistant", "", (call,)), Message("tool", result, tool_call_id=call_id)


def example(name):
    return Message("user", f"{name}?", is_example=True), Message("assistant", f"{name}!", is_example=True)


def test_one_system_message_comes_first_and_roles_alternate(server, model):
    late = Message("system", " {{ Late }} <&>\n")
    model.ask(MISSION, Message("user", "One"), late, Message("assistant", ""), Message("user", "Two"))
    system = f"{MISSION.content}\n\n{late.content}"
    assert turns(server.requests[0]) == [("system", system), ("user", "One\n\nTwo")]


def test_no_optional_parameter_is_sent_unasked(server, model):
    model.ask(tools=(SEARCH,))
    assert set(server.requests[0]) == {"model", "messages", "tools", "stream", "stream_options"}


@pytest.mark.parametrize("arguments", ['{"query": ', "[1]", "", '{"n": NaN}'])
def test_a_broken_tool_call_is_echoed_in_a_form_that_servers_take(server, model, arguments):
    call = Message("assistant", "", (ToolCall("c", "no such tool", arguments),))
    model.ask(QUESTION, call, Message("tool", "Wrong.", tool_call_id="c"), tools=(SEARCH,))
    [echoed] = server.requests[0]["messages"][1]["tool_calls"]
    assert echoed["function"] == {"name": "no_such_tool", "arguments": "{}"}


def test_a_thought_signature_goes_back_with_its_call(server, model):
    extra = {"google": {"thought_signature": "abc"}}
    server.script(
        Chunks([chunk("stop", tool_calls=[{"function": {"name": "search"}, "extra_content": extra}])])
    )
    model.ask(QUESTION, Message("assistant", "", model.ask(tools=(SEARCH,)).tool_calls))
    assert server.requests[1]["messages"][1]["tool_calls"][0]["extra_content"] == extra


@pytest.mark.parametrize(("key", "sent"), [("", None), (" sk-own\n", "Bearer sk-own")])
def test_only_the_endpoints_own_key_is_sent(server, model, monkeypatch, key, sent):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nauthorization: ambient")
    model.set(api_key=key)
    model.ask()
    assert server.headers[0].get("authorization") == sent
    assert "ambient" not in json.dumps(server.headers)


def test_a_cookie_is_not_sent_back(server, model):
    server.script(Error(500, headers={"Set-Cookie": "session=1"}))
    model.fail()
    model.ask()
    assert "cookie" not in server.headers[1]


@pytest.mark.parametrize("ending", ["/", "/chat/completions", "/chat/completions/ ", "?api-version=1"])
def test_a_url_with_something_on_the_end_works(server, model, ending):
    model.set(base_url=server.url + ending)
    assert model.ask().text == "Done."


def test_concurrent_calls_do_not_queue(server, model):
    everyone = threading.Barrier(limits.RUNS_AT_ONCE, timeout=60)
    server.default = lambda body: str(everyone.wait())
    with ThreadPoolExecutor(limits.RUNS_AT_ONCE) as pool:
        answers = set(pool.map(lambda _: model.ask().text, range(limits.RUNS_AT_ONCE)))
    assert len(answers) == limits.RUNS_AT_ONCE


def test_openai_is_not_imported_before_the_first_call(pytestconfig):
    code = "import sys, foundation.llm.client.http, foundation.llm.chat; sys.exit('openai' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=pytestconfig.rootpath, check=True)


EXTRA_INPUT = {"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted", "input": "tools"}


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("temperature", Error(400, "Unsupported value: 'temperature' does not support 0.2 with this model.")),
        ("temperature", Error(400, "`temperature` is deprecated for this model.")),
        ("temperature", Error(400, "Not supported with this model.", param="temperature")),
        (
            "max_tokens",
            Error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        ),
        ("stream_options", Error(400, "Unrecognized request argument supplied: stream_options")),
        ("stream_options", Body({"detail": [EXTRA_INPUT]}, 422)),
        ("stream_options", Body({"object": "error", "message": str([EXTRA_INPUT])}, 400)),
        ("stream", Error(400, "Your organization must be verified to stream this model.")),
        ("tools", Error(400, "registry.ollama.ai/library/gemma:2b does not support tools")),
        ("tools", Error(400, '"auto" tool choice requires --enable-auto-tool-choice to be set')),
        ("tools", Error(500, "tools param requires --jinja flag")),
        ("tools", Error(404, "No endpoints found that support tool use.")),
        ("tools", Error(400, "Function calling is not enabled for models/gemma-3-27b-it")),
    ],
)
def test_a_refused_parameter_is_left_out_and_remembered(server, model, name, refusal):
    server.default = lambda body: refusal if name in body else "Paris"
    for _ in range(2):
        assert model.ask(tools=(SEARCH,), temperature=0.2, max_tokens=50).text == "Paris"
    assert [name in body for body in server.requests] == [True, False, False]
    assert (len(model.heard.notes), len(model.heard.lessons), len(model.endpoint.quirks)) == (1, 1, 1)


def test_max_tokens_is_renamed_before_it_is_dropped(server, model):
    server.script(Error(400, "Unknown field: max_tokens"), Error(400, "Unknown field: max_completion_tokens"))
    model.ask(max_tokens=50)
    limits_sent = [(body.get("max_tokens"), body.get("max_completion_tokens")) for body in server.requests]
    assert limits_sent == [(50, None), (None, 50), (None, None)]


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens is too large: 9000. This model supports at most 4096 completion tokens.",
        "'max_tokens' is too large: 9000. This model's maximum context length is 4096 tokens.",
        "temperature: range: 0..1",
    ],
)
def test_a_refused_value_is_not_remembered(server, model, message):
    server.script(Error(400, message))
    assert model.ask(temperature=1.5, max_tokens=9000).text == "Done."
    assert model.heard.lessons == []


def test_nothing_is_remembered_and_resending_ends_if_no_call_works(server, model):
    server.default = Error(400, "Unsupported: temperature, max_tokens, stream_options and tools")
    assert model.fail(tools=(SEARCH,), temperature=0, max_tokens=5).failure is Failure.REJECTED
    assert (len(server.requests), len(model.heard.usages), model.heard.lessons) == (6, 6, [])


def test_one_bad_tool_does_not_turn_tools_off(server, model):
    server.script(Error(400, "Invalid schema for function 'search': not permitted.", param="tools[0]"))
    assert model.fail(tools=(SEARCH,)).failure is Failure.REJECTED


def test_a_model_without_tools_reads_earlier_calls_as_text(server, model):
    model.set(quirks=frozenset({quirks.NO_TOOLS}))
    model.ask(QUESTION, *tool_round("a", "Paris"), tools=(SEARCH,))
    _, called, result = turns(server.requests[0])
    assert called == ("assistant", "[Called search with {}]")
    assert result == ("user", "[Result of the call]\n\nParis")


def test_a_model_without_a_system_role_gets_the_mission_from_the_user(server, model):
    server.script(Error(500, "System role not supported"))
    model.ask(MISSION, QUESTION)
    assert turns(server.requests[1]) == [("user", f"{MISSION.content}\n\n{QUESTION.content}")]


@pytest.mark.parametrize(
    "refusal",
    [
        TOO_LONG,
        Error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        Error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        Error(400, "the request exceeds the available context size, try increasing it"),
        Error(400, "The decoder prompt (length 9) is longer than the maximum model length of 8."),
        Error(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 8, Requested 9."),
        Body({"error": "Trying to keep the first 9 tokens when context the overflows."}),
        Body("<html>Too large</html>", 413, "text/html"),
    ],
)
def test_the_least_similar_example_goes_first_when_the_context_is_too_long(server, model, refusal):
    server.script(refusal)
    model.ask(MISSION, *example("far"), *example("near"), QUESTION)
    assert [text for _, text in turns(server.requests[1])] == [
        MISSION.content,
        "near?",
        "near!",
        QUESTION.content,
    ]
    assert "1 example" in model.heard.notes[0]


def test_trimming_spares_the_mission_the_brief_and_the_newest_result(server, model):
    server.default = TOO_LONG
    examples = [message for number in range(50) for message in example(number)]
    error = model.fail(
        MISSION, *examples, QUESTION, *tool_round("a", "old " * 50), *tool_round("b", "new " * 50)
    )
    assert error.failure is Failure.TOO_LONG
    assert "even without examples" in str(error)
    assert len(server.requests) == 8
    kept = [
        MISSION.content,
        QUESTION.content,
        None,
        "[This result was removed to save space.]",
        None,
        "new " * 50,
    ]
    assert [text for _, text in turns(server.requests[-1])] == kept
