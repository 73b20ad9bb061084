import random

import pytest

from benchmarks.check_notes import TUNING, outcomes_of
from reviews.notes.points import Point, points_of
from reviews.notes.proposing import checks_for, is_scrap, question_for, same_rule, tightened
from workspaces.memory.checked_text import CheckedText
from workspaces.memory.checks import Check
from workspaces.memory.clashes import opposed


def check(words):
    """Read a check such as "never sorry|alas" or "most 50"."""
    if words is None:
        return None
    kind, rest = words.split(" ", 1)
    if kind in ("most", "least"):
        return Check(kind="length", **{kind: int(rest)})
    if kind in ("has", "no"):
        return Check(kind="form", form=rest, present=kind == "has")
    return Check(kind=kind, phrases=tuple(rest.split("|")))


def proposed(note, before, after, **more):
    [proposal] = checks_for([Point(note)], before, after, task="Where is my card?", **more)
    return proposal and proposal.check


def test_the_labelled_notes_get_their_checks():
    outcomes = [(outcome, case.note) for case in TUNING for outcome in outcomes_of(case)[0]]
    assert [note for outcome, note in outcomes if outcome == "wrong"] == []
    missed = [note for outcome, note in outcomes if outcome == "none"]
    assert len(missed) <= 2, missed


def test_any_proposal_fails_the_output_and_passes_its_correction():
    dice = random.Random(3)
    count = 0
    for _ in range(300):
        first, second = dice.sample(TUNING, 2)
        note = first.note + dice.choice([" ", "\n", ", ", ' "']) + second.note[dice.randrange(9) :]
        before, after = first.before, dice.choice([first.after, second.after, ""])
        for proposal in filter(None, checks_for(points_of(note), before, after, task=first.task)):
            count += 1
            assert Check.given(proposal.check.as_json()).passes(CheckedText(before, first.task)) is False
            assert proposal.check.passes(CheckedText(after, first.task))
    assert count > 100


@pytest.mark.parametrize(
    ("note", "before", "after"),
    [
        ("Say Tuesday instead of Monday.", "It left on Monday.", "It left on Tuesday."),
        ("Keep it under 3 words, except for complaints.", "It left us last week.", "It left."),
        ("Never use bullets unless there are steps.", "- It left.\n- It comes.", "It comes."),
        ("The link is dead, remove it.", "See https://a.example", "See the app."),
        ("The numbers are made up, remove them.", "It costs 5.", "It has a cost."),
        ("The intro should be one sentence.", "It left. It comes.", "It comes."),
        ("Delete the 2 sentences about fees.", "It left. Fees are due. Fees are low.", "It left."),
        ("Always say which courier has it, like DHL.", "It left.", "It left with DHL."),
        ('Start with the answer, e.g. "It has left".', "Well, it has left.", "It has left."),
        ('It\'s fine to say "sorry" now.', "It is late.", "Sorry, it is late."),
        ('Don\'t overuse "please".', "Please, please wait.", "Wait."),
    ],
)
def test_a_fact_an_example_or_a_rule_with_exceptions_gets_no_check(note, before, after):
    assert proposed(note, before, after) is None


@pytest.mark.parametrize(
    ("note", "before", "after"),
    [
        ('He is a lawyer, open with "Dear Sir".', "Hi, it left.", "Dear Sir, it left."),
        ("This customer is angry, so no emoji.", "It left 🙂", "It left."),
        ('Start with "Yes".', "It works.", "Yes, it works."),
        ('End with "Enjoy your trip to Spain".', "It works.", "It works. Enjoy your trip to Spain."),
        ("Put the date in bold.", "It comes today.", "It comes **today**."),
        ("Remove the link.", "See https://a.example", "See the app."),
    ],
)
def test_what_may_suit_one_case_is_not_for_every_task(note, before, after):
    [proposal] = checks_for([Point(note)], before, after, task="Does my card work in Spain?")
    assert not proposal.is_general


def test_a_quoted_passage_says_what_this_is():
    made = proposed(
        "Never say this.", "It is sent. Have a blessed day.", "It is sent.", quoted=["Have a blessed day."]
    )
    assert made == check("never Have a blessed day")


