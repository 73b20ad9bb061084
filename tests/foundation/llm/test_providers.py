"""Reading answers from servers that stream in their own ways."""

import json
import threading
from contextlib import suppress
from itertools import chain, pairwise, repeat

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from foundation import limits
from foundation.llm.client import events
from foundation.llm.types import Ending, Failure, ModelError
from tests.foundation.llm.providers import SEARCH, Caller
from tests.model_server import DONE, KEEP_ALIVE, Body, Chunks, ModelServer, Reply, chunk

pytestmark = pytest.mark.standalone


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(server):
    return Caller(server)


quick = settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
cuts = st.lists(st.integers(0, 400), max_size=12)


def cut(whole, positions):
    edges = sorted({0, len(whole), *(position % (len(whole) + 1) for position in positions)})
    return [whole[start:end] for start, end in pairwise(edges)]


def streamed(*texts):
    return Chunks([*(chunk(content=text) for text in texts), chunk("stop"), DONE])


def piece(name=None, arguments=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def test_an_answer_is_streamed_and_counted(server, model):
    server.script(Reply("Paris is the capital of France.", usage=(12, 7), piece_size=3))
    answer = model.ask()
    assert (answer.text, answer.ending) == ("Paris is the capital of France.", Ending.COMPLETE)
    assert model.heard.text == answer.text
    assert model.heard.bodies == server.requests
    [usage] = model.heard.usages
    assert (usage.input_tokens, usage.output_tokens, usage.estimated, usage.failed) == (12, 7, False, False)


@pytest.mark.parametrize("usage", [None, (0, 0), {"prompt_tokens": "many", "completion_tokens": -1}])
def test_missing_usage_is_estimated_and_marked(server, model, usage):
    server.script(Reply("word " * 80, usage=usage))
    model.ask()
    [counted] = model.heard.usages
    assert (counted.estimated, counted.output_tokens) == (True, 100)
    assert counted.input_tokens > 0


def test_cached_tokens_and_reasoning_counted_only_in_the_total_are_reported(server, model):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 150}
    server.script(Reply("Paris", usage=usage | {"prompt_tokens_details": {"cached_tokens": 60}}))
    model.ask()
    assert (model.heard.usages[0].cached_tokens, model.heard.usages[0].output_tokens) == (60, 50)


def test_empty_choices_null_content_and_comments_are_skipped(server, model):
    noise = [
        KEEP_ALIVE,
        {"choices": []},
        {"choices": None},
        chunk(content=None),
        "data:\n\n",
        "data: null\n\n",
    ]
    ping = "event: ping\ndata: alive\n\n"
    server.script(Chunks([*noise, chunk(content="Pa"), ping, *noise, chunk("", content="ris"), DONE]))
    assert model.ask().text == "Paris"


@pytest.mark.parametrize("content_type", ["application/json", "text/event-stream"])
def test_a_server_that_does_not_stream_is_understood(server, model, content_type):
    call = {"function": {"name": "search", "arguments": {"query": "x"}}}
    message = {"content": "Looking.", "reasoning": "Hm.", "tool_calls": [call, call]}
    server.script(Body("\n\n" + json.dumps({"choices": [{"message": message}]}), content_type=content_type))
    answer = model.ask(tools=(SEARCH,))
    assert (answer.text, answer.reasoning) == ("Looking.", "Hm.")
    assert [json.loads(call.arguments) for call in answer.tool_calls] == [{"query": "x"}] * 2


@pytest.mark.parametrize(
    "stream",
    [
        'data:{"choices":[{"delta":{"content":"Paris"}}]}\ndata:[DONE]',
        'data: {"choices":\ndata: [{"delta":{"content":"Paris"}}]}\n\ndata: [DONE]\n\n',
        '\ufeffid: 1\rdata: {"choices":[{"delta":{"content":"Paris"},"finish_reason":"stop"}]}\r\r',
    ],
)
def test_loosely_framed_events_are_read(server, model, stream):
    server.script(Chunks([stream], content_type="text/plain"))
    assert model.ask().text == "Paris"


@quick
@given(cuts, st.sampled_from(["\n", "\r\n", "\r"]))
def test_any_split_of_the_bytes_gives_the_same_answer(server, model, positions, end):
    text = "Grüße\u2028世界 🙂"
    first = json.dumps(chunk(content=text), ensure_ascii=False).replace(", ", f",{end}data: ", 1)
    server.script(Chunks(cut(f": hi{end}data: {first}{end}{end}data: [DONE]{end}".encode(), positions)))
    assert model.ask().text == text


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning_content": "Hm."},
        {"reasoning": "Hm."},
        {"reasoning": "Hm.", "reasoning_content": "Hm."},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]},
    ],
)
def test_reasoning_fields_stay_out_of_the_text(server, model, delta):
    server.script(Chunks([chunk(**delta), chunk("stop", content="Paris")]))
    answer = model.ask()
    assert (answer.text, answer.reasoning, model.heard.text) == ("Paris", "Hm.", "Paris")


