"""The process that opens a document. It takes the file as its input, and answers in JSON."""

import json
import logging
import sys
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from typing import Any

from foundation.errors import Refused
from foundation.files import limits
from foundation.files.kinds import EMAILS, WORKBOOKS, Kind, damaged
from foundation.files.reader import TOO_HEAVY

_READERS = {Kind.PDF: "pdf", Kind.DOCX: "word", Kind.PPTX: "slides"}
_READERS |= dict.fromkeys(WORKBOOKS, "workbook") | dict.fromkeys(EMAILS, "mail")


def main() -> None:
    job, kind, seconds = sys.argv[1:]
    _limit_resources(int(seconds))
    logging.disable()
    warnings.simplefilter("ignore")
    sys.stdout.write(answer(job, Kind(kind), sys.stdin.buffer.read()))


def answer(job: str, kind: Kind, data: bytes) -> str:
    """Give the result and the refusal, as JSON."""
    try:
        return json.dumps([result(job, kind, data), ""])
    except Refused as refusal:
        return json.dumps([None, str(refusal)])


def result(job: str, kind: Kind, data: bytes) -> Any:
    reader = import_module(f"foundation.files.formats.{_READERS[kind]}")
    notes: list[str] = []
    try:
        if job == "check":
            return reader.check(data)
        if job == "text":
            return [_joined(reader.lines(data, notes), notes), " ".join(notes)]
        return [vars(each) for each in (reader.sheets if job == "sheets" else reader.grids)(data)]
    except (Refused, KeyboardInterrupt):
        raise
    except MemoryError:
        raise Refused(TOO_HEAVY) from None
    # A damaged file fails anywhere in its parser, and a panic in Rust is no Exception.
    except BaseException as error:
        raise Refused(damaged(kind)) from error


def _joined(lines: Iterable[str], notes: list[str]) -> str:
    kept, length = [], 0
    deadline = time.process_time() + limits.TEXT_SECONDS
    for line in lines:
        kept.append(line)
        length += len(line) + 1
        if length > limits.CHARACTERS or time.process_time() > deadline:
            notes.append("It is too long to read whole, so its end is missing.")
            break
    return "\n".join(kept)[: limits.CHARACTERS].strip()


def _limit_resources(seconds: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    most = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: seconds, resource.RLIMIT_AS: limits.MEMORY_BYTES}
    for name, amount in most.items():
        # macOS refuses a limit on memory, and any system refuses to raise one.
        with suppress(ValueError, OSError):
            resource.setrlimit(name, (amount, amount))


if __name__ == "__main__":
    main()
