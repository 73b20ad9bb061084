import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foundation import limits
from foundation.llm.formats import ChoiceFormat, JsonFormat, parse_schema, qualifies_as_strict
from foundation.llm.types import InvalidAnswer
from tests.model_server import Body, ModelServer

pytestmark = pytest.mark.standalone

quick = settings(derandomize=True, deadline=None, max_examples=100)
TEAM = ChoiceFormat(["billing", "Tech support"])
SCORE = JsonFormat({"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]})
ANYTHING = JsonFormat({})
words = st.text(st.characters(codec="utf-8"), max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    "text",
    [
        '{"answer": "billing"}',
        'Sure: {"answer": "Billing", "why": "not Tech support"}',
        '```json\n{"answer": "billing"}\n```',
        " billing\n",
        "BILLING.",
        '"billing"',
        "“billing”.",
        "**Billing**",
        "```text\nbilling\n```",
        "```billing```",
    ],
)
def test_a_choice_is_read_in_any_wrapping(text):
    assert TEAM.read(text) == "billing"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "This is not billing.",
        "billing or Tech support",
        '{"answer": "sales"}',
        '{"answer": ["billing"]}',
        '{"answer": "billing"} or {"answer": "Tech support"}',
    ],
)
def test_a_text_that_is_not_one_choice_is_refused_with_the_choices(text):
    with pytest.raises(InvalidAnswer, match="billing, Tech support"):
        TEAM.read(text)


def test_choices_that_look_alike_are_told_apart():
    choices = ChoiceFormat(["US", "us", "etc.", "etc", "5"])
    assert [choices.read(text) for text in ("us", '"etc."', '{"answer": 5}')] == ["us", "etc.", "5"]
    with pytest.raises(InvalidAnswer):
        choices.read("Us")


@quick
@given(st.lists(words.map(str.strip).filter(bool), min_size=1, max_size=4))
def test_a_written_choice_reads_back(choices):
    answer_format = ChoiceFormat(choices)
    assert [answer_format.read(answer_format.write(choice)) for choice in choices] == choices


@pytest.mark.parametrize(
    "text",
    [
        '{"score":3}',
        '```json\n{"score": 3}\n```',
        '```json {"score": 3}```',
        'A 5" disk {or so} [1] scores {"score": 3}, as "they" say.',
        'Within [0, 5) it is {"score": 3}',
        'Like {"score": 100}:\n```\n{"score": 3}\n```',
        'Not {"score": "three"} but {"score": 3}',
    ],
)
def test_json_is_found_in_fences_and_prose(text):
    assert SCORE.read(text) == '{\n  "score": 3\n}'


