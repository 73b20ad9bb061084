"""What the start of a GGUF file says. The gguf package takes seconds, since it parses the vocabulary."""

import re
from pathlib import Path

from foundation.llm.local.errors import LocalModelError

# The key, the type code of a 32-bit number, and the number.
_CONTEXT_LENGTH = re.compile(rb"\.context_length\x04\0\0\0(.{4})", re.DOTALL)


def require_gguf(path: Path) -> None:
    if _start(path, 4) != b"GGUF":
        raise LocalModelError(f"{path} is not a GGUF model file.")


def context_length(path: Path) -> int | None:
    found = _CONTEXT_LENGTH.search(_start(path, 2**20))
    return int.from_bytes(found[1], "little") if found else None


def _start(path: Path, size: int) -> bytes:
    try:
        if not path.is_file():
            raise LocalModelError(f"There is no file at {path}.")
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise LocalModelError(f"{path} cannot be read: {error.strerror}.") from error
