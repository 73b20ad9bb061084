"""Measures how well talk about the team is told from work, before any chat model is asked.

python -m benchmarks.talk DATA [--tuning]

DATA is as for benchmarks.routing, with banking77-train.csv. Every row of it is work. The figures are from
CLINC150's validation file, every second row of Banking77, and the second parts of talk_phrasings.py. --tuning
uses CLINC150's train file and the other rows instead, and lists the mistakes.
"""

import argparse
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from django.test import override_settings

from benchmarks import harness
from benchmarks import talk_phrasings as phrasings
from supervision.requests.models import Request
from supervision.routing.matcher import Matcher
from supervision.routing.services import DEFAULT
from supervision.talk.recognition import is_question, is_talk, leans_to_talk
from workspaces.models import Workspace

TIMED = 200


def report(
    name: str,
    texts: Sequence[str],
    team: list[Workspace],
    *,
    are_talk: bool = False,
    after: Request.About | None = None,
    lists_mistakes: bool,
) -> None:
    # A new matcher for each would read the same indexes again.
    matcher = Matcher(team)
    taken = [is_talk(text, team, matcher, after=after) for text in texts]
    print(f"  {name}: {sum(taken)} of {len(texts):,} taken for talk ({np.mean(taken):.2%})", flush=True)
    others = [text for text, was_taken in zip(texts, taken, strict=True) if not was_taken]
    leaning = [leans_to_talk(text, team, matcher, is_follow_up=bool(after)) for text in others]
    # Without the leaning, a follow-up would go to the model as a question, and another text if unsure.
    usual = [
        is_question(text) if after else matcher.rank(text).fits[0].confidence < DEFAULT for text in others
    ]
    asked = sum(np.logical_or(leaning, usual))
    print(f"    The model is asked about {asked:,} of the rest, {asked - sum(usual)} only for leaning")
    for text, was_taken in zip(texts, taken, strict=True):
        if lists_mistakes and was_taken != are_talk:
            print(f"    {text}")


def report_time(texts: Sequence[str], team: list[Workspace]) -> None:
    """Time what it adds to routing, which ranks the text anyway."""
    added = []
    for text in texts:
        (matcher := Matcher(team)).rank(text)
        start = time.process_time()
        is_talk(text, team, matcher)
        added.append(1000 * (time.process_time() - start))
    print("Added to routing: median {:.2f} ms, p95 {:.2f} ms of CPU".format(*np.percentile(added, [50, 95])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    options, model = parser.parse_args(), harness.real_embedder()
    half = slice(0 if options.tuning else 1, None, 2)
    clinc_file = "clinc150-train.csv" if options.tuning else "clinc150-validation.csv"
    clinc = [row.text for row in harness.read_rows(options.data / clinc_file, "domain")]
    banking = [row.text for row in harness.read_rows(options.data / "banking77-train.csv", "category")][half]
    after, part = Request.About.WORK, partial(phrasings.part, for_tuning=options.tuning)
    for way, name in (("With embeddings", model.name), ("By words alone", "off")):
        print(way)
        with harness.remembering(model), override_settings(EMBEDDING_MODEL=name):
            # With no samples, a team has the least to hold against a false alarm.
            team = list(harness.set_up(harness.read_missions(options.data), [], model))
            report("CLINC150", clinc, team, lists_mistakes=options.tuning)
            team = list(harness.set_up(phrasings.MISSIONS, [], model))
            for label, texts, are_talk, turn in (
                ("Banking77", banking, False, None),
                ("Work that sounds like talk", part(phrasings.WORK), False, None),
                ("Work in a follow-up", part(phrasings.WORK_AFTER_WORK), False, after),
                ("Talk", part(phrasings.TALK), True, None),
                ("Talk in a follow-up", part(phrasings.TALK_AFTER_WORK), True, after),
            ):
                report(label, texts, team, are_talk=are_talk, after=turn, lists_mistakes=options.tuning)
    report_time(clinc[:: len(clinc) // TIMED], team)


if __name__ == "__main__":
    main()
