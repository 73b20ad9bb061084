"""Opens a document in a process of its own, the only sure bound on what a parser does with a hostile file."""

import json
import logging
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Literal

from foundation.documents import limits
from foundation.documents.kinds import Kind
from foundation.errors import Refused

logger = logging.getLogger(__name__)

Job = Literal["check", "text", "sheets", "grids"]
TOO_HEAVY = "It takes too much time or memory to open. Split it, or save a simpler copy."
# The child limits its own processor time. The clock is for a system that cannot, and allows for a busy one.
_CLOCK_FACTOR = 6
_ROOT = Path(__file__).parents[2]
_places = threading.Semaphore(limits.PROCESSES)


def in_own_process(job: Job, kind: Kind, data: bytes, seconds: int) -> Any:
    command = [sys.executable, "-P", "-m", "foundation.documents.child", job, kind, str(seconds)]
    path = os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")]))
    try:
        with _places:
            ended = subprocess.run(
                command,
                input=data,
                capture_output=True,
                timeout=seconds * _CLOCK_FACTOR,
                env=os.environ | {"PYTHONPATH": path},
                # Ctrl-C in the server's terminal must not make a sound file look unreadable.
                start_new_session=True,
            )
    except subprocess.TimeoutExpired:
        raise Refused(TOO_HEAVY) from None
    if ended.returncode:
        logger.warning("The reader of a file ended with %s: %r", ended.returncode, ended.stderr[-500:])
        raise Refused(TOO_HEAVY)
    answer = json.loads(ended.stdout)
    if "refusal" in answer:
        raise Refused(answer["refusal"])
    return answer["result"]
