"""Measures how quickly checks run, and how often the check that is proposed for a note is the right one.

python -m benchmarks.checks [--misses]
"""

import argparse
import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import get_args

from benchmarks.check_notes import BODY, HELD_OUT, MORE, TUNING, outcomes_of
from foundation import limits
from reviews.notes.points import points_of
from reviews.notes.proposing import checks_for
from workspaces.memory.checked_text import FORMS, CheckedText, Unit
from workspaces.memory.checks import Check

TARGET_MS = 20
PROSE = f"{BODY} “It\u2019s late”, you said.{MORE}\n\n"
HOSTILE_PATTERNS = [r"(a|aa)+$", r"(a*)*b", r"(.*a){25}c", r"(\w+\s?)+$", r"(a+)(a+)(a+)\3\2\1c"]
HOSTILE_RUNS = [
    "a",
    ".",
    " ",
    "\n",
    '"a" ',
    "„",
    "*",
    "`",
    "```\n",
    "a,\n",
    "- ",
    "\u0301\u0316",
    "好",
    "a'",
    "|-",
]
HOSTILE_NOTES = [
    "no ",
    "a, ",
    "if a ",
    "'a' ",
    " '",
    "don't say a, ",
    "1 ",
    "a:\n",
    "use it and ",
    "thanks ",
    PROSE,
]


def mixed_checks(count: int) -> list[Check]:
    units, forms = get_args(Unit), list(FORMS)
    checks: list[Check] = []
    for n in range(count // 8):
        checks += [
            Check(kind="never", phrases=(f"word{n}", "rest assured", "sorry", "kindly", "state-of-the-art")),
            Check(kind="always", phrases=(f"help centre {n}",)),
            Check(kind="opens", phrases=(f"Hello {n}",)),
            Check(kind="closes", phrases=(f"Kind regards, Team {n}",)),
            Check(kind="never_opens", phrases=(f"**Dear {n}**",)),
            Check(kind="length", unit=units[n % len(units)], most=n + 1),
            Check(kind="form", form=forms[n % len(forms)], present=False),
            Check(kind="pattern", pattern=rf"\b[A-Z]{{2}}-\d{{{n + 1}}}\b", present=n % 2 == 0),
        ]
    return checks


def run(checks: Sequence[Check], output: str) -> None:
    text = CheckedText(output, output)
    for check in checks:
        check.fault(text)


def propose(note: str, output: str) -> None:
    checks_for(points_of(note), output, output[: len(output) // 2], task=output)


def milliseconds(work: Callable[[], object]) -> float:
    """Time some work by the processor's clock, which other programs do not disturb."""
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started)


def filled(piece: str, length: int) -> str:
    return (piece * length)[: length - 1] + "!"


def report_speed() -> None:
    checks = mixed_checks(200)
    times = [milliseconds(partial(run, checks, filled(PROSE, 4000))) for _ in range(51)]
    usual = statistics.median(times)
    print(f"200 checks, 4,000 characters: {usual:.1f} ms, at first {times[0]:.1f} ms. Target: {TARGET_MS} ms")
    slow = [Check(kind="pattern", pattern=f"{each}|z{n}") for n in range(40) for each in HOSTILE_PATTERNS]
    worst = max(milliseconds(partial(run, slow, filled("a", size))) for size in (4000, limits.OUTPUT))
    print(f"200 hostile patterns, at worst: {worst:,.0f} ms")
    worst, piece = max(
        (milliseconds(partial(run, checks, filled(each, limits.OUTPUT))), each) for each in HOSTILE_RUNS
    )
    print(f"200 checks, {limits.OUTPUT:,} hostile characters, at worst: {worst:,.0f} ms ({piece!r})")
    usual = statistics.median(milliseconds(partial(outcomes_of, case)) for case in TUNING)
    print(f"Proposing for a usual note: {usual:.1f} ms")
    longest = filled(PROSE, limits.OUTPUT)
    worst, piece = max(
        (milliseconds(partial(propose, filled(each, limits.NOTE), longest)), each) for each in HOSTILE_NOTES
    )
    print(f"Proposing for the longest note and output, at worst: {worst:,.0f} ms ({piece[:20]!r})")


def report_proposals(*, misses: bool) -> None:
    for name, cases in (("Notes used in tuning", TUNING), ("Held-out notes", HELD_OUT)):
        counts: Counter[str] = Counter()
        for case in cases:
            outcomes, got = outcomes_of(case)
            counts.update(outcomes)
            if misses and any(not each.startswith("right") for each in outcomes):
                print(f"  {case.note!r}\n    {outcomes}: {got}")
        print(
            f"{name}, {len(cases)}: " + ", ".join(f"{count} {each}" for each, count in counts.most_common())
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--misses", action="store_true", help="list the notes that went wrong, and time nothing"
    )
    misses = parser.parse_args().misses
    report_proposals(misses=misses)
    if not misses:
        report_speed()


if __name__ == "__main__":
    main()
