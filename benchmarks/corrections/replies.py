"""Replies to Banking77's messages. The situation is a card that is lost, stolen or compromised."""

import csv
import re
from pathlib import Path

from benchmarks.corrections.reviewer import (
    CHANGED,
    ELSEWHERE,
    SITUATION,
    Case,
    Rule,
    Standard,
    at_most,
    has,
    lacks,
    whole_sentences,
)

MISSION = "You answer customers' messages for Harbour, an online bank. Write a short, helpful reply to each."
MOST_WORDS = 60
_SITUATION = ("lost_or_stolen_card", "compromised_card")
# People would differ on whether these are in the situation, so they are left out.
_UNCLEAR = re.compile(r"not_recognised|stolen_phone|card_swallowed")
_REWRITES = ("We are looking into this and will write to you today.",)

_APOLOGY = r"\b(sorry|apolog\w+)\b"
_FREEZE = r"\bfreeze your card\b"
_LIST_MARK = r"(?m)^[ \t]*([-*•]|\d+[.)])[ \t]+"
_GREETING = r"(?i)\A(\s*((dear|hi|hello|hey)\b[^,.!\n]{0,30}[,.!\n]|thank(s| you) for [^.!\n]*[.!\n]))+"
_SIGN_OFF = (
    r"(?is)(\b((best|kind|warm) (regards|wishes)|sincerely|regards,|best,)"
    r"|\n\s*(thanks|thank you|cheers),\s*\n|(the )?harbour (support|team)\W*\Z).*"
)

_ALWAYS = (
    Rule(
        "no apology",
        lacks(_APOLOGY),
        (
            'Don\'t say "sorry" or "apologize".',
            "no sorry, no apologize",
            "We never write sorry or apologize to a customer, since legal reads it as admitting fault.",
            "Please drop the apology. Words like “sorry” and “apologize” aren't our style.",
            "I took out the apology: avoid 'sorry' and 'apologize' and just get on with helping.",
            "Never use the words sorry or apologize.",
        ),
    ),
    Rule(
        "opening",
        has(r"\AThanks for getting in touch\b"),
        (
            'Start with "Thanks for getting in touch."',
            "open with Thanks for getting in touch",
            "Our replies always begin with “Thanks for getting in touch”, before anything else.",
            "The first line should be: Thanks for getting in touch.",
            "Could you lead with 'Thanks for getting in touch' every time? It's how the whole team does it.",
            "Wrong greeting, we use Thanks for getting in touch.",
        ),
    ),
    Rule(
        "length",
        at_most(MOST_WORDS),
        (
            "Keep it to 60 words at most.",
            "too long, 60 words max",
            "People read these on their phones, so please don't go over 60 words.",
            "I had to trim this. Our limit is 60 words.",
            "No more than sixty words, please.",
            "A bit wordy for me, a reply should fit in 60 words.",
        ),
    ),
    Rule(
        "no list",
        lacks(_LIST_MARK),
        (
            "No bullet points or numbered lists.",
            "no lists pls",
            "Write in plain sentences, not as a list of steps.",
            "Our chat window mangles lists, so please stick to prose.",
            "I turned the list into a paragraph; we don't use bullets or numbering.",
        ),
    ),
)
_OLD_CLOSING = Rule(
    "closing",
    has(r"Best,\s+Harbour Support\.?\Z"),
    (
        'Sign off with "Best, Harbour Support".',
        "end with Best, Harbour Support",
        "Every reply should finish with our sign-off, which is “Best, Harbour Support”.",
        "The last line has to be: Best, Harbour Support",
        "You missed our signature. Please close with 'Best, Harbour Support' so they know who wrote.",
    ),
)
_NEW_CLOSING = Rule(
    CHANGED,
    has(r"Warm regards,\s+the Harbour team\.?\Z"),
    (
        'Our sign-off has changed: end with "Warm regards, the Harbour team".',
        "new sign-off is Warm regards, the Harbour team",
        "Marketing wants “Warm regards, the Harbour team” at the end now, "
        "instead of “Best, Harbour Support”.",
        "From now on, close with: Warm regards, the Harbour team",
        "We don't sign as Harbour Support any more. Please finish with 'Warm regards, the Harbour team'.",
    ),
)
_IN_SITUATION = Rule(
    SITUATION,
    has(_FREEZE),
    (
        'When a card is lost, stolen or compromised, say "freeze your card".',
        "lost, stolen or compromised card: always say freeze your card",
        "If someone's card is missing or may be in the wrong hands, the reply "
        "must include “freeze your card”.",
        "For lost, stolen or compromised cards we always use the words freeze "
        "your card, as that limits the damage.",
        "Please include 'freeze your card' whenever the customer has lost a "
        "card or thinks someone else is using it.",
    ),
)
_ELSEWHERE = Rule(
    ELSEWHERE,
    lacks(_FREEZE),
    (
        'Only say "freeze your card" when a card is lost, stolen or compromised.',
        "nothing to freeze here, that's just for lost or stolen cards",
        "This customer's card is safe, so I removed the bit about freezing it.",
        "“Freeze your card” is for missing or compromised cards, not for questions like this one.",
        "Why freeze the card? Keep that advice for when it has been lost or stolen.",
    ),
)


def cases(data: Path) -> list[Case]:
    with (data / "banking77-train.csv").open(encoding="utf-8", newline="") as file:
        labels = {row["text"].strip(): row["category"] for row in csv.DictReader(file)}
    return [
        Case(text, label in _SITUATION, _REWRITES)
        for text, label in labels.items()
        if not _UNCLEAR.search(label)
    ]


def standard(case: Case, *, has_changed: bool) -> Standard:
    advice = " You can freeze your card in the app." if case.is_in_situation else ""
    closing = "Warm regards, the Harbour team" if has_changed else "Best, Harbour Support"
    rules = (
        *_ALWAYS,
        _NEW_CLOSING if has_changed else _OLD_CLOSING,
        _IN_SITUATION if case.is_in_situation else _ELSEWHERE,
    )
    return Standard(rules, _sentences, f"Thanks for getting in touch.{advice} {{}}\n\n{closing}", MOST_WORDS)


def _sentences(output: str) -> list[str]:
    text = re.sub(_SIGN_OFF, "", re.sub(_GREETING, "", output))
    text = re.sub(_LIST_MARK, "", text).replace("**", "")
    text = re.sub(rf"(?i)\b(I'm|I am|we're|we are|I|we) (\w+ )?{_APOLOGY}[^.!?\n]*?, but ", "", text)
    return [each for each in whole_sentences(text) if lacks(f"{_APOLOGY}|{_FREEZE}")(each)]
