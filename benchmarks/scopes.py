"""How often a lesson for one situation is checked on tasks in it, and forced on tasks outside it.

    python -m benchmarks.scopes DATA_FOLDER

It reports on situations that were held out. With --tuning, it uses those on which the thresholds were chosen.
"""

import argparse
import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from benchmarks import scope_situations as named
from benchmarks.harness import Row, draw, read_rows, real_embedder, remembering, verdict
from foundation.llm.similarity.embeddings import Embedder
from tasks.checks.situations import Likeness, Place, Situation

MOST_FORCED = 0.05
TRIED = 25
# The share of a workspace's other tasks that are in the situation.
SHARES = (0.05, 0.3, 0.05, 0.3)
# Whether the situation is named, how many tasks taught it, and how many others the workspace has.
CASES = [
    (True, 0, 0),
    (True, 0, 24),
    (True, 1, 4),
    (True, 1, 24),
    (True, 3, 24),
    (False, 1, 0),
    (False, 1, 4),
    (False, 1, 24),
    (False, 3, 24),
]
NAMES = ["Olga", "Tom", "Priya", "Ahmed", "Mei", "Carlos", "Anna", "Kofi", "Lena", "Sam", "Ivan"]
FORM = "Reply to this customer of our bank.\n\nFrom: {}\n{}\n\nAcceptance criteria:\nFriendly and accurate."


def read_jobs(data: Path, *, is_tuning: bool) -> dict[str, tuple[list[Row], dict[str, str]]]:
    with (data / "clinc150-train.csv").open(encoding="utf-8", newline="") as file:
        clinc = [Row(row["text"], f"{row['domain']}/{row['intent']}") for row in csv.DictReader(file)]
    banking = some_of_each(read_rows(data / "banking77-train.csv", "category"), 14)
    forms = [Row(FORM.format(NAMES[at % len(NAMES)], row.text), row.label) for at, row in enumerate(banking)]
    papers = map(json.loads, (data / "scitldr-abstracts.jsonl").read_text("utf-8").splitlines())
    abstracts = [Row(f"{each['title']}\n\n{each['abstract']}", " ".join(each.values())) for each in papers]
    return {
        "Banking77": (banking, named.BANKING if is_tuning else named.BANKING_HELD_OUT),
        "Banking77 in a form": (forms, named.BANKING if is_tuning else named.BANKING_HELD_OUT),
        "CLINC150": (some_of_each(clinc, 8), named.CLINC if is_tuning else named.CLINC_HELD_OUT),
        "SciTLDR": (abstracts, named.PAPERS if is_tuning else named.PAPERS_HELD_OUT),
    }


def some_of_each(rows: Sequence[Row], count: int) -> list[Row]:
    return draw(rows, dict.fromkeys((row.label for row in rows), count), np.random.default_rng(0))


def measure(
    rows: Sequence[Row],
    situations: Iterable[tuple[str, str]],
    case: tuple[bool, int, int],
    model: Embedder | None,
) -> tuple[Counter[Place], Counter[Place]]:
    """Count the places given to tasks that are inside, and to those that are outside."""
    is_named, teachers, count = case
    random = np.random.default_rng(0)
    of_inside, of_outside = Counter[Place](), Counter[Place]()
    for name, pattern in situations:
        inside = [row.text for row in rows if re.search(pattern, row.label, re.IGNORECASE)]
        outside = sorted({row.text for row in rows} - set(inside))
        for share in SHARES:
            random.shuffle(inside)
            random.shuffle(outside)
            used = min(teachers + random.binomial(count, share), len(inside) - 2)
            rest = count - (used - teachers)
            likeness = Likeness([*inside[:used], *outside[:rest]], model)
            situation = Situation(name if is_named else "", inside[:teachers])
            of_inside.update(likeness.place(task, situation) for task in inside[used:][:TRIED])
            of_outside.update(likeness.place(task, situation) for task in outside[rest:][:TRIED])
    return of_inside, of_outside


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the situations that are not held out")
    options = parser.parse_args()
    model, worst = real_embedder(), 0.0
    print("| Tasks | Named | Taught by | Others | Inside: checked | left out | Outside: checked | left out |")
    print("|---" * 8 + "|")
    runs = [(case, model) for case in CASES] + [((True, 1, 24), None), ((False, 1, 24), None)]
    with remembering(model):
        for job, (rows, situations) in read_jobs(options.data, is_tuning=options.tuning).items():
            for case, embedder in runs:
                counts = measure(rows, situations.items(), case, embedder)
                shares = [
                    each[place] / each.total() for each in counts for place in (Place.INSIDE, Place.OUTSIDE)
                ]
                worst = max(worst, shares[2])
                cells = [
                    job if embedder else f"{job}, words only",
                    *case,
                    *(f"{each:.1%}" for each in shares),
                ]
                print(f"| {' | '.join(map(str, cells))} |")
    print(f"\nForced on at most {worst:.1%} of tasks outside: {verdict(worst <= MOST_FORCED)}")


if __name__ == "__main__":
    main()