@pytest.mark.parametrize("size", [1, 4, 100])
@pytest.mark.parametrize(
    ("written", "text", "reasoning"),
    [
        ("\n<think>Is 1 < 2?</think>\n\nParis", "Paris", "Is 1 < 2?"),
        ("<think>a</think> <think>b</think>Paris", "Paris", "ab"),
        ("<think>never closed </thi", "", "never closed </thi"),
        ("Opened by the template.\n</think>\n\nParis", "Paris", "Opened by the template."),
        ("</think>Paris", "Paris", ""),
        ("<think>a</think>Write <think>b</think> first.", "Write <think>b</think> first.", "a"),
    ],
)
def test_think_tags_go_to_the_reasoning(server, model, size, written, text, reasoning):
    server.script(Reply(written, piece_size=size))
    answer = model.ask()
    assert (answer.text, answer.reasoning) == (text, reasoning)


@pytest.mark.parametrize(
    "text",
    [
        "Models write <think>like this</think> first.",
        "Strip the `</think>` tag.",
        "The </think> tag ends it.",
        '{"tag": "a</think>b"}',
        "<table>",
        "<thin",
    ],
)
def test_a_quoted_tag_stays_in_the_text(server, model, text):
    server.script(Reply(text, piece_size=2))
    answer = model.ask()
    assert (answer.text, answer.reasoning, model.heard.text) == (text, "", text)


@quick
@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</th", "a", " ", "\n"]), max_size=8), cuts)
def test_any_split_of_the_tags_gives_the_same_answer(server, model, parts, positions):
    text = "".join(parts)
    server.script(streamed(text), streamed(*cut(text, positions)))
    assert model.ask() == model.ask()


def test_text_is_storable_and_a_split_emoji_survives(server, model):
    server.script(streamed("a\x00b\udc00", "\ud83d", "\ude42"))
    assert model.ask().text == model.heard.text == "a\ufffdb\ufffd🙂"


A, B = '{"query": "a}"}', '{"query": "b"}'


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("search", A, index=0), piece("search", B, index=1)],
        [piece("search", A[:5], id="a"), piece(None, A[5:]), piece("search", B, id="b")],
        [piece("search", A, id="a", index=0), piece("search", B, id="b", index=0)],
        [piece("search", A, index=0), piece("search", "", index=0), piece(None, B, index=0)],
        [piece("search", A[:13]), piece("search", A[13:]), piece("search", B)],
        [piece("search", A, id="same", index=0), piece("search", B, id="same", index=1)],
        [piece("search", index=0), piece("search", index=1), piece("", B, index=1), piece("", A, index=0)],
        [piece("search", id="a"), piece("search", id="b"), piece(None, A, id="a"), piece(None, B, id="b")],
        [piece("search", A, id="a"), piece("search", "", id="a"), piece("search", B, id="b")],
    ],
)
def test_tool_calls_are_put_together_and_given_ids(server, model, pieces):
    server.script(Chunks([*pieces, chunk("tool_calls"), DONE]))
    calls = model.ask(tools=(SEARCH,)).tool_calls
    assert [(call.name, call.arguments) for call in calls] == [("search", A), ("search", B)]
    assert len({call.id for call in calls} - {""}) == 2


@quick
@given(st.lists(st.text('{}"\\ a', max_size=6), min_size=1, max_size=3), cuts, st.booleans())
def test_any_split_of_unnumbered_tool_calls_gives_the_same_calls(server, model, queries, positions, repeats):
    arguments = [json.dumps({"query": query}) for query in queries]
    pieces = [
        piece("search" if repeats or at == 0 else None, part)
        for text in arguments
        for at, part in enumerate(cut(text, positions))
    ]
    server.script(Chunks([*pieces, DONE]))
    assert [call.arguments for call in model.ask(tools=(SEARCH,)).tool_calls] == arguments


def test_empty_arguments_become_an_object_and_mistakes_are_passed_on(server, model):
    server.script(Reply(tool_calls=[("search", ""), ("search", '{"query": '), ("invented", {})]))
    calls = model.ask(tools=(SEARCH,)).tool_calls
    assert [call.arguments for call in calls] == ["{}", '{"query": ', "{}"]
    assert calls[2].name == "invented"


