"""The process that opens a PDF, DOCX or XLSX. It takes the file as its input, and answers in JSON."""

import json
import logging
import sys
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from typing import Any

from foundation.documents import limits
from foundation.documents.isolation import TOO_HEAVY
from foundation.documents.kinds import Kind, damaged
from foundation.errors import Refused

_READERS = {Kind.PDF: "pdf", Kind.DOCX: "word", Kind.XLSX: "workbook"}


def main() -> None:
    job, kind, seconds = sys.argv[1:]
    _limit_resources(int(seconds))
    logging.disable()
    warnings.simplefilter("ignore")
    # openpyxl loads NumPy if it can, whose threads would take most of the time and memory.
    sys.modules["numpy"] = None  # type: ignore[assignment]
    sys.stdout.write(json.dumps(answer(job, Kind(kind), sys.stdin.buffer.read())))


def answer(job: str, kind: Kind, data: bytes) -> dict[str, Any]:
    reader = import_module(f"foundation.documents.{_READERS[kind]}")
    notes: list[str] = []
    try:
        if job == "check":
            return {"result": reader.check(data)}
        if job == "sheets":
            return {"result": [vars(sheet) for sheet in reader.sheets(data)]}
        return {"result": [_joined(reader.lines(data, notes), notes), " ".join(notes)]}
    except Refused as refusal:
        return {"refusal": str(refusal)}
    except MemoryError:
        return {"refusal": TOO_HEAVY}
    except Exception:  # A damaged file fails anywhere in its parser.
        return {"refusal": damaged(kind)}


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
