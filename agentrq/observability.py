"""Sets up traces and the log as the settings say."""

import atexit
import logging
import sys
from urllib.parse import unquote

from django.conf import settings

from foundation.observability import spans
from foundation.observability.logs import conceal, log_what_python_prints

logger = logging.getLogger("agentrq")


def start() -> None:
    headers = [unquote(header.partition("=")[2]).strip() for header in settings.COLLECTOR_HEADERS.split(",")]
    conceal(settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS, settings.MODEL_API_KEY, *headers)
    conceal(str(settings.DATABASES["default"].get("PASSWORD", "")))
    if settings.LOGS_JSON:
        log_what_python_prints()
    if settings.TRACING:
        spans.start_tracing()
        atexit.register(spans.stop_tracing)


def say(text: str, level: int = logging.INFO) -> None:
    """Tell the operator something from a long-running command, at any level of the log."""
    if settings.LOGS_JSON:
        for line in filter(None, text.splitlines()):
            logger.handle(logging.LogRecord(logger.name, level, __file__, 0, line, None, None))
    else:
        print(text, file=sys.stdout if level == logging.INFO else sys.stderr, flush=True)
