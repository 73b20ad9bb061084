"""What the benchmarks share: a throwaway installation, the data, and a cache of embeddings.

Import it before any of the product, since it sets Django up. Where DATABASE_URL names a PostgreSQL
server, it makes a database of its own there, and drops it afterwards.
"""

import atexit
import csv
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import django
import numpy as np
from django.core.management import call_command
from django.db import connection
from platformdirs import user_cache_path

FOLDER = os.environ["AGENTRQ_DATA_DIR"] = tempfile.mkdtemp(prefix="agentrq-benchmark-")
atexit.register(shutil.rmtree, FOLDER, ignore_errors=True)
os.environ.pop("REDIS_URL", None)
if not os.environ.get("DATABASE_URL", "").startswith("postgres"):
    os.environ.pop("DATABASE_URL", None)
os.environ["DJANGO_SETTINGS_MODULE"] = "agentrq.settings"
django.setup()
if connection.vendor == "postgresql":
    _given = connection.settings_dict["NAME"]
    connection.settings_dict["TEST"]["NAME"] = f"agentrq_benchmark_{uuid.uuid4().hex}"
    connection.creation.create_test_db(verbosity=0, serialize=False)
    atexit.register(connection.creation.destroy_test_db, _given, verbosity=0)
else:
    call_command("migrate", verbosity=0)

from foundation.accounts.actors import COMMAND_LINE  # noqa: E402
from foundation.llm.similarity import embeddings  # noqa: E402
from supervision.routing.index import embed_samples  # noqa: E402
from supervision.routing.models import Sample  # noqa: E402
from workspaces.models import Workspace, WorkspaceQuerySet  # noqa: E402
from workspaces.services import create_workspace  # noqa: E402


@dataclass(frozen=True)
class Row:
    text: str
    # The name of its workspace. One that has no mission is out of scope.
    label: str


def read_rows(path: Path, column: str) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return [Row(row["text"], row[column]) for row in csv.DictReader(file)]


def read_missions(data: Path) -> dict[str, str]:
    return dict(json.loads((data / "clinc150-missions.json").read_text("utf-8")))


def draw(rows: Sequence[Row], counts: dict[str, int], random: np.random.Generator) -> list[Row]:
    """So many of each label."""
    drawn = []
    for label, count in counts.items():
        own = [row for row in rows if row.label == label]
        drawn += [own[index] for index in random.permutation(len(own))[:count]]
    return drawn


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def real_embedder() -> embeddings.Embedder:
    embeddings.FIRST_WAIT_SECONDS = 600
    if model := embeddings.embedder():
        return model
    raise SystemExit(embeddings.unavailable_reason())


@contextmanager
def remembering(model: embeddings.Embedder) -> Iterator[None]:
    """Embeds each text once, in this run or an earlier one. The vectors are the product's own."""
    name = hashlib.sha256(model.name.encode()).hexdigest()[:16]
    path = user_cache_path("agentrq-benchmarks", ensure_exists=True) / f"{name}.npz"
    known = {}
    if path.exists():
        with np.load(path) as kept:
            known = dict(zip(kept["keys"].tolist(), kept["vectors"], strict=True))
    embed = model.embed

    def recall(texts: Sequence[str]) -> embeddings.Vectors:
        keys = [hashlib.sha256(text.encode()).hexdigest()[:32] for text in texts]
        for key, text in zip(keys, texts, strict=True):
            if key not in known:
                known[key] = embed([text])[0]
        return np.array([known[key] for key in keys])

    with patch.object(model, "embed", recall):
        yield
    np.savez(path, keys=np.array(list(known)), vectors=np.array(list(known.values())))


def set_up(
    missions: dict[str, str], examples: Sequence[Row], model: embeddings.Embedder
) -> WorkspaceQuerySet:
    """Replaces whatever was there."""
    Workspace.objects.all().delete()
    workspaces = {
        name: create_workspace(name, mission=mission, by=COMMAND_LINE) for name, mission in missions.items()
    }
    samples = [
        Sample(workspace=workspaces[row.label], text=row.text, source=Sample.Source.IMPORT)
        for row in examples
    ]
    embed_samples(Sample.objects.bulk_create(samples), model)
    return Workspace.objects.all()
