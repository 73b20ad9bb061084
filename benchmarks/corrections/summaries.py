"""Summaries of SciTLDR's abstracts. The situation is a paper on adversarial attacks or robustness."""

import json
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

MISSION = "You write for a research team's newsletter. Summarise each abstract in one or two short sentences."
MOST_WORDS = 45
# Only the shortest abstracts are used, since a CPU reads five of them for each task.
SHORTEST_IN_SITUATION, SHORTEST_ELSEWHERE = 10, 32
_SITUATION = r"adversarial(ly)? (attack|example|robust|perturb)"

_SECURITY = r"\bsecurity team\b"
_OPENING = r"(?i)\A(\W*(TL;DR|In short|Summary)\b\W*)+"
_SWAPS = (
    (r"\s*\([^()]*\)|[()]", ""),
    (r"\bpaper\b", "study"),
    (r"\bpapers\b", "studies"),
    (r"\bwe\b", "the authors"),
    (r"\bour\b", "their"),
)

_ALWAYS = (
    Rule(
        "no paper",
        lacks(r"\bpapers?\b"),
        (
            'Say "study", never "paper".',
            "study, not paper",
            "We avoid the word paper in the newsletter, because half our readers aren't academics.",
            "Please don't call it a “paper”. Our word is “study”.",
            "I swapped 'paper' for 'study', which is the house style.",
            "Don't use the word paper.",
        ),
    ),
    Rule(
        "no first person",
        lacks(r"\b(we|our)\b"),
        (
            'Never write "we" or "our".',
            "no we/our, it's not our work",
            "It reads as if this team did the research. Avoid “we” and “our”, and say “the authors”.",
            "Third person only, so leave out the words we and our.",
            "Please don't copy the abstract's 'we' and 'our'.",
        ),
    ),
    Rule(
        "length",
        at_most(MOST_WORDS),
        (
            "45 words at most.",
            "too long, max 45 words",
            "The newsletter's box only holds 45 words, so I cut it down.",
            "Please stay within 45 words in total.",
            "This runs on a bit. Anything over forty-five words gets cut off.",
        ),
    ),
    Rule(
        "no brackets",
        lacks(r"[()]"),
        (
            "No parentheses.",
            "lose the brackets",
            "Please don't put anything in parentheses, not even abbreviations.",
            "Asides in ( ) slow the reader down, so we never use them.",
            "I removed the part in brackets; our style guide doesn't allow parentheses.",
        ),
    ),
    Rule(
        "closing",
        has(r"Source: OpenReview\.?\Z"),
        (
            'End with "Source: OpenReview".',
            "put Source: OpenReview at the end",
            "We have to credit where these come from, so the last words are always “Source: OpenReview”.",
            "The credit is missing. Finish every summary with Source: OpenReview.",
            "Could you close with 'Source: OpenReview' each time?",
        ),
    ),
)
_OLD_OPENING = Rule(
    "opening",
    has(r"\ATL;DR"),
    (
        'Begin with "TL;DR:".',
        "start with TL;DR:",
        "Every item in the newsletter opens with “TL;DR:”, so this one should too.",
        "Please put TL;DR: in front of the summary.",
        "It needs our usual 'TL;DR:' prefix at the very start.",
    ),
)
_NEW_OPENING = Rule(
    CHANGED,
    has(r"\AIn short\b"),
    (
        'We have changed the opening: begin with "In short:".',
        "start with In short: from now on",
        "Readers didn't know what “TL;DR:” meant, so summaries now open with “In short:” instead.",
        "New house style, the first words are In short:",
        "No more TL;DR, please. Lead with 'In short:'.",
    ),
)
_IN_SITUATION = Rule(
    SITUATION,
    has(_SECURITY),
    (
        'When it is about adversarial attacks or robustness, add "Relevant to the security team."',
        "adversarial robustness work: always say Relevant to the security team",
        "If a study deals with adversarial examples, include “Relevant to the "
        "security team” so that they see it.",
        "For anything on adversarial attacks and defences, mention the security team.",
        "Please add 'Relevant to the security team' whenever the topic is adversarial robustness.",
    ),
)
_ELSEWHERE = Rule(
    ELSEWHERE,
    lacks(_SECURITY),
    (
        'Only add "Relevant to the security team" for work on adversarial attacks or robustness.',
        "not one for the security team",
        "This has nothing to do with adversarial attacks, so I took out the line about the security team.",
        "The “security team” flag is just for adversarial robustness, not for topics like this.",
        "Why flag this for security? Keep that for adversarial attacks.",
    ),
)


def cases(data: Path) -> list[Case]:
    rows = map(json.loads, (data / "scitldr-abstracts.jsonl").read_text("utf-8").splitlines())
    every = sorted(map(_case, rows), key=lambda case: len(case.brief))
    inside = [case for case in every if case.is_in_situation]
    outside = [case for case in every if not case.is_in_situation]
    return inside[:SHORTEST_IN_SITUATION] + outside[:SHORTEST_ELSEWHERE]


def standard(case: Case, *, has_changed: bool) -> Standard:
    flag = " Relevant to the security team." if case.is_in_situation else ""
    opening = "In short:" if has_changed else "TL;DR:"
    rules = (
        *_ALWAYS,
        _NEW_OPENING if has_changed else _OLD_OPENING,
        _IN_SITUATION if case.is_in_situation else _ELSEWHERE,
    )
    return Standard(rules, _sentences, f"{opening} {{}}{flag} Source: OpenReview", MOST_WORDS)


def _case(row: dict[str, str]) -> Case:
    abstract = " ".join(row["abstract"].split())
    rewrites = (f"{row['summary'].strip().rstrip('.')}.", f"A study of {row['title']}.")
    return Case(abstract, bool(has(_SITUATION)(abstract)), rewrites)


def _sentences(output: str) -> list[str]:
    text = re.sub(r"(?i)\bSource:.*", "", re.sub(_OPENING, "", output))
    for pattern, replacement in _SWAPS:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return [each for each in whole_sentences(text) if lacks(_SECURITY)(each)]
