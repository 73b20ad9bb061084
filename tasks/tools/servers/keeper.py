"""Runs a server's command in an empty folder, and ends it with all that it started once AgentRQ lets go.

AgentRQ holds the other end of a pipe, which also closes if AgentRQ is killed.
Usage: keeper.py PIPE COMMAND...
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress

GRACE_SECONDS = 1
NOT_STARTED = 127


def main(lifeline: int, command: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="agentrq-tool-", ignore_cleanup_errors=True) as folder:
        try:
            server = subprocess.Popen(command, cwd=folder, start_new_session=True)
        except OSError as error:
            print(f"{command[0]}: {error.strerror}", file=sys.stderr)
            return NOT_STARTED
        os.close(0)
        os.close(1)
        _wait_for_either(server.wait, lambda: os.read(lifeline, 1))
        # Its input has closed by now, on which a good server ends by itself.
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with suppress(subprocess.TimeoutExpired):
                server.wait(GRACE_SECONDS)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(server.pid, ending)
        return server.wait()


def _wait_for_either(*waits: Callable[[], object]) -> None:
    def then_tell(wait: Callable[[], object]) -> None:
        wait()
        is_over.set()

    is_over = threading.Event()
    for wait in waits:
        threading.Thread(target=then_tell, args=(wait,), daemon=True).start()
    is_over.wait()


if __name__ == "__main__":
    status = main(int(sys.argv[1]), sys.argv[2:])
    sys.exit(status if status >= 0 else 128 - status)
