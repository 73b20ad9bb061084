"""Remembers for a few minutes what came of opening a document.

A check made before a transaction is then not made again inside it, and a worker that computes over a
workbook in several calls waits for it once.
"""

import hashlib
import json
import threading
import time
from collections.abc import Callable
from typing import Any

from foundation.errors import Refused

SECONDS = 300
MOST = 1_000
CHARACTERS = 50_000_000

# By job and file, oldest first: when it was opened, and the result and refusal. As JSON, these are small,
# and no caller can change them.
_outcomes: dict[tuple[str, bytes], tuple[float, str]] = {}
_lock = threading.Lock()


def once(job: str, data: bytes, do: Callable[[], Any]) -> Any:
    key = job, hashlib.sha256(data).digest()
    with _lock:
        _make_room()
        kept = _outcomes.get(key)
    outcome = kept[1] if kept else _outcome_of(do)
    if not kept and len(outcome) <= CHARACTERS:
        with _lock:
            _outcomes.setdefault(key, (time.monotonic(), outcome))
            _make_room()
    result, refusal = json.loads(outcome)
    if refusal:
        raise Refused(refusal)
    return result


def _outcome_of(do: Callable[[], Any]) -> str:
    try:
        return json.dumps([do(), ""])
    except Refused as refusal:
        return json.dumps([None, str(refusal)])


def _make_room() -> None:
    size = sum(len(outcome) for _, outcome in _outcomes.values())
    for key, (opened_at, outcome) in list(_outcomes.items()):
        if opened_at > time.monotonic() - SECONDS and len(_outcomes) <= MOST and size <= CHARACTERS:
            return
        del _outcomes[key]
        size -= len(outcome)
