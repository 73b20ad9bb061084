import pytest

from reviews.notes.stated import stated_in


@pytest.mark.parametrize(
    ("lesson", "words", "when"),
    [
        ('Never say "sorry" or "alas".', "Never says “sorry” or “alas”", ""),
        ("Please don't use the word kindly, because it sounds stiff.", "Never says “kindly”", ""),
        (
            "Avoid the words synergy, leverage and utilise.",
            "Never says “synergy”, “leverage” or “utilise”",
            "",
        ),
        ("Say “member”, not “customer”.", "Never says “customer”", ""),
        ('Start every reply with "Hi" or "Hello".', "Opens with “Hi” or “Hello”", ""),
        ('Sign off with "Best, Team Otter."', "Ends with “Best, Team Otter”", ""),
        ('Never open with "Unfortunately".', "Never opens with “Unfortunately”", ""),
        ('Always include "prices include tax".', "Always says “prices include tax”", ""),
        (
            'When a card is lost, always say "freeze your card".',
            "Always says “freeze your card”",
            "a card is lost",
        ),
        ("Keep replies under 80 words.", "Has at most 80 words", ""),
        ("Three sentences at most.", "Has at most 3 sentences", ""),
        ("Never write more than 1,000 characters.", "Has at most 1,000 characters", ""),
        ("Write at least two paragraphs.", "Has at least 2 paragraphs", ""),
        ("No emoji.", "Has no emoji", ""),
        ("Do not use semicolons.", "Never says “;”", ""),
    ],
)
def test_a_plain_order_states_a_check(lesson, words, when):
    check, situation = stated_in(lesson)

    assert (str(check), situation) == (words, when)


@pytest.mark.parametrize(
    "lesson",
    [
        "Be warm.",
        "Refunds take 5 days.",
        'Never say "sorry" unless it was our fault.',
        'Never say "free" about transfers.',
        'Don\'t forget to say "thanks".',
        'Open with "Dear <name>".',
        'Always say "yes" or "no".',
        "No links to competitors.",
        "Keep the subject under 8 words.",
        'No emoji. Never say "sorry".',
    ],
)
def test_anything_less_plain_states_none(lesson):
    assert stated_in(lesson) is None
