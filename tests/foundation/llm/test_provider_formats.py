"""Getting a valid structured answer from servers that enforce schemas, refuse them or ignore them."""

import pytest

from foundation.llm.client import quirks
from foundation.llm.formats import ChoiceFormat, JsonFormat
from foundation.llm.types import Ending
from tests.foundation.llm.providers import SEARCH, Caller
from tests.model_server import Error, ModelServer, Reply

pytestmark = pytest.mark.standalone


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model(server):
    return Caller(server)


TEAM = ChoiceFormat(["billing", "sales"])
SCORE = JsonFormat({"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]})
BILLING = '{"answer": "billing"}'


def modes(server):
    return [body.get("response_format", {}).get("type") for body in server.requests]


def test_strict_is_asked_for_only_when_the_schema_qualifies(server, model):
    server.script(BILLING, '{"score": 1}')
    assert model.ask(answer_format=TEAM).text == "billing"
    model.ask(answer_format=SCORE)
    asked = [body["response_format"]["json_schema"] for body in server.requests]
    assert [(each["schema"], each.get("strict")) for each in asked] == [
        (TEAM.schema, True),
        (SCORE.schema, None),
    ]


@pytest.mark.parametrize(
    "message",
    [
        "Invalid parameter: 'response_format' of type 'json_schema' is not supported with this model.",
        "This response_format type is unavailable now",
        "'response_format.type' must be 'json_schema' or 'text'",
        'Invalid JSON payload received. Unknown name "response_format": Cannot find field.',
    ],
)
def test_a_refused_format_steps_down_to_the_prompt_and_is_remembered(server, model, message):
    server.default = lambda body: Error(400, message) if "response_format" in body else BILLING
    assert [model.ask(answer_format=TEAM).text for _ in range(2)] == ["billing"] * 2
    assert modes(server) == ["json_schema", "json_object", None, None]
    assert all(
        '"enum": ["billing", "sales"]' in body["messages"][0]["content"] for body in server.requests[1:]
    )


@pytest.mark.parametrize(
    "message",
    [
        "Invalid schema for response_format 'answer': In context=(), 'oneOf' is not permitted.",
        "The provided JSON schema contains features not supported by xgrammar.",
        "JSON schema conversion failed: Unrecognized schema",
    ],
)
def test_a_refusal_of_one_schema_is_not_remembered(server, model, message):
    server.script(Error(400, message), BILLING)
    assert model.ask(answer_format=TEAM).text == "billing"
    assert (modes(server), model.heard.lessons) == (["json_schema", "json_object"], [])


def test_a_list_is_never_asked_for_in_object_mode(server, model):
    server.script(Error(400, "json_schema is not supported"), "[]")
    model.ask(answer_format=JsonFormat({"type": "array"}))
    assert modes(server) == ["json_schema", None]


@pytest.mark.parametrize(
    "message",
    [
        "Function calling with a response mime type: 'application/json' is unsupported",
        "json mode cannot be combined with tool/function calling",
        "Cannot use custom grammar constraints with tools.",
    ],
)
def test_tools_are_kept_when_they_cannot_be_combined_with_a_format(server, model, message):
    server.script(Error(400, message), BILLING, BILLING)
    model.ask(answer_format=TEAM, tools=(SEARCH,))
    model.ask(answer_format=TEAM)
    assert modes(server) == ["json_schema", None, "json_schema"]
    assert "tools" in server.requests[1]


@pytest.mark.parametrize("first", ["I would say billing.", '{"team": "billing"}'])
def test_an_ignored_schema_steps_down_and_is_remembered(server, model, first):
    server.script(first, BILLING)
    assert model.ask(answer_format=TEAM).text == "billing"
    assert (modes(server), model.endpoint.quirks) == (["json_schema", "json_object"], {quirks.NO_JSON_SCHEMA})


def test_an_ignored_json_mode_steps_down_too(server, model):
    model.set(quirks=frozenset({quirks.NO_JSON_SCHEMA}))
    server.script("Hard to say.", BILLING)
    model.ask(answer_format=TEAM)
    assert (modes(server), quirks.NO_JSON_OBJECT in model.endpoint.quirks) == (["json_object", None], True)


def test_json_in_a_fence_needs_no_repair(server, model):
    server.script('<think>{"score": 0}</think>Here:\n```json\n{"score": 3}\n```\nEnjoy!')
    assert (model.ask(answer_format=SCORE).text, len(server.requests)) == ('{\n  "score": 3\n}', 1)


def test_the_repair_shows_the_model_its_answer_and_the_error(server, model):
    server.script('{"score": "high"}', '{"score": 3}')
    assert model.ask(answer_format=SCORE).ending is Ending.COMPLETE
    *_, answer, request = server.requests[1]["messages"]
    assert answer == {"role": "assistant", "content": '{"score": "high"}'}
    assert "$.score: 'high' is not of type 'integer'" in request["content"]
    assert model.heard.lessons == []


@pytest.mark.parametrize("second", ["No idea.", "", Error(400, "prompt is too long")])
def test_an_answer_that_one_repair_does_not_fix_is_marked_invalid(server, model, second):
    server.script("No idea.", second)
    answer = model.ask(answer_format=TEAM)
    assert (answer.ending, answer.text, len(server.requests)) == (Ending.INVALID, "No idea.", 2)
    assert "billing, sales" in answer.problem
    assert model.heard.lessons == ([{"short_context"}] if isinstance(second, Error) else [])


@pytest.mark.parametrize(
    "reply", [Reply('{"sco', finish_reason="length"), Reply(tool_calls=[("search", {})])]
)
def test_only_a_finished_answer_is_validated(server, model, reply):
    server.script(reply)
    assert model.ask(answer_format=SCORE, tools=(SEARCH,)).ending is not Ending.INVALID
    assert len(server.requests) == 1
