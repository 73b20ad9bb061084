"""The process that runs llama.cpp, so that a crash or a lack of memory there spares the web server.

It reads its options as one line of JSON, answers with its address, and lives until its input closes.
"""

import json
import os
import sys
import threading
from typing import Any

PROMPT_CACHE_MB = 512
WARNINGS_AND_ERRORS = 2


def main() -> None:
    options = json.loads(sys.stdin.readline())
    parent_watch = threading.Thread(target=_exit_with_parent, daemon=True)
    parent_watch.start()
    # Only the address may reach the parent; whatever llama.cpp prints belongs in the log.
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        server = _start(options)
        answer.write(f"{server.listening_address}\n")
    parent_watch.join()


def _exit_with_parent() -> None:
    """Exit once the parent has gone. Loading holds the GIL, so that is noticed only after a load."""
    while os.read(0, 1):
        pass
    os._exit(0)


def _start(options: dict[str, Any]) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = options["path"]
    params.model_alias = {options["alias"]}
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [options["api_key"]]
    params.ui = False
    params.endpoint_slots = False
    params.n_ctx = options["context"]
    # Requests queue. Slots would either split the context or fail together when they overfill it.
    params.n_parallel = 1
    params.cache_ram_mib = PROMPT_CACHE_MB
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = options["threads"]
    params.verbosity = WARNINGS_AND_ERRORS
    return xllamacpp.Server(params)


if __name__ == "__main__":
    main()