def test_a_models_check_must_be_about_the_point():
    before, after = "It is with the courier now. It left on Monday.", "It is with the carrier now."
    assert proposed("Courier?", before, after, candidates=[check("never Monday"), check("most 7")]) is None
    assert proposed("Courier?", before, after, candidates=[check("never courier")]) == check("never courier")


@pytest.mark.parametrize(
    ("old", "note", "before", "after", "new"),
    [
        ("always Sam", "The name goes last.", "Sam here. Done.", "Done.\nSam", "closes Sam"),
        ("never sorry", 'No "alas" either.', "Alas, no.", "No.", "never sorry|alas"),
        ("most 9", "Four words at most.", "a b c d e f", "a b c", "most 4"),
        ("most 4", "Under 4 words.", "a b c d", "a b c", "most 3"),
        (None, "Too long.", "a b c d e f g h", "a b c d", "most 6"),
        ("never sorry", "No apologies.", "Sorry, no.", "No.", None),
        ("never sorry", "Be warmer.", "No.", "Sadly not.", None),
    ],
)
def test_a_check_that_let_a_fault_through_is_tightened(old, note, before, after, new):
    assert tightened(check(old), Point(note), before, after, task="") == check(new)


@pytest.mark.parametrize(
    ("a", "b", "one"),
    [
        ("never sorry|alas", "never Sorry|regret", "never sorry|alas|regret"),
        ("never sorry", "never kindly", None),
        ("never we", "never we apologise|sorry", None),
        ("always Sam", "closes Sam", "closes Sam"),
        ("closes Sam", "closes Best, Sam", "closes Best, Sam"),
        ("closes Best, Sam", "closes Cheers, Sam", None),
        ("always freeze", "always freeze your card", "always freeze your card"),
        ("never_opens This paper", "never this paper", "never this paper"),
        ("opens Hi", "closes Hi", None),
        ("always Sam", "never Sam", None),
        ("most 50", "most 40", None),
    ],
)
def test_one_rule_in_two_wordings(a, b, one):
    assert same_rule(check(a), check(b)) == check(one)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("closes Best, Sam", "closes Cheers, Sam", True),
        ("closes Sam", "closes Best, Sam", False),
        ("always so sorry", "never sorry", True),
        ("opens Hi|Dear", "never Dear", False),
        ("opens Dear", "never_opens Dear", True),
        ("most 50", "most 80", True),
        ("most 50", "least 20", False),
        ("most 50", "least 60", True),
        ("has bullets", "no bullets", True),
        ("no emoji", "no bullets", False),
        ("no exclamations", "opens Hi!", True),
        ("never sorry", "never alas", False),
    ],
)
def test_opposed_checks(a, b, expected):
    assert opposed(check(a), check(b)) is opposed(check(b), check(a)) is expected


@pytest.mark.parametrize(
    ("lesson", "expected"),
    [
        ("Hi Olga,", True),
        ("Your card was posted on Monday.", True),
        ("Where is my card?", True),
        ("Check your post box.", True),
        ("Never share a PIN.", False),
        ('Never say "Your card was posted on Monday".', False),
        ("Refunds take five days.", False),
    ],
)
def test_a_piece_of_the_output_or_task_is_a_scrap(lesson, expected):
    output = "Hi Olga, your card was posted on Monday. Check your post box. Never share a PIN."
    assert is_scrap(lesson, output=output, task="Where is my card?") is expected


def test_only_a_standing_order_becomes_a_question():
    assert "Never blame the customer" in question_for(Point("Never blame the customer.")).question
    for text in ("The fee is 5 euros, not 3.", "Make it shorter.", "Remove the last sentence.", "Wrong."):
        assert question_for(Point(text)) is None


@pytest.mark.parametrize(
    ("note", "before", "after", "when", "check"),
    [
        ("No lists, please.", "1. Wait.\n2. Call.", "Wait, then call.", "", "Has no lists"),
        ("Stay under thirty-two words.", "word " * 33, "word " * 30, "", "Has at most 32 words"),
        (
            "late or damaged parcel: always say file your claim",
            "It is late.",
            "It is late. Please file your claim.",
            "late or damaged parcel",
            "Always says “file your claim”",
        ),
    ],
)
def test_a_terse_note_is_read_whole(note, before, after, when, check):
    (point,) = points_of(note)
    (proposal,) = checks_for([point], before, after, task="Where is my claim for the parcel?")

    assert (point.when, str(proposal.check)) == (when, check)
