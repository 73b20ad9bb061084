"""Measures the router on harder cases, made from CLINC150's train file with 20 examples a workspace.

python -m benchmarks.routing_cases DATA
"""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.harness import Row
from benchmarks.routing import measure, milliseconds
from foundation.llm.similarity.embeddings import Embedder
from supervision.routing.models import Sample
from supervision.routing.router import route
from workspaces.models import WorkspaceQuerySet

EXAMPLES = 20
CASES = 300
WORKSPACES = 200
E_MAIL = """From: Jo Smith <jo@example.com>
Subject: A question

Hi team,

Sorry for the long message. We have been customers for years and have always liked your service.

{}.

Thanks so much for your help, and let me know if you need anything else from me.

Best regards,
Jo Smith
Head of Operations, Acme Ltd"""


def plans(rows: Sequence[Row], workspaces: WorkspaceQuerySet, random: np.random.Generator) -> None:
    def fates(texts: list[str]) -> str:
        answers = [route(text, workspaces, ask=None, may_plan=True) for text in texts]
        planned, routed = sum(a.needs_plan for a in answers), sum(a.workspace is not None for a in answers)
        return (
            f"of {len(answers)}, {planned} planned, {routed} routed, {len(answers) - planned - routed} unsure"
        )

    pairs = [
        (rows[first], rows[second]) for first, second in random.integers(len(rows), size=(20 * CASES, 2))
    ]
    for name, is_same in (("different workspaces", False), ("one workspace", True)):
        texts = [f"{a.text}, and also {b.text}" for a, b in pairs if (a.label == b.label) == is_same]
        print(f"Two requests for {name}: {fates(texts[:CASES])}")
    print(f"One request: {fates([row.text for row in rows])}")


def e_mails(rows: Sequence[Row], workspaces: WorkspaceQuerySet) -> None:
    for name, form in (("Bare", "{}"), ("Inside an e-mail", E_MAIL)):
        result = measure([Row(form.format(row.text), row.label) for row in rows], workspaces)
        print(f"{name}: accuracy {result.accuracy:.1%}, routed {result.routed:.1%} at {result.precision:.1%}")


def many_workspaces(data: Path, requests: Sequence[Row], model: Embedder) -> None:
    rows = harness.read_rows(data / "clinc150-train.csv", "intent")
    rows += harness.read_rows(data / "banking77-train.csv", "category")
    names = list({row.label.lower(): row.label for row in rows}.values())[:WORKSPACES]
    with harness.remembering(model):
        examples = harness.draw(rows, dict.fromkeys(names, 100), np.random.default_rng(0))
        workspaces = harness.set_up({name: name.replace("_", " ") for name in names}, examples, model)
    warm, after = milliseconds(requests, workspaces)[1:], []
    for row in requests[:50]:
        Sample.objects.create(workspace=workspaces[0], text=row.text, source=Sample.Source.IMPORT)
        after += milliseconds([row], workspaces)
    print(f"{len(names)} workspaces, {len(examples):,} samples, load {os.getloadavg()[0]:.1f}")
    for name, times in (("nothing new", warm), ("after a new sample", after)):
        median, p95 = np.percentile([clock for clock, _ in times], [50, 95])
        print(f"  {name}: median {median:.0f} ms, p95 {p95:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data, model, random = parser.parse_args().data, harness.real_embedder(), np.random.default_rng(0)
    missions = harness.read_missions(data)
    train = harness.read_rows(data / "clinc150-train.csv", "domain")
    examples = harness.draw(train, dict.fromkeys(missions, EXAMPLES), random)
    requests = [row for row in train[::5] if row not in examples]
    some = requests[:: len(requests) // CASES]
    with harness.remembering(model):
        workspaces = harness.set_up(missions, examples, model)
        plans([row for row in requests if row.label in missions], workspaces, random)
        e_mails(some, workspaces)
    many_workspaces(data, some, model)


if __name__ == "__main__":
    main()