def test_tool_calls_count_although_the_finish_reason_is_stop(server, model):
    server.script(Reply(tool_calls=[("search", {})], finish_reason="stop"))
    answer = model.ask(tools=(SEARCH,))
    assert (answer.ending, len(answer.tool_calls)) == (Ending.COMPLETE, 1)


@pytest.mark.parametrize(
    ("reply", "ending", "words"),
    [
        (Reply("Par", finish_reason="length"), Ending.CUT_OFF, "cut off"),
        (Reply(tool_calls=[("search", '{"qu')], finish_reason="length"), Ending.CUT_OFF, "cut off"),
        (Reply(finish_reason="content_filter"), Ending.REFUSED, "refused"),
        (Chunks([chunk("stop", refusal="I cannot help.")]), Ending.REFUSED, "I cannot help."),
        (Reply(" \n"), Ending.EMPTY, "nothing"),
        (Reply(reasoning="Hm."), Ending.EMPTY, "nothing"),
    ],
)
def test_an_answer_that_ends_badly_says_how(server, model, reply, ending, words):
    server.script(reply)
    answer = model.ask()
    assert (answer.ending, answer.tool_calls) == (ending, ())
    assert words in answer.problem


@pytest.mark.parametrize(
    "reply",
    [
        Chunks([chunk(content="Par")]),
        Chunks([chunk(content="Par")], broken=True),
        Chunks([chunk(content="Par"), 'data: {"choi']),
        Chunks([chunk(content="Par"), "data: oops\n\n", chunk("stop")]),
        Chunks([chunk(content="Par"), chunk("error"), DONE]),
        Chunks([]),
        Body('{"choices": [{"mess'),
    ],
)
def test_a_stream_that_ends_early_is_never_an_answer(server, model, reply):
    server.script(reply)
    assert model.fail().failure is Failure.PASSING
    [usage] = model.heard.usages
    assert (usage.failed, usage.estimated, len(server.requests)) == (True, True, 1)


def test_a_connection_lost_after_the_finish_reason_loses_nothing(server, model):
    server.script(Chunks([chunk("stop", content="Paris")], broken=True))
    assert model.ask().text == "Paris"


@pytest.mark.parametrize("keep_alive", [True, False])
def test_a_stall_times_out_even_with_keep_alives(server, model, keep_alive):
    server.script(Reply("Par", hold=threading.Event(), keep_alive=keep_alive))
    model.set(timeout=0.2)
    error = model.fail()
    assert error.failure is Failure.PASSING
    assert "stalled" in str(error)


def test_a_listener_can_abort_on_a_keep_alive_and_the_call_is_still_counted(server, model):
    def abort(text, reasoning):
        raise InterruptedError

    server.script(Chunks(repeat(KEEP_ALIVE)))
    model.heard.streamed = abort
    with pytest.raises(InterruptedError):
        model.ask()
    [usage] = model.heard.usages
    assert (usage.failed, usage.estimated) == (True, True)


def test_five_megabytes_in_one_chunk_are_cut_off(server, model):
    server.script(streamed("x" * 5_000_000))
    answer = model.ask()
    assert (answer.ending, len(answer.text)) == (Ending.CUT_OFF, limits.OUTPUT)
    assert model.heard.text == answer.text


@pytest.mark.parametrize(
    "endless",
    [chunk(content="x" * 500), chunk(reasoning="x" * 500), piece(None, "x" * 500), piece("search", "{}")],
)
def test_an_endless_answer_is_cut_off(server, model, endless):
    server.script(Chunks(repeat(endless)))
    answer = model.ask()
    assert (answer.ending, answer.tool_calls) == (Ending.CUT_OFF, ())
    assert len(answer.text + answer.reasoning) <= limits.OUTPUT


def test_an_answer_of_exactly_the_limit_is_complete(server, model):
    server.script(streamed("x" * limits.OUTPUT))
    assert model.ask().ending is Ending.COMPLETE


def test_an_endless_line_is_given_up_on(server, model, monkeypatch):
    monkeypatch.setattr(events, "EVENT_BYTES", 1_000_000)
    server.script(Chunks(chain(["data: "], repeat("x" * 50_000))))
    assert "1 MB" in str(model.fail())


KEYS = "choices delta message content tool_calls function name arguments index id usage error prompt_tokens"
any_json = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
    max_leaves=8,
)


@quick
@given(any_json)
def test_chunks_of_any_shape_give_an_answer_or_a_model_error(server, model, value):
    calls = chunk(content=value, tool_calls=[value, {"index": value, "id": value, "function": value}])
    server.script(Chunks([calls, {"choices": value, "usage": value}, f"data: {json.dumps(value)}\n\n", DONE]))
    with suppress(ModelError):
        model.ask()
