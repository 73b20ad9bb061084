"""Serves GGUF files on loopback with the OpenAI API, one child process for each."""

import json
import os
import re
import secrets
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from foundation.llm.local import LocalModelError, child, require_installed
from foundation.llm.local.files import context_length, require_gguf
from foundation.text import one_line

CONTEXT_TOKENS = 16_384
LOAD_SECONDS = 600
LOG_BYTES = 5_000_000

# What Python and the compute drivers need. Everything else may be a secret.
_INHERITED = re.compile(
    r"PATH|HOME|LANG|LC_\w+|TMPDIR|TEMP|TMP|SYSTEMROOT|APPDATA|PYTHON(PATH|HOME|USERBASE)"
    r"|(DY)?LD_LIBRARY_PATH|\w+_VISIBLE_DEVICES|GGML_\w+"
)
# An error line of llama.cpp, or the last line of a Python traceback.
_LOGGED_ERROR = re.compile(r"^(?:[\d.]+ E [\w ]+|\w+Error): (.+)", re.MULTILINE)

_servers: dict[Path, "_Server"] = {}
_lock = threading.Lock()
_CGROUP = Path("/sys/fs/cgroup")
_CPUS = Path("/sys/devices/system/cpu")


def serve(path: Path) -> tuple[str, str]:
    """Serve a model, and return its URL and key. Both change on a restart, so ask before each call."""
    path = path.absolute()
    with _lock:
        if path in _servers and not _servers[path].is_alive():
            _servers.pop(path).stop()
        if path not in _servers:
            _servers[path] = _Server(path)
        server = _servers[path]
    return server.base_url(), server.api_key


def running() -> set[Path]:
    with _lock:
        return set(_servers)


def stop(path: Path) -> None:
    with _lock:
        server = _servers.pop(path.absolute(), None)
    if server:
        server.stop()


def stop_all() -> None:
    with _lock:
        servers = list(_servers.values())
        _servers.clear()
    for server in servers:
        server.stop(seconds=0.8 / len(servers))


class _Server:
    def __init__(self, path: Path) -> None:
        require_installed()
        require_gguf(path)
        self.path = path
        self.api_key = secrets.token_urlsafe(32)
        self._address = ""
        self._stopped = False
        self._answered = threading.Event()
        self._log = Path(settings.DATA_DIR) / "local-model.log"
        options = self._options()
        try:
            self._log_start = _trim(self._log)
            self.process = _spawn(self._log)
        except OSError as error:
            raise LocalModelError(f"The local model could not be started: {error}.") from error
        threading.Thread(target=self._attend, args=[options], name="local-model", daemon=True).start()

    def is_alive(self) -> bool:
        has_failed = self._answered.is_set() and not self._address
        return self.process.poll() is None and not has_failed

    def base_url(self) -> str:
        if not self._answered.wait(LOAD_SECONDS):
            self.stop()
            raise LocalModelError(f"{self.path.name} did not load within {LOAD_SECONDS // 60} minutes.")
        if not self._address:
            raise LocalModelError(f"{self.path.name} did not load: {self._cause()} (see {self._log}).")
        return f"{self._address}/v1"

    def stop(self, seconds: float = 0.8) -> None:
        """Kill the process. There is nothing to save, and a polite stop would wait for the answer."""
        self._stopped = self._stopped or self.process.poll() is None
        self.process.kill()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def _options(self) -> dict[str, str | int]:
        return {
            "path": str(self.path),
            "alias": self.path.stem,
            "api_key": self.api_key,
            "context": min(context_length(self.path) or CONTEXT_TOKENS, CONTEXT_TOKENS),
            "threads": model_threads(),
        }

    def _attend(self, options: dict[str, str | int]) -> None:
        """Hold the child's input open for as long as both processes live."""
        assert self.process.stdin
        assert self.process.stdout
        with self.process:
            with suppress(OSError):
                self.process.stdin.write(json.dumps(options).encode() + b"\n")
                self._address = self.process.stdout.readline().decode().strip()
            if self._address:
                self._answered.set()
            self.process.wait()
        self._answered.set()

    def _cause(self) -> str:
        if self._stopped:
            return "it was stopped"
        if self.process.returncode == -9:
            return "the system ended it, probably for lack of memory"
        with suppress(OSError):
            logged = self._log.read_bytes()[self._log_start :].decode(errors="replace")
            if first := _LOGGED_ERROR.search(logged):
                return one_line(first[1], 300).rstrip(".")
        return f"llama.cpp exited with status {self.process.returncode}"


def _trim(log: Path) -> int:
    """Start the log afresh once it is large. Returns where the next line will be."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        return file.truncate(0) if file.tell() > LOG_BYTES else file.tell()


def _spawn(log: Path) -> "subprocess.Popen[bytes]":
    with log.open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-P", child.__file__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            env={name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)},
            # Keeps the terminal's Ctrl-C away, so that a shutdown is not taken for a fault of the model.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )


def model_threads() -> int:
    """Count the usable cores but one: llama.cpp's threads wait for each other, so sharing one slows all."""
    cores = min(_physical_cores(), _container_quota() or _physical_cores())
    return max(1, min(cores - 1, 16))


def _physical_cores() -> int:
    if not hasattr(os, "sched_getaffinity"):
        return (os.cpu_count() or 2) // 2 + 1
    allowed = os.sched_getaffinity(0)
    return len({_read(_CPUS / f"cpu{cpu}/topology/thread_siblings_list") or str(cpu) for cpu in allowed})


def _container_quota() -> int | None:
    version_1 = [_read(_CGROUP / f"cpu/cpu.cfs_{name}_us") for name in ("quota", "period")]
    quota, period = _read(_CGROUP / "cpu.max").split() or version_1
    return max(1, int(quota) // int(period)) if quota.isdigit() else None


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
