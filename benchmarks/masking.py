"""Measures how many personal details masking leaves in an example, and how many ordinary words it takes.

python -m benchmarks.masking personal-details.jsonl --ordinary banking77-train.csv

Each line of the first file has a "text" and its "details", each with a "kind" and a "value". The second is a
table whose column "text" holds nobody's details. Each text is masked by itself, as an example's task is.
"""

import argparse
import csv
import json
import re
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks import harness

# isort: split
from workspaces.privacy.masking import Masker
from workspaces.shapes import Shape

TARGET = 0.05
KINDS = {
    "PERSON": "Names",
    "STREET_ADDRESS": "Street addresses",
    "EMAIL_ADDRESS": "E-mail addresses",
    "PHONE_NUMBER": "Phone numbers",
    "CREDIT_CARD": "Card and bank numbers",
    "IBAN_CODE": "Card and bank numbers",
    "US_SSN": "Identity numbers",
    "US_DRIVER_LICENSE": "Identity numbers",
}
WORD = re.compile(r"\w+")


@dataclass
class Tally:
    details: Counter[str] = field(default_factory=Counter)
    # Those of which more than half the letters and digits are left, and those of which any word is.
    remaining: Counter[str] = field(default_factory=Counter)
    partly: Counter[str] = field(default_factory=Counter)
    words: int = 0
    lost: int = 0


def hidden_places(text: str) -> set[int]:
    masks = Masker("", Shape()).example(text, "")
    assert masks
    return {place for start, end, _ in masks[0] for place in range(start, end)}


def measure(rows: Iterable[dict[str, Any]]) -> Tally:
    tally = Tally()
    for row in rows:
        text, labelled = row["text"], set[int]()
        hidden = hidden_places(text)
        for detail in row.get("details", ()):
            spans = [
                match.span() for match in re.finditer(rf"(?<!\w){re.escape(detail['value'])}(?!\w)", text)
            ]
            spans = spans or [(start := text.index(detail["value"]), start + len(detail["value"]))]
            labelled.update(place for span in spans for place in range(*span))
            if kind := KINDS.get(detail["kind"]):
                left = max(share_left(text, span, hidden) for span in spans)
                tally.details[kind] += 1
                tally.remaining[kind] += left > 0.5
                tally.partly[kind] += left > 0
        ordinary = [word.start() for word in WORD.finditer(text) if word.start() not in labelled]
        tally.words += len(ordinary)
        tally.lost += len(hidden.intersection(ordinary))
    return tally


def share_left(text: str, span: tuple[int, int], hidden: set[int]) -> float:
    places = [place for place in range(*span) if text[place].isalnum()]
    return sum(place not in hidden for place in places) / len(places)


def report(title: str, tally: Tally) -> None:
    print(title)
    for kind, count in tally.details.most_common():
        print(f"  {kind}: of {count}, {tally.remaining[kind]} remain, {tally.partly[kind]} at least in part")
    if total := tally.details.total():
        remaining, partly = tally.remaining.total() / total, tally.partly.total() / total
        print(f"  All {total}: {remaining:.1%} remain, {partly:.1%} at least in part", end="; ")
        print(f"target {TARGET:.0%}: {harness.verdict(remaining <= TARGET)}")
    print(f"  Ordinary words lost: {tally.lost:,} of {tally.words:,}, {tally.lost / tally.words:.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ordinary", type=Path)
    parser.add_argument(
        "--odd-only", action="store_true", help="while changing the rules, spare the even lines"
    )
    options = parser.parse_args()
    rows = [json.loads(line) for line in options.data.read_text("utf-8").splitlines()]
    report("Odd lines, on which the rules were developed", measure(rows[::2]))
    if not options.odd_only:
        report("Even lines, which were held out", measure(rows[1::2]))
    if options.ordinary:
        with options.ordinary.open(encoding="utf-8", newline="") as file:
            texts = list(csv.DictReader(file))
        started = time.process_time()
        report(options.ordinary.name, measure(texts))
        print(f"  {1000 * (time.process_time() - started) / len(texts):.2f} ms of processor time a text")


if __name__ == "__main__":
    main()
