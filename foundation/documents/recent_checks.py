"""Remembers a check for a few minutes, so that one made before a transaction is not made again inside it."""

import hashlib
import threading
import time
from collections.abc import Callable

from foundation.errors import Refused

SECONDS = 300
MOST = 1_000

# By a file's digest, oldest first: when it was checked, and why it was refused if it was.
_outcomes: dict[bytes, tuple[float, str]] = {}
_lock = threading.Lock()


def check_once(data: bytes, check: Callable[[], object]) -> None:
    digest = hashlib.sha256(data).digest()
    outcome = _outcomes.get(digest)
    if outcome is None or outcome[0] < time.monotonic() - SECONDS:
        refusal = _refusal_by(check)
        with _lock:
            _outcomes.pop(digest, None)
            outcome = _outcomes[digest] = (time.monotonic(), refusal)
            if len(_outcomes) > MOST:
                del _outcomes[next(iter(_outcomes))]
    if outcome[1]:
        raise Refused(outcome[1])


def _refusal_by(check: Callable[[], object]) -> str:
    try:
        check()
    except Refused as refusal:
        return str(refusal)
    return ""