def test_a_repeated_schema_is_not_the_answer():
    schema = {"type": "object", "description": "Anything at all."}
    assert json.loads(JsonFormat(schema).read(f'For {json.dumps(schema)}: {{"a": 1}}')) == {"a": 1}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Three.", "no JSON"),
        ("{}", "'score' is a required property"),
        ('{"score": 3,\n}', "line 2"),
        ("{'score': 3}", "double quotes"),
        ('{"a": 1,, "inner": {"score": 3}}', "not valid JSON"),
        ('{"all": [{"score": 3}, {"sco', "not valid JSON"),
        ('{"score": NaN}', "NaN is not a finite number"),
        ('{"score": 1e999}', "not a finite number"),
        ('{"score": 1, "score": 2}', "appears twice"),
        (json.dumps({"score": "x" * 5000}), "is not of type 'integer'"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_json_is_refused_with_the_reason(text, problem):
    with pytest.raises(InvalidAnswer, match=problem):
        SCORE.read(text)


def test_nesting_is_allowed_up_to_the_limit():
    deepest = "[" * limits.JSON_DEPTH + "]" * limits.JSON_DEPTH
    ANYTHING.read(deepest)
    with pytest.raises(InvalidAnswer, match="nested"):
        ANYTHING.read(f"[{deepest}]")


@pytest.mark.parametrize("number", ["0.10", "1e3", "-0", "12345678901234567890.123456789", "1e-999"])
def test_numbers_keep_their_digits(number):
    assert ANYTHING.read(f"[{number}]") == f"[\n  {number}\n]"


def test_a_price_is_a_multiple_of_a_cent():
    price = JsonFormat({"multipleOf": 0.01})
    assert price.read("19.99") == "19.99"
    with pytest.raises(InvalidAnswer):
        price.read("19.995")


def test_indenting_never_takes_an_answer_past_the_limit():
    text = json.dumps([1] * (limits.OUTPUT // 4), separators=(",", ":"))
    assert ANYTHING.read(text) == text


@pytest.mark.parametrize("unit", ["{", "[", '{"', '"\\', "[1 ", "[1]", '{"a":1}', "```\n", " ", "`", "9"])
def test_a_long_repetitive_text_is_refused(unit):
    for answer_format in (SCORE, TEAM):
        with pytest.raises(InvalidAnswer):
            answer_format.read("[" + unit * (limits.OUTPUT // len(unit)))


@quick
@given(values, st.sampled_from(["{}", "Here it is: {} Done.", "Here:\n```json\n{}\n```"]))
def test_any_value_is_found_and_laid_out_unchanged(value, wrapping):
    found = ANYTHING.read(wrapping.format(json.dumps({"value": value})))
    assert found == json.dumps({"value": value}, indent=2, ensure_ascii=False)


@quick
@given(st.text('{}[]":,\\`\n 1a', max_size=20))
def test_any_text_gives_json_or_an_invalid_answer(text):
    with suppress(InvalidAnswer):
        json.loads(ANYTHING.read(text))


def test_a_remote_reference_is_never_fetched():
    with ModelServer() as server:
        server.not_found = Body({"type": "integer"})
        with pytest.raises(InvalidAnswer, match="cannot be used"):
            JsonFormat({"$ref": f"{server.origin}/schema.json"}).read("1")
        with pytest.raises(ValueError, match="is remote"):
            parse_schema(json.dumps({"items": {"$ref": f"{server.origin}/schema.json"}}))


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"children": {"type": "array", "items": {"$ref": "#"}}}},
        {"$defs": {"a": {"$anchor": "a"}}, "allOf": [{"$ref": "#a"}, {"$ref": "#/$defs/a"}]},
        {"properties": {"$ref": {"type": "string"}}, "default": {"$ref": "other.json"}},
        {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]},
    ],
)
def test_a_sound_schema_is_accepted(schema):
    assert parse_schema(json.dumps(schema)) == schema


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"type": }', "line 2"),
        ("[]", "must be a JSON object"),
        ('{"type": "text"}', r"not a valid JSON schema at \$.type"),
        ('{"pattern": "("}', "not a valid JSON schema"),
        ('{"$schema": "http://json-schema.org/draft-03/schema#"}', "draft 4"),
        ('{"$schema": []}', "not a valid JSON schema"),
        ('{"title": "\\u0000"}', "cannot be stored"),
        ('{"not":' * 40 + "{}" + "}" * 40, "nested"),
        ('{"$ref": "#/$defs/missing"}', "points at nothing"),
        ('{"$ref": "#/x", "x": {"type": 5}}', "not a valid JSON schema"),
        ('{"$ref": "#/x", "x": {"$ref": "other.json"}}', "is remote"),
        ('{"$ref": "#"}', "without end"),
        ('{"$defs": {"a": {"anyOf": [{"$ref": "#/$defs/b"}]}, "b": {"$ref": "#/$defs/a"}}}', "without end"),
        (" " * limits.SCHEMA + "{}", "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_an_unsound_schema_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_schema(text)


KEYWORDS = "$ref $id $schema $defs type properties items required anyOf not enum additionalProperties"
schemas = st.recursive(
    st.sampled_from(["#", "#/items", "#/not/0", "object", "http://[", True, 1, {}]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner),
    max_leaves=5,
)


@quick
@given(schemas, values)
def test_any_schema_is_refused_or_usable(schema, value):
    try:
        parsed = parse_schema(json.dumps(schema))
    except ValueError:
        return
    qualifies_as_strict(parsed)
    with suppress(InvalidAnswer):
        JsonFormat(parsed).read(json.dumps(value))


@pytest.mark.parametrize(
    ("field", "qualifies"),
    [
        ({"type": ["string", "null"]}, True),
        ({"type": "array", "items": TEAM.schema}, True),
        ({"type": "array", "items": SCORE.schema}, False),
        ({"type": "array"}, False),
        ({"type": "string", "minLength": 1}, False),
        ({}, False),
    ],
)
def test_only_a_closed_schema_qualifies_as_strict(field, qualifies):
    assert qualifies_as_strict(TEAM.schema | {"properties": {"answer": field}}) is qualifies
