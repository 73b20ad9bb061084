import json
import random

import pytest

from foundation.errors import Refused
from workspaces.memory import checked_text
from workspaces.memory.checked_text import FORMS, CheckedText
from workspaces.memory.checks import Check, stored_check

UNITS = ["words", "characters", "sentences", "paragraphs", "lines"]


def passes(output, task="", **check):
    return Check.given(check).passes(CheckedText(output, task))


@pytest.mark.parametrize(
    ("phrase", "output", "is_found"),
    [
        ("sorry", "We are SORRY.", True),
        ("sorry", "So **sorry**!", True),
        ("sorry", "\uff53\uff4f\uff52\uff52\uff59", True),
        ("sorry", "sor\u200bry", True),
        ("art", "A smart start.", False),
        ("thank you", "Thank\r\nyou", True),
        ("don't", "Don\u2019t go.", True),
        ("we", "We're on it.", True),
        ("we're", "We are on it.", False),
        ("this paper", "This paper's aim.", True),
        ("can", "You can't.", False),
        ("I", "The fee, i.e. the charge.", False),
        ("straße", "STRASSE", True),
        ("申し訳", "誠に申し訳ございません", True),
        ("—", "Yes—no", True),
        ("C++", "Written in C.", False),
        ("**", "So **bold**", True),
        ("sorry", "It printed `sorry` and then it stopped for good.", False),
    ],
)
def test_phrases_are_found_whole_and_in_any_case(phrase, output, is_found):
    assert passes(output, kind="never", phrases=[phrase]) is not is_found


def test_a_quotation_from_the_task_is_not_the_workers_own_word():
    output = 'You wrote "sorry to bother you", and it is no bother.'
    assert passes(output, "Sorry to bother you!", kind="never", phrases=["sorry"])
    assert not passes(output, "Where is my card?", kind="never", phrases=["sorry"])


@pytest.mark.parametrize(
    ("kind", "phrase", "output", "expected"),
    [
        ("opens", "Hi", "Hi Olga,", True),
        ("opens", "Hi", "His card", False),
        ("opens", "TL;DR:", "## **TL;DR:** yes", True),
        ("closes", "Kind regards, Sam", "Done.\n\nKind regards,\n*Sam*.", True),
        ("closes", "Kind regards", "Kind regards,\nSam", False),
        ("never_opens", "This paper", "In this paper", True),
        ("never_closes", "Cheers", "Done. Cheers!", False),
        ("always", "help.example.com", "See https://help.example.com/cards.", True),
        ("always", "Sam", "", False),
    ],
)
def test_openings_and_closings(kind, phrase, output, expected):
    assert passes(output, kind=kind, phrases=[phrase]) is expected


@pytest.mark.parametrize(
    ("output", "unit", "count"),
    [
        ("It's a top-up - of 3.50", "words", 5),
        ("你好 world", "words", 3),
        ("Hi Olga,\n\nIt is sent. Is that all?\n\nKind regards,\nThe Team.", "sentences", 2),
        ("Dr. Li paid 3.50, e.g. by card. J. Smith did not.", "sentences", 2),
        ("This sentence is wrapped by hand at a\nnarrow width and then goes on.", "sentences", 1),
        ("1. Open the app.\n2. Tap Freeze.", "sentences", 2),
        ("Wait... what?! No.", "sentences", 2),
        ("好。谢谢。", "sentences", 2),
        ("yes", "sentences", 1),
        ("", "sentences", 0),
        ("Hi Olga,\n\nIt is sent.\n\nKind regards,\nThe Team.", "paragraphs", 1),
        ("One.\r\n\r\nTwo.\n \nThree.", "paragraphs", 3),
        ("a\n\nb\n---\n", "lines", 2),
        (" abc\n", "characters", 3),
    ],
)
def test_lengths(output, unit, count):
    assert CheckedText(output).count(unit) == count


