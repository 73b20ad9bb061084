"""Times an import of 20,000 examples, a writer beside it, and the recall for the tasks after it.

python -m benchmarks.importing
"""

import csv
import io
import os
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks import harness  # noqa: F401
from foundation.accounts.actors import COMMAND_LINE
from foundation.llm.similarity.embeddings import embedder
from integrations.imports.examples import import_examples
from workspaces.jobs import embed_examples
from workspaces.memory.recall import recall
from workspaces.models import lock_workspace
from workspaces.services import create_workspace

# isort: split
from django.db import transaction

ROWS = 20_000
WORDS = "my card parcel invoice was never sent charged twice refund please account locked today why".split()
TASK = "Why was my card charged twice?"


@contextmanager
def timed(what: str) -> Iterator[None]:
    clock, processor = time.perf_counter(), time.process_time()
    yield
    clock, processor = time.perf_counter() - clock, time.process_time() - processor
    print(f"{what}: {clock:.1f} s ({processor:.1f} s of CPU, load {os.getloadavg()[0]:.1f})", flush=True)


@contextmanager
def writer_beside(workspace_id: str) -> Iterator[None]:
    done, waits = threading.Event(), []

    def write() -> None:
        while not done.wait(0.05):
            start = time.perf_counter()
            with transaction.atomic():
                lock_workspace(workspace_id)
            waits.append(time.perf_counter() - start)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    print(f"Another writer's longest wait: {max(waits):.1f} s")


def rows_as_csv() -> bytes:
    chance, text = random.Random(0), io.StringIO()
    rows = [
        (f"Order {n}: {' '.join(chance.choices(WORDS, k=15))}", chance.choice(WORDS)) for n in range(ROWS)
    ]
    csv.writer(text).writerows([("text", "output"), *rows])
    return text.getvalue().encode()


def main() -> None:
    workspace = create_workspace("Support", mission="Tag tickets.", by=COMMAND_LINE)
    as_csv = rows_as_csv()
    assert embedder(), "The embedding model did not load."
    with writer_beside(workspace.id), timed("Importing CSV"):
        import_examples(workspace, as_csv, by=COMMAND_LINE)
    with timed("Importing it again"):
        import_examples(workspace, as_csv, by=COMMAND_LINE)
    with timed("Recall for the next task"):
        recall(workspace, TASK)
    with timed("Embedding the rest"):
        embed_examples()
    with timed("Recall after that"):
        recall(workspace, TASK)


if __name__ == "__main__":
    main()
