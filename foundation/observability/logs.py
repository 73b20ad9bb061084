"""Writes the log as text or JSON, without secrets."""

import json
import logging
import re
import sys
import threading
from datetime import UTC, datetime
from typing import Any

from foundation.observability.spans import ids_for_log

logger = logging.getLogger(__name__)
HIDDEN = "[hidden]"
# A shorter one would be found inside ordinary words.
SHORTEST = 8
MOST_KNOWN = 2000

# Each keeps its first group and hides the rest.
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"(://[^\s/:@]{0,256}:)[^\s/]{1,512}(?=@)",
        r"((?:/|%2F)(?:setup|join|shared|hooks)(?:/|%2F))[\w-]{16,}",
        r"\b(arq_|whsec_|sk-|hf_)[\w+/=-]{20,}",
        r"(?i)((?:token|key|secret|password|signature|sig)=)[^\s&\"']+",
        r"\b((?:Bearer|Basic) )(?![a-z]+\b)[\w.~+/=-]{12,}",
        # What `new_secret` makes, wherever it stands.
        r"()(?<![\w-])(?=[\w-]{0,42}[A-Z])(?=[\w-]{0,42}[a-z])[\w-]{43}(?![\w-])",
    )
]
# Oldest first.
_known: dict[str, None] = {}
_lock = threading.Lock()


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = [f"{name}={json.dumps(value, default=str)}" for name, value in _fields(record).items()]
        start = f"{self.formatTime(record)} {record.levelname} {record.name}: {record.getMessage()}"
        traceback = f"\n{self.formatException(record.exc_info)}" if record.exc_info else ""
        return redact(" ".join([start, *fields]) + traceback)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        safe = {name: redact(value) if isinstance(value, str) else value for name, value in line.items()}
        return json.dumps(safe, default=str)


def log_what_python_prints() -> None:
    """Log warnings and uncaught errors, which would otherwise go past the formatter."""
    logging.captureWarnings(True)
    sys.excepthook = lambda kind, error, traceback: logger.critical("The process crashed.", exc_info=error)
    threading.excepthook = _thread_crashed


def _thread_crashed(crash: threading.ExceptHookArgs) -> None:
    if crash.exc_type is not SystemExit:
        logger.critical(
            "The thread %s crashed.", crash.thread and crash.thread.name, exc_info=crash.exc_value
        )


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    """Collect our own extras of a record. Libraries put whole requests and jobs in the others."""
    error = record.exc_info[1] if record.exc_info else None
    return ids_for_log(error) | getattr(record, "ids", {}) | getattr(record, "details", {})


def conceal(*secrets: str) -> None:
    with _lock:
        for secret in secrets:
            if len(secret) >= SHORTEST:
                _known.pop(secret, None)
                _known[secret] = None
        while len(_known) > MOST_KNOWN:
            del _known[next(iter(_known))]


def redact(text: str) -> str:
    """Take out the secrets that `conceal` was told of, and any that has the shape of one."""
    with _lock:
        found = [secret for secret in _known if secret in text]
    for secret in sorted(found, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    for shape in _SHAPES:
        text = shape.sub(rf"\1{HIDDEN}", text)
    return text
