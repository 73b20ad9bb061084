import random

import pytest

from reviews.notes.points import MOST_POINTS, Point, points_of


@pytest.mark.parametrize(
    ("note", "texts"),
    [
        (
            "Don't apologise, keep it short and sign off as Sam",
            ["Don't apologise", "Keep it short", "Sign off as Sam"],
        ),
        ("Nearly there. Two things:\n1. No emoji\n2. Be brief\nThanks!", ["No emoji", "Be brief"]),
        ("No emoji. It looks childish. Use their name.", ["No emoji. It looks childish.", "Use their name."]),
        ("Don't guess or use jargon", ["Don't guess", "Don't use jargon"]),
        (
            "End with:\nKind regards,\nThe Team\n\nNo emoji.",
            ["End with:\nKind regards,\nThe Team", "No emoji."],
        ),
        ('Say "Done. Call us; thanks". No emoji.', ['Say "Done. Call us; thanks".', "No emoji."]),
        (
            "- Start with Summary:\n- The box holds 30 words.",
            ["Start with Summary:", "The box holds 30 words."],
        ),
        ("Sei kurz. Keine Emojis, bitte.", ["Sei kurz.", "Keine Emojis, bitte."]),
        ("短くしてください。絵文字は禁止です。", ["短くしてください。", "絵文字は禁止です。"]),
        ("No emoji.\n- Change the start.", ["No emoji.", "Change the start."]),
        ("Refunds take five days. Never guess.", ["Refunds take five days.", "Never guess."]),
    ],
)
def test_each_rule_is_a_point(note, texts):
    assert [point.text for point in points_of(note)] == texts


@pytest.mark.parametrize(
    "note",
    [
        "Thanks!",
        'Don\'t call it a "bug". Our term is "defect".',
        "don't say 'sorry', 'apologies' or 'regret'",
        'Nearly there. Don\'t say "kindly". It sounds stiff. Say "please" instead.',
        "Be specific, e.g. name the fee. For example, 3.50 euros.",
        "Follow these steps:\n1. Check the name.\n2. Look up the order.\n3. Give the date.",
        "First check the name. Then look up the order. Finally give the date.",
        "Use this:\n```\nKeep it.\nSend it.\n```",
        "Be polite and brief.",
        "Too long. Keep it under 50 words.",
    ],
)
def test_a_note_with_one_point_comes_back_as_written(note):
    assert points_of(note) == [Point(note)]


@pytest.mark.parametrize(
    ("note", "when"),
    [
        ("When a card is lost or stolen, tell them to freeze it.", "a card is lost or stolen"),
        ("Give the timing if they ask about refunds.", "they ask about refunds"),
        ("For papers on GANs, name the loss.", "papers on GANs"),
        ("Lost-card messages should give the hotline.", "Lost-card messages"),
        ("Wenn die Karte verloren ist, nenne die Hotline.", "die Karte verloren ist"),
        ("For complaints, skip the emoji.", "complaints"),
        ('With angry customers open with "I see".', "angry customers"),
        ('End delivery questions with "Track it".', "delivery questions"),
        ('End all replies with "Bye".', ""),
        ("Give the steps in order.", ""),
        ("Be brief, except for refund questions.", ""),
        ("Never apologise, even for complaints.", ""),
        ("No jokes, especially when a card is lost.", ""),
        ("When you sign off, use my name.", ""),
        ("Be brief if possible.", ""),
        ("For every reply, use their name.", ""),
        ("For clarity, use short words.", ""),
        ("From now on replies should be short.", ""),
        ("Ask them if it has arrived.", ""),
        ('End with "Write if you need help".', ""),
    ],
)
def test_a_point_names_its_situation(note, when):
    assert points_of(note) == [Point(note, when)]


def test_a_lead_in_gives_its_situation_to_its_items_alone():
    assert points_of("For refunds:\n- give the date\n- no emoji\n\nSign off as Sam.") == [
        Point("Give the date", "refunds"),
        Point("No emoji", "refunds"),
        Point("Sign off as Sam."),
    ]


def test_a_long_list_loses_nothing():
    points = points_of("\n".join(f"- Never say thing{n}x" for n in range(30)))
    assert len(points) == MOST_POINTS
    assert all(f"thing{n}x" in " ".join(point.text for point in points) for n in range(30))


def test_no_word_that_carries_matter_is_lost():
    dice = random.Random(2)
    pieces = [
        "Don't say @",
        "keep @",
        "if @",
        "For @",
        "@",
        '"@"',
        "It is @",
        "use @ instead",
        "Thanks",
        "no @ or @",
    ]
    joints = [". ", ", ", " and ", "; ", "\n", "\n- ", ":\n", "\n\n", ": ", " ", "? ", " '"]
    for _ in range(300):
        parts = "".join(dice.choice(pieces) + dice.choice(joints) for _ in range(dice.randint(1, 7))).split(
            "@"
        )
        note = "".join(f"{part}zq{n}x" for n, part in enumerate(parts[:-1])) + parts[-1]
        kept = " ".join(f"{point.text} {point.when}" for point in points_of(note)).lower()
        assert all(f"zq{n}x" in kept for n in range(len(parts) - 1)), note