@pytest.mark.parametrize(
    ("form", "has", "lacks"),
    [
        ("bullets", "Do:\n- one\n- two", "It is sent.\n* * *\n- Sam"),
        ("numbered", "1) Open", "3.5 euros"),
        ("headings", "## Aim", "#1 choice"),
        ("bold", "**so**", "2 ** 3 ** 4"),
        ("emoji", "Thanks \u2764", "© 2024 #1"),
        ("links", "[here](/a)", "see [1] (above)"),
        ("exclamations", "Hi!", "a != b ![x](y)"),
        ("questions", "Why?", "https://a.example/?b=c"),
        ("code", "```\nx\n```", "`x`"),
        ("tables", "a | b\n--|--\n1 | 2", "a | b\n---"),
    ],
)
def test_forms(form, has, lacks):
    assert passes(has, kind="form", form=form)
    assert passes(lacks, kind="form", form=form, present=False)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("never", "is an object"),
        ({"kind": "sometimes"}, "one of: never, always"),
        ({"kind": "never"}, "needs its phrases"),
        ({"kind": "never", "phrases": "sorry"}, "a list of texts"),
        ({"kind": "never", "phrases": ["\u200b"]}, "blank"),
        ({"kind": "never", "phrases": ["a\0"]}, "NUL"),
        ({"kind": "never", "phrases": ["a" * 201]}, "200 characters"),
        ({"kind": "never", "phrases": ["a"] * 51}, "50 phrases"),
        ({"kind": "never", "phrases": ["a"], "most": 3}, "takes no most"),
        ({"kind": "length", "max": 3}, "no field “max”"),
        ({"kind": "length", "least": 0}, "needs most, least"),
        ({"kind": "length", "least": 5, "most": 4}, "No output"),
        ({"kind": "length", "most": 4, "unit": "pages"}, "“unit” is not valid"),
        ({"kind": "pattern", "pattern": "("}, "not a regular expression"),
        ({"kind": "pattern", "pattern": "a*"}, "matches every text"),
        ({"kind": "pattern", "pattern": "(a{999}){999}"}, "too large"),
        ({"kind": "pattern", "pattern": "(a|aa)+$"}, "takes too long"),
    ],
)
def test_a_bad_check_is_refused_with_its_cause(value, words):
    with pytest.raises(Refused, match=words):
        Check.given(value)


@pytest.mark.parametrize(
    "pattern", [r"\w+", r"^[A-Z].*\.$", r"\A[^!]*\Z", r"one\n\ntwo", r"\n\n", r"(?=two)"]
)
def test_a_pattern_may_match_ordinary_words_or_blank_space(pattern):
    assert passes("One\n\ntwo.", kind="pattern", pattern=pattern)
    assert not passes("One\n\ntwo.", kind="pattern", pattern=pattern, present=False)


def test_slow_patterns_give_no_answer_and_share_one_allowance(monkeypatch):
    monkeypatch.setattr(checked_text, "SECONDS_FOR_ALL_PATTERNS", 0.15)
    slow, quick = Check(kind="pattern", pattern="(a|aa)+$"), Check(kind="pattern", pattern="b")
    text = CheckedText("a" * 200 + "b")
    assert [each.passes(text) for each in (slow, quick)] == [None, True]
    assert [each.passes(text) for each in (slow, slow, quick)] == [None, None, None]
    assert Check(kind="always", phrases=("x",)).passes(text) is False


def test_checks_that_ask_the_same_share_a_key():
    first = Check.given({"kind": "never", "phrases": ["Sorry", "alas", "sorry."]})
    assert first.key == Check(kind="never", phrases=("alas", "sorry")).key
    assert first.key != Check(kind="always", phrases=("alas", "sorry")).key


def test_any_text_is_read_and_opposite_checks_disagree():
    dice = random.Random(1)
    pieces = [
        *"a We we're it's . , ! ? * ** ` ``` \" “ > - 1. | # 好 é \u0301 🙂".split(),
        " ",
        " ",
        "\n",
        "\n\n",
    ]
    for _ in range(400):
        output = "".join(dice.choices(pieces, k=dice.randrange(25)))
        text = CheckedText(output, output)
        assert all(0 <= text.count(unit) <= len(output) for unit in UNITS)
        checks = [Check(kind="form", form=form) for form in FORMS]
        for check in checks:
            assert check.passes(text) is not Check(kind="form", form=check.form, present=False).passes(text)
        if output.strip():
            for kind in ("always", "opens", "closes"):
                checks.append(Check(kind=kind, phrases=(output,)))
                assert checks[-1].passes(text), (kind, output)
        for check in checks:
            assert stored_check(json.dumps(check.as_json())) == check
            assert check.as_order[0].isupper()


@pytest.mark.parametrize(("text", "passes"), [("**TL;DR:** short", True), ("TL; DR: short", False)])
def test_a_sign_inside_a_word_takes_no_spaces(text, passes):
    assert Check(kind="opens", phrases=("TL;DR",)).passes(CheckedText(text)) is passes
