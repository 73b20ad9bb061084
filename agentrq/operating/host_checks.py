"""Checks that need no database."""

import os
import shutil
from collections.abc import Iterator
from difflib import get_close_matches
from urllib.parse import urlsplit

from django.conf import settings
from django.template.defaultfilters import filesizeformat

from agentrq import environment
from agentrq.operating import archive
from agentrq.operating.findings import Finding, ok, problem, warning
from foundation.llm import embeddings
from foundation.text import one_line

LITTLE_ROOM, NO_ROOM = 1_000_000_000, 50_000_000
# The commands that are clients load no settings. They read the first, and `agentrq work` sets the others.
_OF_CLIENTS = {"AGENTRQ_TOKEN", "AGENTRQ_TASK_ID", "AGENTRQ_ATTACHMENTS_DIR", "AGENTRQ_OUTPUT_DIR"}


def check_settings() -> Iterator[Finding]:
    known = environment.names_read | _OF_CLIENTS
    for name in sorted(name for name in os.environ if name.startswith("AGENTRQ_") and name not in known):
        nearest = get_close_matches(name, known, n=1, cutoff=0.8)
        yield warning(f"{name} is not a setting.", f"Did you mean {nearest[0]}?" if nearest else "Remove it.")
    if settings.DEBUG:
        yield warning("Visitors are shown debug pages.", "Unset AGENTRQ_DEBUG.")
    if (settings.MODEL_API_KEY or settings.MODEL_BASE_URL) and not settings.MODEL_NAME:
        yield warning("OPENAI_BASE_URL and OPENAI_API_KEY are not used.", "Name the model in AGENTRQ_MODEL.")
    public = urlsplit(settings.PUBLIC_URL)
    if public.scheme == "http" and public.hostname not in ("localhost", "127.0.0.1", "::1"):
        yield warning(
            "Passwords and tokens cross the network unencrypted.",
            "Put a proxy with TLS in front, and start AGENTRQ_URL with https://.",
        )
    key = settings.DATA_DIR / archive.KEY
    if os.name == "posix" and key.exists() and key.stat().st_mode & 0o077:
        yield warning("Other users may read the secret key.", f"Run: chmod 600 {key}")
    yield ok("Every variable has a valid value.")


def check_disk() -> Iterator[Finding]:
    free = shutil.disk_usage(settings.DATA_DIR).free
    text = f"{settings.DATA_DIR} has {filesizeformat(free)} free."
    fix = f"Make room: see `agentrq prune --help`, and look in {settings.BACKUP_DIR}."
    yield problem(text, fix) if free < NO_ROOM else warning(text, fix) if free < LITTLE_ROOM else ok(text)


def check_embeddings() -> Iterator[Finding]:
    if reason := embeddings.unavailable_reason():
        yield ok(f"{reason} Memory and routing go by words alone.")
        return
    try:
        embeddings.load(settings.EMBEDDING_MODEL)
    except Exception as error:
        yield warning(
            f"{one_line(str(error), 300)} Memory and routing go by words alone.",
            "Set AGENTRQ_EMBEDDING_MODEL to a folder with the model, or to off.",
        )
    else:
        yield ok(f"{settings.EMBEDDING_MODEL} loads.")
