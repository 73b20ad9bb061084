"""Starts a peer in a virtual environment of its own, which is made once in the user's cache folder."""

import hashlib
import json
import os
import subprocess
import tempfile
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

FOLDER = Path(__file__).parent
LOCK = FOLDER / "requirements.lock"
# No telemetry, no traces and no look for a newer version.
SILENT = {
    "ANONYMIZED_TELEMETRY": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TESTING": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}


@contextmanager
def peer(name: str, model_url: str, missions: dict[str, str], database: str = "") -> Iterator[Callable]:
    """Gives a function that hands the peer a request, and returns its own timing and its answer."""
    command = [_interpreter(), FOLDER / "delegating.py", name, model_url, json.dumps(missions), database]
    with tempfile.TemporaryDirectory(prefix="agentrq-peer-") as home:
        environment = SILENT | {"HOME": home, "OPENAI_API_KEY": "unused", "PATH": os.environ["PATH"]}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=home, env=environment, **pipes) as process:

            def ask(text: str) -> tuple[float, str]:
                print(text, file=process.stdin, flush=True)
                if not (line := process.stdout.readline()):
                    raise RuntimeError(f"{name} has stopped.")
                return tuple(json.loads(line))

            try:
                yield ask
            finally:
                process.kill()


def _interpreter() -> Path:
    version = hashlib.sha256(LOCK.read_bytes()).hexdigest()[:12]
    folder = user_cache_path("agentrq-benchmarks") / f"peers-{version}"
    python, finished = folder / "bin" / "python", folder / "installed"
    if not finished.exists():
        print(f"  Installing the peers into {folder}; this takes a few minutes, once.", flush=True)
        venv.create(folder, clear=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", "-r", LOCK], check=True)
        finished.touch()
    return python
