"""Draws what became of each task in a year. `history` makes every row from this one table."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from workspaces.models import Mission, Workspace

DAY = 24 * 60 * 60
DAYS = 365
# Planted in one brief in 25,000 and one in 500. The last is in none.
RARE_WORD, OCCASIONAL_WORD, ABSENT_WORD = "marzipan", "harbour", "thermostat"
NOTES = [
    f"{verb} the {what} {where}."
    for verb in ("Name", "Shorten", "Check", "Explain", "Leave out")
    for what in ("price", "deadline", "greeting", "source", "summary", "risk", "owner", "version")
    for where in ("at the start", "at the end", "in the title", "in every list", "in tables")
]
COLUMNS = {
    "n": "integer PRIMARY KEY",
    # Ten digits in no order. A letter in front makes each id.
    "k": "text",
    "w": "text",
    "mission": "integer",
    # Seconds since 1970: when it was made, began, was first judged, and last moved.
    "made": "double precision",
    "began": "double precision",
    "judged": "double precision",
    "moved": "double precision",
    "state": "text",
    # Its first verdict, if any. After "revise" comes a second run, which is approved.
    "verdict": "text",
    "reviewer": "text",
    "versions": "integer",
    # From 0 to 999, for every smaller choice.
    "luck": "integer",
    "title": "text",
    "brief": "text",
    "answer": "text",
    "note": "text",
}


def fates(count: int, missions: Sequence[Mission], now: float) -> Iterator[tuple[object, ...]]:
    """The missions' workspaces share the tasks by Zipf's law, so the first of 200 has 17%."""
    dice = random.Random(count)
    sentences = _sentences(dice)
    shares = list(accumulate(1 / rank for rank in range(1, len(missions) + 1)))
    for n, mission in enumerate(dice.choices(missions, cum_weights=shares, k=count), 1):
        age = DAYS * DAY * (1 - n / count) + 600
        state, verdict = _outcome(dice, age)
        is_judged = mission.workspace.review_policy == Workspace.ReviewPolicy.SUPERVISOR
        made = now - age
        began = made + min(dice.expovariate(1 / 120), age / 4)
        judged = began + 30 + (5 if is_judged else min(dice.expovariate(1 / 14_400), age / 4))
        versions = 0 if state in ("queued", "failed", "cancelled", "waiting") else 1 + (verdict == "revise")
        moved = judged + 90 * (versions - 1) if verdict else made if state == "queued" else began + 30
        title, *rest = dice.choices(sentences, k=5)
        planted = RARE_WORD if n % 25_000 == 4000 else OCCASIONAL_WORD if n % 500 == 0 else ""
        yield (
            *(n, f"{n * 6_180_339_887 % 9_999_999_967:010}", mission.workspace_id, mission.id),
            *(made, began, judged, moved, state, verdict),
            "supervisor" if is_judged and verdict in ("approve", "revise") else "person",
            *(versions, dice.randrange(1000), title, f"{title} {rest[0]} Order {n}. {planted}".strip()),
            " ".join(rest[1:]),
            dice.choice(NOTES) if verdict in ("revise", "reject") else "",
        )


def _outcome(dice: random.Random, age: float) -> tuple[str, str]:
    """The backlog is in the last two weeks: 1% of all tasks are queued, and 0.3% wait for a person."""
    roll = dice.random()
    if age < 14 * DAY and roll < 0.34:
        states = ("queued", "in_review", "failed", "waiting")
        return dice.choices(states, (260, 72, 4, 4))[0], ""
    if roll > 0.98:
        return "cancelled", ""
    verdict = dice.choices(("approve", "edit", "revise", "reject", ""), (76, 5, 10, 4, 5))[0]
    return "rejected" if verdict == "reject" else "approved", verdict


def _sentences(dice: random.Random) -> list[str]:
    """The manual's words, as often as it uses them."""
    pages = sorted(Path(__file__).parents[3].glob("docs/*.md"))
    found = re.findall(r"\b[a-z]+\b", " ".join(page.read_text("utf-8") for page in pages))
    words = [word for word in found if word not in (RARE_WORD, OCCASIONAL_WORD, ABSENT_WORD)]
    return [" ".join(dice.choices(words, k=dice.randint(7, 14))).capitalize() + "." for _ in range(50_000)]
