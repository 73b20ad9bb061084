"""The two forms of the log. Neither shows a record's other extras, where libraries put requests and jobs."""

import json
import logging
import sys
import threading
from datetime import UTC, datetime
from typing import Any

from foundation.observing.redaction import redact
from foundation.observing.spans import ids_for_log

logger = logging.getLogger(__name__)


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
    """Warnings and uncaught errors would otherwise go past the formatter."""
    logging.captureWarnings(True)
    sys.excepthook = lambda kind, error, traceback: logger.critical("The process crashed.", exc_info=error)
    threading.excepthook = _thread_crashed


def _thread_crashed(crash: threading.ExceptHookArgs) -> None:
    if crash.exc_type is not SystemExit:
        logger.critical(
            "The thread %s crashed.", crash.thread and crash.thread.name, exc_info=crash.exc_value
        )


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    error = record.exc_info[1] if record.exc_info else None
    return ids_for_log(error) | getattr(record, "ids", {}) | getattr(record, "details", {})
